// Package gitlab is a stand-in for the part of GitLab's REST API that workspace-ops uses.
// It follows GitLab's documentation, and is stricter: a request that the real server
// would ignore in part, or that is unsafe, fails and is recorded. It serves no Git.
package gitlab

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The administrator that every server starts with.
const (
	Admin    = "root"
	Token    = "glpat-stand-in"
	Password = "stand-in password"
)

// Options choose among the behaviours of GitLab's versions and editions.
type Options struct {
	// Community has no custom templates.
	Community bool
	// KeepsDeletedPaths leaves a path taken while its deletion is scheduled, as older versions do.
	KeepsDeletedPaths bool
	// NoPasswordGrant takes tokens only.
	NoPasswordGrant bool
	// OnlyLinks pages by the Link header alone.
	OnlyLinks bool
}

// Server is an [http.Handler] that keeps its state in memory.
type Server struct {
	options Options
	routes  *http.ServeMux

	mu         sync.Mutex
	lastID     int64
	users      []*user
	nodes      []*node
	moved      map[string]*node
	sessions   map[string]bool
	writes     []string
	violations []string
}

// New returns a server with no groups.
func New(options Options) *Server {
	s := &Server{options: options, routes: http.NewServeMux(), moved: map[string]*node{}, sessions: map[string]bool{}}
	s.users = []*user{{ID: s.nextID(), Username: Admin, Name: "Administrator", Email: "root@example.com", State: "active"}}
	s.routes.HandleFunc("POST /oauth/token", s.grant)
	s.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.violation(&call{Request: r}, "there is no such route")
		answer{http.StatusNotFound, map[string]string{"error": "404 Not Found"}}.write(w)
	})
	s.handle("GET /metadata", "", func(*call) answer {
		return answer{http.StatusOK, map[string]bool{"enterprise": !options.Community}}
	})
	s.routeUsers()
	s.routeGroups()
	s.routeProjects()
	s.routeMembers("groups")
	s.routeMembers("projects")
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes.ServeHTTP(w, r)
}

// Violations lists the requests that a careful client would not have sent.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Writes lists each request to the API that was not a GET, as "METHOD PATH".
func (s *Server) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// EndSessions revokes the tokens that were given for a password.
func (s *Server) EndSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// call is a request with its parameters, from the query and the body alike.
type call struct {
	*http.Request
	params map[string]string
	header http.Header
}

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.params[name], 10, 64)
	return n
}

type answer struct {
	status int
	body   any
}

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	if a.body != nil {
		_ = json.NewEncoder(w).Encode(a.body)
	}
}

func message(status int, text string) answer {
	return answer{status, map[string]string{"message": text}}
}

func notFound(what string) answer { return message(http.StatusNotFound, "404 "+what+" Not Found") }

// invalid is the other form of message: a map from fields to complaints.
func invalid(complaint string, fields ...string) answer {
	complaints := map[string][]string{}
	for _, field := range fields {
		complaints[field] = []string{complaint}
	}
	return answer{http.StatusBadRequest, map[string]map[string][]string{"message": complaints}}
}

func (s *Server) violation(c *call, why string) answer {
	s.violations = append(s.violations, fmt.Sprintf("%s %s: %s", c.Method, c.URL.EscapedPath(), why))
	return message(http.StatusBadRequest, why)
}

// handle adds a route with the parameters that it takes. A star marks a required one.
func (s *Server) handle(route, parameters string, handler func(*call) answer) {
	s.routes.HandleFunc(strings.Replace(route, " ", " /api/v4", 1), func(w http.ResponseWriter, r *http.Request) {
		s.serve(&call{Request: r, params: map[string]string{}, header: w.Header()}, strings.Fields(parameters), handler).write(w)
	})
}

func (s *Server) serve(c *call, accepted []string, handler func(*call) answer) answer {
	bearer := strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")
	if c.Header.Get("Private-Token") != Token && bearer != Token && !s.sessions[bearer] {
		return message(http.StatusUnauthorized, "401 Unauthorized")
	}
	if c.Method != http.MethodGet {
		s.writes = append(s.writes, c.Method+" "+c.URL.EscapedPath())
	}
	for name := range c.URL.Query() {
		c.params[name] = c.URL.Query().Get(name)
	}
	var body map[string]json.RawMessage
	if c.ContentLength != 0 && json.NewDecoder(c.Body).Decode(&body) != nil {
		return s.violation(c, "the body is not a JSON object")
	}
	for name, raw := range body {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // Numbers and booleans stay as they were written.
		if string(raw) != "null" {
			c.params[name] = text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.params)) {
		if !slices.Contains(accepted, name) && !slices.Contains(accepted, name+"*") {
			return s.violation(c, name+" is not a known parameter")
		}
	}
	for _, name := range accepted {
		if name, required := strings.CutSuffix(name, "*"); required && c.params[name] == "" {
			return s.violation(c, name+" is missing")
		}
	}
	return handler(c)
}

const paging = " page per_page"

// page answers with one page of a list. Like GitLab for long lists, it sends no total.
func page[T any](s *Server, c *call, items []T) answer {
	number, size := max(int(c.number("page")), 1), 20
	if asked := int(c.number("per_page")); asked > 0 {
		size = min(asked, 100)
	}
	if number*size < len(items) {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), query.Encode()))
		if !s.options.OnlyLinks {
			c.header.Set("X-Next-Page", query.Get("page"))
		}
	}
	return answer{http.StatusOK, append([]T{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)}
}
