package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"quintet.dev/shared/inspect"
)

// Diff prints the changes as a unified diff of YAML, in the summary's order.
func (s Screen) Diff(changes []inspect.Change) error {
	var lines []line
	for _, change := range slices.Concat(byCause(changes)...) {
		before, err := toYAML(change.Before)
		if err != nil {
			return fmt.Errorf("showing %s: %w", change.Ref, err)
		}
		after, err := toYAML(change.After)
		if err != nil {
			return fmt.Errorf("showing %s: %w", change.Ref, err)
		}
		if before == after {
			continue
		}
		lines = append(lines, nil,
			line{{bold, "--- " + side(change, before, inspect.Create)}}, line{{bold, "+++ " + side(change, after, inspect.Delete)}})
		for _, text := range strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", before, after), "\n"), "\n")[2:] {
			lines = append(lines, line{{diffStyles[text[0]], text}})
		}
	}
	return s.print(lines...)
}

var diffStyles = map[byte]style{'+': green, '-': red, '@': cyan}

// side labels one side of a diff. Under the action absent, there is nothing on that side.
func side(change inspect.Change, text string, absent inspect.Action) string {
	switch {
	case text != "":
		return change.String()
	case change.Action == absent:
		return "/dev/null"
	}
	return change.String() + " (not recorded)"
}

func toYAML(encoded json.RawMessage) (string, error) {
	if len(encoded) == 0 {
		return "", nil
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	lines, _ := yamlLines(value)
	return strings.Join(lines, "\n") + "\n", nil
}

// yamlLines lays a value out, and says whether it is a map or list that needs lines of its own.
// YAML libraries put a whole config file on one quoted line as soon as it has a tab or a
// trailing space, which would leave nothing to diff.
func yamlLines(value any) (lines []string, nested bool) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			inner, nested := yamlLines(v[key])
			if _, list := v[key].([]any); nested && list {
				lines = append(append(lines, scalar(key)+":"), inner...)
			} else if nested {
				lines = append(append(lines, scalar(key)+":"), indented(inner)...)
			} else {
				lines = append(append(lines, scalar(key)+": "+inner[0]), indented(inner[1:])...)
			}
		}
	case []any:
		for _, item := range v {
			inner, _ := yamlLines(item)
			lines = append(append(lines, "- "+inner[0]), indented(inner[1:])...)
		}
	case string:
		if !strings.Contains(v, "\n") {
			return []string{scalar(v)}, false
		}
		text, ended := strings.CutSuffix(v, "\n")
		header := "|"
		if !ended {
			header = "|-"
		} else if strings.HasSuffix(text, "\n") {
			header = "|+"
		}
		return append([]string{header}, strings.Split(text, "\n")...), false
	}
	if len(lines) > 0 {
		return lines, true
	}
	// What is left came from JSON, and is written the same in YAML.
	encoded, _ := json.Marshal(value)
	return []string{string(encoded)}, false
}

func scalar(text string) string {
	encoded, err := yaml.Marshal(text)
	if err != nil || bytes.Count(encoded, []byte("\n")) > 1 {
		return fmt.Sprintf("%q", text)
	}
	return strings.TrimSuffix(string(encoded), "\n")
}

func indented(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}
