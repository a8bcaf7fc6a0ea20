package yson

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxDepth is how deep lists, maps and attributes may nest in a text that is parsed.
const MaxDepth = 128

// SyntaxError says where a text stops being YSON; columns count bytes. It quotes none
// of the text, which may hold secrets.
type SyntaxError struct {
	Line, Column int
	Problem      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Problem)
}

// Parse reads one value, whose scalars may be text or binary. Its error is a [*SyntaxError].
func Parse(text string) (Value, error) { return (&parser{text: text}).whole() }

// ParseOverride is [Parse] as ytsaurus-k8s-operator reads what users write: the last of
// two equal keys wins, and "<>" stays, as it makes a map replace another.
func ParseOverride(text string) (Value, error) { return (&parser{text: text, override: true}).whole() }

func (p *parser) whole() (Value, error) {
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.at < len(p.text) {
		return nil, p.fail("expected the end of the text")
	}
	return v, nil
}

type parser struct {
	text     string
	at       int
	override bool
}

func (p *parser) fail(format string, args ...any) error {
	before := p.text[:p.at]
	return &SyntaxError{
		Line:    1 + strings.Count(before, "\n"),
		Column:  p.at - strings.LastIndexByte(before, '\n'),
		Problem: fmt.Sprintf(format, args...),
	}
}

func (p *parser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeft(p.text[p.at:], " \t\r\n\v\f"))
}

// take consumes c if it comes next.
func (p *parser) take(c byte) bool {
	p.skipSpace()
	if p.at < len(p.text) && p.text[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *parser) value(depth int) (Value, error) {
	if !p.take('<') {
		return p.plain(depth)
	}
	attributes, err := p.entries('>', depth+1)
	if err != nil {
		return nil, err
	}
	v, err := p.plain(depth)
	if err != nil || len(attributes) == 0 && !p.override {
		return v, err
	}
	return Attributed{attributes, v}, nil
}

func (p *parser) plain(depth int) (Value, error) {
	switch {
	case p.take('#'):
		return Entity{}, nil
	case p.take('{'):
		return p.entries('}', depth+1)
	case p.take('['):
		list := List{}
		err := p.items(']', depth+1, func() error {
			item, err := p.value(depth + 1)
			list = append(list, item)
			return err
		})
		return list, err
	}
	return p.scalar()
}

// items reads items that semicolons separate, up to end.
func (p *parser) items(end byte, depth int, item func() error) error {
	if depth > MaxDepth {
		return p.fail("nested deeper than %d levels", MaxDepth)
	}
	for !p.take(end) {
		if err := item(); err != nil {
			return err
		}
		if p.take(end) {
			break
		}
		if !p.take(';') {
			return p.fail("expected ';' or %q", end)
		}
	}
	return nil
}

func (p *parser) entries(end byte, depth int) (Map, error) {
	m := Map{}
	seen := map[String]int{}
	err := p.items(end, depth, func() error {
		start := p.at
		if start == len(p.text) {
			return p.fail("expected a key or %q", end)
		}
		scalar, err := p.scalar()
		if err != nil {
			return err
		}
		key, ok := scalar.(String)
		earlier, repeated := seen[key]
		if !ok || repeated && !p.override {
			p.at = start
			return p.fail("expected a string that is not yet a key of this map")
		}
		if !p.take('=') {
			return p.fail("expected '='")
		}
		v, err := p.value(depth)
		if repeated {
			m[earlier].Value = v
		} else {
			seen[key] = len(m)
			m = append(m, Entry{string(key), v})
		}
		return err
	})
	return m, err
}

var literals = map[string]Value{
	"%true": Bool(true), "%false": Bool(false),
	"%nan": Float(math.NaN()), "%inf": Float(math.Inf(1)), "%+inf": Float(math.Inf(1)), "%-inf": Float(math.Inf(-1)),
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	digits  = "0123456789"

	octalDigits = "01234567"
	hexDigits   = digits + "abcdefABCDEF"
)

func (p *parser) scalar() (Value, error) {
	if p.take('"') {
		return p.quoted()
	}
	rest := p.text[p.at:]
	if rest != "" && markString <= rest[0] && rest[0] <= markUint {
		return p.binary()
	}
	word := rest[:len(rest)-len(strings.TrimLeft(rest, letters+digits+".+-%"))]
	v, ok := literals[word]
	if !ok && word != "" {
		v, ok = unquoted(word)
	}
	if !ok {
		return nil, p.fail("expected a value")
	}
	p.at += len(word)
	return v, nil
}

func unquoted(word string) (Value, bool) {
	if strings.Contains(letters, word[:1]) {
		return String(word), !strings.ContainsAny(word, "+%")
	}
	if number, ok := strings.CutSuffix(word, "u"); ok {
		n, err := strconv.ParseUint(number, 10, 64)
		return Uint(n), err == nil
	}
	if !strings.ContainsAny(word, ".eE") {
		n, err := strconv.ParseInt(word, 10, 64)
		return Int(n), err == nil
	}
	// ParseFloat also takes hexadecimal and underscores, which YSON lacks.
	f, err := strconv.ParseFloat(word, 64)
	return Float(f), err == nil && strings.Trim(word, digits+".eE+-") == ""
}

// quoted reads a string with C's escapes, after its opening quote.
func (p *parser) quoted() (Value, error) {
	var s []byte
	opening := p.at - 1
	for p.at < len(p.text) {
		c := p.text[p.at]
		p.at++
		if c == '"' {
			return String(s), nil
		}
		if c == '\\' && p.at < len(p.text) {
			s = p.escape(s)
		} else {
			s = append(s, c)
		}
	}
	// The end of the text says nothing of where the quote is missing.
	p.at = opening
	return nil, p.fail("a string is not closed")
}

// escape appends what follows a backslash. A character that begins no escape stands for itself.
func (p *parser) escape(s []byte) []byte {
	rest := p.text[p.at:]
	c := rest[0]
	p.at++
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		return append(s, "\a\b\f\n\r\t\v"[i])
	}
	if i := strings.IndexByte("xuU", c); i >= 0 {
		width := 2 << i
		n, err := strconv.ParseUint(rest[1:min(len(rest), 1+width)], 16, 32)
		if err != nil || len(rest) <= width {
			return append(s, c)
		}
		p.at += width
		if c == 'x' {
			return append(s, byte(n))
		}
		return utf8.AppendRune(s, rune(n))
	}
	// The longest run of octal digits that fits in a byte.
	for width := min(len(rest), 3); width > 0; width-- {
		if n, err := strconv.ParseUint(rest[:width], 8, 8); err == nil {
			p.at += width - 1
			return append(s, byte(n))
		}
	}
	return append(s, c)
}
