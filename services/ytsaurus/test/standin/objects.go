package standin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

func hash(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

// guid derives an ID, so that two runs that make the same things end in the same tree.
func guid(seed string) string {
	h := hash(seed)
	return h[:8] + "-" + h[8:16] + "-" + h[16:24] + "-" + h[24:32]
}

func pathOf(names ...string) steps {
	path := make(steps, len(names))
	for i, name := range names {
		path[i].Name = name
	}
	return path
}

func newNode(kind string, path steps, attributes yson.Map) *node {
	n := &node{attributes: attributes, children: map[string]*node{}}
	n.mark("type", yson.String(kind))
	n.mark("id", yson.String(guid(fmt.Sprint(path))))
	if _, ok := attributes.Get("acl"); !ok {
		n.mark("acl", yson.List{})
	}
	return n
}

// checked returns attributes with the defaults of their ACLs filled in, unless one names a stranger.
func (c *Cluster) checked(attributes yson.Map) (yson.Map, error) {
	for _, key := range []string{"acl", "principal_acl"} {
		given, ok := attributes.Get(key)
		if !ok {
			continue
		}
		entries, ok := given.(yson.List)
		if !ok {
			return nil, refuse(ytclient.CodeGeneric, "Attribute %q must be a list", key)
		}
		acl := yson.List{}
		for _, item := range entries {
			entry, _ := item.(yson.Map)
			subjects, ok := yson.Field[yson.List](entry, "subjects")
			if _, permits := yson.Field[yson.List](entry, "permissions"); !ok || !permits || text(entry, "action") == "" {
				return nil, refuse(ytclient.CodeGeneric, "An ACL entry needs an action, subjects and permissions")
			}
			for _, subject := range subjects {
				if name, _ := subject.(yson.String); c.subject(string(name)) == nil {
					return nil, refuse(ytclient.CodeGeneric, "No such subject %q", name)
				}
			}
			acl = append(acl, entry.With("inheritance_mode", yson.String(cmp.Or(text(entry, "inheritance_mode"), "object_and_descendants"))))
		}
		attributes = attributes.With(key, acl)
	}
	return attributes, nil
}

func (c *Cluster) subject(name string) *node {
	return cmp.Or(c.at("sys", "users").children[name], c.at("sys", "groups").children[name])
}

// create makes a node, or returns the one of that kind that may stay.
func (c *Cluster) create(kind string, path steps, attributes yson.Map, recursive, ignoreExisting bool) (*node, error) {
	if n, rest := c.resolve(path); len(rest) == 0 && ignoreExisting && n.kind() == kind {
		return n, nil
	}
	attributes, err := c.checked(attributes)
	if err != nil {
		return nil, err
	}
	n := newNode(kind, path, attributes)
	switch kind {
	case document:
		n.children, n.value, n.attributes = nil, yson.Map{}, n.attributes.Without("value")
		if v, ok := attributes.Get("value"); ok {
			n.value = v
		}
	case "table", "queue_producer":
		n.children, n.value = nil, yson.Entity{}
		if _, ok := attributes.Get("schema"); kind == "table" && flag(attributes, "dynamic") && !ok {
			return nil, refuse(ytclient.CodeGeneric, "A dynamic table needs a schema")
		}
		if _, err := c.bundle(cmp.Or(text(attributes, "tablet_cell_bundle"), "default")); err != nil {
			return nil, err
		}
		if kind != "table" || flag(attributes, "dynamic") {
			n.mark("tablet_state", yson.String("unmounted"))
		}
	case "user":
		n.mark("member_of", yson.Strings("users"))
	}
	return n, c.attach(path, n, recursive)
}

func (c *Cluster) createNode(kind string, path steps, attributes yson.Map, recursive, ignoreExisting bool) (*node, error) {
	if !slices.Contains([]string{mapNode, document, "table", "queue_producer"}, kind) {
		return nil, refuse(ytclient.CodeGeneric, "A %q cannot be created at a path", kind)
	}
	return c.create(kind, path, attributes, recursive, ignoreExisting)
}

// objectKinds has the directory in //sys of each kind, and the attribute that names its subdirectory.
var objectKinds = map[string]struct{ directory, parent string }{
	"user":                            {directory: "users"},
	"group":                           {directory: "groups"},
	"account":                         {directory: "accounts"},
	"domestic_medium":                 {directory: "media"},
	"tablet_cell_bundle":              {directory: "tablet_cell_bundles"},
	"scheduler_pool_tree":             {directory: "pool_trees"},
	"scheduler_pool":                  {"pool_trees", "pool_tree"},
	"access_control_object_namespace": {directory: "access_control_object_namespaces"},
	"access_control_object":           {"access_control_object_namespaces", "namespace"},
}

func (c *Cluster) createObject(kind string, attributes yson.Map, ignoreExisting bool) (*node, error) {
	if kind == tabletCell {
		return c.createCell(text(attributes, "tablet_cell_bundle"))
	}
	place, known := objectKinds[kind]
	name := text(attributes, "name")
	options, _ := yson.Field[yson.Map](attributes, "options")
	switch {
	case !known:
		return nil, refuse(ytclient.CodeGeneric, "A %q cannot be created without a path", kind)
	case name == "":
		return nil, refuse(ytclient.CodeGeneric, "A %s needs a name", kind)
	case kind == "user" && c.at("sys", "groups").children[name] != nil:
		return nil, refuse(ytclient.CodeExists, "Group %q already exists", name)
	case kind == "tablet_cell_bundle" && (text(options, "changelog_account") == "" || text(options, "snapshot_account") == ""):
		return nil, refuse(ytclient.CodeGeneric, "A bundle's options need changelog_account and snapshot_account")
	case place.parent != "":
		return c.create(kind, pathOf("sys", place.directory, text(attributes, place.parent), name), attributes, false, ignoreExisting)
	}
	return c.create(kind, pathOf("sys", place.directory, name), attributes, false, ignoreExisting)
}

func (c *Cluster) addMember(group, name string) error {
	member := c.subject(name)
	switch {
	case member == nil || c.at("sys", "groups").children[group] == nil:
		return refuse(ytclient.CodeNoSuchPath, "No such group %q, or subject %q", group, name)
	case listed(member.attributes, "member_of", group):
		return refuse(ytclient.CodeAlreadyMember, "Member %q is already present in group %q", name, group)
	}
	groups, _ := yson.Field[yson.List](member.attributes, "member_of")
	member.mark("member_of", append(slices.Clone(groups), yson.String(group)))
	return nil
}

func (c *Cluster) setPassword(name, passwordSHA256 string) error {
	user := c.at("sys", "users").children[name]
	if user == nil {
		return noSuch(ytclient.Step{Name: name})
	}
	salt := hash(name)[:32]
	user.mark("password_salt", yson.String(salt))
	user.mark("hashed_password", yson.String(hash(salt+passwordSHA256)))
	return nil
}

// userOf returns who logs in with a token, or "".
func (c *Cluster) userOf(token string) string {
	name := text(c.at("sys", "cypress_tokens", hash(token)).attributes, "user")
	if c.at("sys", "users").children[name] == nil {
		return ""
	}
	return name
}
