package gitlab

import (
	"net/http"
	"slices"
)

const owner = 50

type member struct {
	ID          int64  `json:"id"`
	Username    string `json:"username"`
	AccessLevel int    `json:"access_level"`
}

func (s *Server) routeMembers(kind string) {
	s.on("GET", kind, "/members", paging, func(c *call, n *node) answer {
		var members []member
		for _, u := range s.users {
			if level := n.members[u.ID]; level > 0 {
				members = append(members, member{u.ID, u.Username, level})
			}
		}
		return page(s, c, members)
	})
	s.on("POST", kind, "/members", "user_id* access_level*", func(c *call, n *node) answer {
		u := s.userByID(c.params["user_id"])
		switch {
		case u == nil:
			return notFound("User")
		case n.members[u.ID] > 0:
			return message(http.StatusConflict, "Member already exists")
		}
		return s.setLevel(c, n, u, http.StatusCreated)
	})
	s.on("GET", kind, "/members/all/{user}", "", func(c *call, n *node) answer {
		if u := s.userByID(c.PathValue("user")); u != nil && n.level(u.ID) > 0 {
			return answer{http.StatusOK, member{u.ID, u.Username, n.level(u.ID)}}
		}
		return notFound("Member")
	})
	onMember := func(method, parameters string, handler func(*call, *node, *user) answer) {
		s.on(method, kind, "/members/{user}", parameters, func(c *call, n *node) answer {
			u := s.userByID(c.PathValue("user"))
			if u == nil || n.members[u.ID] == 0 {
				return notFound("Member")
			}
			if method != http.MethodGet && kind == "groups" && n.members[u.ID] == owner {
				return s.violation(c, "an Owner is never to be changed or removed")
			}
			return handler(c, n, u)
		})
	}
	onMember("GET", "", func(_ *call, n *node, u *user) answer {
		return answer{http.StatusOK, member{u.ID, u.Username, n.members[u.ID]}}
	})
	onMember("PUT", "access_level*", func(c *call, n *node, u *user) answer { return s.setLevel(c, n, u, http.StatusOK) })
	onMember("DELETE", "", func(_ *call, n *node, u *user) answer {
		for _, below := range s.nodes {
			if below.within(n) {
				delete(below.members, u.ID)
			}
		}
		return answer{status: http.StatusNoContent}
	})
}

func (s *Server) setLevel(c *call, n *node, u *user, status int) answer {
	level := int(c.number("access_level"))
	switch {
	case !slices.Contains([]int{10, 15, 20, 30, 40, owner}, level):
		return s.violation(c, "access_level is not a level")
	case level < n.parent.level(u.ID):
		return invalid("should be greater than or equal to the inherited membership", "access_level")
	}
	n.members[u.ID] = level
	return answer{status, member{u.ID, u.Username, level}}
}
