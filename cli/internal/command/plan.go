package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"quintet.dev/cli/internal/manifest"
	"quintet.dev/cli/internal/propose"
	"quintet.dev/shared/inspect"
)

type planCommand struct {
	common
	input
	apply       propose.Options
	noDiff, all bool
}

func newPlan() *cobra.Command {
	var p planCommand
	command := &cobra.Command{
		Use:   "plan -f FILE…",
		Short: "Show what applying manifests would create, change, restart or delete",
		Long: `Show what kubectl apply would store, and what Quintet's services would then create,
change, restart or delete, in the cluster and outside it. Nothing is stored.

The exit code is 0 for no change, 2 for changes, and 1 for an error or a refusal.`,
		Example: "  kubectl quintet plan -f app.yaml\n  kustomize build | kubectl quintet plan -f - -o json",
		RunE:    p.run,
	}
	p.input.addFlags(command)
	p.common.addFlags(command)
	flags := command.Flags()
	flags.BoolVar(&p.noDiff, "no-diff", false, "leave the diff out, and in JSON the states before and after")
	flags.BoolVar(&p.all, "all", false, "list every change in the summary, however many are alike")
	flags.BoolVar(&p.apply.ServerSide, "server-side", false, "plan for kubectl apply --server-side")
	flags.BoolVar(&p.apply.ForceConflicts, "force-conflicts", false, "with --server-side, take over the fields that other managers own")
	flags.StringVar(&p.apply.FieldManager, "field-manager", "", "the `name` that would own the fields; by default kubectl's")
	return command
}

func (p *planCommand) run(command *cobra.Command, more []string) error {
	if p.apply.ForceConflicts && !p.apply.ServerSide {
		return errors.New("--force-conflicts works only with --server-side")
	}
	documents, err := p.read(command, more)
	if err != nil {
		return err
	}
	// A pipeline whose first command has failed must not read as "no changes".
	if len(documents) == 0 {
		return errors.New("these manifests hold no object")
	}
	s, err := p.connect(command)
	if err != nil {
		return err
	}
	plan, err := s.plan(command.Context(), documents, p.apply)
	if err != nil {
		s.err.Warn(plan.Warnings...)
		return err
	}
	if err := p.print(s, plan); err != nil || len(plan.Changes) == 0 {
		return err
	}
	return errFound
}

func (s *session) plan(ctx context.Context, documents []manifest.Document, options propose.Options) (inspect.Plan, error) {
	cluster := inspect.NewCluster(s.Client)
	all, err := propose.Assume(ctx, s.Connection, cluster, documents, options)
	if err != nil {
		return all, err
	}
	var errs []error
	for _, service := range inspectors() {
		if service.Plan == nil || !slices.ContainsFunc(s.kinds, func(k kind) bool { return k.service.Name == service.Name && k.mapping != nil }) {
			continue
		}
		plan, err := service.Plan(ctx, cluster)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", service.Name, err))
		}
		all.Changes = append(all.Changes, plan.Changes...)
		for _, warning := range plan.Warnings {
			if !slices.Contains(all.Warnings, warning) {
				all.Warnings = append(all.Warnings, warning)
			}
		}
	}
	for i := range all.Changes {
		errs = append(errs, propose.Conceal(&all.Changes[i]))
	}
	return all, errors.Join(errs...)
}

func (p *planCommand) print(s *session, plan inspect.Plan) error {
	// An empty list, and not null, is what a script can loop over.
	plan.Changes = append([]inspect.Change{}, plan.Changes...)
	for i := 0; i < len(plan.Changes) && p.noDiff; i++ {
		plan.Changes[i].Before, plan.Changes[i].After = nil, nil
	}
	if p.json() {
		return s.out.JSON(plan, "  ")
	}
	if err := s.out.Summary(plan.Changes, p.all); err != nil {
		return err
	}
	s.err.Warn(plan.Warnings...)
	return s.out.Diff(plan.Changes)
}
