package display

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/shared/inspect"
)

var app = inspect.Ref{Kind: "App", Namespace: "shop", Name: "till"}

func TestDiff(t *testing.T) {
	const header = "\n--- App shop/till\n+++ App shop/till\n"
	for name, tc := range map[string]struct {
		action              inspect.Action
		before, after, want string
	}{
		"is empty for equal states": {inspect.Update, `{"a": 1, "b": 2}`, `{"b": 2, "a": 1}`, ""},
		"of something new":          {inspect.Create, "", `{"a": 1}`, "\n--- /dev/null\n+++ App shop/till\n@@ -0,0 +1 @@\n+a: 1\n"},
		"of something deleted":      {inspect.Delete, `{"a": 1}`, "", "\n--- App shop/till\n+++ /dev/null\n@@ -1 +0,0 @@\n-a: 1\n"},
		"of an unknown state": {
			inspect.Update, "", `{"a": 1}`, "\n--- App shop/till (not recorded)\n+++ App shop/till\n@@ -0,0 +1 @@\n+a: 1\n",
		},
		"tells a string from a number": {inspect.Update, `{"a": 1}`, `{"a": "1"}`, header + "@@ -1 +1 @@\n-a: 1\n+a: \"1\"\n"},
		"keeps a large number exact": {
			inspect.Update, `{"a": 9007199254740992}`, `{"a": 9007199254740993}`, header + "@@ -1 +1 @@\n-a: 9007199254740992\n+a: 9007199254740993\n",
		},
		"lays out lists and maps": {
			inspect.Update, `{"a": [{"b": {}, "c": {"d": null}}]}`, `{"a": [{"b": [], "c": {"d": null}}]}`,
			header + "@@ -1,4 +1,4 @@\n a:\n-- b: {}\n+- b: []\n   c:\n     d: null\n",
		},
		"goes by line through a file with tabs": {
			inspect.Update, `{"a": "\tb \nc\n"}`, `{"a": "\tb \nd\n"}`, header + "@@ -1,3 +1,3 @@\n a: |\n   \tb \n-  c\n+  d\n",
		},
		"shows a lost final newline": {inspect.Update, `{"a": "b\nc\n"}`, `{"a": "b\nc"}`, header + "@@ -1,3 +1,3 @@\n-a: |\n+a: |-\n   b\n   c\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g, change := NewWithT(t), inspect.Change{Action: tc.action, Ref: app, Before: []byte(tc.before), After: []byte(tc.after)}
			g.Expect(printed(g, Screen{}, func(s Screen) error { return s.Diff([]inspect.Change{change}) })).To(Equal(tc.want))
		})
	}
}

func TestDiffColours(t *testing.T) {
	g, change := NewWithT(t), inspect.Change{Ref: app, Before: []byte(`{"a": 1, "b": 1}`), After: []byte(`{"a": 1, "b": 2}`)}
	g.Expect(printed(g, Screen{Colour: true}, func(s Screen) error { return s.Diff([]inspect.Change{change}) })).
		To(HaveSuffix("\x1b[1m+++ App shop/till\x1b[0m\n\x1b[36m@@ -1,2 +1,2 @@\x1b[0m\n a: 1\n\x1b[31m-b: 1\x1b[0m\n\x1b[32m+b: 2\x1b[0m\n"))
}

func TestSummaryGroupsByCause(t *testing.T) {
	g := NewWithT(t)
	changes := []inspect.Change{
		{Action: inspect.Update, Ref: app},
		{Action: inspect.Delete, Ref: inspect.Ref{System: "aws", Kind: "Group", Name: "old"}, Cause: app, Note: "ends 3\nmachines"},
		{Action: inspect.Create, Ref: inspect.Ref{Kind: "Pool", Name: "a"}},
		{Action: inspect.Restart, Ref: inspect.Ref{Kind: "Set", Name: "b"}, Cause: app},
	}
	g.Expect(printed(g, Screen{}, func(s Screen) error { return s.Summary(changes, false) })).To(Equal(
		`Plan: 1 to create, 1 to update, 1 to restart, 1 to delete.

In these files:
  ~ update   App shop/till
  + create   Pool a
Because of App shop/till:
  - delete   aws Group old  ends 3 machines
  ! restart  Set b
`))
}

func TestSummaryFoldsOnlyWhatIsAlike(t *testing.T) {
	for name, tc := range map[string]struct {
		restarts int
		all      bool
		rows     int
		want     string
	}{
		"keeps twenty":       {20, false, 20, "Set s19"},
		"folds more":         {21, false, 6, "… 16 more of kind Set (--all lists them)  such as: in wave 5"},
		"unless told not to": {21, true, 21, "Set s20"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var changes []inspect.Change
			for i := range tc.restarts {
				changes = append(changes, inspect.Change{Action: inspect.Restart, Ref: inspect.Ref{Kind: "Set", Name: fmt.Sprint("s", i)}, Note: fmt.Sprint("in wave ", i)})
			}
			changes = append(changes, inspect.Change{Action: inspect.Delete, Ref: inspect.Ref{Kind: "Set", Name: "doomed"}})
			text := printed(g, Screen{}, func(s Screen) error { return s.Summary(changes, tc.all) })
			g.Expect(strings.Count(text, "! restart")).To(Equal(tc.rows))
			g.Expect(text).To(And(ContainSubstring(tc.want), ContainSubstring("- delete   Set doomed")))
		})
	}
}
