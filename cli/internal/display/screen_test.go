package display

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// printed returns what show prints on a screen like this one.
func printed(g Gomega, screen Screen, show func(Screen) error) string {
	var out strings.Builder
	screen.Out = &out
	g.Expect(show(screen)).To(Succeed())
	return out.String()
}

func TestFormat(t *testing.T) {
	for name, tc := range map[string]struct {
		line    line
		colour  bool
		columns int
		want    string
	}{
		"has no colour unless the screen has": {line{{red, "a"}, {plain, "b"}}, false, 0, "ab"},
		"ends each colour":                    {line{{red, "a"}, {plain, "b"}, {green, ""}}, true, 0, "\x1b[31ma\x1b[0mb"},
		"leaves a line that just fits":        {line{{plain, "abcd"}}, false, 4, "abcd"},
		"cuts by text, and not by escapes":    {line{{red, "ab"}, {green, "cde"}, {red, "f"}}, true, 4, "\x1b[31mab\x1b[0m\x1b[32mc\x1b[0m…"},
		"counts a wide character twice":       {line{{plain, "東京都"}, {plain, "a"}}, false, 4, "東…"},
		"shows an escape":                     {line{{red, "\x1b[2J"}}, true, 0, "\x1b[31m" + `\x1b[2J` + "\x1b[0m"},
		"shows the other controls":            {line{{plain, "\r\n\b\x7f\u009b\u202e\u2028"}}, false, 0, `\r\n\b\x7f\u009b\u202e\u2028`},
		"replaces a byte that is no UTF-8":    {line{{plain, "\x9b2J"}}, false, 0, "\ufffd2J"},
		"keeps a tab and accents":             {line{{plain, "\tcafé"}}, false, 0, "\tcafé"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Screen{Colour: tc.colour}.format(tc.line, tc.columns)).To(Equal(tc.want))
		})
	}
}

func TestJSONEscapesControlsAndKeepsTheValue(t *testing.T) {
	g := NewWithT(t)
	const text = "<a>\x1b\x7f\u009b\u202eé"
	encoded := printed(g, Screen{Colour: true}, func(s Screen) error { return s.JSON(text, "") })
	g.Expect(encoded).To(Equal(`"<a>\u001b\u007f\u009b\u202eé"` + "\n"))
	var decoded string
	g.Expect(json.Unmarshal([]byte(encoded), &decoded)).To(Succeed())
	g.Expect(decoded).To(Equal(text))
}

func TestAWarningHasOneLineAndAnErrorMayHaveMore(t *testing.T) {
	var out strings.Builder
	Screen{Out: &out}.Warn("a\n  b")
	Screen{Out: &out}.Fail(errors.Join(errors.New("c"), errors.New("d\x1b\n"))) //nolint:revive // The line break is what is tested.
	NewWithT(t).Expect(out.String()).To(Equal("Warning: a b\nError: c\nd\\x1b\n"))
}
