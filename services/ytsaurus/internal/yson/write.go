package yson

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Format writes a value in the layout of ytsaurus-k8s-operator's configs: four
// spaces a level, six decimals, and no final newline. That operator restarts pods on
// any other bytes, so this layout is what lets a user switch back to it.
func Format(v Value) string {
	var w writer
	w.value(v, 0)
	return w.String()
}

// Exact is [Format], but keeps the digits of a float that six decimals cannot hold.
func Exact(v Value) string {
	w := writer{exact: true}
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
	compact, exact bool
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
	case w.compact || w.exact && rounded(f) != f:
		text := strconv.FormatFloat(f, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		w.WriteString(text)
	default:
		fmt.Fprintf(w, "%f", f)
	}
}

func rounded(f float64) float64 {
	near, _ := strconv.ParseFloat(fmt.Sprintf("%f", f), 64)
	return near
}

// bare reports whether a string is a letter followed by letters and digits.
func bare(s string) bool {
	for i, c := range []byte(s) {
		if letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'; !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return s != ""
}

func (w *writer) text(s string) {
	if bare(s) {
		w.WriteString(s)
		return
	}
	w.WriteByte('"')
	for s != "" {
		plain := 0
		for plain < len(s) && ' ' <= s[plain] && s[plain] <= '~' && s[plain] != '"' && s[plain] != '\\' {
			plain++
		}
		if w.WriteString(s[:plain]); plain < len(s) {
			plain += w.character(s[plain:])
		}
		s = s[plain:]
	}
	w.WriteByte('"')
}

// character writes the beginning of a quoted string's rest, which is not plain ASCII, and returns how many bytes that took.
// Which of the equal escapes a byte gets is part of the layout.
func (w *writer) character(rest string) int {
	c := rest[0]
	before := func(alphabet string) bool { return len(rest) > 1 && strings.IndexByte(alphabet, rest[1]) >= 0 }
	r, size := utf8.DecodeRuneInString(rest)
	switch i := strings.IndexByte("\"\\\n\r\t", c); {
	case i >= 0:
		w.Write([]byte{'\\', `"\nrt`[i]})
	case w.compact:
		fmt.Fprintf(w, `\x%02X`, c)
	case size > 1 && r != utf8.RuneError:
		w.WriteRune(r)
		return size
	case c < 8 && !before(octalDigits):
		fmt.Fprintf(w, `\%o`, c)
	case before(hexDigits):
		fmt.Fprintf(w, `\%03o`, c)
	default:
		fmt.Fprintf(w, `\x%02X`, c)
	}
	return 1
}
