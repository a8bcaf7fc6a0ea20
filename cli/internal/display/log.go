package display

import (
	"reflect"
	"slices"

	"quintet.dev/cli/internal/glance"
	"quintet.dev/shared/inspect"
)

// deleted is the state in an object's last line.
const deleted inspect.State = "Deleted"

// Log shows one status after another as a line for each object that has changed.
type Log struct {
	Out, Err Screen
	// JSON makes each line a JSON object.
	JSON bool
	last Status
}

// Show prints what differs from the last status.
func (l *Log) Show(status Status) error {
	for _, warning := range status.Warnings {
		if !slices.Contains(l.last.Warnings, warning) {
			l.Err.Warn(warning)
		}
	}
	gone := map[inspect.Ref]glance.Row{}
	for _, row := range l.last.Rows {
		gone[row.Ref] = row
	}
	var changed []glance.Row
	for _, row := range status.Rows {
		if !reflect.DeepEqual(gone[row.Ref], row) {
			changed = append(changed, row)
		}
		delete(gone, row.Ref)
	}
	for _, row := range l.last.Rows {
		if _, ok := gone[row.Ref]; ok {
			changed = append(changed, glance.Row{Ref: row.Ref, Summary: inspect.Summary{State: deleted}})
		}
	}
	l.last = status
	for _, row := range changed {
		if err := l.print(row); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) print(row glance.Row) error {
	if l.JSON {
		return l.Out.JSON(row, "")
	}
	text := row.String()
	for _, part := range []string{string(row.State), fraction(row.Progress), explain(row.Reason, row.Message)} {
		if part != "" {
			text += "  " + part
		}
	}
	return l.Out.print(line{{plain, text}})
}

// Close does nothing, since each line is whole.
func (*Log) Close() error { return nil }
