package yson

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Format writes a value in the layout of ytsaurus-k8s-operator's configs: four
// spaces a level, six decimals, and no final newline. That operator restarts pods on
// any other bytes, so this layout is what lets a user switch back to it.
func Format(v Value) string {
	var w writer
	w.value(v, 0)
	return w.String()
}

// Compact writes a value on one line of printable ASCII, as an HTTP header needs it.
// Unlike [Format], it does not round floats.
func Compact(v Value) string {
	w := writer{compact: true}
	w.value(v, 0)
	return w.String()
}

type writer struct {
	strings.Builder
	compact bool
}

func (w *writer) value(v Value, depth int) {
	switch v := v.(type) {
	case Entity:
		w.WriteByte('#')
	case Bool:
		fmt.Fprintf(w, "%%%t", v)
	case Int:
		fmt.Fprintf(w, "%d", v)
	case Uint:
		fmt.Fprintf(w, "%du", v)
	case Float:
		w.float(float64(v))
	case String:
		w.text(string(v))
	case List:
		w.WriteByte('[')
		for _, item := range v {
			w.line(depth + 1)
			w.value(item, depth+1)
			w.WriteByte(';')
		}
		w.line(depth)
		w.WriteByte(']')
	case Map:
		w.entries('{', v, '}', depth)
	case Attributed:
		w.entries('<', v.Attributes, '>', depth)
		w.line(depth)
		w.value(v.Value, depth)
	}
}

func (w *writer) entries(open byte, m Map, end byte, depth int) {
	w.WriteByte(open)
	for _, entry := range m {
		w.line(depth + 1)
		w.text(entry.Key)
		w.WriteByte('=')
		w.value(entry.Value, depth+1)
		w.WriteByte(';')
	}
	w.line(depth)
	w.WriteByte(end)
}

func (w *writer) line(depth int) {
	if w.compact {
		return
	}
	w.WriteByte('\n')
	w.WriteString(strings.Repeat("    ", depth))
}

func (w *writer) float(f float64) {
	switch {
	case math.IsNaN(f):
		w.WriteString("%nan")
	case math.IsInf(f, 1):
		w.WriteString("%inf")
	case math.IsInf(f, -1):
		w.WriteString("%-inf")
	case w.compact:
		text := strconv.FormatFloat(f, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		w.WriteString(text)
	default:
		fmt.Fprintf(w, "%f", f)
	}
}

var bare = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func (w *writer) text(s string) {
	if bare.MatchString(s) {
		w.WriteString(s)
		return
	}
	w.WriteByte('"')
	for _, c := range []byte(s) {
		switch i := strings.IndexByte("\"\\\n\r\t", c); {
		case i >= 0:
			w.Write([]byte{'\\', `"\nrt`[i]})
		case c < ' ' || c > '~':
			fmt.Fprintf(w, `\x%02X`, c)
		default:
			w.WriteByte(c)
		}
	}
	w.WriteByte('"')
}
