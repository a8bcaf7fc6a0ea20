package ytclient

import (
	"fmt"
	"strconv"
	"strings"
)

// special are the characters that have a meaning in a path.
const special = `\/@&*[{`

// Child returns the path below parent with these names, each taken as text.
func Child(parent string, names ...string) string {
	path := []byte(parent)
	for _, name := range names {
		path = append(path, '/')
		for _, c := range []byte(name) {
			switch {
			case strings.IndexByte(special, c) >= 0:
				path = append(path, '\\', c)
			case c < ' ' || c > '~':
				path = fmt.Appendf(path, `\x%02x`, c)
			default:
				path = append(path, c)
			}
		}
	}
	return string(path)
}

// Step is one step of a path: to a child, a key or an index, or else to an attribute.
type Step struct {
	Name      string
	Attribute bool
}

// Split takes the last step off a path. It is not ok for the root, or a broken escape in that step.
func Split(path string) (parent string, last Step, ok bool) {
	slash := 0
	for i := 0; i < len(path); i++ {
		switch path[i] {
		case '\\':
			i++
		case '/':
			slash = i
		}
	}
	if slash == 0 {
		return "", Step{}, false
	}
	escaped, attribute := strings.CutPrefix(path[slash+1:], "@")
	name, ok := unescape(escaped)
	return path[:slash], Step{name, attribute}, ok
}

func unescape(text string) (string, bool) {
	var name []byte
	for {
		plain, rest, found := strings.Cut(text, `\`)
		name = append(name, plain...)
		switch {
		case !found:
			return string(name), true
		case rest != "" && strings.IndexByte(special, rest[0]) >= 0:
			name, text = append(name, rest[0]), rest[1:]
		case len(rest) >= 3 && rest[0] == 'x':
			c, err := strconv.ParseUint(rest[1:3], 16, 8)
			if err != nil {
				return "", false
			}
			name, text = append(name, byte(c)), rest[3:]
		default:
			return "", false
		}
	}
}
