package update

import (
	"fmt"
	"strings"
)

// Diagram draws the table as a Mermaid state diagram. A step that does not apply is passed over.
func (t Table) Diagram() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "    "+format+"\n", args...) }
	b.WriteString("stateDiagram-v2\n")
	line("[*] --> %s", None)
	from := None
	for _, step := range t {
		label := ""
		if step.When.Text != "" {
			label = ": if " + step.When.Text
		}
		line("%s --> %s%s", from, step.State, label)
		if step.Action == CheckHealth {
			line("%s --> %s: a check fails", step.State, ImpossibleToStart)
			line("%s --> UpdateCanceled", ImpossibleToStart)
		}
		from = step.State
	}
	line("%s --> UpdateFinished", from)
	return b.String()
}
