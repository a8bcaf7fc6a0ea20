package gitlab

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type user struct {
	ID             int64  `json:"id"`
	Username       string `json:"username"`
	Name           string `json:"name"`
	Email          string `json:"email"`
	Note           string `json:"note"`
	State          string `json:"state"`
	CanCreateGroup bool   `json:"can_create_group"`
}

func (s *Server) findUser(matches func(*user) bool) *user {
	if i := slices.IndexFunc(s.users, matches); i >= 0 {
		return s.users[i]
	}
	return nil
}

func (s *Server) userNamed(name string) *user {
	return s.findUser(func(u *user) bool { return strings.EqualFold(u.Username, name) })
}

func (s *Server) userByID(id string) *user {
	return s.findUser(func(u *user) bool { return strconv.FormatInt(u.ID, 10) == id })
}

func (s *Server) grant(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.options.NoPasswordGrant || r.PostFormValue("grant_type") != "password":
		answer{http.StatusBadRequest, map[string]string{"error": "unsupported_grant_type"}}.write(w)
	case r.PostFormValue("username") != Admin || r.PostFormValue("password") != Password:
		answer{http.StatusBadRequest, map[string]string{"error": "invalid_grant"}}.write(w)
	default:
		token := rand.Text()
		s.sessions[token] = true
		answer{http.StatusOK, map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": 7200}}.write(w)
	}
}

func (s *Server) routeUsers() {
	s.handle("GET /user", "", func(*call) answer { return answer{http.StatusOK, s.users[0]} })
	s.handle("GET /users", "username*"+paging, func(c *call) answer {
		if found := s.userNamed(c.params["username"]); found != nil {
			return page(s, c, []*user{found})
		}
		return page(s, c, []*user{})
	})
	s.handle("POST /users", "username* email* name* note can_create_group password reset_password force_random_password", s.createUser)
	for action, state := range map[string]string{"block": "blocked", "unblock": "active"} {
		s.handle("POST /users/{id}/"+action, "", func(c *call) answer {
			found := s.userByID(c.PathValue("id"))
			if found == nil {
				return notFound("User")
			}
			found.State = state
			return answer{http.StatusCreated, true}
		})
	}
}

func (s *Server) createUser(c *call) answer {
	name, email := c.params["username"], c.params["email"]
	switch {
	case c.params["password"] == "" && c.params["reset_password"] != "true" && c.params["force_random_password"] != "true":
		return s.violation(c, "password, reset_password, force_random_password are missing")
	case s.findUser(func(u *user) bool { return strings.EqualFold(u.Email, email) }) != nil:
		return message(http.StatusConflict, "Email has already been taken")
	case s.taken(name):
		return message(http.StatusConflict, "Username has already been taken")
	case !validPath(name, topLevelRoutes):
		return invalid("is invalid", "username")
	}
	made := &user{
		ID: s.nextID(), Username: name, Name: c.params["name"], Email: email, Note: c.params["note"],
		State: "active", CanCreateGroup: c.params["can_create_group"] != "false",
	}
	s.users = append(s.users, made)
	return answer{http.StatusCreated, made}
}

// CreatesGroups reports whether an account may make top-level groups.
func (s *Server) CreatesGroups(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.userNamed(name)
	return found != nil && found.CanCreateGroup
}
