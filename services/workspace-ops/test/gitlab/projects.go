package gitlab

import (
	"net/http"
	"strings"
	"unicode/utf8"
)

func (s *Server) routeProjects() {
	// Without namespace_id GitLab would put the project in the caller's own space.
	s.handle("POST /projects", "name* path* namespace_id* visibility* description ci_config_path initialize_with_readme "+
		"only_allow_merge_if_pipeline_succeeds shared_runners_enabled request_access_enabled issues_access_level merge_requests_access_level "+
		"use_custom_template template_name template_project_id group_with_project_templates_id", s.createProject)
	s.on("GET", "projects", "", "", func(c *call, project *node) answer { return answer{http.StatusOK, project.view(c)} })
	s.on("PUT", "projects", "", "path description ci_config_path", s.edit)
	s.on("DELETE", "projects", "", "", s.schedule)
	for _, action := range []string{"/archive", "/unarchive"} {
		s.on("POST", "projects", action, "", func(c *call, project *node) answer {
			project.archived = action == "/archive"
			return answer{http.StatusCreated, project.view(c)}
		})
	}
	s.on("POST", "projects", "/share", "group_id* group_access*", func(c *call, project *node) answer {
		if project.sharedWith = s.lookUp("groups", c.params["group_id"]); project.sharedWith == nil {
			return notFound("Group")
		}
		return answer{http.StatusCreated, struct{}{}}
	})
}

func (s *Server) createProject(c *call) answer {
	group := s.lookUp("groups", c.params["namespace_id"])
	name, id := c.params["template_name"], c.params["template_project_id"]
	templated := name != "" || id != ""
	switch {
	case group == nil:
		return notFound("Namespace")
	case !validPath(c.params["path"], nestedRoutes):
		return invalid("is invalid or reserved", "path")
	case s.taken(group.join(c.params["path"])):
		return invalid("has already been taken", "name", "path")
	case utf8.RuneCountInString(c.params["description"]) > 2000:
		return invalid("is too long (maximum is 2000 characters)", "description")
	case name != "" && id != "":
		return s.violation(c, "template_name and template_project_id are mutually exclusive")
	case templated && c.params["initialize_with_readme"] == "true":
		return s.violation(c, "a README would clash with the template")
	case templated && (s.options.Community || c.params["use_custom_template"] != "true"):
		return s.violation(c, "only built-in templates would be looked at")
	case templated && s.template(c, group) == nil:
		return invalid("is unknown or invalid", "template_name")
	}
	return answer{http.StatusCreated, s.add("projects", group, c).view(c)}
}

// template finds a custom template. The instance's are in the top-level group "templates";
// a group's are in a subgroup of it, and serve only the projects below it.
func (s *Server) template(c *call, target *node) *node {
	home := s.at("templates")
	if id := c.params["group_with_project_templates_id"]; id != "" {
		if home = s.lookUp("groups", id); home == nil || !target.within(home.parent) {
			return nil
		}
	}
	return s.findNode(func(n *node) bool {
		return n.kind == "projects" && n.parent == home &&
			(n.id == c.number("template_project_id") || strings.EqualFold(n.path, c.params["template_name"]))
	})
}
