package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// part is one document's text.
type part struct {
	file   string
	line   int
	text   []byte
	isJSON bool
}

// split cuts a YAML stream before each document marker. Kubernetes' own reader does the
// same, but does not tell the line.
func split(file string, text []byte) []part {
	if parts := splitJSON(file, text); parts != nil {
		return parts
	}
	parts := []part{{file: file, line: 1}}
	number := 0
	// To YAML a lone carriage return ends a line too. Files that were joined each bring their
	// byte-order mark. A directive belongs to the next document, and changes nothing in it.
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		number++
		line = strings.TrimPrefix(line, "\ufeff")
		switch {
		case isMarker(line, "---"):
			parts = append(parts, part{file: file, line: number})
		case isMarker(line, "..."):
			parts, line = append(parts, part{file: file, line: number}), "\n"
		case strings.HasPrefix(line, "%YAML "):
			line = "\n"
		}
		last := &parts[len(parts)-1]
		last.text = append(last.text, line...)
	}
	return parts
}

func isMarker(line, marker string) bool {
	rest, ok := strings.CutPrefix(line, marker)
	return ok && (rest == "" || strings.ContainsRune(" \t\n", rune(rest[0])))
}

// splitJSON cuts a stream of JSON values, such as jq prints. It returns nil for any other text.
func splitJSON(file string, text []byte) []part {
	var parts []part
	line := 1
	for decoder, start := json.NewDecoder(bytes.NewReader(text)), int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil {
			return nil
		}
		line += bytes.Count(text[start:decoder.InputOffset()], []byte("\n"))
		parts = append(parts, part{file: file, line: line - bytes.Count(value, []byte("\n")), text: value, isJSON: true})
	}
}

// toJSON reads the text with kubectl's own library, so that both take it alike.
func (p part) toJSON() ([]byte, error) {
	if i := slices.IndexFunc(p.lines(), func(line string) bool { return !utf8.ValidString(line) || strings.ContainsRune(line, 0) }); i >= 0 {
		return nil, p.errorAt(i, "this is not UTF-8 text; save the file as UTF-8")
	}
	if p.isJSON {
		return p.text, nil
	}
	encoded, err := yaml.YAMLToJSON(p.text)
	if err != nil {
		return nil, p.explain(err)
	}
	return encoded, nil
}

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// explain gives the parser's error its line in the file, and the likely cause.
func (p part) explain(err error) error {
	match, lines := yamlError.FindStringSubmatch(err.Error()), p.lines()
	number, _ := strconv.Atoi(match[1])
	at, cause := min(max(number-1, 0), len(lines)-1), match[2]
	find := func(from, to int, test func(string) bool) bool {
		i := slices.IndexFunc(lines[from:min(to, len(lines))], test)
		if i >= 0 {
			at = from + i
		}
		return i >= 0
	}
	indentedWith := func(blanks string) func(string) bool {
		return func(line string) bool { return strings.IndexAny(strings.TrimLeft(line, " "), blanks) == 0 }
	}
	anchor := unknownAnchor.FindStringSubmatch(cause)
	switch {
	case anchor != nil:
		find(0, len(lines), func(line string) bool { return strings.Contains(line, "*"+anchor[1]) })
		cause = fmt.Sprintf("*%s has no &%[1]s before it; an anchor holds only within its own document", anchor[1])
	case strings.Contains(cause, "control characters"):
		find(0, len(lines), func(line string) bool {
			return strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
		})
	case find(max(at-1, 0), at+2, func(line string) bool { return strings.HasPrefix(line, "```") }):
		cause = "this line is a Markdown code fence; remove the lines that start with ```"
	case find(at, at+2, indentedWith("\t")):
		cause = "a tab indents this line; use spaces"
	case find(max(at-1, 0), at+2, indentedWith("\u00a0")):
		cause = "a no-break space indents this line, as in text copied from a web page; use spaces"
	case find(max(at-1, 0), at+2, func(line string) bool { return strings.Contains(line, ":\u00a0") }):
		cause = "a no-break space follows the colon, as in text copied from a web page; use a plain space"
	case strings.Contains(lines[at], "{{"), strings.HasPrefix(cause, "invalid map key") && find(0, len(lines), func(line string) bool { return strings.Contains(line, "{{") }):
		cause = "this looks like a template; fill it in first, or quote the value"
	}
	return p.errorAt(at, "%s", cause)
}

func (p part) lines() []string { return strings.Split(string(p.text), "\n") }

// errorAt returns an error about the part's i-th line, counted from 0.
func (p part) errorAt(i int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", p.file, p.line+i, fmt.Sprintf(format, args...))
}
