package standin

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const (
	mapNode  = "map_node"
	document = "document"
)

// node is a node of Cypress, or an object in the directory that lists it.
type node struct {
	attributes yson.Map
	// children is nil if the node has a value instead, as a document does.
	children map[string]*node
	value    yson.Value
	// since is when a tablet cell began to start or to stop, or an exec node to drain.
	since time.Time
	// pod is the last to have registered as this server.
	pod types.UID
}

func (n *node) kind() string { return text(n.attributes, "type") }

func (n *node) names() []string { return slices.Sorted(maps.Keys(n.children)) }

func (n *node) mark(key string, v yson.Value) { n.attributes = n.attributes.With(key, v) }

func (n *node) allAttributes() yson.Map {
	if n.children == nil {
		return n.attributes
	}
	return n.attributes.With("count", yson.Int(len(n.children)))
}

func (n *node) content() yson.Value {
	if n.children == nil {
		return n.value
	}
	all := yson.Dict{}
	for name, child := range n.children {
		all[name] = child.content()
	}
	return all.Map()
}

// resolve follows a path as far as nodes go, and returns what is left of it.
func (c *Cluster) resolve(path steps) (*node, steps) {
	n := c.root
	for ; len(path) > 0 && !path[0].Attribute && n.children[path[0].Name] != nil; path = path[1:] {
		n = n.children[path[0].Name]
	}
	return n, path
}

// at returns the node with these names from the root. One that is absent reads as empty.
func (c *Cluster) at(names ...string) *node { return c.root.below(names...) }

func (n *node) below(names ...string) *node {
	for _, name := range names {
		if n = n.children[name]; n == nil {
			return &node{children: map[string]*node{}}
		}
	}
	return n
}

func (c *Cluster) get(path steps) (yson.Value, error) {
	n, rest := c.resolve(path)
	switch {
	case len(rest) == 0:
		return n.content(), nil
	case rest[0].Attribute && rest[0].Name == "":
		return n.allAttributes(), nil
	case rest[0].Attribute:
		return lookup(n.allAttributes(), rest)
	}
	return lookup(n.value, rest)
}

// read returns nil for a path that leads nowhere.
func (c *Cluster) read(path string) yson.Value {
	parsed, _ := parsePath(path)
	v, _ := c.get(parsed)
	return v
}

func (c *Cluster) list(path steps, wanted yson.List) (yson.Value, error) {
	content, err := c.get(path)
	if err != nil {
		return nil, err
	}
	entries, ok := content.(yson.Map)
	if !ok {
		return nil, refuse(ytclient.CodeGeneric, "Only a map can be listed")
	}
	n, rest := c.resolve(path)
	items := yson.List{}
	for _, entry := range entries {
		var item yson.Value = yson.String(entry.Key)
		if len(rest) == 0 && n.children != nil && len(wanted) > 0 {
			item = yson.Attributed{Value: item, Attributes: slices.DeleteFunc(slices.Clone(n.children[entry.Key].allAttributes()), func(attribute yson.Entry) bool {
				return !slices.Contains(wanted, yson.Value(yson.String(attribute.Key)))
			})}
		}
		items = append(items, item)
	}
	return items, nil
}

// builtin attributes are the server's to set.
var builtin = []string{"id", "type", "count", "health", "tablet_cell_count", "tablet_cell_life_stage", "tablet_state", "member_of", "hydra_read_only"}

// edit changes an attribute or a document. A nil leaf removes.
func (c *Cluster) edit(n *node, path steps, leaf yson.Value, recursive bool) error {
	if !path[0].Attribute {
		v, err := edited(n.value, path, leaf, recursive)
		if err == nil {
			n.value = v
		}
		return err
	}
	if slices.Contains(builtin, path[0].Name) {
		return refuse(ytclient.CodeGeneric, "Builtin attribute %q cannot be changed", path[0].Name)
	}
	// A server makes no parents inside an attribute, even when asked to.
	v, err := edited(n.attributes, path, leaf, false)
	if err != nil {
		return err
	}
	attributes, err := c.checked(v.(yson.Map))
	if err == nil {
		n.attributes = attributes
	}
	return err
}

func (c *Cluster) set(path steps, v yson.Value, recursive bool) error {
	n, rest := c.resolve(path)
	switch {
	case len(rest) == 0 && n.children != nil:
		return refuse(ytclient.CodeGeneric, "A map node cannot be set without force")
	case len(rest) == 0:
		n.value = v
		return nil
	case rest[0].Attribute || n.children == nil:
		return c.edit(n, rest, v, recursive)
	}
	return c.attach(path, c.nodeOf(path, v), recursive)
}

// nodeOf turns a map into a subtree, and any other value into a leaf.
func (c *Cluster) nodeOf(path steps, v yson.Value) *node {
	attributed, _ := v.(yson.Attributed)
	entries, ok := yson.Bare(v).(yson.Map)
	if !ok {
		n := newNode("value_node", path, attributed.Attributes)
		n.children, n.value = nil, yson.Bare(v)
		return n
	}
	n := newNode(mapNode, path, attributed.Attributes)
	for _, entry := range entries {
		n.children[entry.Key] = c.nodeOf(append(slices.Clone(path), ytclient.Step{Name: entry.Key}), entry.Value)
	}
	return n
}

// attach puts a node at a path that is free.
func (c *Cluster) attach(path steps, fresh *node, recursive bool) error {
	n, rest := c.resolve(path)
	switch {
	case len(rest) == 0:
		return refuse(ytclient.CodeExists, "The node already exists")
	case n.children == nil || rest[0].Attribute:
		return refuse(ytclient.CodeGeneric, "A %s cannot have a node %q", n.kind(), rest[0].Name)
	case len(rest) > 1 && !recursive, slices.ContainsFunc(rest, func(step ytclient.Step) bool { return step.Attribute }):
		return noSuch(rest[0])
	}
	for ; len(rest) > 1; rest = rest[1:] {
		parent := newNode(mapNode, path[:len(path)-len(rest)+1], nil)
		n.children[rest[0].Name], n = parent, parent
	}
	n.children[rest[0].Name] = fresh
	return nil
}

func (c *Cluster) remove(path steps, recursive bool) error {
	n, rest := c.resolve(path)
	switch {
	case len(path) == 0:
		return refuse(ytclient.CodeGeneric, "The root cannot be removed")
	case len(rest) == 1 && rest[0] == ytclient.Step{Name: "*"} && n.children != nil:
		clear(n.children)
	case len(rest) > 0 && (rest[0].Attribute || n.children == nil):
		return c.edit(n, rest, nil, false)
	case len(rest) > 0:
		return noSuch(rest[0])
	case n.kind() == tabletCell:
		c.decommission(n)
	case len(n.children) > 0 && !recursive:
		return refuse(ytclient.CodeGeneric, "A node with children cannot be removed without recursive")
	default:
		parent, _ := c.resolve(path[:len(path)-1])
		delete(parent.children, path[len(path)-1].Name)
	}
	return nil
}
