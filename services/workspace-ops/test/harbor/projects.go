package harbor

import (
	"net/http"
	"regexp"
	"strconv"
)

const (
	unlimited  = -1
	maxStorage = 1 << 50
)

var validName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

type project struct {
	id, quotaID, storage int64
	name                 string
	owner                *user
	public               bool
	repositories         int
	members              []*member
	robots               []*robot
}

func (s *Server) projectWhere(matches func(*project) bool) *project {
	for _, p := range s.projects {
		if matches(p) {
			return p
		}
	}
	return nil
}

// projectIn returns the project in a call's path, where a number is an ID unless a header says otherwise.
func (s *Server) projectIn(c *call) *project {
	name := c.PathValue("project")
	if id, err := strconv.ParseInt(name, 10, 64); err == nil && c.Header.Get("X-Is-Resource-Name") != "true" {
		return s.projectWhere(func(p *project) bool { return p.id == id })
	}
	return s.projects[name]
}

// guarded runs handle if there is a project and the caller has one of these roles in it.
// Only an administrator learns that there is none.
func (c *call) guarded(p *project, roles []int64, handle func(*project) reply) reply {
	switch {
	case p == nil && c.caller.admin():
		return fail(http.StatusNotFound, "project not found")
	case p == nil || !c.caller.admin() && !p.grants(c.caller, roles):
		return c.denied()
	}
	return handle(p)
}

func (s *Server) headProject(c *call) reply {
	switch {
	case c.caller == nil:
		return c.denied()
	case s.projects[c.URL.Query().Get("project_name")] == nil:
		return fail(http.StatusNotFound, "project not found")
	}
	return done
}

func (s *Server) getProject(c *call) reply {
	show := func(p *project) reply {
		return reply{http.StatusOK, object{
			"project_id": p.id, "name": p.name, "owner_id": p.owner.id, "owner_name": p.owner.name,
			"repo_count": p.repositories, "metadata": object{"public": strconv.FormatBool(p.public)},
		}}
	}
	p := s.projectIn(c)
	if p != nil && p.public {
		return show(p)
	}
	return c.guarded(p, allRoles, show)
}

func (s *Server) createProject(c *call) reply {
	var body struct {
		Name     string `json:"project_name"`
		Metadata struct {
			Public string `json:"public"`
		} `json:"metadata"`
		Storage int64 `json:"storage_limit"`
	}
	err := c.decode(&body)
	if body.Storage == 0 || !c.caller.admin() {
		body.Storage = unlimited
	}
	switch public := body.Metadata.Public; {
	case c.caller == nil:
		return c.denied()
	case err != nil:
		return invalid("%v", err)
	case !validName.MatchString(body.Name) || len(body.Name) > 255:
		return invalid("project name %q is not allowed", body.Name)
	case public != "" && public != "true" && public != "false":
		return invalid("metadata.public is %q", public)
	case !validStorage(body.Storage):
		return invalid("storage_limit is out of range")
	case s.projects[body.Name] != nil:
		return fail(http.StatusConflict, "project %s exists", body.Name)
	}
	p := &project{
		id: s.nextID(), quotaID: s.nextID(), storage: body.Storage, name: body.Name, owner: c.caller, public: body.Metadata.Public == "true",
		members: []*member{{id: s.nextID(), name: c.caller.name, kind: userMember, role: projectAdmin}},
	}
	s.projects[p.name] = p
	return c.created(p.id, nil)
}

func (s *Server) deleteProject(c *call) reply {
	return c.guarded(s.projectIn(c), adminRole, func(p *project) reply {
		if p.repositories > 0 {
			return fail(http.StatusPreconditionFailed, "the project holds repositories")
		}
		delete(s.projects, p.name)
		return done
	})
}

func (s *Server) listQuotas(c *call) reply {
	query := c.URL.Query()
	if !c.caller.admin() {
		return c.denied()
	}
	if query.Get("reference") != "project" || !query.Has("reference_id") {
		return fail(http.StatusNotImplemented, "the stand-in lists only the quota of one project")
	}
	var found []*project
	if p := s.projectWhere(func(p *project) bool { return strconv.FormatInt(p.id, 10) == query.Get("reference_id") }); p != nil {
		found = append(found, p)
	}
	return page(c, found, func(p *project) object { return object{"id": p.quotaID, "hard": object{"storage": p.storage}} })
}

func (s *Server) updateQuota(c *call) reply {
	var body struct {
		Hard struct {
			Storage int64 `json:"storage"`
		} `json:"hard"`
	}
	p := s.projectWhere(func(p *project) bool { return p.quotaID == c.id() })
	switch err := c.decode(&body); {
	case !c.caller.admin():
		return c.denied()
	case err != nil:
		return invalid("%v", err)
	case !validStorage(body.Hard.Storage):
		return invalid("hard.storage is out of range")
	case p == nil:
		return fail(http.StatusNotFound, "quota not found")
	}
	p.storage = body.Hard.Storage
	return done
}

func validStorage(bytes int64) bool { return bytes == unlimited || bytes > 0 && bytes <= maxStorage }
