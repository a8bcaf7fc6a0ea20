package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit/programs"
)

// block is some commands in the manual, and what it says that they print.
type block struct {
	place, commands, shown string
}

var fenced = regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?")

// section returns the text under a page's heading, or for "" the whole page, and its first line's number.
func section(page, heading string) (text string, line int) {
	GinkgoHelper()
	text = string(readCheckout(page))
	if heading == "" {
		return text, 1
	}
	before, rest, found := strings.Cut(text, "\n## "+heading+"\n")
	Expect(found).To(BeTrue(), "%s has the heading %s", page, heading)
	text, _, _ = strings.Cut(rest, "\n## ")
	return text + "\n", strings.Count(before, "\n") + 3
}

// blocksIn returns the commands in a section.
func blocksIn(page, heading string) []block {
	GinkgoHelper()
	text, line := section(page, heading)
	var blocks []block
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		b := block{place: fmt.Sprintf("%s:%d", page, line+strings.Count(text[:at[0]], "\n")), commands: text[at[2]:at[3]]}
		if at[4] >= 0 {
			b.shown = text[at[4]:at[5]]
		}
		blocks = append(blocks, b)
	}
	Expect(blocks).NotTo(BeEmpty(), "%s has commands", page)
	return blocks
}

// reader types the manual's commands into a shell in the checkout. The sandbox is in dir,
// and not in .sandbox, where the developer's own may run.
type reader struct {
	dir string
	env []string
}

// follow runs blocks in one shell, and compares what each prints with the manual. It
// returns all that they printed.
func (r reader) follow(ctx context.Context, blocks ...block) (string, error) {
	const divider = "\x1e"
	// The manual has loops that wait.
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	script := "exec 2>&1\n"
	for _, b := range blocks {
		script += strings.ReplaceAll(b.commands, "$PWD/.sandbox", "$SANDBOX_DIR") + "printf '" + divider + "'\n"
	}
	scratch, err := os.MkdirTemp(filepath.Dir(r.dir), "reader-")
	if err != nil {
		return "", err
	}
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	// Until the manual names the sandbox's kubeconfig there is none, so that no command can
	// reach a cluster of the developer's.
	shell.Dir, shell.Env = root, append(os.Environ(), "MAKEFLAGS=", "MAKELEVEL=", "KUBECONFIG="+os.DevNull,
		"KUBECACHEDIR="+scratch, "KUBERC=off", "SANDBOX_DIR="+r.dir)
	shell.Env = append(shell.Env, r.env...)
	output, err := shell.Output()
	printed := strings.Split(string(output), divider)
	var errs []error
	for i, b := range blocks[:min(len(blocks), len(printed))] {
		if i == len(printed)-1 {
			errs = append(errs, fmt.Errorf("%s: the commands stop (%w) after printing:\n%s", b.place, err, printed[i]))
		} else if line := firstMissing(b.shown, printed[i]); line != "" {
			errs = append(errs, fmt.Errorf("%s: the manual shows the line\n%s\nbut the commands print:\n%s", b.place, line, printed[i]))
		}
	}
	return strings.Join(printed, ""), errors.Join(errs...)
}

// firstMissing returns the first line of shown that printed lacks at its place in the order.
// Runs of spaces count as one, and "…" stands for any text.
func firstMissing(shown, printed string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "" || line == "…" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		for found := false; !found; rest = rest[1:] {
			if len(rest) == 0 {
				return line
			}
			found = pattern.MatchString(squeeze(rest[0]))
		}
	}
	return ""
}

var _ = It("finds every output that the README and the walk-throughs show", func() {
	pages := map[string]string{"README.md": ""}
	for _, service := range programs.Services {
		pages["docs/"+service+".md"] = "Walk-through"
	}
	for page, heading := range pages {
		text, _ := section(page, heading)
		shown := slices.DeleteFunc(blocksIn(page, heading), func(b block) bool { return b.shown == "" })
		Expect(shown).To(And(HaveLen(strings.Count(text, "```text\n")), Not(BeEmpty())), page)
	}
})

var _ = DescribeTable("following a manual that is wrong", func(ctx context.Context, wrong block, complaint string) {
	right := block{place: "a.md:1", commands: "word=two\necho 'one   1'; echo 3s\n", shown: "one 1\n…s\n"}
	wrong.place = "a.md:9"
	_, err := reader{dir: filepath.Join(GinkgoT().TempDir(), "sandbox")}.follow(ctx, right, wrong, right)
	Expect(err).To(MatchError(And(HavePrefix("a.md:9: "+complaint), Not(ContainSubstring("a.md:1")))))
},
	Entry("finds a command that fails", block{commands: "false | cat\necho $word\n"}, "the commands stop (exit status 1)"),
	Entry("finds other output", block{commands: "echo $word\n", shown: "three\n"}, "the manual shows the line\nthree"),
	Entry("finds lines out of order", block{commands: "echo a; echo b\n", shown: "b\na\n"}, "the manual shows the line\na"),
)

var link = regexp.MustCompile(`\]\(([^):]+)\)`)

var _ = It("has a manual whose links all lead somewhere", func() {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	Expect(pages, err).NotTo(BeEmpty())
	generated, _ := filepath.Glob(filepath.Join(root, "docs", "*", "*.md"))
	var broken []string
	for _, page := range append(append(pages, generated...), filepath.Join(root, "README.md")) {
		content, err := os.ReadFile(page)
		Expect(err).NotTo(HaveOccurred())
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(string(content), "code"), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasHeading(target, anchor) {
				broken = append(broken, filepath.Base(page)+": "+match[1])
			}
		}
	}
	Expect(broken).To(BeEmpty())
})

var (
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	punctuation = regexp.MustCompile(`[^\pL\d _-]`)
)

// hasHeading reports whether a page has a heading with that anchor, as GitHub makes them.
func hasHeading(page, anchor string) bool {
	content, _ := os.ReadFile(page)
	for line := range strings.Lines(string(content)) {
		if title := strings.TrimLeft(line, "#"); title != line &&
			strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(strings.TrimSpace(title)), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
