package standin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// steps is a path from the root, or a part of one.
type steps []ytclient.Step

func parsePath(path string) (steps, error) {
	var all steps
	for rest := strings.TrimPrefix(path, "<>"); rest != "/"; {
		parent, last, ok := ytclient.Split(rest)
		if !ok || last.Name == "" && !last.Attribute {
			return nil, refuse(ytclient.CodeGeneric, "Malformed path %q", path)
		}
		all, rest = append(all, last), parent
	}
	slices.Reverse(all)
	return all, nil
}

func refuse(code ytclient.Code, format string, args ...any) error {
	return &ytclient.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func noSuch(step ytclient.Step) error {
	if step.Attribute {
		return refuse(ytclient.CodeNoSuchPath, "Attribute %q is not found", step.Name)
	}
	return refuse(ytclient.CodeNoSuchPath, "There is no child with key %q", step.Name)
}

// index reads a position in a list. Negative ones count from its end.
func index(list yson.List, text string) (int, bool) {
	i, err := strconv.Atoi(text)
	if i < 0 {
		i += len(list)
	}
	return i, err == nil && 0 <= i && i < len(list)
}

// gap reads a place at which to insert into a list.
func gap(list yson.List, text string) (int, bool) {
	switch word, number, _ := strings.Cut(text, ":"); word {
	case "begin":
		return 0, true
	case "end":
		return len(list), true
	case "before":
		return index(list, number)
	case "after":
		i, ok := index(list, number)
		return i + 1, ok
	}
	return 0, false
}

// lookup follows a path inside a value.
func lookup(v yson.Value, path steps) (yson.Value, error) {
	for _, step := range path {
		found := false
		switch parent := yson.Bare(v).(type) {
		case yson.Map:
			v, found = parent.Get(step.Name)
		case yson.List:
			var i int
			if i, found = index(parent, step.Name); found {
				v = parent[i]
			}
		}
		if !found {
			return nil, noSuch(step)
		}
	}
	return v, nil
}

// edited returns a copy of v with leaf at the path, or with nothing there if leaf is nil.
func edited(v yson.Value, path steps, leaf yson.Value, makeParents bool) (yson.Value, error) {
	if len(path) == 0 {
		return leaf, nil
	}
	name, last := path[0].Name, len(path) == 1
	switch parent := yson.Bare(v).(type) {
	case yson.Map:
		child, found := parent.Get(name)
		if !found && (leaf == nil || !last && !makeParents) {
			break
		}
		if last && leaf == nil {
			return parent.Without(name), nil
		}
		if !found {
			child = yson.Map{}
		}
		child, err := edited(child, path[1:], leaf, makeParents)
		return parent.With(name, child), err
	case yson.List:
		parent = slices.Clone(parent)
		if i, ok := gap(parent, name); ok && last && leaf != nil {
			return slices.Insert(parent, i, leaf), nil
		}
		i, found := index(parent, name)
		if !found {
			break
		}
		if last && leaf == nil {
			return slices.Delete(parent, i, i+1), nil
		}
		var err error
		parent[i], err = edited(parent[i], path[1:], leaf, makeParents)
		return parent, err
	default:
		return nil, refuse(ytclient.CodeGeneric, "A %T cannot have children", parent)
	}
	return nil, noSuch(path[0])
}

// sorted returns a value with the keys of all its maps in order.
func sorted(v yson.Value) yson.Value {
	switch v := v.(type) {
	case yson.Map:
		all := yson.Dict{}
		for _, entry := range v {
			all[entry.Key] = sorted(entry.Value)
		}
		return all.Map()
	case yson.List:
		items := make(yson.List, len(v))
		for i, item := range v {
			items[i] = sorted(item)
		}
		return items
	}
	return v
}

func text(m yson.Map, key string) string {
	s, _ := yson.Field[yson.String](m, key)
	return string(s)
}

func flag(m yson.Map, key string) bool {
	b, _ := yson.Field[yson.Bool](m, key)
	return bool(b)
}

func listed(m yson.Map, key, name string) bool {
	list, _ := yson.Field[yson.List](m, key)
	return slices.ContainsFunc(list, func(item yson.Value) bool { return yson.Equal(item, yson.String(name)) })
}
