package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Tables returns a Markdown table for each workload and size.
func Tables(runs []Run) string {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), b.Size-a.Size, slices.Index(Subjects, a.Subject)-slices.Index(Subjects, b.Subject), a.Round-b.Round)
	})
	var tables []string
	for len(runs) > 0 {
		end := slices.IndexFunc(runs, func(r Run) bool { return r.Workload != runs[0].Workload || r.Size != runs[0].Size })
		if end < 0 {
			end = len(runs)
		}
		tables, runs = append(tables, table(runs[:end])), runs[end:]
	}
	return strings.Join(tables, "\n")
}

func table(runs []Run) string {
	type row struct {
		phase   string
		subject Subject
	}
	var phases []string
	rows, used := map[row][]Phase{}, map[Figure]bool{}
	for _, run := range runs {
		for _, phase := range run.Phases {
			if !slices.Contains(phases, phase.Name) {
				phases = append(phases, phase.Name)
			}
			rows[row{phase.Name, run.Subject}] = append(rows[row{phase.Name, run.Subject}], phase)
			for figure := range phase.Figures {
				used[figure] = true
			}
		}
	}
	figures := slices.DeleteFunc(slices.Clone(columns), func(f Figure) bool { return !used[f] })

	var out strings.Builder
	fmt.Fprintf(&out, "### %s: %d\n\n| Phase | Subject | Runs |", runs[0].Workload, runs[0].Size)
	for _, figure := range figures {
		fmt.Fprintf(&out, " %s |", figure)
	}
	out.WriteString("\n|---|---|" + strings.Repeat("--:|", len(figures)+1) + "\n")
	for _, name := range phases {
		for _, subject := range Subjects {
			if samples := rows[row{name, subject}]; len(samples) > 0 {
				fmt.Fprintf(&out, "| %s | %s | %d |", name, subject, len(samples))
				for _, figure := range figures {
					fmt.Fprintf(&out, " %s |", cell(samples, figure))
				}
				out.WriteString("\n")
			}
		}
	}
	return out.String()
}

// cell is the median, and the range if there is one.
func cell(samples []Phase, figure Figure) string {
	var values []float64
	busy := ""
	for _, sample := range samples {
		if value, ok := sample.Figures[figure]; ok {
			values = append(values, value)
		}
		if sample.Busy && figure == Writes {
			busy = "+"
		}
	}
	if len(values) == 0 {
		return ""
	}
	text := number(Median(values)) + busy
	if low, high := number(slices.Min(values)), number(slices.Max(values)); low != high {
		text += " (" + low + "–" + high + ")"
	}
	return text
}

func number(value float64) string {
	scale := 1.0
	if value < 1 {
		scale = 100
	} else if value < 100 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}
