// Package harbor is a stand-in for the part of Harbor 2's REST API that workspace-ops
// calls. It follows Harbor's OpenAPI file and source, has not been compared with a real
// server, and shares no code with the service's client.
//
// It is stricter than Harbor in one way: a field or a call that it does not know is an error.
package harbor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	apiPath = "/api/v2.0"
	// Admin is the system administrator that every server starts with.
	Admin = "admin"
	// Lockout is how long an account stays locked after a wrong password.
	Lockout = 1500 * time.Millisecond
)

// Server is an [http.Handler] that keeps its state in memory.
type Server struct {
	// Now is the clock. Replace it before the first call.
	Now func() time.Time
	// RobotPrefix begins the names of robots.
	RobotPrefix string

	mux *http.ServeMux

	mu       sync.Mutex
	lastID   int64
	users    map[string]*user
	projects map[string]*project
}

type user struct {
	id             int64
	name, password string
	lockedUntil    time.Time
}

func (u *user) admin() bool { return u != nil && u.name == Admin }

// call is one request.
type call struct {
	*http.Request
	header http.Header
	// caller is nil if anonymous.
	caller *user
}

// reply is an answer. A nil body is an empty one.
type reply struct {
	status int
	body   any
}

var done = reply{status: http.StatusOK}

// New returns a server with no projects, whose administrator has this password.
func New(adminPassword string) *Server {
	s := &Server{Now: time.Now, RobotPrefix: "robot$", mux: http.NewServeMux(), users: map[string]*user{}, projects: map[string]*project{}}
	s.users[Admin] = &user{id: s.nextID(), name: Admin, password: adminPassword}
	for pattern, handle := range map[string]func(*call) reply{
		"GET /ping":          func(*call) reply { return done },
		"GET /users/current": s.currentUser,

		"HEAD /projects": s.headProject, "POST /projects": s.createProject,
		"GET /projects/{project}": s.getProject, "DELETE /projects/{project}": s.deleteProject,
		"GET /quotas": s.listQuotas, "PUT /quotas/{id}": s.updateQuota,

		"GET /projects/{project}/members": s.listMembers, "POST /projects/{project}/members": s.addMember,
		"PUT /projects/{project}/members/{id}": s.updateMember, "DELETE /projects/{project}/members/{id}": s.removeMember,

		"GET /robots": s.listRobots, "POST /robots": s.createRobot,
		"PUT /robots/{id}": s.updateRobot, "PATCH /robots/{id}": s.refreshSecret, "DELETE /robots/{id}": s.deleteRobot,
	} {
		s.handle(strings.Replace(pattern, " ", " "+apiPath, 1), handle)
	}
	s.handleControls()
	s.handle("/", func(c *call) reply {
		return fail(http.StatusNotImplemented, "the stand-in has no %s %s", c.Method, c.URL.Path)
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Server) handle(pattern string, handle func(*call) reply) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		answer := handle(&call{Request: r, header: w.Header(), caller: s.signIn(r)})
		if answer.body == nil {
			w.WriteHeader(answer.status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.status)
		_ = json.NewEncoder(w).Encode(answer.body)
	})
}

// signIn refuses nobody: a wrong password only makes the caller anonymous.
func (s *Server) signIn(r *http.Request) *user {
	name, password, _ := r.BasicAuth()
	found := s.users[name]
	switch {
	case found == nil || s.Now().Before(found.lockedUntil):
		return nil
	case found.password != password:
		found.lockedUntil = s.Now().Add(Lockout)
		return nil
	}
	return found
}

func (s *Server) currentUser(c *call) reply {
	if c.caller == nil {
		return c.denied()
	}
	return reply{http.StatusOK, object{"user_id": c.caller.id, "username": c.caller.name, "sysadmin_flag": c.caller.admin(), "admin_role_in_auth": false}}
}

// nextID numbers all things from one series, so a client that mixes up two kinds of ID fails.
func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// object is a JSON object in an answer.
type object = map[string]any

var codes = map[int]string{
	http.StatusBadRequest: "BAD_REQUEST", http.StatusUnauthorized: "UNAUTHORIZED", http.StatusForbidden: "FORBIDDEN",
	http.StatusNotFound: "NOT_FOUND", http.StatusConflict: "CONFLICT", http.StatusPreconditionFailed: "PRECONDITION",
}

func fail(status int, format string, args ...any) reply {
	return reply{status, object{"errors": []object{{"code": codes[status], "message": fmt.Sprintf(format, args...)}}}}
}

func invalid(format string, args ...any) reply { return fail(http.StatusBadRequest, format, args...) }

func (c *call) denied() reply {
	if c.caller == nil {
		return fail(http.StatusUnauthorized, "unauthorized")
	}
	return fail(http.StatusForbidden, "forbidden")
}

func (c *call) decode(into any) error {
	if kind := c.Header.Get("Content-Type"); kind != "application/json" {
		return fmt.Errorf("content type %q is not JSON", kind)
	}
	decoder := json.NewDecoder(c.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (c *call) id() int64 {
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64)
	return id
}

func (c *call) created(id int64, body any) reply {
	c.header.Set("Location", fmt.Sprint(c.URL.Path, "/", id))
	return reply{http.StatusCreated, body}
}

// page answers with the part of a list that the call asks for.
func page[T any](c *call, all []T, show func(T) object) reply {
	const defaultSize, maxSize = 10, 100
	query := c.URL.Query()
	number := func(name string, fallback int) int {
		if !query.Has(name) {
			return fallback
		}
		n, _ := strconv.Atoi(query.Get(name))
		return n
	}
	n, size := number("page", 1), number("page_size", defaultSize)
	if n < 1 || size < 1 || size > maxSize {
		return invalid("page must be positive, and page_size from 1 to %d", maxSize)
	}
	items := []object{}
	if pages := slices.Collect(slices.Chunk(all, size)); n <= len(pages) {
		for _, item := range pages[n-1] {
			items = append(items, show(item))
		}
		if n < len(pages) {
			query.Set("page", strconv.Itoa(n+1))
			c.header.Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, c.URL.Path, query.Encode()))
		}
	}
	c.header.Set("X-Total-Count", strconv.Itoa(len(all)))
	return reply{http.StatusOK, items}
}
