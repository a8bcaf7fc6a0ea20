package reconciler

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/condition"
)

// session is a pass's work in a group whose mark it has just read.
type session struct {
	*pass
	provider git.Provider
	group    string
}

// sync makes the Git server as the claims ask.
func (p *pass) sync(ctx context.Context) error {
	switch {
	case p.class == nil:
		return plan.ClassNotFound(p.workspace)
	case p.class.Spec.Git == nil && p.claims.Record().Git == nil:
		p.problems = append(p.problems, repository.NoServer(p.class))
		return nil
	case p.class.Spec.Git == nil:
		return repository.NoServer(p.class)
	}
	provider, group, err := p.servers.OwnedGroup(ctx, p.workspace, p.class)
	if err != nil {
		return err
	}
	if group == nil {
		p.problems = append(p.problems, condition.Waiting("AwaitingGroup",
			"Workspace %s has no Git group yet; its condition GitReady says why", p.workspace.Name))
		return nil
	}
	return session{p, provider, group.Path}.sync(ctx)
}

func (s session) sync(ctx context.Context) error {
	found, err := s.provider.Repository(ctx, s.group, s.name)
	if err != nil {
		return s.explain("reading", s.name, err)
	}
	record := s.claims.Record()
	if !record.Concerns(found) && len(record.Maintainers) > 0 {
		if err := s.revokeRenamed(ctx, record); err != nil {
			return err
		}
	}
	record = record.Of(found)
	s.note(record)

	if len(s.claims.Asking) > 0 {
		return s.provide(ctx, s.claims.Asking[0], found, record)
	}
	if found == nil || found.Deleting {
		s.note(repository.Record{})
		return nil
	}
	if err := s.grant(ctx, s.name, nil, record); err != nil {
		return err
	}
	return s.dispose(ctx, *found)
}

func (s session) provide(ctx context.Context, asking *v1alpha1.Repository, found *git.Repository, record repository.Record) error {
	wanted, problem := repository.Want(asking, s.class, s.group)
	if problem == nil && found == nil {
		var err error
		if found, err = s.create(ctx, wanted); err != nil {
			return err
		}
		record = repository.Intent(wanted.Repository).Of(found)
		s.note(record)
	}
	if problem == nil {
		problem = repository.Unusable(*found)
	}
	if problem != nil {
		s.problems = append(s.problems, problem)
	}
	if found == nil || found.Deleting {
		return nil
	}
	// Whatever else is wrong, someone who is no longer a maintainer loses the grant.
	if err := s.grant(ctx, s.name, asking.Spec.Maintainers, record); err != nil || problem != nil {
		return err
	}
	if next, changed := repository.Settings(wanted, *found, record.Created()); changed {
		return s.write(ctx, "updating", s.name, func() error { return s.provider.UpdateRepository(ctx, next) })
	}
	return nil
}

func (s session) create(ctx context.Context, wanted repository.Wanted) (made *git.Repository, err error) {
	// Looking first spares a missing template's every retry two writes of the status.
	if i := strings.LastIndex(wanted.Template, "/"); i > 0 {
		template, err := s.provider.Repository(ctx, wanted.Template[:i], wanted.Template[i+1:])
		if err == nil && template == nil {
			err = git.NoSuchTemplate(wanted.Template)
		}
		if err != nil {
			return nil, s.explain("creating", s.name, err)
		}
	}
	if err := s.store(ctx, repository.Intent(wanted.Repository)); err != nil {
		return nil, err
	}
	err = s.write(ctx, "creating", s.name, func() (err error) {
		made, err = s.provider.CreateRepository(ctx, wanted.Repository, wanted.Template)
		if failed, ok := errors.AsType[*git.Error](err); ok && (failed.Refused() || failed.Denied()) {
			// Nothing was made, so what someone now makes by hand must not pass for ours.
			s.note(repository.Record{})
		}
		return err
	})
	return made, err
}

// grant makes the maintainers of the repository on record, which now has this name, so.
func (s session) grant(ctx context.Context, name string, maintainers []string, record repository.Record) (err error) {
	if len(maintainers)+len(record.Maintainers) == 0 {
		return nil
	}
	var seen repository.Access
	if seen.Grants, err = s.provider.Grants(ctx, s.group, name); err == nil && len(maintainers) > 0 {
		seen.Members, err = s.provider.Members(ctx, s.group)
	}
	if err != nil {
		return s.explain("reading who may use", name, err)
	}
	next := repository.Grants(s.workspace, maintainers, record, seen)
	s.problems = append(s.problems, next.Problems...)
	if len(next.Grant) > 0 {
		if err := s.store(ctx, repository.Record{Git: record.Git, Maintainers: next.Before}); err != nil {
			return err
		}
	}
	for _, user := range next.Revoke {
		if err := s.write(ctx, "revoking "+user+"'s grant on", name, func() error { return s.provider.RemoveMaintainer(ctx, s.group, name, user) }); err != nil {
			return err
		}
	}
	for _, user := range next.Grant {
		if err := s.write(ctx, "making "+user+" a maintainer of", name, func() error { return s.provider.AddMaintainer(ctx, s.group, name, user) }); err != nil {
			return err
		}
	}
	s.note(repository.Record{Git: record.Git, Maintainers: next.After})
	return nil
}

// revokeRenamed takes our grants off a repository that has left its name, or a maintainer
// could keep a grant by renaming what it is on.
func (s session) revokeRenamed(ctx context.Context, record repository.Record) error {
	all, err := s.provider.Repositories(ctx, s.group)
	if err != nil {
		return s.explain("looking for what was", s.name, err)
	}
	if i := slices.IndexFunc(all, func(r git.Repository) bool { return record.Concerns(&r) && !r.Deleting }); i >= 0 {
		return s.grant(ctx, all[i].Name, nil, record)
	}
	return nil
}

// dispose carries out the deletion policy. A deletion that is only scheduled is done.
func (s session) dispose(ctx context.Context, found git.Repository) error {
	switch policy := s.claims.Disposal(); {
	case policy == v1alpha1.DeletionPolicyDelete:
		return s.write(ctx, "deleting", s.name, func() error { return s.provider.DeleteRepository(ctx, s.group, s.name) })
	case policy == v1alpha1.DeletionPolicyArchive && !found.Archived:
		return s.write(ctx, "archiving", s.name, func() error { return s.provider.ArchiveRepository(ctx, s.group, s.name, true) })
	}
	return nil
}

func (s session) write(ctx context.Context, doing, name string, call func() error) error {
	if err := s.confirm(ctx); err != nil {
		return err
	}
	if err := call(); err != nil {
		return s.explain(doing, name, err)
	}
	log.FromContext(ctx).Info("Wrote to the Git server", "action", doing, "repository", s.group+"/"+name)
	return nil
}

func (s session) explain(doing, name string, err error) error {
	return s.servers.Explain(s.class.Spec.Git, doing+" repository "+s.group+"/"+name, err)
}
