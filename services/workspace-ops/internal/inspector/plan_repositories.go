package inspector

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/application"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

func (t *team) planRepositories(ctx context.Context) error {
	byName, stored := map[string][]*v1alpha1.Repository{}, map[string][]*v1alpha1.Repository{}
	for _, namespace := range slices.Sorted(maps.Keys(t.namespaces)) {
		var after, before v1alpha1.RepositoryList
		in := client.InNamespace(namespace)
		if err := errors.Join(t.reader.List(ctx, &after, in), absentIfUnknown{t.Stored()}.List(ctx, &before, in)); err != nil {
			return err
		}
		var err error
		if after.Items, err = t.planDerived(ctx, namespace, after.Items); err != nil {
			return err
		}
		for _, r := range after.Items {
			byName[r.Name] = append(byName[r.Name], &r)
		}
		for _, r := range before.Items {
			stored[r.Name] = append(stored[r.Name], &r)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		claims := repository.Sort(t.workspace, t.environments, t.namespaces, byName[name])
		for _, r := range byName[name] {
			if _, proposed := t.proposal(t.Ref(r)); proposed && slices.Index(claims.Asking, r) != 0 {
				others := slices.DeleteFunc(slices.Clone(byName[name]), func(other *v1alpha1.Repository) bool { return other == r })
				for _, warning := range admit.Repository(nil, r, admit.Surroundings{Workspace: t.workspace, Class: t.class, Namespaces: t.namespaces, Namesakes: others}) {
					t.result.Warn(t.Ref(r), "%s", warning)
				}
			}
		}
		if len(claims.Asking) > 0 {
			was := append(repository.Sort(t.workspace, t.environments, t.namespaces, stored[name]).Asking, nil)[0]
			errs = append(errs, t.planRepository(claims, was))
		}
	}
	return errors.Join(errs...)
}

// planDerived plans the Repositories that a namespace's Applications yield, and returns all that it would hold.
func (t *team) planDerived(ctx context.Context, namespace string, all []v1alpha1.Repository) ([]v1alpha1.Repository, error) {
	var sources application.ApplicationList
	if _, class := t.specs(); class.Git == nil || !slices.Contains(t.owned, namespace) {
		return all, nil
	} else if err := t.reader.List(ctx, &sources, client.InNamespace(namespace)); err != nil {
		return all, t.tolerate(t.ref, "the Applications in "+namespace, err)
	}
	for _, source := range sources.Items {
		i := slices.IndexFunc(all, func(r v1alpha1.Repository) bool { return r.Name == source.Name })
		crd := "CRD-UID"
		if i >= 0 {
			if !repository.Derived(&all[i]) || all[i].DeletionTimestamp != nil || scope.Paused(&all[i]) {
				continue
			}
			crd = all[i].Annotations[v1alpha1.FromApplicationAnnotation]
		}
		derived := repository.FromApplication(t.workspace, &source, types.UID(crd))
		if derived == nil || source.DeletionTimestamp != nil || scope.Paused(&source) {
			continue
		}
		if err := t.ensure(ctx, t.Ref(&source), derived, ""); err != nil {
			return nil, err
		}
		if i < 0 {
			all = append(all, *derived)
		} else {
			all[i].Spec.Pipeline, all[i].Spec.Maintainers = derived.Spec.Pipeline, derived.Spec.Maintainers
		}
	}
	return all, nil
}

// planRepository plans one repository on the server. Was is the stored Repository whose spec
// has held so far, or nil.
func (t *team) planRepository(claims repository.Claims, was *v1alpha1.Repository) error {
	asking, record, group := claims.Asking[0], claims.Record(), t.workspace.Status.Git
	cause := t.Ref(asking)
	switch {
	case slices.ContainsFunc(claims.Holders(), func(r *v1alpha1.Repository) bool { return scope.Paused(r) }):
		t.result.Warn(cause, "it or a namesake is paused, so the repository stays as it is")
		return nil
	case t.class == nil:
		return nil
	case t.class.Spec.Git == nil:
		return t.report(cause, repository.NoServer(t.class))
	case group == nil:
		t.result.Warn(cause, "it waits for the Git group of %s", t.ref)
		return nil
	}
	wanted, problem := repository.Want(asking, t.class, group.Path)
	ref, exists := onGit(t.class, "Repository", group.Path+"/"+asking.Name), record.Git != nil && record.Git.ID != 0 && !t.newGroup
	err := t.report(cause, problem)
	switch {
	case problem != nil && !exists:
		return err
	case !exists:
		record = repository.Intent(wanted.Repository)
		err = outside(t.planner, cause, ref, nil, &wanted, "or is used as it is, if it exists")
	case problem == nil && was != nil && t.oldClass != nil:
		// What the server has is not on record, so it is taken to be what was last asked for.
		had, unknown := repository.Want(was, t.oldClass, group.Path)
		if unknown != nil {
			had.Repository = git.Repository{Group: group.Path, Name: asking.Name}
		}
		next, _ := repository.Settings(wanted, had.Repository, record.Created())
		err = outside(t.planner, cause, ref, &had.Repository, &next, "")
	}

	grants := repository.Grants(t.workspace, asking.Spec.Maintainers, record, t.accessOnRecord(record))
	errs := []error{err, t.report(cause, errors.Join(grants.Problems...))}
	maintainer := &seat{v1alpha1.RoleAdmin}
	for _, user := range grants.Revoke {
		errs = append(errs, outside(t.planner, cause, onGit(t.class, "Maintainer", ref.Name+"/"+user), maintainer, nil, "user "+user+" no longer maintains it"))
	}
	for _, user := range grants.Grant {
		// One who had the right already, as an owner or by hand, is never put on record.
		if !exists || was == nil || !slices.Contains(was.Spec.Maintainers, user) || !readyNow(was) {
			errs = append(errs, outside(t.planner, cause, onGit(t.class, "Maintainer", ref.Name+"/"+user), nil, maintainer, "user "+user+" maintains it"))
		}
	}
	return errors.Join(errs...)
}

func readyNow(r *v1alpha1.Repository) bool {
	ready := condition.Get(r, condition.Ready)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == r.Generation
}

// accessOnRecord returns who may do what on the server, going by the records. An account that
// has yet to be linked gets a number that no server gives.
func (t *team) accessOnRecord(record repository.Record) (seen repository.Access) {
	for i := range t.workspace.Status.Members {
		if entry := &t.workspace.Status.Members[i]; entry.Git != "" {
			entry.GitAccount = cmp.Or(entry.GitAccount, -int64(i+1))
			seen.Members = append(seen.Members, git.Member{ID: entry.GitAccount, User: entry.User, Role: entry.Git})
		}
	}
	for _, grant := range record.Maintainers {
		seen.Grants = append(seen.Grants, git.Member{ID: grant.GitAccount, User: grant.User, Role: v1alpha1.RoleAdmin})
	}
	return seen
}
