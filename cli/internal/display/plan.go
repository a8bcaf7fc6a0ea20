package display

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"quintet.dev/shared/inspect"
)

// Of more than manyChanges that are alike, the summary has the first fewChanges.
const manyChanges, fewChanges = 20, 5

var (
	actions = map[inspect.Action]span{
		inspect.Create: {green, "+ create "}, inspect.Update: {yellow, "~ update "},
		inspect.Restart: {magenta, "! restart"}, inspect.Delete: {red, "- delete "},
	}
	numbers = regexp.MustCompile(`[0-9]+`)
)

// Summary prints the counts of changes, and a line for each under its cause. Unless all is
// set, it folds many that are alike.
func (s Screen) Summary(changes []inspect.Change, all bool) error {
	if len(changes) == 0 {
		return s.print(line{{bold, "No changes."}})
	}
	counts := map[inspect.Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	lines := []line{{{bold, "Plan: " + tally("%d to %s", counts, inspect.Create, inspect.Update, inspect.Restart, inspect.Delete) + "."}}, nil}
	for _, group := range byCause(changes) {
		heading := "In these files:"
		if cause := group[0].Cause; cause != (inspect.Ref{}) {
			heading = "Because of " + cause.String() + ":"
		}
		lines = append(append(lines, line{{plain, heading}}), table("  ", changeRows(group, all))...)
	}
	return s.print(lines...)
}

func byCause(changes []inspect.Change) [][]inspect.Change {
	return groupBy(changes, func(c inspect.Change) inspect.Ref { return c.Cause })
}

// likeness is equal for changes that differ only in their names and their notes' numbers.
func likeness(c inspect.Change) [4]string {
	return [4]string{string(c.Action), c.System, c.Kind, numbers.ReplaceAllString(strings.ReplaceAll(c.Note, c.Name, ""), "")}
}

func changeRows(changes []inspect.Change, all bool) (rows []line) {
	alike, seen := map[[4]string][]inspect.Change{}, map[[4]string]int{}
	for _, change := range changes {
		alike[likeness(change)] = append(alike[likeness(change)], change)
	}
	for _, change := range changes {
		key := likeness(change)
		seen[key]++
		switch {
		case all || len(alike[key]) <= manyChanges || seen[key] <= fewChanges:
			rows = append(rows, line{actions[change.Action], {plain, change.String()}, {plain, oneLine(change.Note)}})
		case seen[key] == fewChanges+1:
			rest, note := alike[key][fewChanges:], oneLine(change.Note)
			if slices.ContainsFunc(rest, func(c inspect.Change) bool { return c.Note != change.Note }) {
				note = "such as: " + note
			}
			rows = append(rows, line{actions[change.Action], {faint, more(len(rest), change.Ref)}, {plain, note}})
		}
	}
	return rows
}

// more stands for things of one kind that are folded.
func more(count int, like inspect.Ref) string {
	return fmt.Sprintf("… %d more of kind %s (--all lists them)", count, strings.TrimSpace(like.System+" "+like.Kind))
}
