// Package command has the plugin's subcommands.
package command

import (
	"github.com/spf13/cobra"

	"quintet.dev/shared/version"
)

// New returns the plugin's root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-quintet",
		Short:             "See what Quintet's services make of your manifests",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl quintet"},
		Version:           version.String(),
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(newRender())
	return root
}
