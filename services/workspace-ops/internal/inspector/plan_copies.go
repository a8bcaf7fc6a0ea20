package inspector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/mirror/engine"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// partial reads what the user may, and notes the kinds of the lists that they may not.
type partial struct {
	client.Reader
	cluster *inspect.Cluster
	denied  []string
}

func (r *partial) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := r.Reader.List(ctx, list, options...)
	if !apierrors.IsForbidden(err) {
		return err
	}
	kind, err := r.cluster.GroupVersionKindFor(list)
	r.denied = append(r.denied, strings.TrimSuffix(kind.Kind, "List"))
	return err
}

// planCopies plans each environment in turn, on what the earlier ones would hold by then.
func (t *team) planCopies(ctx context.Context) error {
	denied := make([][]string, len(t.environments))
	for i, template := range t.environments {
		name, reader := plan.NamespaceName(t.workspace.Name, template.Name), &partial{Reader: t.reader, cluster: t.Cluster}
		stage, err := engine.ObserveStage(ctx, reader, t.workspace, template, t.namespaces[name], true, mirror.All())
		if apierrors.IsForbidden(err) {
			stage, reader.denied = mirror.NewStage(t.workspace.Name, name, template), []string{"Environment"}
		} else if err != nil {
			return err
		}
		if slices.Contains(reader.denied, "ServiceAccount") {
			stage.ServiceAccounts = nil
		}
		if err := t.outlineSecrets(ctx, stage); err != nil {
			return err
		}
		for _, deployment := range stage.Objects[v1alpha1.KindDeployment] {
			if proposal, ok := t.proposal(t.Ref(deployment)); ok && (proposal.Stored == nil || proposal.Stored.GetGeneration() != deployment.GetGeneration()) {
				rollOut(deployment)
			}
		}
		t.stages, denied[i] = append(t.stages, stage), reader.denied
	}
	for i, stage := range t.stages {
		chain, unseen := mirror.Chain{WorkspaceID: plan.ID(t.workspace), Stages: t.stages[:i+1]}, slices.Concat(denied[:i+1]...)
		if stage.Sync == v1alpha1.SyncOnce {
			chain.Later, unseen = t.stages[i+1:], slices.Concat(denied...)
		}
		if err := t.planStage(ctx, chain, unseen); err != nil {
			return err
		}
	}
	return t.planVhosts()
}

// planStage plans a chain's target, but for the kinds that are unseen somewhere on the way.
func (t *team) planStage(ctx context.Context, chain mirror.Chain, unseen []string) error {
	stage := chain.Target()
	cause := inspect.Ref{Kind: "Environment", Namespace: stage.Namespace, Name: stage.Name}
	unseen = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(unseen))), func(kind string) bool { return kind == "ServiceAccount" })
	if _, sync := chain.Source(); sync != "" && len(unseen) > 0 {
		t.result.Warn(cause, "not checked: what depends on the kinds that you may not read here or upstream: %s", strings.Join(unseen, ", "))
	}
	essential := func(kind string) bool {
		return slices.Contains([]string{"Environment", "Deployment", "HorizontalPodAutoscaler", "ControllerRevision"}, kind)
	}
	if stage.Unavailable != "" || slices.ContainsFunc(unseen, essential) {
		return nil
	}
	var environment v1alpha1.Environment
	if _, err := t.get(ctx, stage.Namespace, stage.Name, &environment); err != nil {
		return err
	} else if scope.Paused(&environment) {
		t.result.Warn(cause, "it is paused, so no copy changes there until its annotation %s is removed", scope.PausedAnnotation)
		return nil
	}
	hidden := func(kind v1alpha1.MirroredKind) bool { return slices.Contains(unseen, string(kind)) }
	kinds := slices.DeleteFunc(mirror.All(), func(rules mirror.Rules) bool { return hidden(rules.Kind()) })
	next := mirror.Plan(chain, stage.Spec.Overrides, kinds)

	errs := []error{t.report(cause, next.Problem)}
	for _, blocked := range next.Blocked {
		if !hidden(blocked.Kind) {
			t.result.Warn(inspect.Ref{Kind: string(blocked.Kind), Namespace: stage.Namespace, Name: blocked.Name}, "%s", blocked.Message)
		}
	}
	for _, c := range next.Copies {
		errs = append(errs, t.planCopy(ctx, cause, chain, c))
	}
	// A revision is named after all that it holds.
	if len(unseen) == 0 && len(next.Store) > 0 {
		t.planOffers(cause, stage, next.Store)
		next.Prune = mirror.Plan(chain, stage.Spec.Overrides, kinds).Prune
	}
	for _, object := range next.Prune {
		errs = append(errs, t.write(cause, object, nil, ""))
	}
	for _, object := range next.Release {
		errs = append(errs, t.write(cause, object, mirror.Unmarked(object), "stays with its data, and is no longer a copy"))
	}
	return errors.Join(errs...)
}

