package harbor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// Project is all that the server holds of a project, but for passwords.
type Project struct {
	ID           int64
	Owner        string
	Public       bool
	Storage      int64
	Repositories int
	// Members has each user's role, by Harbor's numbers.
	Members map[string]int64
	Robots  []Robot
}

// Robot is a robot of a [Project].
type Robot struct {
	ID                int64
	Name, Description string
	Disabled          bool
	Actions           []string
}

// credentials are in a control's body, where they cannot lock an account.
type credentials struct{ Name, Password string }

// handleControls adds what people and container runtimes do to a real Harbor. These
// calls are the stand-in's own, and need no sign-in.
func (s *Server) handleControls() {
	s.handle("POST /standin/users", func(c *call) reply {
		var body credentials
		if err := c.decode(&body); err != nil {
			return invalid("%v", err)
		}
		if s.users[body.Name] == nil {
			s.users[body.Name] = &user{id: s.nextID(), name: body.Name}
		}
		s.users[body.Name].password = body.Password
		return done
	})
	s.handle("GET /standin/projects/{project}", func(c *call) reply {
		return reply{http.StatusOK, s.projects[c.PathValue("project")].snapshot()}
	})
	s.handle("PUT /standin/projects/{project}/repositories", func(c *call) reply {
		p := s.projects[c.PathValue("project")]
		if p == nil {
			return fail(http.StatusNotFound, "project not found")
		}
		if err := c.decode(&p.repositories); err != nil {
			return invalid("%v", err)
		}
		return done
	})
	s.handle("PUT /standin/projects/{project}/pull", func(c *call) reply {
		var body credentials
		if err := c.decode(&body); err != nil {
			return invalid("%v", err)
		}
		p := s.projects[c.PathValue("project")]
		return reply{http.StatusOK, p != nil && (p.public || slices.ContainsFunc(p.robots, func(r *robot) bool {
			return r.Name == body.Name && r.Secret == body.Password && !r.Disable && slices.Contains(r.Permissions[0].Access, access{"repository", "pull"})
		}))}
	})
}

func (p *project) snapshot() *Project {
	if p == nil {
		return nil
	}
	shown := &Project{ID: p.id, Owner: p.owner.name, Public: p.public, Storage: p.storage, Repositories: p.repositories, Members: map[string]int64{}}
	for _, m := range p.members {
		if m.kind == userMember {
			shown.Members[m.name] = m.role
		}
	}
	for _, r := range p.robots {
		robot := Robot{ID: r.ID, Name: r.Name, Description: r.Description, Disabled: r.Disable}
		for _, access := range r.Permissions[0].Access {
			robot.Actions = append(robot.Actions, access.Action)
		}
		shown.Robots = append(shown.Robots, robot)
	}
	return shown
}

// Control lets a test look into a stand-in and change it.
type Control struct {
	URL string
	// User and Password are needed only by [Control.Call].
	User, Password string
}

// AddUser makes a user, or changes one's password.
func (c Control) AddUser(ctx context.Context, name, password string) error {
	return c.do(ctx, http.MethodPost, "/standin/users", credentials{name, password}, nil)
}

// Project returns a project, or nil.
func (c Control) Project(ctx context.Context, name string) (project *Project, err error) {
	err = c.do(ctx, http.MethodGet, "/standin/projects/"+name, nil, &project)
	return project, err
}

// SetRepositories pushes or deletes images until a project has that many repositories.
func (c Control) SetRepositories(ctx context.Context, project string, count int) error {
	return c.do(ctx, http.MethodPut, "/standin/projects/"+project+"/repositories", count, nil)
}

// CanPull reports whether a robot with this name and password can pull from a project.
func (c Control) CanPull(ctx context.Context, project, robot, password string) (can bool, err error) {
	err = c.do(ctx, http.MethodPut, "/standin/projects/"+project+"/pull", credentials{robot, password}, &can)
	return can, err
}

// Call makes a call to Harbor's own API, as a person would. The body is JSON, or empty.
func (c Control) Call(ctx context.Context, method, path, body string) error {
	if body == "" {
		return c.do(ctx, method, apiPath+path, nil, nil)
	}
	return c.do(ctx, method, apiPath+path, json.RawMessage(body), nil)
}

func (c Control) do(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(c.User, c.Password)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	if out == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(out)
}
