package standin

import (
	"log/slog"
	"os"
	"path/filepath"

	"quintet.dev/services/ytsaurus/internal/yson"
)

// file keeps one cluster's tree, unless it is empty. Without it, a sandbox whose stand-in
// is restarted would lose the set-ups that the operator has recorded as done.
type file string

func (s *Server) file(namespace string) file {
	if s.options.Dir == "" {
		return ""
	}
	return file(filepath.Join(s.options.Dir, namespace+".yson"))
}

func (f file) save(c *Cluster) {
	if f == "" {
		return
	}
	content := yson.Binary(yson.Dict{"identity": yson.String(c.Identity), "root": encode(c.root)}.Map())
	err := os.WriteFile(string(f)+".new", content, 0o600)
	if err == nil {
		err = os.Rename(string(f)+".new", string(f))
	}
	if err != nil {
		slog.Error("A tree is kept in memory only", "error", err)
	}
}

// load returns nil unless the file has that cluster's tree.
func (f file) load(identity string) *node {
	content, _ := os.ReadFile(string(f))
	v, _ := yson.Parse(string(content))
	saved, _ := v.(yson.Map)
	if root, ok := yson.Field[yson.Map](saved, "root"); ok && text(saved, "identity") == identity {
		return decode(root)
	}
	return nil
}

func (f file) remove() { _ = os.Remove(string(f)) }

func encode(n *node) yson.Map {
	if n.children == nil {
		return yson.Dict{"attributes": n.attributes, "value": n.value}.Map()
	}
	children := yson.Dict{}
	for name, child := range n.children {
		children[name] = encode(child)
	}
	return yson.Dict{"attributes": n.attributes, "children": children.Map()}.Map()
}

func decode(saved yson.Map) *node {
	n := &node{}
	n.attributes, _ = yson.Field[yson.Map](saved, "attributes")
	n.value, _ = saved.Get("value")
	if children, ok := yson.Field[yson.Map](saved, "children"); ok {
		n.children = map[string]*node{}
		for _, child := range children {
			content, _ := child.Value.(yson.Map)
			n.children[child.Key] = decode(content)
		}
	}
	return n
}
