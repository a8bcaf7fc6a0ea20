// Package yson reads and writes the text form of YSON, YTsaurus's data format.
package yson

import (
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

// equal reports whether two values mean the same. The order of a map's keys does not count.
func equal(a, b Value) bool {
	switch a := a.(type) {
	case List:
		b, ok := b.(List)
		return ok && slices.EqualFunc(a, b, equal)
	case Map:
		b, ok := b.(Map)
		if !ok || len(a) != len(b) {
			return false
		}
		others := make(map[string]Value, len(b))
		for _, entry := range b {
			others[entry.Key] = entry.Value
		}
		return !slices.ContainsFunc(a, func(entry Entry) bool { return !equal(entry.Value, others[entry.Key]) })
	case Attributed:
		b, ok := b.(Attributed)
		return ok && equal(a.Attributes, b.Attributes) && equal(a.Value, b.Value)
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
	return err == nil && equal(first, second)
}
