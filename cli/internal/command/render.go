package command

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/cli/internal/display"
	"quintet.dev/cli/internal/manifest"
	"quintet.dev/shared/render"
)

func newRender() *cobra.Command {
	var in input
	var namespace string
	command := &cobra.Command{
		Use:   "render -f FILE…",
		Short: "Print the objects that manifests would make, with no cluster",
		Long: `Print, as a YAML stream, the objects that Quintet's services would make from these
manifests. It runs the controllers' own plans, and needs no cluster. Things outside
Kubernetes get an apiVersion that ends in outside.quintet.dev. Warnings go to
standard error.`,
		Example: "  kubectl quintet render -f pools.yaml -f app.yaml\n  kustomize build | kubectl quintet render -f -",
		RunE: func(command *cobra.Command, more []string) error {
			scheme, err := newScheme()
			if err != nil {
				return err
			}
			documents, err := in.read(command, more)
			if err != nil {
				return err
			}
			objects, warnings, err := manifest.Decode(scheme, documents, namespace)
			if err != nil {
				return err
			}
			result, err := renderAll(objects)
			if err == nil && len(result.Objects)+len(result.Outside) == 0 {
				result.Warnings = append(result.Warnings, "these manifests make nothing")
			}
			display.For(command.ErrOrStderr()).Warn(append(warnings, result.Warnings...)...)
			if err != nil {
				return manifest.Place(documents, err)
			}
			return manifest.Write(command.OutOrStdout(), scheme, result)
		},
	}
	in.addFlags(command)
	command.Flags().StringVarP(&namespace, "namespace", "n", "default", "the `namespace` of objects that name none")
	return command
}

func renderAll(objects []client.Object) (render.Result, error) {
	var all render.Result
	var errs []error
	for _, service := range services {
		result, err := service.render(objects)
		errs = append(errs, err)
		all.Objects = append(all.Objects, result.Objects...)
		all.Outside = append(all.Outside, result.Outside...)
		all.Warnings = append(all.Warnings, result.Warnings...)
	}
	return all, errors.Join(errs...)
}
