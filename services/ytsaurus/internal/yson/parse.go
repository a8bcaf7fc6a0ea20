package yson

import (
	"fmt"
	"math"
	"strconv"
	"strings"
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
func Parse(text string) (Value, error) {
	p := parser{text: text}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.at < len(text) {
		return nil, p.fail("expected the end of the text")
	}
	return v, nil
}

type parser struct {
	text string
	at   int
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
	if err != nil || len(attributes) == 0 {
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
	seen := map[String]bool{}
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
		if !ok || seen[key] {
			p.at = start
			return p.fail("expected a string that is not yet a key of this map")
		}
		seen[key] = true
		if !p.take('=') {
			return p.fail("expected '='")
		}
		v, err := p.value(depth)
		m = append(m, Entry{string(key), v})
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
		if c == '\\' {
			var ok bool
			if c, ok = p.escape(); !ok {
				return nil, p.fail("unknown escape")
			}
		}
		s = append(s, c)
	}
	// The end of the text says nothing of where the quote is missing.
	p.at = opening
	return nil, p.fail("a string is not closed")
}

func (p *parser) escape() (byte, bool) {
	rest := p.text[p.at:]
	if rest == "" {
		return 0, false
	}
	if i := strings.IndexByte(`abfnrtv\'"?`, rest[0]); i >= 0 {
		p.at++
		return "\a\b\f\n\r\t\v\\'\"?"[i], true
	}
	prefix, base, most, alphabet := 0, 8, 3, "01234567"
	if rest[0] == 'x' {
		prefix, base, most, alphabet = 1, 16, 2, digits+"abcdefABCDEF"
	}
	number := rest[prefix:min(len(rest), prefix+most)]
	number = number[:len(number)-len(strings.TrimLeft(number, alphabet))]
	n, err := strconv.ParseUint(number, base, 8)
	if err != nil {
		return 0, false
	}
	p.at += prefix + len(number)
	return byte(n), true
}
