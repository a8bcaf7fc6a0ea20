package yson

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Marshal is [Format] of [ValueOf].
func Marshal(v any) string { return Format(ValueOf(v)) }

// ValueOf converts a Go value. A struct becomes a map in the order of its fields,
// each named by its tag `yson:"name"`; ",omitempty" leaves out a zero or empty one,
// and an embedded struct adds its fields in place. A Go map is sorted by key.
//
// It panics on a type that YSON cannot hold, which no input can cause.
func ValueOf(v any) Value { return convert(reflect.ValueOf(v)) }

func convert(v reflect.Value) Value {
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		return convert(v.Elem())
	}
	if !v.IsValid() {
		return Entity{}
	}
	if ready, ok := reflect.TypeAssert[Value](v); ok {
		return ready
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return Bool(v.Bool())
	case v.CanInt():
		return Int(v.Int())
	case v.CanUint():
		return Uint(v.Uint())
	case v.CanFloat():
		return Float(v.Float())
	case kind == reflect.String:
		return String(v.String())
	case kind == reflect.Slice:
		list := make(List, v.Len())
		for i := range list {
			list[i] = convert(v.Index(i))
		}
		return list
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		var m Map
		for key, item := range v.Seq2() {
			m = append(m, Entry{key.String(), convert(item)})
		}
		slices.SortFunc(m, func(a, b Entry) int { return cmp.Compare(a.Key, b.Key) })
		return m
	case kind == reflect.Struct:
		return structFields(v)
	}
	panic(fmt.Sprintf("yson: cannot write a %s", v.Type()))
}

func structFields(v reflect.Value) Map {
	tags := tagsOf(v.Type())
	m := make(Map, 0, len(tags))
	for i, tag := range tags {
		switch value := v.Field(i); {
		case tag.embedded:
			m = append(m, structFields(value)...)
		case !tag.omitEmpty || !empty(value):
			m = append(m, Entry{tag.name, convert(value)})
		}
	}
	return m
}

type tag struct {
	name                string
	embedded, omitEmpty bool
}

// tagsByType saves reading the tags again in each pass.
var tagsByType sync.Map

func tagsOf(t reflect.Type) []tag {
	if known, ok := tagsByType.Load(t); ok {
		return known.([]tag)
	}
	var tags []tag
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("yson"), ",")
		tags = append(tags, tag{name, field.Anonymous, option == "omitempty"})
	}
	tagsByType.Store(t, tags)
	return tags
}

func empty(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}
