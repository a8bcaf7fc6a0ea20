package inspector

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/manager"
)

// planNamespaces works out the namespaces for the other parts, and with show also plans them.
func (t *team) planNamespaces(ctx context.Context, show bool) error {
	seen, err := part.Namespaces(ctx, t.reader, t.reader, home, t.workspace, t.environments)
	if t.namespaces = seen.Namespaces; err != nil || len(t.environments) == 0 {
		return err
	}
	next := plan.Namespaces(t.workspace, t.environments, seen)
	var errs []error
	for _, place := range next.Apply {
		name := place.Namespace.Name
		made := place.Namespace.DeepCopy()
		if live := seen.Namespaces[name]; live != nil {
			made.UID = live.UID
		}
		t.namespaces[name], t.owned = made, append(t.owned, name)
		if shard, ok := t.workspace.Labels[manager.ShardLabel]; ok {
			metav1.SetMetaDataLabel(&place.Environment.ObjectMeta, manager.ShardLabel, shard)
		}
		if show {
			errs = append(errs, t.ensure(ctx, t.ref, place.Namespace, ""),
				t.tolerate(t.ref, "namespace "+name, t.ensure(ctx, t.ref, place.Environment, "")))
		}
	}
	if !show {
		return nil
	}
	for _, recorded := range t.workspace.Status.Environments {
		if live := seen.Namespaces[recorded.Namespace]; live != nil && plan.IndexOf(t.environments, recorded.Name) < 0 {
			errs = append(errs, t.tolerate(t.ref, "namespace "+live.Name, t.release(ctx, live)))
		}
	}
	for _, doomed := range next.Delete {
		errs = append(errs, t.write(t.ref, doomed, nil, "with all that it holds"))
	}
	t.workspace.Status.Environments = next.Record
	if problem := condition.AsProblem(next.Problem); problem != nil && problem.Reason != "Deleting" {
		errs = append(errs, t.report(t.ref, next.Problem))
	}
	return errors.Join(errs...)
}

// release plans for a namespace that the workspace lets go.
func (t *team) release(ctx context.Context, namespace *corev1.Namespace) error {
	bindings, err := t.bindingsIn(ctx, namespace.Name)
	if err != nil {
		return err
	}
	owned := plan.Owns(t.workspace, namespace)
	if err := t.planBindings(ctx, access.Release(t.workspace, namespace.Name, owned, bindings)); err != nil || !owned {
		return err
	}
	if t.workspace.Spec.DeletionPolicy.Namespaces != v1alpha1.DeletionPolicyDelete {
		t.result.Warn(t.ref, "namespace %s is no longer an environment, and stays with all that it holds", namespace.Name)
	}
	return t.withdrawPullSecret(ctx, namespace.Name)
}

func (t *team) planGroup(context.Context) error {
	before, after := t.specs()
	if after.Git == nil {
		if t.class == nil {
			return t.report(t.ref, plan.ClassNotFound(t.workspace))
		}
		return nil
	}
	wanted, _, err := plan.WantedGroup(t.workspace, after.Git)
	if err != nil {
		return t.report(t.ref, err)
	}
	record := t.workspace.Status.Git
	if record != nil && before.Git != nil && sameServer(before.Git, after.Git) {
		// The description is the one thing that follows the spec: a new parentGroup moves no group.
		if had, _, err := plan.WantedGroup(t.stored, before.Git); err == nil {
			had.Path, wanted.Path = record.Path, record.Path
			return outside(t.planner, t.ref, onGit(t.class, "Group", record.Path), &had, &wanted, "")
		}
	}
	if t.staysRefused(v1alpha1.GitReadyCondition, v1alpha1.AdoptGit, equality.Semantic.DeepEqual(before.Git, after.Git)) {
		return nil
	}
	if record != nil {
		t.result.Warn(t.ref, "nothing is moved from %s; if the new address is the same server's, the group and its contents are found there", record.URL)
	}
	t.newGroup, t.workspace.Status.Git = true, plan.GroupRecord(after.Git, wanted)
	note := t.unlessTaken(v1alpha1.AdoptGit)
	if t.workspace.Annotations[kubesphere.InheritedGroupAnnotation] != "" {
		note = "or the group that iceberg made is taken over"
	}
	return outside(t.planner, t.ref, onGit(t.class, "Group", wanted.Path), nil, &wanted, note)
}

func sameServer(a, b *v1alpha1.GitServer) bool {
	return strings.TrimRight(a.URL, "/") == strings.TrimRight(b.URL, "/")
}

// unlessTaken says what is not known of a name on a server.
func (t *team) unlessTaken(what v1alpha1.Adoptable) string {
	if slices.Contains(t.workspace.Spec.Adopt, what) {
		return "or is taken over if it exists"
	}
	return "unless the name is taken, which was not checked"
}

// staysRefused reports, with a warning, whether a server's thing is on record as somebody
// else's, and the proposals do nothing about that.
func (t *team) staysRefused(conditionType string, what v1alpha1.Adoptable, sameServer bool) bool {
	c := condition.Get(t.workspace, conditionType)
	if c == nil || c.Reason != "NotOwned" && c.Reason != "PendingDeletion" || !sameServer ||
		slices.Contains(t.workspace.Spec.Adopt, what) && !slices.Contains(t.stored.Spec.Adopt, what) {
		return false
	}
	t.result.Warn(t.ref, "%s", c.Message)
	return true
}

// get reads a namespaced object, and reports whether it exists.
func (p *planner) get(ctx context.Context, namespace, name string, object client.Object) (bool, error) {
	err := p.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// secretRef names a Secret that the service writes, and whose content only it knows.
func secretRef(namespace, name string) inspect.Ref {
	return inspect.Ref{Kind: "Secret", Namespace: namespace, Name: name}
}
