package gitlab

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// node is a group or a project.
type node struct {
	id     int64
	kind   string // "groups" or "projects", as in a route
	parent *node
	path   string
	// settings are the parameters that it was made and edited with.
	settings            map[string]string
	members             map[int64]int
	sharedWith          *node
	archived, scheduled bool
}

var (
	pathShape      = regexp.MustCompile(`^[a-zA-Z0-9]([_.-]?[a-zA-Z0-9])*$`)
	topLevelRoutes = strings.Fields("admin api assets dashboard explore files groups health_check help import jwt login oauth " +
		"profile projects public s search sitemap snippets unsubscribes uploads users v2")
	nestedRoutes = strings.Fields("badges blame blob builds commits create create_dir edit files find_file new preview raw refs tree update wikis")
)

func validPath(path string, reserved []string) bool {
	return len(path) <= 255 && pathShape.MatchString(path) && !slices.Contains(reserved, strings.ToLower(path)) &&
		!strings.HasSuffix(path, ".git") && !strings.HasSuffix(path, ".atom")
}

func (n *node) fullPath() string { return n.parent.join(n.path) }

// join returns the full path of a child. A nil node is the top level.
func (n *node) join(path string) string {
	if n == nil {
		return path
	}
	return n.fullPath() + "/" + path
}

func (n *node) within(group *node) bool { return n != nil && (n == group || n.parent.within(group)) }

// level returns a user's access, inherited or not.
func (n *node) level(user int64) int {
	if n == nil {
		return 0
	}
	return max(n.members[user], n.parent.level(user))
}

func (s *Server) at(fullPath string) *node {
	return s.findNode(func(n *node) bool { return strings.EqualFold(n.fullPath(), fullPath) })
}

func (s *Server) findNode(matches func(*node) bool) *node {
	if i := slices.IndexFunc(s.nodes, matches); i >= 0 {
		return s.nodes[i]
	}
	return nil
}

// taken includes users, whose names are top-level paths.
func (s *Server) taken(fullPath string) bool {
	return s.at(fullPath) != nil || s.userNamed(fullPath) != nil
}

// lookUp reads an :id, which is a number or else a full path.
func (s *Server) lookUp(kind, id string) *node {
	found := s.at(id)
	if number, err := strconv.ParseInt(id, 10, 64); err == nil {
		found = s.findNode(func(n *node) bool { return n.id == number })
	}
	if found == nil || found.kind != kind {
		return nil
	}
	return found
}

// on adds a route below one group or project.
func (s *Server) on(method, kind, rest, parameters string, handler func(*call, *node) answer) {
	s.handle(method+" /"+kind+"/{id}"+rest, parameters, func(c *call) answer {
		found, moved := s.lookUp(kind, c.PathValue("id")), s.moved[strings.ToLower(c.PathValue("id"))]
		switch {
		case found != nil:
			return handler(c, found)
		case kind == "groups":
			return notFound("Group")
		case moved == nil:
			return notFound("Project")
		case method != http.MethodGet:
			return message(http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects")
		}
		c.header.Set("Location", fmt.Sprintf("http://%s/api/v4/projects/%d%s", c.Host, moved.id, rest))
		return message(http.StatusMovedPermanently, "This resource has been moved permanently")
	})
}

func (s *Server) add(kind string, parent *node, c *call) *node {
	made := &node{id: s.nextID(), kind: kind, parent: parent, path: c.params["path"], settings: c.params, members: map[int64]int{}}
	s.nodes = append(s.nodes, made)
	return made
}

func (s *Server) rename(n *node, path string) {
	if n.kind == "projects" {
		s.moved[strings.ToLower(n.fullPath())] = n
	}
	n.path = path
}

func (s *Server) edit(c *call, n *node) answer {
	if path := c.params["path"]; path != "" {
		s.rename(n, path)
	}
	maps.Copy(n.settings, c.params)
	return answer{http.StatusOK, n.view(c)}
}

// schedule is all that a DELETE does. Purging is not among its parameters, so it is a violation.
func (s *Server) schedule(_ *call, n *node) answer {
	if n.scheduled {
		return message(http.StatusBadRequest, "It has already been marked for deletion")
	}
	n.scheduled = true
	if !s.options.KeepsDeletedPaths {
		s.rename(n, fmt.Sprintf("%s-deletion_scheduled-%d", n.path, n.id))
	}
	return message(http.StatusAccepted, "202 Accepted")
}

type view struct {
	ID                int64  `json:"id"`
	Description       string `json:"description"`
	Visibility        string `json:"visibility"`
	WebURL            string `json:"web_url,omitempty"`
	MarkedForDeletion string `json:"marked_for_deletion_on,omitempty"`
	FullPath          string `json:"full_path,omitempty"`

	PathWithNamespace string `json:"path_with_namespace,omitempty"`
	Namespace         *view  `json:"namespace,omitempty"`
	CloneURL          string `json:"http_url_to_repo,omitempty"`
	CIConfigPath      string `json:"ci_config_path,omitempty"`
	Archived          bool   `json:"archived"`
}

func (n *node) view(c *call) view {
	v := view{
		ID: n.id, Description: n.settings["description"], Visibility: n.settings["visibility"],
		WebURL: "http://" + c.Host + "/" + n.fullPath(), Archived: n.archived,
	}
	if n.scheduled {
		v.MarkedForDeletion = "2026-01-01"
	}
	if n.kind == "groups" {
		v.FullPath = n.fullPath()
		return v
	}
	v.PathWithNamespace, v.CloneURL, v.CIConfigPath = n.fullPath(), v.WebURL+".git", n.settings["ci_config_path"]
	v.Namespace = new(n.parent.view(c))
	return v
}

func (s *Server) list(c *call, listed func(*node) bool) answer {
	var views []view
	for _, n := range s.nodes {
		if listed(n) {
			views = append(views, n.view(c))
		}
	}
	return page(s, c, views)
}

// Settings returns the parameters that a group or project was made and edited with, or
// nil if there is none at that path.
func (s *Server) Settings(fullPath string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.at(fullPath); found != nil {
		return maps.Clone(found.settings)
	}
	return nil
}
