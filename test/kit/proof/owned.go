package proof

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// field is a scalar in an object.
type field struct {
	// path is as in the state, and pointer as in a JSON Patch.
	path, pointer string
	value         any
}

// other returns a value that a person might give the field instead.
func (f field) other() any {
	switch value := f.value.(type) {
	case bool:
		return !value
	case int64:
		return value + 1
	case string:
		// Four characters keep base64 valid.
		return "edit" + value
	}
	return f.value
}

// fieldSet is a managedFields entry's tree. A node with no children is owned whole.
type fieldSet map[string]fieldSet

// ownedFields returns the fields of an object that a service has set. The key of a list's
// item is not among them: editing it makes another item, which is the editor's own.
func ownedFields(o object, service string) []field {
	var fields []field
	for _, entry := range o.GetManagedFields() {
		if entry.Manager != "quintet-"+service || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var owned fieldSet
		if encoded, err := entry.FieldsV1.MarshalJSON(); err == nil && json.Unmarshal(encoded, &owned) == nil {
			fields = append(fields, collect(field{value: o.Object}, owned, false)...)
		}
	}
	return fields
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// collect returns the owned scalars beneath at. If whole is set, all are owned.
func collect(at field, owned fieldSet, whole bool) []field {
	var fields []field
	switch value := at.value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if child, ok := owned["f:"+name]; (ok || whole) && !slices.Contains(bookkeeping, name) {
				next := field{strings.TrimPrefix(at.path+"."+name, "."), at.pointer + "/" + escapePointer.Replace(name), value[name]}
				fields = append(fields, collect(next, child, len(child) == 0)...)
			}
		}
	case []any:
		for i, item := range value {
			next := field{fmt.Sprintf("%s[%d]", at.path, i), fmt.Sprintf("%s/%d", at.pointer, i), item}
			fields = append(fields, collect(next, itemSet(owned, item), whole)...)
		}
	case nil:
	default:
		if whole {
			return []field{at}
		}
	}
	return fields
}

// itemSet returns what is owned of a list's item, less its key.
func itemSet(list fieldSet, item any) fieldSet {
	values, _ := item.(map[string]any)
	for name, owned := range list {
		var key map[string]any
		if encoded, ok := strings.CutPrefix(name, "k:"); !ok || json.Unmarshal([]byte(encoded), &key) != nil {
			continue
		}
		rest, matches := maps.Clone(owned), true
		for part, value := range key {
			matches = matches && fmt.Sprint(values[part]) == fmt.Sprint(value)
			delete(rest, "f:"+part)
		}
		if matches {
			return rest
		}
	}
	return nil
}
