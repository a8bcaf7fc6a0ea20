// Package yson reads and writes YSON, YTsaurus's data format, in its text and binary
// forms. What it reads may nest [MaxDepth] levels deep.
package yson

import (
	"maps"
	"math"
	"slices"
)

// Value is one of the types below.
type Value interface{ isValue() }

type (
	// Entity is YSON's null, written "#".
	Entity struct{}
	// Bool is written "%true" or "%false".
	Bool bool
	// Int is a signed integer.
	Int int64
	// Uint is an unsigned integer, written with a "u".
	Uint uint64
	// Float is a double.
	Float float64
	// String is any bytes.
	String string
	// List is a sequence of values.
	List []Value
	// Map keeps its keys in order, because a config's bytes decide whether pods restart.
	Map []Entry
	// Attributed is a value with attributes.
	Attributed struct {
		Attributes Map
		Value      Value
	}
)

// Entry is a key of a [Map] with its value.
type Entry struct {
	Key   string
	Value Value
}

func (Entity) isValue()     {}
func (Bool) isValue()       {}
func (Int) isValue()        {}
func (Uint) isValue()       {}
func (Float) isValue()      {}
func (String) isValue()     {}
func (List) isValue()       {}
func (Map) isValue()        {}
func (Attributed) isValue() {}

// Dict is a map in the making, for literals whose order does not matter.
type Dict map[string]Value

// Map returns the entries sorted by key.
func (d Dict) Map() Map {
	m := make(Map, 0, len(d))
	for _, key := range slices.Sorted(maps.Keys(d)) {
		m = append(m, Entry{key, d[key]})
	}
	return m
}

// Strings returns a list of strings.
func Strings(texts ...string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = String(text)
	}
	return list
}

// Nest returns v inside a map for each key, the first outermost.
func Nest(v Value, keys ...string) Value {
	for _, key := range slices.Backward(keys) {
		v = Map{{key, v}}
	}
	return v
}

// Bare returns a value without its attributes.
func Bare(v Value) Value {
	if attributed, ok := v.(Attributed); ok {
		return attributed.Value
	}
	return v
}

func (m Map) index(key string) int {
	return slices.IndexFunc(m, func(entry Entry) bool { return entry.Key == key })
}

// Get returns a key's value.
func (m Map) Get(key string) (Value, bool) {
	if i := m.index(key); i >= 0 {
		return m[i].Value, true
	}
	return nil, false
}

// With returns a copy in which key has the value v. A new key goes last.
func (m Map) With(key string, v Value) Map {
	m = slices.Clone(m)
	if i := m.index(key); i >= 0 {
		m[i].Value = v
		return m
	}
	return append(m, Entry{key, v})
}

// Without returns a copy that lacks key.
func (m Map) Without(key string) Map {
	return slices.DeleteFunc(slices.Clone(m), func(entry Entry) bool { return entry.Key == key })
}

// Field returns a key's value, without its attributes, if that is a V.
func Field[V Value](m Map, key string) (V, bool) {
	found, _ := m.Get(key)
	v, ok := Bare(found).(V)
	return v, ok
}

// Equal reports whether two values mean the same. The order of a map's keys does not count.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case List:
		b, ok := b.(List)
		return ok && slices.EqualFunc(a, b, Equal)
	case Map:
		b, ok := b.(Map)
		if !ok || len(a) != len(b) {
			return false
		}
		others := make(map[string]Value, len(b))
		for _, entry := range b {
			others[entry.Key] = entry.Value
		}
		return !slices.ContainsFunc(a, func(entry Entry) bool { return !Equal(entry.Value, others[entry.Key]) })
	case Attributed:
		b, ok := b.(Attributed)
		return ok && Equal(a.Attributes, b.Attributes) && Equal(a.Value, b.Value)
	case Float:
		b, ok := b.(Float)
		return ok && (a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)))
	default:
		return a == b
	}
}

// Same reports whether two texts are identical, or hold equal values.
func Same(a, b string) bool {
	if a == b {
		return true
	}
	first, err := Parse(a)
	if err != nil {
		return false
	}
	second, err := Parse(b)
	return err == nil && Equal(first, second)
}
