package command

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"quintet.dev/cli/internal/display"
	"quintet.dev/cli/internal/glance"
)

// A watch shows changes no more often than the first, and notices a resize within the second.
const framePause, resizePause = 100 * time.Millisecond, 500 * time.Millisecond

type statusCommand struct {
	common
	selector string
	watch    bool
}

func newStatus() *cobra.Command {
	var c statusCommand
	command := &cobra.Command{
		Use:   "status [KIND[/NAME]…]",
		Short: "Show Quintet's objects at a glance",
		Long: `Show the state and progress of Quintet's objects: those in the namespace, and those
that have none. With --namespace and no kind, the latter are left out.

--watch redraws the table on a terminal. Elsewhere it prints a line for each object,
and then one for each change.`,
		Example:           "  kubectl quintet status -A\n  kubectl quintet status yurtappdaemons -n shop --watch",
		RunE:              c.run,
		ValidArgsFunction: c.completeKinds,
	}
	c.addFlags(command)
	c.addAllNamespaces(command)
	command.Flags().StringVarP(&c.selector, "selector", "l", "", "only objects with these `labels`, such as tier=store")
	command.Flags().BoolVarP(&c.watch, "watch", "w", false, "go on showing changes until interrupted")
	return command
}

func (c *statusCommand) run(command *cobra.Command, args []string) error {
	if _, err := labels.Parse(c.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	s, err := c.connect(command)
	if err != nil {
		return err
	}
	sources, base, err := c.choose(s, args)
	if err != nil {
		return err
	}
	board := glance.List(command.Context(), sources, s.Timeout)
	rows, problems := board.Snapshot()
	// With nothing read at all, an empty table would be a wrong answer.
	if len(problems) > 0 && len(problems) == len(sources) {
		return errors.New(strings.Join(wordProblems(problems), "\n"))
	}
	if c.watch {
		return c.follow(command.Context(), s, board, base)
	}

	missing := s.missing(board)
	if len(missing) > 0 && len(missing) == len(sources) {
		return errors.Join(missing...)
	}
	failed := slices.DeleteFunc(slices.Clone(problems), apierrors.IsForbidden)
	forbidden := slices.DeleteFunc(problems, func(err error) bool { return !apierrors.IsForbidden(err) })
	base.Rows, base.Warnings = rows, append(base.Warnings, wordProblems(forbidden)...)
	if c.json() {
		err = s.out.JSON(base, "  ")
	} else {
		s.err.Warn(base.Warnings...)
		err = s.out.Status(base)
	}
	return errors.Join(slices.Concat(failed, missing, []error{err})...)
}

// missing returns an error for each object that was asked for by name, and is not there.
func (s *session) missing(board *glance.Board) (errs []error) {
	for _, source := range board.Empty() {
		if source.Name != "" {
			errs = append(errs, s.noSuch(source.Kind, source.Name, source.Namespaced))
		}
	}
	return errs
}

// choose returns what the arguments ask for, and a status that has no rows yet.
func (c *statusCommand) choose(s *session, args []string) (sources []glance.Source, status display.Status, err error) {
	var inside, outside bool
	add := func(k kind, name string) {
		resource := s.Dynamic.Resource(k.mapping.Resource)
		source := glance.Source{
			Kind: k.Kind, Namespaced: k.namespaced(), Name: name, Labels: c.selector,
			Resource: resource, Empty: k.empty, Summary: k.service.Summary,
		}
		if k.namespaced() {
			source.Resource = resource.Namespace(s.Namespace)
		}
		sources, inside, outside = append(sources, source), inside || k.namespaced(), outside || !k.namespaced()
	}
	for _, arg := range args {
		for item := range strings.SplitSeq(arg, ",") {
			word, name, _ := strings.Cut(item, "/")
			if name != "" && c.selector != "" {
				return nil, status, errors.New("give either names or --selector")
			}
			k, err := s.resolve(word, s.kinds)
			if err != nil {
				return nil, status, err
			}
			add(k, name)
		}
	}
	if len(args) == 0 {
		for _, k := range s.kinds {
			if err := s.otherVersion(k); err != nil {
				status.Warnings = append(status.Warnings, err.Error())
			} else if k.mapping != nil && (k.namespaced() || !s.Explicit) {
				add(k, "")
			}
		}
	}
	if !slices.ContainsFunc(s.kinds, func(k kind) bool { return k.mapping != nil }) {
		status.Warnings = append(status.Warnings, "the cluster has none of Quintet's kinds")
	}
	status.Where, status.Namespaces = s.where(), c.allNamespaces && inside
	if outside && !inside {
		status.Where = "in the cluster"
	} else if outside && !c.allNamespaces {
		status.Where += " or in none"
	}
	return sources, status, nil
}

func (c *statusCommand) follow(ctx context.Context, s *session, board *glance.Board, base display.Status) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	var view interface {
		Show(display.Status) error
		Close() error
	} = &display.Log{Out: s.out, Err: s.err, JSON: c.json()}
	var resized <-chan time.Time
	if s.out.Size != nil && !c.json() {
		view, resized = &display.Redrawer{Screen: s.out}, time.Tick(resizePause)
	}
	for changed := board.Follow(ctx); ; {
		status := base
		rows, problems := board.Snapshot()
		if ctx.Err() != nil {
			return view.Close()
		}
		status.Rows, status.Warnings = rows, slices.Concat(base.Warnings, wordProblems(problems))
		if err := view.Show(status); err != nil {
			return errors.Join(err, view.Close())
		}
		select {
		case <-ctx.Done():
		case <-resized:
		case <-changed:
			time.Sleep(framePause)
		}
	}
}

// wordProblems gives one line for all the kinds that fail in the same way.
func wordProblems(problems []error) (lines []string) {
	refused := map[string][]string{}
	for _, err := range problems {
		text := err.Error()
		if problem, ok := errors.AsType[*glance.Problem](err); ok && apierrors.IsForbidden(err) {
			refused[problem.Verb] = append(refused[problem.Verb], problem.Kind)
			continue
		} else if _, ok := errors.AsType[*url.Error](err); ok {
			text = "the cluster does not answer, so this may be out of date"
		}
		if !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	for _, verb := range []string{"list", "watch"} {
		if kinds := refused[verb]; kinds != nil {
			lines = append(lines, "you may not "+verb+" "+strings.Join(kinds, ", "))
		}
	}
	return lines
}
