package harbor

import (
	"net/http"
	"slices"
)

const (
	projectAdmin = iota + 1
	developer
	guest
	maintainer
	limitedGuest
)

const userMember, groupMember = "u", "g"

var (
	adminRole = []int64{projectAdmin}
	allRoles  = []int64{projectAdmin, developer, guest, maintainer, limitedGuest}
)

type member struct {
	id, role   int64
	name, kind string
}

func (p *project) grants(u *user, roles []int64) bool {
	return u != nil && slices.ContainsFunc(p.members, func(m *member) bool {
		return m.kind == userMember && m.name == u.name && slices.Contains(roles, m.role)
	})
}

func (s *Server) listMembers(c *call) reply {
	return c.guarded(s.projectIn(c), allRoles, func(p *project) reply {
		return page(c, p.members, func(m *member) object {
			return object{"id": m.id, "project_id": p.id, "entity_name": m.name, "entity_type": m.kind, "role_id": m.role}
		})
	})
}

func (s *Server) addMember(c *call) reply {
	return c.guarded(s.projectIn(c), adminRole, func(p *project) reply {
		var body struct {
			Role int64 `json:"role_id"`
			User struct {
				Name string `json:"username"`
			} `json:"member_user"`
			Group struct {
				Name string `json:"group_name"`
			} `json:"member_group"`
		}
		err := c.decode(&body)
		added := &member{id: s.nextID(), role: body.Role, name: body.User.Name, kind: userMember}
		if body.Group.Name != "" {
			added.name, added.kind = body.Group.Name, groupMember
		}
		switch {
		case err != nil:
			return invalid("%v", err)
		case !slices.Contains(allRoles, body.Role):
			return invalid("there is no role %d", body.Role)
		case added.kind == userMember && s.users[added.name] == nil:
			return fail(http.StatusNotFound, "user not found")
		case slices.ContainsFunc(p.members, func(m *member) bool { return m.name == added.name && m.kind == added.kind }):
			return fail(http.StatusConflict, "%s is a member", added.name)
		}
		p.members = append(p.members, added)
		return c.created(added.id, nil)
	})
}

func (s *Server) updateMember(c *call) reply {
	return c.guarded(s.projectIn(c), adminRole, func(p *project) reply {
		var body struct {
			Role int64 `json:"role_id"`
		}
		i := slices.IndexFunc(p.members, func(m *member) bool { return m.id == c.id() })
		switch err := c.decode(&body); {
		case err != nil:
			return invalid("%v", err)
		case !slices.Contains(allRoles, body.Role):
			return invalid("there is no role %d", body.Role)
		case i < 0:
			return fail(http.StatusNotFound, "member not found")
		}
		p.members[i].role = body.Role
		return done
	})
}

func (s *Server) removeMember(c *call) reply {
	return c.guarded(s.projectIn(c), adminRole, func(p *project) reply {
		p.members = slices.DeleteFunc(p.members, func(m *member) bool { return m.id == c.id() })
		return done
	})
}
