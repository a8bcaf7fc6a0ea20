package command

import (
	"slices"

	"github.com/spf13/cobra"

	"quintet.dev/cli/internal/manifest"
)

// input has the flags that name manifests.
type input struct {
	files     []string
	recursive bool
}

func (in *input) addFlags(command *cobra.Command) {
	command.Flags().StringArrayVarP(&in.files, "filename", "f", nil, "a `file` or folder of manifests, or - for standard input; may be repeated")
	command.Flags().BoolVarP(&in.recursive, "recursive", "R", false, "also read the folders within a folder")
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	cobra.CheckErr(command.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

// read takes more files, since a shell expands "-f *.yaml" to one flag and further arguments.
func (in *input) read(command *cobra.Command, more []string) ([]manifest.Document, error) {
	return manifest.Read(command.InOrStdin(), slices.Concat(in.files, more), in.recursive)
}
