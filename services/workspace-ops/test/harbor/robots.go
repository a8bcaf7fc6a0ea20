package harbor

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

var (
	projectQuery = regexp.MustCompile(`^Level=project,ProjectID=(\d+)$`)
	secretRules  = []*regexp.Regexp{regexp.MustCompile(`^.{8,128}$`), regexp.MustCompile(`[a-z]`), regexp.MustCompile(`[A-Z]`), regexp.MustCompile(`\d`)}
)

type robot struct {
	robotBody
	updated time.Time
}

type robotBody struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Secret      string `json:"secret"`
	Level       string `json:"level"`
	Disable     bool   `json:"disable"`
	Duration    int64  `json:"duration"`
	Permissions []struct {
		Kind      string   `json:"kind"`
		Namespace string   `json:"namespace"`
		Access    []access `json:"access"`
	} `json:"permissions"`
}

type access struct {
	Resource string `json:"resource"`
	Action   string `json:"action"`
}

func (c *call) robotBody() (body robotBody, err error) {
	switch err = c.decode(&body); {
	case err != nil:
	case body.Level != "project":
		err = errors.New("the stand-in has only robots of level project")
	case body.Duration == 0 || body.Duration < -1:
		err = errors.New("duration must be positive, or -1")
	case len(body.Permissions) != 1 || body.Permissions[0].Kind != "project" || len(body.Permissions[0].Access) == 0:
		err = errors.New("a project's robot needs some access to exactly one project")
	}
	return body, err
}

// touch gives each edit a later time than the last, at the precision that Harbor shows.
func (s *Server) touch(r *robot) {
	if r.updated = r.updated.Add(time.Millisecond); s.Now().After(r.updated) {
		r.updated = s.Now()
	}
}

func (s *Server) listRobots(c *call) reply {
	match := projectQuery.FindStringSubmatch(c.URL.Query().Get("q"))
	if match == nil {
		// That lists the system's robots, of which there are none.
		if !c.caller.admin() {
			return c.denied()
		}
		return page[*robot](c, nil, nil)
	}
	found := s.projectWhere(func(p *project) bool { return strconv.FormatInt(p.id, 10) == match[1] })
	return c.guarded(found, []int64{projectAdmin, maintainer}, func(p *project) reply {
		return page(c, p.robots, func(r *robot) object {
			return object{
				"id": r.ID, "name": r.Name, "description": r.Description, "level": r.Level, "disable": r.Disable, "duration": r.Duration,
				"editable": true, "permissions": r.Permissions, "update_time": r.updated.UTC().Format("2006-01-02T15:04:05.000Z"),
			}
		})
	})
}

func (s *Server) createRobot(c *call) reply {
	body, err := c.robotBody()
	if err != nil {
		return invalid("%v", err)
	}
	if !validName.MatchString(body.Name) {
		return invalid("robot name %q is not allowed", body.Name)
	}
	return c.guarded(s.projects[body.Permissions[0].Namespace], adminRole, func(p *project) reply {
		// A secret in the request is ignored.
		body.ID, body.Name, body.Secret = s.nextID(), fmt.Sprint(s.RobotPrefix, p.name, "+", body.Name), rand.Text()
		if slices.ContainsFunc(p.robots, func(r *robot) bool { return r.Name == body.Name }) {
			return fail(http.StatusConflict, "robot %s exists", body.Name)
		}
		p.robots = append(p.robots, &robot{robotBody: body, updated: s.Now()})
		return c.created(body.ID, object{"id": body.ID, "name": body.Name, "secret": body.Secret})
	})
}

// editRobot runs edit on the robot in a call's path, if the caller administers its project.
func (s *Server) editRobot(c *call, edit func(*project, *robot) reply) reply {
	if c.caller == nil {
		return c.denied()
	}
	for _, p := range s.projects {
		if i := slices.IndexFunc(p.robots, func(r *robot) bool { return r.ID == c.id() }); i >= 0 {
			return c.guarded(p, adminRole, func(p *project) reply { return edit(p, p.robots[i]) })
		}
	}
	return fail(http.StatusNotFound, "robot not found")
}

func (s *Server) updateRobot(c *call) reply {
	return s.editRobot(c, func(p *project, r *robot) reply {
		body, err := c.robotBody()
		if err != nil {
			return invalid("%v", err)
		}
		if body.Name != r.Name || body.Permissions[0].Namespace != p.name {
			return invalid("a robot's name and project cannot change")
		}
		body.ID, body.Secret = r.ID, r.Secret
		r.robotBody = body
		s.touch(r)
		return done
	})
}

func (s *Server) refreshSecret(c *call) reply {
	return s.editRobot(c, func(_ *project, r *robot) reply {
		var body struct {
			Secret string `json:"secret"`
		}
		if err := c.decode(&body); err != nil {
			return invalid("%v", err)
		}
		if slices.ContainsFunc(secretRules, func(rule *regexp.Regexp) bool { return !rule.MatchString(body.Secret) }) {
			return invalid("a secret has 8 to 128 characters, with upper case, lower case and a digit")
		}
		r.Secret = body.Secret
		s.touch(r)
		return reply{http.StatusOK, object{}}
	})
}

func (s *Server) deleteRobot(c *call) reply {
	return s.editRobot(c, func(p *project, doomed *robot) reply {
		p.robots = slices.DeleteFunc(p.robots, func(r *robot) bool { return r == doomed })
		return done
	})
}
