package ytclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"quintet.dev/services/ytsaurus/internal/yson"
)

const yes = yson.Bool(true)

func onPath(method, name, path string) command {
	return command{method: method, name: name, about: path, parameters: yson.Dict{"path": yson.String(path)}}
}

func read[V yson.Value](ctx context.Context, c *Client, cmd command) (V, error) {
	reply, err := c.call(ctx, cmd)
	value, ok := yson.Field[V](reply, "value")
	if err == nil && !ok {
		err = c.failure(cmd, fmt.Errorf("the reply holds no %T", value))
	}
	return value, err
}

func (c *Client) mutate(ctx context.Context, cmd command) error {
	_, err := c.call(ctx, cmd)
	return err
}

// Get returns the value at a path.
func (c *Client) Get(ctx context.Context, path string) (yson.Value, error) {
	cmd := onPath(http.MethodGet, "get", path)
	reply, err := c.call(ctx, cmd)
	value, ok := reply.Get("value")
	if err == nil && !ok {
		err = c.failure(cmd, errors.New("the reply holds no value"))
	}
	return value, err
}

// GetAs returns the value at a path, which must be a V.
func GetAs[V yson.Value](ctx context.Context, c *Client, path string) (V, error) {
	return read[V](ctx, c, onPath(http.MethodGet, "get", path))
}

// Exists reports whether a path leads anywhere.
func (c *Client) Exists(ctx context.Context, path string) (bool, error) {
	found, err := read[yson.Bool](ctx, c, onPath(http.MethodGet, "exists", path))
	return bool(found), err
}

// Item is a child of a listed node.
type Item struct {
	Name       string
	Attributes yson.Map
}

// List returns a node's children, each with those of the attributes that it has.
func (c *Client) List(ctx context.Context, path string, attributes ...string) ([]Item, error) {
	cmd := onPath(http.MethodGet, "list", path)
	if len(attributes) > 0 {
		cmd.parameters["attributes"] = yson.Strings(attributes...)
	}
	list, err := read[yson.List](ctx, c, cmd)
	var items []Item
	for _, value := range list {
		name, ok := yson.Bare(value).(yson.String)
		if !ok {
			return nil, c.failure(cmd, errors.New("the reply lists something other than names"))
		}
		attributed, _ := value.(yson.Attributed)
		items = append(items, Item{string(name), attributed.Attributes})
	}
	return items, err
}

// Set writes a value, and makes the nodes above it.
func (c *Client) Set(ctx context.Context, path string, value yson.Value) error {
	cmd := onPath(http.MethodPut, "set", path)
	cmd.parameters["recursive"], cmd.input = yes, value
	return c.mutate(ctx, cmd)
}

// CreateNode makes a node and those above it. One of that type that exists stays as it is.
func (c *Client) CreateNode(ctx context.Context, nodeType, path string, attributes yson.Map) error {
	cmd := onPath(http.MethodPost, "create", path)
	cmd.parameters["type"], cmd.parameters["attributes"] = yson.String(nodeType), attributes
	cmd.parameters["recursive"], cmd.parameters["ignore_existing"] = yes, yes
	return c.mutate(ctx, cmd)
}

// CreateObject makes something that has no path of its own, such as a user. If the
// attributes name it, one that exists stays as it is.
func (c *Client) CreateObject(ctx context.Context, objectType string, attributes yson.Map) error {
	cmd := command{method: http.MethodPost, name: "create", about: objectType, parameters: yson.Dict{"type": yson.String(objectType), "attributes": attributes}}
	if name, ok := yson.Field[yson.String](attributes, "name"); ok {
		cmd.about += " " + string(name)
		cmd.parameters["ignore_existing"] = yes
	}
	return c.mutate(ctx, cmd)
}

// Remove removes what is at a path, which must exist and have no children. For a tablet cell it starts a decommission.
func (c *Client) Remove(ctx context.Context, path string) error {
	return c.mutate(ctx, onPath(http.MethodPost, "remove", path))
}

// RemoveAll removes whatever is at a path or below it.
func (c *Client) RemoveAll(ctx context.Context, path string) error {
	cmd := onPath(http.MethodPost, "remove", path)
	cmd.parameters["recursive"], cmd.parameters["force"] = yes, yes
	return c.mutate(ctx, cmd)
}

// AddMember puts a user in a group, unless it is there.
func (c *Client) AddMember(ctx context.Context, group, member string) error {
	err := c.mutate(ctx, command{
		method: http.MethodPost, name: "add_member", about: member + " to " + group,
		parameters: yson.Dict{"group": yson.String(group), "member": yson.String(member)},
	})
	if HasCode(err, CodeAlreadyMember) {
		return nil
	}
	return err
}

// MountTable starts to mount a dynamic table.
func (c *Client) MountTable(ctx context.Context, path string) error {
	return c.mutate(ctx, onPath(http.MethodPost, "mount_table", path))
}

// SetPassword gives a user the password that has this SHA-256, in hexadecimal.
func (c *Client) SetPassword(ctx context.Context, user, passwordSHA256 string) error {
	return c.mutate(ctx, command{
		method: http.MethodPost, name: "set_user_password", about: user,
		parameters: yson.Dict{"user": yson.String(user), "new_password_sha256": yson.String(passwordSHA256)},
	})
}
