package display

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/cli/internal/glance"
	"quintet.dev/shared/inspect"
)

func row(name string, state inspect.State) glance.Row {
	return glance.Row{Ref: inspect.Ref{Kind: "App", Name: name}, Summary: inspect.Summary{State: state}}
}

func sized(columns, rows int) func() (int, int) { return func() (int, int) { return columns, rows } }

func TestBar(t *testing.T) {
	for name, tc := range map[string]struct {
		done, total int
		want        string
	}{
		"is empty at the start":         {0, 3, "░░░░░░░░░░"},
		"rounds down":                   {2, 3, "██████░░░░"},
		"is not full before the end":    {999, 1000, "█████████░"},
		"is full at the end":            {3, 3, "██████████"},
		"is full with nothing to do":    {0, 0, "██████████"},
		"does not overflow":             {5, 3, "██████████"},
		"takes a count that is below 0": {-1, 0, "░░░░░░░░░░"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(bar(inspect.Progress{Done: tc.done, Total: tc.total})).To(Equal(tc.want))
		})
	}
}

func TestStatus(t *testing.T) {
	rolling := row("till", inspect.Waiting)
	rolling.Namespace, rolling.Reason, rolling.Message = "shop", "Progressing", "wave 2\nof 3"
	rolling.Progress = &inspect.Progress{Done: 1, Total: 2, Unit: "pools"}
	for name, tc := range map[string]struct {
		screen     Screen
		namespaces bool
		want       string
	}{
		"in a pipe": {Screen{}, true, `
NAMESPACE  KIND  NAME  STATE    PROGRESS   MESSAGE
-          App   a     Ready    -
shop       App   till  Waiting  1/2 pools  Progressing: wave 2 of 3
`},
		"on a terminal": {Screen{Size: sized(55, 24)}, false, `
KIND  NAME  STATE    PROGRESS              MESSAGE
App   a     Ready    -
App   till  Waiting  █████░░░░░ 1/2 pools  Progressing…
`},
	} {
		t.Run(name, func(t *testing.T) {
			g, status := NewWithT(t), Status{Rows: []glance.Row{row("a", inspect.Ready), rolling}, Where: "here", Namespaces: tc.namespaces}
			g.Expect(printed(g, tc.screen, func(s Screen) error { return s.Status(status) })).To(Equal(tc.want[1:] + "\n2 objects here: 1 Ready, 1 Waiting.\n"))
		})
	}
}

func TestStatesHaveTheirColours(t *testing.T) {
	for state, code := range map[inspect.State]int{inspect.Ready: 32, inspect.Waiting: 33, inspect.Failed: 31, inspect.Paused: 36, inspect.Unknown: 2} {
		g, status := NewWithT(t), Status{Rows: []glance.Row{row("a", state)}}
		g.Expect(printed(g, Screen{Colour: true}, func(s Screen) error { return s.Status(status) })).To(ContainSubstring("\x1b[%dm%s\x1b[0m", code, state))
	}
}

func TestAFrameFitsAndKeepsWhatNeedsAPerson(t *testing.T) {
	g, status := NewWithT(t), Status{Where: "here", Warnings: []string{"stale"}}
	for i := range 9 {
		status.Rows = append(status.Rows, row(fmt.Sprint("a", i), inspect.Ready))
	}
	status.Rows = append(status.Rows, row("b", inspect.Waiting), row("c", inspect.Failed))
	g.Expect(Screen{Size: sized(80, 6)}.Frame(status)).To(HaveExactElements(
		HavePrefix("KIND"), ContainSubstring("Failed"), ContainSubstring("Waiting"), "… 9 more", "11 objects here: 9 Ready, 1 Waiting, 1 Failed.", "Warning: stale"))
	for size := 1; size < 20; size++ {
		frame := Screen{Size: sized(size, size)}.Frame(status)
		g.Expect(len(frame)).To(BeNumerically("<=", size))
		g.Expect(frame).To(HaveEach(WithTransform(widthOf, BeNumerically("<=", size))))
	}
}

func TestARedrawerDrawsOnlyWhatIsNew(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	view := Redrawer{Screen: Screen{Out: &out, Size: sized(80, 24)}}
	for _, state := range []inspect.State{inspect.Waiting, inspect.Waiting, inspect.Ready} {
		g.Expect(view.Show(Status{Rows: []glance.Row{row("a", state)}})).To(Succeed())
	}
	g.Expect(view.Close()).To(Succeed())
	during, after, _ := strings.Cut(out.String(), "\x1b[?1049l")
	g.Expect(strings.Split(during, "\x1b[H")).To(HaveExactElements("\x1b[?1049h", ContainSubstring("Waiting"), ContainSubstring("Ready")))
	g.Expect(after).To(ContainSubstring("App   a     Ready"))
}

func TestALogPrintsEachChangeOnce(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	view := Log{Out: Screen{Out: &out}, Err: Screen{Out: &out}}
	for _, status := range []Status{
		{Rows: []glance.Row{row("a", inspect.Waiting), row("b", inspect.Ready)}},
		{Rows: []glance.Row{row("a", inspect.Ready), row("b", inspect.Ready)}, Warnings: []string{"stale"}},
		{Rows: []glance.Row{row("a", inspect.Ready)}, Warnings: []string{"stale"}},
	} {
		g.Expect(view.Show(status)).To(Succeed())
	}
	g.Expect(out.String()).To(Equal("App a  Waiting\nApp b  Ready\nWarning: stale\nApp a  Ready\nApp b  Deleted\n"))
}
