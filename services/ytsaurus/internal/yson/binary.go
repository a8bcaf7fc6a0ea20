package yson

import (
	"encoding/binary"
	"math"
)

// The binary form keeps the text's brackets and separators, and starts each scalar with one of these.
const (
	markString = iota + 1
	markInt
	markFloat
	markFalse
	markTrue
	markUint
)

// binary reads the scalar whose mark comes next.
func (p *parser) binary() (Value, error) {
	mark, rest := p.text[p.at], p.text[p.at+1:]
	head := []byte(rest[:min(len(rest), binary.MaxVarintLen64)])
	var v Value
	var size int
	switch mark {
	case markFalse, markTrue:
		p.at++
		return Bool(mark == markTrue), nil
	case markInt:
		n, read := binary.Varint(head)
		v, size = Int(n), read
	case markUint:
		n, read := binary.Uvarint(head)
		v, size = Uint(n), read
	case markFloat:
		if len(head) >= 8 {
			v, size = Float(math.Float64frombits(binary.LittleEndian.Uint64(head))), 8
		}
	case markString:
		if length, read := binary.Varint(head); read > 0 && length >= 0 && length <= int64(len(rest)-read) {
			size = read + int(length)
			v = String(rest[read:size])
		}
	}
	if size <= 0 {
		return nil, p.fail("a binary value is cut short or out of range")
	}
	p.at += 1 + size
	return v, nil
}

// Binary writes a value in the binary form, as a server does.
func Binary(v Value) []byte { return appendBinary(nil, v) }

func appendBinary(out []byte, v Value) []byte {
	switch v := v.(type) {
	case Bool:
		if v {
			return append(out, markTrue)
		}
		return append(out, markFalse)
	case Int:
		return binary.AppendVarint(append(out, markInt), int64(v))
	case Uint:
		return binary.AppendUvarint(append(out, markUint), uint64(v))
	case Float:
		return binary.LittleEndian.AppendUint64(append(out, markFloat), math.Float64bits(float64(v)))
	case String:
		return append(binary.AppendVarint(append(out, markString), int64(len(v))), v...)
	case List:
		out = append(out, '[')
		for _, item := range v {
			out = append(appendBinary(out, item), ';')
		}
		return append(out, ']')
	case Map:
		return append(appendEntries(append(out, '{'), v), '}')
	case Attributed:
		return appendBinary(append(appendEntries(append(out, '<'), v.Attributes), '>'), v.Value)
	default:
		return append(out, '#')
	}
}

func appendEntries(out []byte, m Map) []byte {
	for _, entry := range m {
		out = append(appendBinary(out, String(entry.Key)), '=')
		out = append(appendBinary(out, entry.Value), ';')
	}
	return out
}
