package cypress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Patches are edits to Cypress, in the order in which they apply.
type Patches []Patch

// Patch is one edit, with whole paths.
type Patch struct {
	Op, Path, From string
	Value          yson.Value
}

// ParsePatches reads a patch set: a map from base paths to lists of edits. Its errors quote no value.
func ParsePatches(text string) (Patches, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	parsed, err := yson.ParseOverride(text)
	if err != nil {
		return nil, err
	}
	set, ok := yson.Bare(parsed).(yson.Map)
	if !ok {
		return nil, errors.New("a patch set must be a map from base paths to lists of patches")
	}
	slices.SortFunc(set, func(a, b yson.Entry) int { return cmp.Compare(a.Key, b.Key) })
	var patches Patches
	for _, entry := range set {
		items, ok := yson.Bare(entry.Value).(yson.List)
		if !ok {
			return nil, fmt.Errorf("the patches of %q must be a list", entry.Key)
		}
		for i, item := range items {
			// Empty attributes before a path only move it to the end of the order.
			patch, err := parsePatch(strings.TrimPrefix(entry.Key, "<>"), item)
			if err != nil {
				return nil, fmt.Errorf("patch %d of %q: %w", i+1, entry.Key, err)
			}
			patches = append(patches, patch)
		}
	}
	return patches, nil
}

func parsePatch(base string, item yson.Value) (Patch, error) {
	fields, ok := yson.Bare(item).(yson.Map)
	if !ok {
		return Patch{}, errors.New("it must be a map with op and path")
	}
	text := map[string]string{}
	for _, key := range []string{"op", "path", "from"} {
		s, ok := yson.Field[yson.String](fields, key)
		if _, given := fields.Get(key); given && !ok {
			return Patch{}, fmt.Errorf("%s must be a string", key)
		}
		text[key] = string(s)
	}
	patch := Patch{Op: text["op"], Path: base + text["path"]}
	if strings.IndexAny(patch.Path, "/#<") != 0 {
		return Patch{}, errors.New("the base path and path together must start at the root, as //sys does")
	}
	switch patch.Op {
	case "add", "replace", "test":
		if patch.Value, ok = fields.Get("value"); !ok {
			return Patch{}, fmt.Errorf("%s needs a value; write value=# for none", patch.Op)
		}
	case "copy", "move":
		if _, ok := fields.Get("from"); !ok {
			return Patch{}, fmt.Errorf("%s needs from", patch.Op)
		}
		if patch.From = text["from"]; !strings.HasPrefix(patch.From, "//") {
			patch.From = base + patch.From
		}
		if patch.Op == "move" && strings.HasPrefix(patch.Path+"/", patch.From+"/") {
			return Patch{}, errors.New("a move into its own source would remove both; use copy")
		}
	case "remove":
	default:
		return Patch{}, errors.New("op must be add, replace, remove, copy, move or test")
	}
	return patch, nil
}

// Apply makes the edits that are not made yet. It stops at the first failure, and undoes nothing.
func (p Patches) Apply(ctx context.Context, client *ytclient.Client) error {
	for _, patch := range p {
		if err := patch.apply(ctx, client); err != nil {
			return fmt.Errorf("patch %q: %w", patch.Op, err)
		}
	}
	return nil
}

func (p Patch) apply(ctx context.Context, client *ytclient.Client) error {
	switch p.Op {
	case "test":
		have, err := client.Get(ctx, p.Path)
		if err == nil && !yson.Equal(have, p.Value) {
			return fmt.Errorf("%s holds another value than the patch expects", p.Path)
		}
		return err
	case "remove":
		return remove(ctx, client, p.Path)
	case "copy", "move":
		return p.transfer(ctx, client)
	}
	return put(ctx, client, p.Path, p.Value)
}

func (p Patch) transfer(ctx context.Context, client *ytclient.Client) error {
	v, err := client.Get(ctx, p.From)
	if p.Op == "move" && missing(err) {
		// An earlier run has moved it, if the target is there.
		target, _ := listOf(p.Path)
		if moved, err := client.Exists(ctx, target); moved || err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if err := put(ctx, client, p.Path, v); err != nil || p.Op == "copy" {
		return err
	}
	return client.RemoveAll(ctx, p.From)
}

func remove(ctx context.Context, client *ytclient.Client, path string) error {
	// Only remove understands the wildcard.
	if found, err := client.Exists(ctx, strings.TrimSuffix(path, "/*")); !found || err != nil {
		return err
	}
	return client.RemoveAll(ctx, path)
}

var insertion = regexp.MustCompile(`^(begin|end|(before|after):-?\d+)$`)

// listOf returns the list that a path inserts into, or else the path itself.
func listOf(path string) (string, bool) {
	if parent, last, ok := ytclient.Split(path); ok && !last.Attribute && insertion.MatchString(last.Name) {
		return parent, true
	}
	return path, false
}

// put sets a path unless it has the value. An insertion into a list is made unless the list has the item.
func put(ctx context.Context, client *ytclient.Client, path string, want yson.Value) error {
	target, inserts := listOf(path)
	have, err := client.Get(ctx, target)
	list, isList := have.(yson.List)
	if inserts && !isList && err == nil {
		// In a map, "end" is a key like any other.
		have, err = client.Get(ctx, path)
	}
	switch {
	case err != nil && !missing(err):
		return err
	case inserts && isList && holds(list, want), (!inserts || !isList) && yson.Equal(have, want):
		return nil
	}
	return set(ctx, client, path, want)
}

// set also makes the parents that a server does not: those inside an attribute, and the attribute's node.
func set(ctx context.Context, client *ytclient.Client, path string, v yson.Value) error {
	failure := client.Set(ctx, path, v)
	parent, last, ok := ytclient.Split(path)
	if !missing(failure) || !ok || !strings.Contains(path, "/@") {
		return failure
	}
	// A parent that exists, such as a list too short for the index, must not be overwritten.
	if found, err := client.Exists(ctx, parent); found || err != nil {
		return cmp.Or(err, failure)
	}
	if last.Attribute {
		return client.CreateNode(ctx, "map_node", parent, yson.Dict{last.Name: v}.Map())
	}
	if _, inserts := listOf(path); inserts {
		return set(ctx, client, parent, yson.List{v})
	}
	return set(ctx, client, parent, yson.Nest(v, last.Name))
}

func missing(err error) bool { return ytclient.HasCode(err, ytclient.CodeNoSuchPath) }
