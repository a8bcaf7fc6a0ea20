// Package command has the plugin's subcommands.
package command

import (
	"errors"
	"fmt"
	"runtime/debug"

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
func Run(root *cobra.Command) (code int) {
	// Go ends a panic with the code 2, which a pipeline would take for an answer.
	defer func() {
		if cause := recover(); cause != nil {
			display.For(root.ErrOrStderr()).Fail(fmt.Errorf("this is a bug in the plugin: %v\n%s", cause, debug.Stack()))
			code = 1
		}
	}()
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
