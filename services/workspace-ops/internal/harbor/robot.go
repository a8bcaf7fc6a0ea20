package harbor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"quintet.dev/services/workspace-ops/internal/git"
)

// Robot is a project's robot account.
type Robot struct {
	ID int64 `json:"id,omitempty"`
	// Name is the one that it signs in with, such as robot$PROJECT+NAME. The prefix is
	// the server's choice.
	Name string `json:"name"`
	// UpdateTime is opaque, and changes with each edit.
	UpdateTime string `json:"update_time,omitempty"`
	RobotSpec
}

// RobotSpec is what can be set on a robot.
type RobotSpec struct {
	Description string       `json:"description"`
	Disabled    bool         `json:"disable"`
	Level       string       `json:"level"`
	Days        int64        `json:"duration"`
	Permissions []Permission `json:"permissions"`
}

// Permission is what a robot may do in one project.
type Permission struct {
	Kind    string   `json:"kind"`
	Project string   `json:"namespace"`
	Access  []Access `json:"access"`
}

// Access is one right.
type Access struct {
	Resource string `json:"resource"`
	Action   string `json:"action"`
}

// Puller returns a robot that never expires, and may only pull from a project.
func Puller(project, description string) RobotSpec {
	return RobotSpec{
		Description: description, Level: "project", Days: -1,
		Permissions: []Permission{{Kind: "project", Project: project, Access: []Access{{Resource: "repository", Action: "pull"}}}},
	}
}

// Equal reports whether two robots are set up alike.
func (s RobotSpec) Equal(other RobotSpec) bool { return reflect.DeepEqual(s, other) }

// Robot returns the project's robot that was created under this name, or nil.
func (c *Client) Robot(ctx context.Context, project *Project, name string) (*Robot, error) {
	robots, err := list[Robot](ctx, c, "/robots", url.Values{"q": {fmt.Sprint("Level=project,ProjectID=", project.ID)}})
	// A robot's own name cannot hold a plus sign, so no other ends like this.
	if i := slices.IndexFunc(robots, func(r Robot) bool { return strings.HasSuffix(r.Name, project.Name+"+"+name) }); i >= 0 {
		return &robots[i], nil
	}
	return nil, err
}

// CreateRobot makes a robot. The password that Harbor gives it is dropped: it is shown
// only once, so a crash would lose it. Use SetPassword.
func (c *Client) CreateRobot(ctx context.Context, name string, spec RobotSpec) error {
	return c.call(ctx, http.MethodPost, "/robots", Robot{Name: name, RobotSpec: spec}, nil)
}

// UpdateRobot replaces a robot's settings.
func (c *Client) UpdateRobot(ctx context.Context, robot *Robot, spec RobotSpec) error {
	return c.call(ctx, http.MethodPut, robotPath(robot), Robot{ID: robot.ID, Name: robot.Name, RobotSpec: spec}, nil)
}

// SetPassword replaces a robot's password. The old one stops working at once.
func (c *Client) SetPassword(ctx context.Context, robot *Robot, password string) error {
	err := c.call(ctx, http.MethodPatch, robotPath(robot), map[string]string{"secret": password}, nil)
	if err != nil && strings.Contains(err.Error(), password) {
		return &git.Error{Status: Status(err)}
	}
	return err
}

func robotPath(robot *Robot) string { return fmt.Sprint("/robots/", robot.ID) }

// ValidPassword reports whether Harbor takes this as a robot's password.
func ValidPassword(password string) bool {
	has := func(from, to rune) bool {
		return strings.ContainsFunc(password, func(r rune) bool { return from <= r && r <= to })
	}
	return len(password) >= 8 && len(password) <= 128 && has('a', 'z') && has('A', 'Z') && has('0', '9')
}
