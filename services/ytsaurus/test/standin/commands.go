package standin

import (
	"net/http"
	"slices"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// call is one command of a user's.
type call struct {
	user, name string
	parameters yson.Map
	input      yson.Value
	// path is nil for a command that has none, or is about the root.
	path steps
}

type command struct {
	// method is GET for all that only read.
	method string
	// parameters are those that it knows. The first is required.
	parameters []string
	run        func(*Cluster, call) (yson.Dict, error)
}

var commands = map[string]command{
	"get": {http.MethodGet, []string{"path"}, func(c *Cluster, in call) (yson.Dict, error) {
		v, err := c.get(in.path)
		return yson.Dict{"value": v}, err
	}},
	"list": {http.MethodGet, []string{"path", "attributes"}, func(c *Cluster, in call) (yson.Dict, error) {
		attributes, _ := yson.Field[yson.List](in.parameters, "attributes")
		v, err := c.list(in.path, attributes)
		return yson.Dict{"value": v}, err
	}},
	"exists": {http.MethodGet, []string{"path"}, func(c *Cluster, in call) (yson.Dict, error) {
		_, err := c.get(in.path)
		return yson.Dict{"value": yson.Bool(err == nil)}, nil
	}},
	"set": {http.MethodPut, []string{"path", "recursive"}, func(c *Cluster, in call) (yson.Dict, error) {
		return nil, c.set(in.path, in.input, flag(in.parameters, "recursive"))
	}},
	"create": {http.MethodPost, []string{"type", "path", "attributes", "recursive", "ignore_existing"}, runCreate},
	"remove": {http.MethodPost, []string{"path", "recursive", "force"}, func(c *Cluster, in call) (yson.Dict, error) {
		err := c.remove(in.path, flag(in.parameters, "recursive"))
		if flag(in.parameters, "force") && ytclient.HasCode(err, ytclient.CodeNoSuchPath) {
			err = nil
		}
		return nil, err
	}},
	"add_member": {http.MethodPost, []string{"group", "member"}, func(c *Cluster, in call) (yson.Dict, error) {
		return nil, c.addMember(text(in.parameters, "group"), text(in.parameters, "member"))
	}},
	"set_user_password": {http.MethodPost, []string{"user", "new_password_sha256"}, func(c *Cluster, in call) (yson.Dict, error) {
		return nil, c.setPassword(text(in.parameters, "user"), text(in.parameters, "new_password_sha256"))
	}},
	"mount_table": {http.MethodPost, []string{"path"}, func(c *Cluster, in call) (yson.Dict, error) { return nil, c.mount(in.path) }},
}

func runCreate(c *Cluster, in call) (yson.Dict, error) {
	kind, ignoreExisting := text(in.parameters, "type"), flag(in.parameters, "ignore_existing")
	attributes, _ := yson.Field[yson.Map](in.parameters, "attributes")
	var n *node
	var err error
	key := "node_id"
	if text(in.parameters, "path") == "" {
		key = "object_id"
		n, err = c.createObject(kind, attributes, ignoreExisting)
	} else {
		n, err = c.createNode(kind, in.path, attributes, flag(in.parameters, "recursive"), ignoreExisting)
	}
	if err != nil {
		return nil, err
	}
	return yson.Dict{key: yson.String(text(n.attributes, "id"))}, nil
}

// rules each may refuse a mutation. They see the cluster as it is just before.
var rules = []func(*Cluster, call) error{ledByAQuorum, notReadOnly, notInSafeMode, permitted}

func ledByAQuorum(c *Cluster, _ call) error {
	if c.has(NoQuorum) {
		return refuse(ytclient.CodeGeneric, "The masters have no leader")
	}
	return nil
}

func notReadOnly(c *Cluster, _ call) error {
	if c.readOnly() {
		return refuse(ytclient.CodeReadOnly, "Read-only mode is active")
	}
	return nil
}

func (c *Cluster) superuser(name string) bool {
	return listed(c.at("sys", "users", name).attributes, "member_of", "superusers")
}

func notInSafeMode(c *Cluster, in call) error {
	if c.safeMode() && !c.superuser(in.user) {
		return refuse(ytclient.CodeSafeMode, "Access denied: the cluster is in safe mode")
	}
	return nil
}

// permitted lets a plain user write only below an ACL entry that names it.
func permitted(c *Cluster, in call) error {
	if c.superuser(in.user) {
		return nil
	}
	for i := range in.path {
		n, _ := c.resolve(in.path[:i+1])
		acl, _ := yson.Field[yson.List](n.attributes, "acl")
		for _, item := range acl {
			if entry, _ := item.(yson.Map); text(entry, "action") == "allow" && listed(entry, "subjects", in.user) && listed(entry, "permissions", "write") {
				return nil
			}
		}
	}
	return refuse(ytclient.CodeDenied, "Access denied for user %q", in.user)
}

// execute runs a command. The caller holds the lock.
func (c *Cluster) execute(cmd command, in call) (yson.Dict, error) {
	mutates := cmd.method != http.MethodGet
	for _, given := range in.parameters {
		if !slices.Contains(cmd.parameters, given.Key) && (!mutates || given.Key != "mutation_id" && given.Key != "retry") {
			return nil, refuse(ytclient.CodeGeneric, "The stand-in knows no parameter %q of %s", given.Key, in.name)
		}
	}
	if text(in.parameters, cmd.parameters[0]) == "" {
		return nil, refuse(ytclient.CodeGeneric, "Missing required parameter %q", cmd.parameters[0])
	}
	if path := text(in.parameters, "path"); path != "" {
		var err error
		if in.path, err = parsePath(path); err != nil {
			return nil, err
		}
	}
	if !mutates {
		reply, err := cmd.run(c, in)
		if err == nil {
			c.judge.read(in)
		}
		return reply, err
	}

	id := text(in.parameters, "mutation_id")
	if reply, done := c.replies[id]; done {
		if !flag(in.parameters, "retry") {
			return nil, refuse(ytclient.CodeGeneric, "Duplicate request is not marked as a retry")
		}
		return reply, nil
	}
	for _, rule := range rules {
		if err := rule(c, in); err != nil {
			return nil, err
		}
	}
	judged := c.judge.write(in)
	reply, err := cmd.run(c, in)
	if err != nil {
		return nil, err
	}
	judged()
	if id != "" {
		c.replies[id] = reply
	}
	c.keep(c)
	return reply, nil
}
