package display

import (
	"fmt"
	"slices"

	"quintet.dev/shared/inspect"
)

var (
	verdicts      = []inspect.Verdict{inspect.Served, inspect.Adopted, inspect.Unchecked, inspect.Ignored, inspect.Changed, inspect.Refused}
	verdictStyles = map[inspect.Verdict]style{
		inspect.Served: green, inspect.Adopted: green, inspect.Unchecked: cyan,
		inspect.Ignored: yellow, inspect.Changed: magenta, inspect.Refused: red,
	}
)

// Findings prints findings under their objects, and counts each object by its gravest. Where is
// a phrase such as "in all namespaces".
func (s Screen) Findings(findings []inspect.Finding, where string) error {
	objects := groupBy(findings, func(f inspect.Finding) inspect.Ref { return f.Ref })
	if len(objects) == 0 {
		return s.print(line{{bold, "Nothing to take over " + where + "."}})
	}
	var lines []line
	counts := map[inspect.Verdict]int{}
	for _, group := range objects {
		gravest := 0
		rows := make([]line, len(group))
		for i, finding := range group {
			gravest = max(gravest, slices.Index(verdicts, finding.Verdict))
			rows[i] = line{{verdictStyles[finding.Verdict], string(finding.Verdict)}, {plain, oneLine(finding.Message)}}
		}
		counts[verdicts[gravest]]++
		lines = append(append(lines, line{{plain, group[0].String()}}), table("  ", rows)...)
	}
	return s.print(append(lines, nil, line{{bold, fmt.Sprintf("%s %s: %s.", inspect.Count(len(objects), "object"), where, tally("%d %s", counts, verdicts...))}})...)
}
