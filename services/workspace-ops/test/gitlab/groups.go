package gitlab

import (
	"net/http"
	"unicode/utf8"
)

func (s *Server) routeGroups() {
	s.handle("GET /groups", "min_access_level"+paging, func(c *call) answer {
		return s.list(c, func(n *node) bool {
			return n.kind == "groups" && n.level(s.users[0].ID) >= int(c.number("min_access_level"))
		})
	})
	s.handle("POST /groups",
		"name* path* parent_id visibility* description project_creation_level subgroup_creation_level auto_devops_enabled", s.createGroup)
	s.on("GET", "groups", "", "with_projects*", func(c *call, group *node) answer { return answer{http.StatusOK, group.view(c)} })
	s.on("PUT", "groups", "", "path description visibility", s.edit)
	s.on("DELETE", "groups", "", "", s.schedule)
	s.on("GET", "groups", "/projects", "with_shared"+paging, func(c *call, group *node) answer {
		return s.list(c, func(n *node) bool {
			return n.kind == "projects" && (n.parent == group || n.sharedWith == group && c.params["with_shared"] != "false")
		})
	})
}

func (s *Server) createGroup(c *call) answer {
	refuse := func(why string) answer { return message(http.StatusBadRequest, "Failed to save group {"+why+"}") }
	var parent *node
	reserved := topLevelRoutes
	if id := c.params["parent_id"]; id != "" {
		if parent, reserved = s.lookUp("groups", id), nestedRoutes; parent == nil {
			return notFound("Group")
		}
	}
	switch {
	case !validPath(c.params["path"], reserved):
		return refuse(`:path=>["is invalid or reserved"]`)
	case s.taken(parent.join(c.params["path"])):
		return refuse(`:path=>["has already been taken"]`)
	case utf8.RuneCountInString(c.params["description"]) > 500:
		return refuse(`:description=>["is too long (maximum is 500 characters)"]`)
	}
	group := s.add("groups", parent, c)
	group.members[s.users[0].ID] = owner
	return answer{http.StatusCreated, group.view(c)}
}
