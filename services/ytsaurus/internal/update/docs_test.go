package update

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var redraw = flag.Bool("redraw", false, "write the tables' diagrams into the manual")

func TestTheManualShowsEveryStep(t *testing.T) {
	for page, table := range map[string]Table{"ytsaurus-updates.md": Ordinary, "ytsaurus-maintenance.md": Maintenance} {
		g, file := NewWithT(t), filepath.Join("../../../../docs", page)
		content, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		above, rest, _ := strings.Cut(string(content), "```mermaid\n")
		drawn, below, _ := strings.Cut(rest, "```")
		if *redraw {
			drawn = table.Diagram()
			g.Expect(os.WriteFile(file, []byte(above+"```mermaid\n"+drawn+"```"+below), 0o644)).To(Succeed())
		}
		g.Expect(drawn).To(Equal(table.Diagram()), "%s is behind the table; run this test with -redraw", page)

		for _, step := range table {
			if name, own := strings.CutPrefix(string(step.State), "WaitingForMasterCells"); own || page == "ytsaurus-updates.md" {
				g.Expect(below).To(ContainSubstring("`"+strings.TrimPrefix(name, "WaitingFor")+"`"), "%s says what to do if it is stuck", page)
				g.Expect(below).To(ContainSubstring(step.Exit))
			}
		}
	}
}
