package command

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

func TestAPanicExitsAsAnError(t *testing.T) {
	g := NewWithT(t)
	var stderr strings.Builder
	root := &cobra.Command{Run: func(*cobra.Command, []string) { panic("an odd object") }}
	root.SetArgs([]string{})
	root.SetErr(&stderr)
	g.Expect(Run(root)).To(Equal(1))
	g.Expect(stderr.String()).To(And(HavePrefix("Error: this is a bug in the plugin: an odd object\n"), ContainSubstring("root_test.go")))
}
