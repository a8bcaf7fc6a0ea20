// Package mounts reads and changes the node's mount table, and looks into FUSE mounts
// without ever waiting for one that hangs.
package mounts

import (
	"slices"
	"strings"
)

// Mount is one line of the mount table.
type Mount struct {
	ID, Parent int
	// Device tells file systems apart. The kernel does not reuse a dead one's while a bind holds it.
	Device string
	// Root is the folder of the file system that shows at Point.
	Root, Point string
	Type        string
	Options     []string
}

// ReadOnly reports whether this mount, as opposed to its file system, is read-only.
func (m Mount) ReadOnly() bool { return slices.Contains(m.Options, "ro") }

// Table is the mounts of one namespace.
type Table struct {
	All []Mount
	// at has the mounts of each point, hidden ones too.
	at  map[string][]Mount
	ids map[int]bool
}

// NewTable indexes mounts.
func NewTable(all ...Mount) Table {
	t := Table{All: all, at: map[string][]Mount{}, ids: map[int]bool{}}
	for _, m := range all {
		t.at[m.Point], t.ids[m.ID] = append(t.at[m.Point], m), true
	}
	return t
}

// Within reports whether a clean path is dir or under it, by whole components.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// crossed returns the mounts that a look-up of path passes through, in order. It follows
// parents, since the kernel may slip a propagated mount under an older one.
func (t Table) crossed(path string) []Mount {
	var chain []Mount
	follows := func(m Mount) bool {
		if len(chain) == 0 {
			return m.Parent == m.ID || !t.ids[m.Parent]
		}
		return m.Parent == chain[len(chain)-1].ID && m.Parent != m.ID
	}
	for end := 1; end <= len(path); end++ {
		if end > 1 && end < len(path) && path[end] != '/' {
			continue
		}
		here := t.at[path[:end]]
		for i := slices.IndexFunc(here, follows); i >= 0; i = slices.IndexFunc(here, follows) {
			chain = append(chain, here[i])
		}
	}
	return chain
}

// Holding returns the mount in which path lies.
func (t Table) Holding(path string) Mount {
	if chain := t.crossed(path); len(chain) > 0 {
		return chain[len(chain)-1]
	}
	return Mount{}
}

// Layers returns the mounts stacked at a point, from the bottom up.
func (t Table) Layers(point string) []Mount {
	return slices.DeleteFunc(t.crossed(point), func(m Mount) bool { return m.Point != point })
}

// Under returns the mounts that can be reached at or under dir: the top one of each point.
func (t Table) Under(dir string) []Mount {
	var found []Mount
	for _, m := range t.All {
		if Within(m.Point, dir) && t.Holding(m.Point).ID == m.ID {
			found = append(found, m)
		}
	}
	return found
}