func (t *team) planOffers(cause inspect.Ref, stage *mirror.Stage, revisions []*appsv1.ControllerRevision) {
	for _, revision := range revisions {
		change := inspect.Change{Action: inspect.Create, Ref: t.Ref(revision)}
		if revision.ResourceVersion != "" {
			change.Action = inspect.Update
		}
		app, hash := revision.Labels[v1alpha1.AppLabel], strings.TrimPrefix(revision.Name, mirror.RevisionPrefix)
		t.add(cause, change, "offers app "+app+" once it has rolled out upstream")
		if stage.Spec.Revisions[app] != hash {
			t.result.Warn(cause, "app %s waits for promotion: it changes here once spec.revisions[%[1]s] pins the new offer", app)
		}
		stage.Revisions = append(slices.DeleteFunc(stage.Revisions, func(r appsv1.ControllerRevision) bool { return r.Name == revision.Name }), *revision)
	}
}

// planCopy plans one write, and puts its outcome into the stage.
func (t *team) planCopy(ctx context.Context, cause inspect.Ref, chain mirror.Chain, c mirror.Copy) error {
	if c.Kind == v1alpha1.KindSecret && t.followsUnreadValues(chain, c) {
		return nil
	}
	object := apply.Object{Object: c.Planned, Keep: c.Keep, Once: c.Once}
	// Whether a Secret must be replaced depends on its values.
	if c.Replace && c.Live != nil && c.Kind != v1alpha1.KindSecret {
		if err := errors.Join(t.write(cause, c.Live, nil, "is made again, as it cannot change in place"), t.write(cause, nil, c.Planned, "")); err != nil {
			return err
		}
		return land(chain.Target(), c, object)
	}
	change, err := t.preview(ctx, cause, object)
	if err != nil {
		return err
	}
	drifted, err := engine.Drifted(c, "quintet-"+service)
	var note string
	switch {
	case drifted && change == nil:
		change = &inspect.Change{Action: inspect.Update, Ref: t.Ref(c.Planned)}
		fallthrough
	case drifted:
		note = "undoes what others set in " + strings.Join(c.Exclusive, " and ")
	case change == nil:
		return err
	case c.Once:
		note = "is copied once"
	case c.Kind == v1alpha1.KindSecret:
		note = "gets the source's " + c.Planned.GetAnnotations()[v1alpha1.MirroredAnnotation]
	}
	t.add(cause, *change, note)
	return land(chain.Target(), c, object)
}

// land makes a stage hold a copy as it would be once written and, for a Deployment, rolled out.
func land(stage *mirror.Stage, c mirror.Copy, object apply.Object) error {
	hash, err := object.Hash()
	if err != nil {
		return fmt.Errorf("encoding %s %s: %w", c.Kind, c.Planned.GetName(), err)
	}
	written := c.Planned.DeepCopyObject().(client.Object)
	written.SetAnnotations(labels.Merge(written.GetAnnotations(), labels.Set{apply.HashAnnotation: hash}))
	rollOut(written)
	others := slices.DeleteFunc(slices.Clone(stage.Objects[c.Kind]), func(o client.Object) bool { return o.GetName() == written.GetName() })
	stage.Objects[c.Kind] = append(others, written)
	return nil
}

func rollOut(object metav1.Object) {
	if deployment, ok := object.(*appsv1.Deployment); ok && !deployment.Spec.Paused {
		n := ptr.Deref(deployment.Spec.Replicas, 1)
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: n, UpdatedReplicas: n, AvailableReplicas: n}
	}
}

// planVhosts plans upstreamVhost for the Ingresses that are not being written anyway.
func (t *team) planVhosts() error {
	if t.class == nil || scope.Paused(t.class) {
		return nil
	}
	var errs []error
	for _, stage := range t.stages {
		for _, object := range stage.Objects[v1alpha1.KindIngress] {
			ingress := object.(*networkingv1.Ingress)
			next := ingress.DeepCopy()
			next.Annotations = mirror.WithVhost(ingress, t.class.Spec.UpstreamVhost)
			planned := slices.ContainsFunc(t.result.Changes, func(c inspect.Change) bool { return c.Ref == t.Ref(ingress) })
			if !planned && !maps.Equal(next.Annotations, ingress.Annotations) && !scope.Paused(ingress) && ingress.DeletionTimestamp == nil {
				errs = append(errs, t.write(t.ref, ingress, next, "follows the class's upstreamVhost"))
			}
		}
	}
	return errors.Join(errs...)
}
