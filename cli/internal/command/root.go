// Package command has the plugin's subcommands.
package command

import (
	"errors"

	"github.com/spf13/cobra"

	"quintet.dev/cli/internal/display"
	"quintet.dev/shared/version"
)

// errFound ends a command that has worked, and has found changes or a blocker.
var errFound = errors.New("found something")

// New returns the plugin's root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:          "kubectl-quintet",
		Short:        "See what a change would do, and why an object is not ready",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl quintet"},
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.AddCommand(newRender(), newPlan(), newWhy(), newStatus(), newCheck())
	return root
}

// Run executes the root command, prints any error, and returns the exit code.
func Run(root *cobra.Command) int {
	root.SilenceErrors = true
	switch err := root.Execute(); {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return 2
	default:
		display.For(root.ErrOrStderr()).Fail(err)
		return 1
	}
}
