package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// tree returns a part's nodes, which know their lines. It is nil if they cannot be read.
func (p part) tree() *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal(p.text, &document) != nil || len(document.Content) == 0 {
		return nil
	}
	return document.Content[0]
}

func (p part) source(node *yaml.Node) string {
	if node == nil {
		return fmt.Sprintf("%s:%d", p.file, p.line)
	}
	return fmt.Sprintf("%s:%d", p.file, p.line+node.Line-1)
}

// At returns FILE:LINE of a field such as spec.taints[0].key, or of the nearest that is there.
func (d Document) At(path string) string {
	if d.node == nil {
		return d.Source
	}
	return d.part.source(locate(d.node, d.node, path))
}

// locate follows a path down from node, which begins at place. A key may hold dots, so the
// keys are tried against the path.
func locate(node, place *yaml.Node, path string) *yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	step := func(name string) (string, bool) {
		for _, form := range []string{name, "." + name, "[" + name + "]"} {
			if rest, ok := strings.CutPrefix(path, form); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return rest, true
			}
		}
		return "", false
	}
	for i := len(node.Content) - 1; i >= 0; i-- {
		switch child := node.Content[i]; {
		case node.Kind == yaml.SequenceNode:
			if rest, ok := step(strconv.Itoa(i)); ok {
				return locate(child, child, rest)
			}
		case i%2 == 0:
			if rest, ok := step(child.Value); ok {
				return locate(node.Content[i+1], child, rest)
			}
		}
	}
	return place
}

// repeats returns a warning for each key that a map has twice, of which kubectl takes the
// later. If that loses a whole object, it is an error.
func (p part) repeats(node *yaml.Node, top bool) (warnings []string, err error) {
	first := map[string]*yaml.Node{}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			deeper, _ := p.repeats(child, false)
			warnings = append(warnings, deeper...)
			continue
		}
		earlier, repeated := first[child.Value]
		switch {
		case !repeated:
			first[child.Value] = child
		case top && (child.Value == "apiVersion" || child.Value == "kind"):
			return nil, fmt.Errorf("%s: %s is here for the second time; put a line with --- between two objects", p.source(child), child.Value)
		case child.Value != "<<":
			warnings = append(warnings, fmt.Sprintf("%s: %s is also on line %d, and only this one counts; remove one", p.source(child), child.Value, p.line+earlier.Line-1))
		}
	}
	return warnings, nil
}

var fieldPath = regexp.MustCompile(`\b(?:spec|metadata|subject|entries)[.\[][^\s:;,]*`)

// Place puts FILE:LINE before each line of an error that starts with the kind and name of
// one of the documents, as services' refusals do. The line is that of the first field named.
func Place(documents []Document, err error) error {
	if err == nil {
		return nil
	}
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		name := strings.TrimRight(words[1], ":,")
		for _, d := range documents {
			o := d.Object
			namespace, bare, qualified := strings.Cut(name, "/")
			if o.GetKind() == words[0] && (o.GetName() == name || qualified && o.GetName() == bare && (o.GetNamespace() == "" || o.GetNamespace() == namespace)) {
				lines[i] = d.At(fieldPath.FindString(line)) + ": " + line
			}
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
