package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"quintet.dev/shared/inspect"
)

type checkCommand struct{ common }

func newCheck() *cobra.Command {
	var c checkCommand
	command := &cobra.Command{
		Use:   "check [SERVICE…]",
		Short: "Show what Quintet would adopt, change or refuse of an original operator's objects",
		Long: `Before you move from an original operator, show what Quintet would do with each of
its objects. Quintet need not be installed. With no service named, all are asked.

The exit code is 2 if anything would be changed or refused, 1 for an error, and else 0.`,
		Example:   "  kubectl quintet check -A\n  kubectl quintet check edge-apps -n shop -o json",
		RunE:      c.run,
		ValidArgs: serviceNames(),
	}
	c.addFlags(command)
	c.addAllNamespaces(command)
	return command
}

func (c *checkCommand) run(command *cobra.Command, names []string) error {
	for _, name := range names {
		if !slices.Contains(command.ValidArgs, name) {
			return fmt.Errorf("there is no service %q; choose from %s", name, strings.Join(command.ValidArgs, ", "))
		}
	}
	s, err := c.connect(command)
	if err != nil {
		return err
	}
	findings := []inspect.Finding{}
	var errs []error
	for _, service := range inspectors() {
		if service.Check == nil || len(names) > 0 && !slices.Contains(names, service.Name) {
			continue
		}
		found, err := service.Check(command.Context(), inspect.NewCluster(s.Client), s.Namespace)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", service.Name, err))
		}
		findings = append(findings, found...)
	}
	switch {
	case len(errs) > 0 && len(findings) == 0:
	case c.json():
		err = s.out.JSON(map[string][]inspect.Finding{"findings": findings}, "  ")
	default:
		err = s.out.Findings(findings, s.where())
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f inspect.Finding) bool { return f.Verdict == inspect.Changed || f.Verdict == inspect.Refused }) {
		return errFound
	}
	return nil
}

func serviceNames() (names []string) {
	for _, service := range inspectors() {
		names = append(names, service.Name)
	}
	return names
}
