package harbor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
)

var projectName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

// ValidName reports whether a project can have this name.
func ValidName(name string) bool { return projectName.MatchString(name) }

// Project is a project as it is found.
type Project struct {
	ID           int64    `json:"project_id"`
	Name         string   `json:"name"`
	OwnerID      int64    `json:"owner_id"`
	Repositories int64    `json:"repo_count"`
	Metadata     Metadata `json:"metadata"`
}

// Metadata holds a project's settings, each of which Harbor keeps as a string.
type Metadata struct {
	Public string `json:"public"`
}

// Public reports whether anyone may pull from the project.
func (p *Project) Public() bool {
	public, _ := strconv.ParseBool(p.Metadata.Public)
	return public
}

// NewProject is a project to create.
type NewProject struct {
	Name   string `json:"name"`
	Public bool   `json:"public"`
	// StorageLimit is in bytes. Zero leaves the quota to the server.
	StorageLimit int64 `json:"storageLimit,omitempty"`
}

func projectPath(name string) string { return "/projects/" + url.PathEscape(name) }

// Project returns the project of that name, or nil if the name is free. One that the
// account may not see is a failure with status 403.
func (c *Client) Project(ctx context.Context, name string) (*Project, error) {
	var project Project
	err := c.call(ctx, http.MethodGet, projectPath(name), nil, &project)
	switch {
	case err == nil && project.Name != name:
		return nil, errNotHarbor
	case err == nil:
		return &project, nil
	case Status(err) == http.StatusForbidden:
		// Only an administrator's GET tells a missing project from a hidden one.
		if err := c.call(ctx, http.MethodHead, "/projects?project_name="+url.QueryEscape(name), nil, nil); err != nil {
			return nil, unlessGone(err)
		}
	}
	return nil, unlessGone(err)
}

// CreateProject makes a project, with the account as its administrator.
func (c *Client) CreateProject(ctx context.Context, project NewProject) error {
	return c.call(ctx, http.MethodPost, "/projects", struct {
		Name         string   `json:"project_name"`
		Metadata     Metadata `json:"metadata"`
		StorageLimit int64    `json:"storage_limit,omitempty"`
	}{project.Name, Metadata{Public: strconv.FormatBool(project.Public)}, project.StorageLimit}, nil)
}

// DeleteProject deletes a project and its robots. It fails with status 412 while the
// project holds images.
func (c *Client) DeleteProject(ctx context.Context, name string) error {
	return unlessGone(c.call(ctx, http.MethodDelete, projectPath(name), nil, nil))
}

// Quota is a project's quota.
type Quota struct {
	ID   int64     `json:"id"`
	Hard Resources `json:"hard"`
}

// Resources are amounts in bytes, where -1 is no limit.
type Resources struct {
	Storage int64 `json:"storage"`
}

// Quota returns a project's quota, or nil if it has none. It needs an administrator.
func (c *Client) Quota(ctx context.Context, project *Project) (*Quota, error) {
	quotas, err := list[Quota](ctx, c, "/quotas", url.Values{"reference": {"project"}, "reference_id": {strconv.FormatInt(project.ID, 10)}})
	if len(quotas) == 0 {
		return nil, err
	}
	return &quotas[0], nil
}

// SetQuota changes a quota's limit.
func (c *Client) SetQuota(ctx context.Context, quota *Quota, storage int64) error {
	return c.call(ctx, http.MethodPut, fmt.Sprint("/quotas/", quota.ID), map[string]Resources{"hard": {Storage: storage}}, nil)
}
