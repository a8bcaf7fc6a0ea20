// Package override lays a cluster's configOverrides over generated configs, and
// converts the result to the format that its program reads.
package override

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"quintet.dev/services/ytsaurus/internal/yson"
)

const space = " \t\r\n\v\f"

// Error says which key of the overrides is malformed, and where. It quotes none of
// the text, which may hold secrets.
type Error struct {
	Key string
	// Err is a [*yson.SyntaxError].
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("key %s: %v", e.Key, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Keys returns the keys that apply to a file of a ConfigMap, in order: the one for
// every group, then the one for this group alone.
func Keys(configMap, file string) []string { return []string{file, configMap + "--" + file} }

// Apply returns a file's YSON with its overrides merged in and every map sorted by
// key, or as it is if it has none. A malformed override is an [*Error].
func Apply(overrides map[string]string, configMap, file, text string) (string, error) {
	var layers []yson.Map
	for _, key := range Keys(configMap, file) {
		layer, present, err := read(overrides, key)
		if err != nil {
			return "", err
		}
		if present {
			layers = append(layers, layer)
		}
	}
	if len(layers) == 0 {
		return text, nil
	}
	config, err := yson.Parse(text)
	if err != nil {
		return "", fmt.Errorf("reading the generated %s: %w", file, err)
	}
	for _, layer := range layers {
		config = merge(config, layer)
	}
	return yson.Format(sorted(config)), nil
}

// Check returns an [*Error] for each malformed key, in the keys' order.
func Check(overrides map[string]string) []error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if _, _, err := read(overrides, key); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// read takes a blank value for an absent one.
func read(overrides map[string]string, key string) (layer yson.Map, present bool, err error) {
	text := overrides[key]
	start := len(text) - len(strings.TrimLeft(text, space))
	if start == len(text) {
		return nil, false, nil
	}
	value, err := yson.ParseOverride(text)
	if err != nil {
		return nil, false, &Error{key, err}
	}
	if yson.Bare(value) == (yson.Entity{}) {
		return nil, true, nil
	}
	layer, ok := yson.Bare(value).(yson.Map)
	if !ok {
		return nil, false, &Error{key, &yson.SyntaxError{
			Line:    1 + strings.Count(text[:start], "\n"),
			Column:  start - strings.LastIndexByte(text[:start], '\n'),
			Problem: "expected a YSON map, as in {key=value}",
		}}
	}
	return layer, true, nil
}

// merge joins two plain maps key by key. Anything else replaces what was there.
func merge(below, above yson.Value) yson.Value {
	base, baseIsMap := below.(yson.Map)
	layer, layerIsMap := above.(yson.Map)
	if !baseIsMap || !layerIsMap {
		return above
	}
	values := make(map[string]yson.Value, len(base)+len(layer))
	for _, entry := range slices.Concat(base, layer) {
		values[entry.Key] = merge(values[entry.Key], entry.Value)
	}
	return yson.ValueOf(values)
}

func sorted(value yson.Value) yson.Value {
	switch value := value.(type) {
	case yson.List:
		list := make(yson.List, len(value))
		for i, item := range value {
			list[i] = sorted(item)
		}
		return list
	case yson.Map:
		return sortedMap(value)
	case yson.Attributed:
		return yson.Attributed{Attributes: sortedMap(value.Attributes), Value: sorted(value.Value)}
	}
	return value
}

func sortedMap(m yson.Map) yson.Map {
	entries := make(yson.Map, len(m))
	for i, entry := range m {
		entries[i] = yson.Entry{Key: entry.Key, Value: sorted(entry.Value)}
	}
	slices.SortFunc(entries, func(a, b yson.Entry) int { return cmp.Compare(a.Key, b.Key) })
	return entries
}
