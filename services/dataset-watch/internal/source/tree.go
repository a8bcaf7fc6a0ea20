package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// Tree is some mounts as one rclone remote.
type Tree struct {
	// Name is the top remote's, and so the cache folder's. It holds a hash of where the
	// sources are, so that a changed source never meets an old cache, while a new key does.
	Name string
	// Remote is what to give rclone. It ends in a colon or a slash, so a path can be appended.
	Remote   string
	Sources  []Source
	Sections []Section
	// Secrets are values that must not be shown.
	Secrets []string
}

// Source is one mount of a Tree.
type Source struct {
	// Field names the mount in messages.
	Field string
	// Remote reaches this source alone.
	Remote string
	// Folder is the volume of a local:// or pvc:// mount.
	Folder string
}

// Section is one remote of rclone's config file.
type Section struct {
	Name string
	Keys map[string]string
}

// Build returns the tree of mounts whose options are merged and hold their real values.
// The names of its remotes start with prefix. It does not check what Check does of a
// Dataset as a whole: host paths and access modes.
func Build(prefix string, mounts []fluid.Mount, policy Policy) (*Tree, error) {
	var r Report
	var leaves []*leaf
	var places []string
	for i, mount := range mounts {
		at := specPath.Child("mounts").Index(i)
		if l := r.understand(at, at.Child("mountPoint"), mount, collect(at.Child("options"), mount.Options, nil, nil, false), policy); l != nil {
			leaves = append(leaves, l)
			places = append(places, digest(l.place, l.keys["type"], l.keys["endpoint"], l.keys["url"], l.root))
		}
	}
	r.checkPlaces(leaves)
	if len(mounts) == 0 {
		r.Errors = append(r.Errors, field.Required(specPath.Child("mounts"), "name at least one source"))
	}
	if len(r.Errors) > 0 {
		return nil, r.Errors[0]
	}

	slices.Sort(places)
	tree := &Tree{Name: prefix + "-" + digest(places...)}
	remotes := map[string]string{}
	for i, l := range leaves {
		name := fmt.Sprintf("%s-m%d", tree.Name, i)
		if len(leaves) == 1 && l.place == "/" {
			name = tree.Name
		}
		source := Source{Field: l.at.String(), Remote: name + ":" + l.root}
		if l.volume != nil {
			source.Folder = l.volume.MountPath
		}
		for _, key := range secretKeys {
			if value := l.keys[key]; value != "" {
				tree.Secrets = append(tree.Secrets, value)
			}
		}
		tree.Sources, tree.Sections = append(tree.Sources, source), append(tree.Sections, Section{name, l.keys})
		remotes[strings.TrimPrefix(l.place, "/")] = source.Remote
	}
	tree.Remote = tree.join(tree.Name, remotes)
	return tree, nil
}

// join returns one remote for remotes by their relative paths. If it needs a new one, that gets name.
func (t *Tree) join(name string, remotes map[string]string) string {
	own, hasOwn := remotes[""]
	if hasOwn && len(remotes) == 1 {
		return own
	}
	// The name of an upstream of combine cannot hold a slash, so each level is a remote.
	children := map[string]map[string]string{}
	for place, remote := range remotes {
		if first, rest, _ := strings.Cut(place, "/"); place != "" {
			if children[first] == nil {
				children[first] = map[string]string{}
			}
			children[first][rest] = remote
		}
	}
	var upstreams []string
	for i, first := range slices.Sorted(maps.Keys(children)) {
		upstreams = append(upstreams, first+"="+t.join(fmt.Sprintf("%s-%d", name, i), children[first]))
	}
	if !hasOwn {
		return t.add(name, "combine", upstreams...)
	}
	return t.add(name, "union", t.add(name+"-inner", "combine", upstreams...), own)
}

func (t *Tree) add(name, backend string, upstreams ...string) string {
	for i, upstream := range upstreams {
		// rclone reads the list as CSV with spaces between the fields.
		if strings.ContainsAny(upstream, ` "`) {
			upstreams[i] = `"` + strings.ReplaceAll(upstream, `"`, `""`) + `"`
		}
	}
	t.Sections = append(t.Sections, Section{name, map[string]string{"type": backend, "upstreams": strings.Join(upstreams, " ")}})
	return name + ":"
}

// Text returns the tree's part of a config file.
func (t *Tree) Text() string {
	var text strings.Builder
	for _, section := range t.Sections {
		fmt.Fprintf(&text, "[%s]\n", section.Name)
		for _, key := range slices.Sorted(maps.Keys(section.Keys)) {
			fmt.Fprintf(&text, "%s = %s\n", key, section.Keys[key])
		}
	}
	return text.String()
}
