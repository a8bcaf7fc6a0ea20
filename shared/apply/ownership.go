package apply

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// fieldTree is a managedFields entry's fields. A key is "f:NAME" for a field, "k:JSON"
// for a list item by its keys, "v:JSON" for an item of a set, or "." for the node
// itself. A node with no children is owned whole.
type fieldTree map[string]fieldTree

// fieldPath is the keys from the root of a fieldTree to one node.
type fieldPath []string

func isOurs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// parseFields reads an entry. One that cannot be read owns nothing, which costs a write.
func parseFields(entry metav1.ManagedFieldsEntry) fieldTree {
	tree := fieldTree{}
	if entry.FieldsV1 != nil {
		encoded, _ := entry.FieldsV1.MarshalJSON()
		_ = json.Unmarshal(encoded, &tree)
	}
	return tree
}

func ownedFields(object metav1.Object, manager string) fieldTree {
	for _, entry := range object.GetManagedFields() {
		if isOurs(entry, manager) {
			return parseFields(entry)
		}
	}
	return nil
}

// lostFields returns the nodes of owned beneath which a wanted field is not ours.
func lostFields(owned fieldTree, want, found map[string]any) []fieldPath {
	if len(owned) == 0 {
		return []fieldPath{nil}
	}
	return lostBeneath(nil, owned, want, found)
}

func lostBeneath(path fieldPath, owned fieldTree, want, found any) []fieldPath {
	if len(owned) == 0 {
		return nil
	}
	var lost []fieldPath
	descend := func(key string, want, found any) {
		if child, ok := owned[key]; ok {
			lost = append(lost, lostBeneath(append(slices.Clip(path), key), child, want, found)...)
		} else if !needsNoOwner(want, found) {
			lost = append(lost, enclosing(path, key, want)...)
		}
	}
	switch want := want.(type) {
	case map[string]any:
		have, _ := found.(map[string]any)
		for name, value := range want {
			descend("f:"+name, value, have[name])
		}
	case []any:
		have, _ := found.([]any)
		for _, item := range want {
			key := itemKey(owned, item)
			var liveItem any
			if i := slices.IndexFunc(have, func(candidate any) bool { return identifies(key, nil, candidate) }); i >= 0 {
				liveItem = have[i]
			}
			descend(key, item, liveItem)
		}
	}
	return lost
}

// enclosing returns the narrowest nodes in which an edit may clash with a missing field:
// the list item that holds it, or the list that it is, or else its parent.
func enclosing(parent fieldPath, key string, want any) []fieldPath {
	path := append(slices.Clip(parent), key)
	if slices.ContainsFunc(path, func(key string) bool { return !strings.HasPrefix(key, "f:") }) {
		return []fieldPath{parent}
	}
	if _, isList := want.([]any); isList {
		return []fieldPath{path}
	}
	var paths []fieldPath
	fields, _ := want.(map[string]any)
	for name, value := range fields {
		paths = append(paths, enclosing(path, "f:"+name, value)...)
	}
	if len(paths) == 0 {
		return []fieldPath{parent}
	}
	return paths
}

// needsNoOwner reports whether want holds no value and is as good as there. The
// server does not always record an owner for such a field.
func needsNoOwner(want, found any) bool {
	switch want := want.(type) {
	case []any:
		return len(want) == 0
	case map[string]any:
		have, present := found.(map[string]any)
		for name, value := range want {
			if !needsNoOwner(value, have[name]) {
				return false
			}
		}
		return present
	}
	return false
}

// itemKey returns the key under which a list's node holds item, or "".
func itemKey(list fieldTree, item any) string {
	for key, owned := range list {
		if identifies(key, owned, item) {
			return key
		}
	}
	return ""
}

// identifies reports whether key is item's. An item may leave part of its key to a
// default, such as a port's protocol; that part is then not among the owned fields.
func identifies(key string, owned fieldTree, item any) bool {
	prefix, encoded, _ := strings.Cut(key, ":")
	var value any
	if utiljson.Unmarshal([]byte(encoded), &value) != nil {
		return false
	}
	if prefix == "v" {
		return len(differences("", value, item)) == 0
	}
	keys, _ := value.(map[string]any)
	fields, _ := item.(map[string]any)
	for name, key := range keys {
		field, given := fields[name]
		if _, isOwned := owned["f:"+name]; (given || isOwned) && field != key {
			return false
		}
	}
	return fields != nil
}

// withSiblingsOf returns the entries with everything beneath the given nodes moved to
// the manager's own entry.
func withSiblingsOf(nodes []fieldPath, entries []metav1.ManagedFieldsEntry, manager string) ([]metav1.ManagedFieldsEntry, error) {
	ours := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return isOurs(entry, manager) })
	if ours < 0 {
		return entries, nil
	}
	trees := make([]fieldTree, len(entries))
	for i, entry := range entries {
		trees[i] = parseFields(entry)
	}
	for i, tree := range trees {
		for _, path := range nodes {
			if i != ours && len(path) > 0 {
				tree.move(path, trees[ours])
			}
		}
	}
	entries = slices.Clone(entries)
	for i, tree := range trees {
		encoded, err := json.Marshal(tree)
		if err != nil {
			return nil, err
		}
		entries[i].FieldsV1 = &metav1.FieldsV1{}
		if err := entries[i].FieldsV1.UnmarshalJSON(encoded); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// move takes the node at path out of t and merges it into the same place in to.
func (t fieldTree) move(path fieldPath, to fieldTree) {
	key := path[0]
	child, ok := t[key]
	if !ok {
		return
	}
	if to[key] == nil {
		to[key] = fieldTree{}
	}
	if len(path) > 1 {
		child.move(path[1:], to[key])
	} else {
		for name := range child {
			child.move(fieldPath{name}, to[key])
		}
	}
	if len(child) == 0 {
		delete(t, key)
	}
}
