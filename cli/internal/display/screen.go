// Package display prints plans, trees, statuses and findings. Text from a cluster reaches the
// output only with its control characters escaped.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"quintet.dev/shared/inspect"
)

// Screen is somewhere to print.
type Screen struct {
	Out    io.Writer
	Colour bool
	// Size gives a terminal's columns and rows. It is nil for anything else.
	Size func() (columns, rows int)
}

// For returns a screen that uses what out can show.
func For(out io.Writer) Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return Screen{Out: out}
	}
	return Screen{Out: out, Colour: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}}
}

// style is the parameter of an ANSI colour sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	cyan    style = "36"
)

var stateStyles = map[inspect.State]style{
	inspect.Ready: green, inspect.Waiting: yellow, inspect.Failed: red, inspect.Paused: cyan, inspect.Unknown: faint,
}

// span is text in one style.
type span struct {
	style style
	text  string
}

type line []span

// format returns a line as the screen shows it, cut to a number of columns if that is not 0.
func (s Screen) format(l line, columns int) string {
	var out strings.Builder
	total := 0
	for _, part := range l {
		total += widthOf(escape(part.text))
	}
	room, cut := columns-1, columns > 0 && total > columns
	for _, part := range l {
		text := escape(part.text)
		if cut {
			text, room = fit(text, room)
		}
		if s.Colour && part.style != plain && text != "" {
			text = "\x1b[" + string(part.style) + "m" + text + "\x1b[0m"
		}
		out.WriteString(text)
	}
	if cut {
		out.WriteString("…")
	}
	return out.String()
}

func (s Screen) print(lines ...line) error { return s.printCut(0, lines) }

func (s Screen) printCut(columns int, lines []line) error {
	var out bytes.Buffer
	for _, l := range lines {
		out.WriteString(s.format(l, columns) + "\n")
	}
	_, err := out.WriteTo(s.Out)
	return err
}

// Warn prints warnings.
func (s Screen) Warn(warnings ...string) {
	for _, warning := range warnings {
		_ = s.print(warningLine(warning))
	}
}

func warningLine(text string) line { return line{{yellow, "Warning:"}, {plain, " " + oneLine(text)}} }

// Fail prints an error, which may have several lines.
func (s Screen) Fail(err error) {
	lines := []line{{{red, "Error:"}, {plain, " "}}}
	for i, text := range strings.Split(strings.TrimRight(err.Error(), "\n"), "\n") {
		if i > 0 {
			lines = append(lines, nil)
		}
		lines[i] = append(lines[i], span{plain, text})
	}
	_ = s.print(lines...)
}

// JSON prints a value, on one line if indent is empty.
func (s Screen) JSON(value any, indent string) error {
	var encoded, out bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder escapes only the controls below the space.
	for _, r := range encoded.String() {
		if r > ' ' && steers(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := out.WriteTo(s.Out)
	return err
}

// steers reports whether a terminal would obey a character rather than show it.
func steers(r rune) bool {
	return r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if steers(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func runeWidth(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func widthOf(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// fit returns the start of text that fits in room, and the room that is left for more.
func fit(text string, room int) (string, int) {
	for i, r := range text {
		if room -= runeWidth(r); room < 0 {
			return text[:i], 0
		}
	}
	return text, room
}

// table puts cells in columns. Empty cells at the end of a row are left out.
func table(indent string, rows []line) []line {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(escape(cell.text)))
		}
	}
	lines := make([]line, len(rows))
	for n, row := range rows {
		for len(row) > 0 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		gap := indent
		for i, cell := range row {
			lines[n] = append(lines[n], span{plain, gap}, cell)
			gap = strings.Repeat(" ", widths[i]-widthOf(escape(cell.text))+2)
		}
	}
	return lines
}

// explain joins a reason and its message.
func explain(reason, message string) string {
	if reason == "" || message == "" {
		return oneLine(reason + message)
	}
	return oneLine(reason + ": " + message)
}

// tally returns such as "2 Ready, 1 Failed". The format takes a count and its key.
func tally[K ~string](format string, counts map[K]int, order ...K) string {
	var parts []string
	for _, key := range order {
		if counts[key] > 0 {
			parts = append(parts, fmt.Sprintf(format, counts[key], key))
		}
	}
	return strings.Join(parts, ", ")
}

// groupBy returns the items in groups, both in their first order.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		i, seen := places[key(item)]
		if !seen {
			i = len(groups)
			places[key(item)], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
