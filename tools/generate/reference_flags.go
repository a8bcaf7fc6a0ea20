package main

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// flagLine matches what pflag prints for a flag: its names and value, and its usage.
	flagLine      = regexp.MustCompile(`^ +((?:-\w, )?--\S+(?: \S+)?) {2,}(.*)$`)
	statedDefault = regexp.MustCompile(` \(default(:?) (.*)\)$`)
	commandList   = regexp.MustCompile(`(?m)^Available Commands:\n((?: .*\n)+)`)
	flagsTitle    = regexp.MustCompile(`(?m)^(Global )?Flags:$`)
)

// writeCommandLines writes the pages of flags from what the binaries in a folder print, since
// tools/ imports no service.
func writeCommandLines(bin string) error {
	for _, name := range slices.Sorted(maps.Keys(services)) {
		var p page
		p.paragraph("# %s: flags", name)
		p.paragraph("[Running a service](../running.md) explains those that all five have.")
		for _, args := range append([]string{""}, services[name].subcommands...) {
			text, err := help(bin, name, strings.Fields(args)...)
			if err != nil {
				return err
			}
			if args != "" {
				p.paragraph("## %s %s", name, args)
			}
			p.flags(flagsIn(text))
		}
		if err := p.write(name + "-flags.md"); err != nil {
			return err
		}
	}
	return writePlugin(bin)
}

func writePlugin(bin string) error {
	root, err := help(bin, plugin)
	if err != nil {
		return err
	}
	list := commandList.FindStringSubmatch(root)
	if list == nil {
		return fmt.Errorf("%s --help lists no commands", plugin)
	}
	var names, texts []string
	// kubectl's many flags are listed once, and not under each command that takes them.
	takenBy := map[[3]string][]string{}
	for line := range strings.Lines(list[1]) {
		name := strings.Fields(line)[0]
		if name == "help" {
			continue
		}
		text, err := help(bin, plugin, name)
		if err != nil {
			return err
		}
		names, texts = append(names, name), append(texts, text)
		for _, flag := range flagsIn(text) {
			takenBy[[3]string(flag)] = append(takenBy[[3]string(flag)], name)
		}
	}

	var p page
	p.paragraph("# kubectl quintet: commands and flags")
	for i, name := range names {
		p.paragraph("## %s", name)
		p.paragraph("```text\n%s\n```", strings.TrimSpace(flagsTitle.Split(texts[i], 2)[0]))
		p.flags(slices.DeleteFunc(flagsIn(texts[i]), func(flag []string) bool { return len(takenBy[[3]string(flag)]) > 1 }))
	}
	var shared [][]string
	for flag, commands := range takenBy {
		if len(commands) > 1 {
			shared = append(shared, []string{flag[0], strings.Join(commands, ", "), flag[1], flag[2]})
		}
	}
	slices.SortFunc(shared, slices.Compare)
	if len(shared) > 0 {
		p.paragraph("## Flags of several commands")
	}
	p.table([]string{"Flag", "Commands", "Default", "Meaning"}, shared)
	return p.write(plugin + ".md")
}

func (p *page) flags(rows [][]string) { p.table([]string{"Flag", "Default", "Meaning"}, rows) }

func help(bin, program string, args ...string) (string, error) {
	command := exec.Command(filepath.Join(bin, program), append(args, "--help")...)
	// Some defaults come from the environment, which must not reach the pages.
	command.Env = []string{"HOME=~"}
	text, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, text)
	}
	return string(text), nil
}

// flagsIn returns each flag of a help text, with its default and its meaning.
func flagsIn(text string) [][]string {
	var rows [][]string
	for _, line := range strings.Split(text, "\n") {
		flag := flagLine.FindStringSubmatch(line)
		if flag == nil || strings.HasSuffix(flag[1], "--help") {
			continue
		}
		meaning, initial := flag[2], ""
		if stated := statedDefault.FindStringSubmatch(meaning); stated != nil {
			meaning, initial = strings.TrimSuffix(meaning, stated[0]), prose(stated[2])
			// With a colon it is our own words, and without one a value that pflag prints.
			if stated[1] == "" {
				initial = "`" + strings.Trim(stated[2], `"`) + "`"
			}
		}
		rows = append(rows, []string{"`" + flag[1] + "`", initial, prose(meaning)})
	}
	return rows
}
