package display

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"quintet.dev/cli/internal/glance"
	"quintet.dev/shared/inspect"
)

const barWidth = 10

// states are in the order of how much they need a person.
var states = []inspect.State{inspect.Ready, inspect.Unknown, inspect.Paused, inspect.Waiting, inspect.Failed}

// Status is how some objects stand.
type Status struct {
	Rows     []glance.Row `json:"objects"`
	Warnings []string     `json:"warnings,omitempty"`
	// Where is a phrase such as "in all namespaces".
	Where string `json:"-"`
	// Namespaces adds a column for them.
	Namespaces bool `json:"-"`
}

// Status prints a table and its counts. On a terminal it has bars, and long lines are cut.
func (s Screen) Status(status Status) error {
	if len(status.Rows) == 0 {
		return s.print(status.counts())
	}
	columns := 0
	if s.Size != nil {
		columns, _ = s.Size()
	}
	if err := s.printCut(columns, status.table(status.Rows, s.Size != nil)); err != nil {
		return err
	}
	return s.print(nil, status.counts())
}

func (s Status) table(rows []glance.Row, bars bool) []line {
	cells := []line{{{bold, "NAMESPACE"}, {bold, "KIND"}, {bold, "NAME"}, {bold, "STATE"}, {bold, "PROGRESS"}, {bold, "MESSAGE"}}}
	for _, row := range rows {
		progress := span{plain, cmp.Or(fraction(row.Progress), "-")}
		if bars && row.Progress != nil {
			progress = span{stateStyles[row.State], bar(*row.Progress) + " " + progress.text}
		}
		cells = append(cells, line{
			{plain, cmp.Or(row.Namespace, "-")}, {plain, row.Kind}, {plain, row.Name},
			{stateStyles[row.State], string(row.State)}, progress, {plain, explain(row.Reason, row.Message)},
		})
	}
	for i := 0; i < len(cells) && !s.Namespaces; i++ {
		cells[i] = cells[i][1:]
	}
	return table("", cells)
}

func (s Status) counts() line {
	if len(s.Rows) == 0 {
		return line{{bold, "No objects " + s.Where + "."}}
	}
	counts := map[inspect.State]int{}
	for _, row := range s.Rows {
		counts[row.State]++
	}
	return line{{bold, fmt.Sprintf("%s %s: %s.", inspect.Count(len(s.Rows), "object"), s.Where, tally("%d %s", counts, states...))}}
}

func fraction(p *inspect.Progress) string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("%d/%d %s", p.Done, p.Total, p.Unit)
}

func bar(p inspect.Progress) string {
	full := barWidth
	if p.Done < p.Total {
		full = max(0, barWidth*p.Done/max(1, p.Total))
	}
	return strings.Repeat("█", full) + strings.Repeat("░", barWidth-full)
}

// Frame returns a status in no more than the terminal's size. If some rows must go, those
// that need a person most come first.
func (s Screen) Frame(status Status) []string {
	columns, height := s.Size()
	footer := []line{status.counts()}
	for _, warning := range status.Warnings {
		footer = append(footer, warningLine(warning))
	}
	// The header and the gap above the footer take a line each.
	rows, room, gap := status.Rows, max(0, height-len(footer)-2), line(nil)
	if len(rows) > room {
		rows = slices.Clone(rows)
		slices.SortStableFunc(rows, func(a, b glance.Row) int { return slices.Index(states, b.State) - slices.Index(states, a.State) })
		rows, gap = rows[:room], line{{faint, fmt.Sprintf("… %d more", len(rows)-room)}}
	}
	lines := append(append(status.table(rows, true), gap), footer...)
	frame := make([]string, min(len(lines), height))
	for i := range frame {
		// Erasing the rest of a line that is full would take its last character.
		frame[i] = s.format(lines[i], max(1, columns-1))
	}
	return frame
}

// Redrawer shows one status after another in the same place. It uses the terminal's second
// screen, where a resize cannot scatter old frames through the scrollback.
type Redrawer struct {
	Screen
	shown string
	last  Status
}

// Show draws a status, unless it is there.
func (r *Redrawer) Show(status Status) error {
	frame := "\x1b[H" + strings.Join(r.Frame(status), "\x1b[K\n") + "\x1b[J"
	out := frame
	if r.shown == "" {
		out = "\x1b[?1049h" + frame
	}
	if r.last = status; frame == r.shown {
		return nil
	}
	r.shown = frame
	_, err := io.WriteString(r.Out, out)
	return err
}

// Close gives the terminal back, and leaves the last status on it.
func (r *Redrawer) Close() error {
	if _, err := io.WriteString(r.Out, "\x1b[?1049l"); err != nil {
		return err
	}
	return r.Status(r.last)
}
