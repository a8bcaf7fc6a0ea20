// Package controller reconciles Ytsaurus objects.
package controller

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=ytsaurus,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=ytsaurus/status;ytsaurus/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets;controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// labelInstance assigns a cluster to one of several operators.
const labelInstance = "ytsaurus.tech/operator-instance"

// Options are the service's own flags.
type Options struct {
	// Domain is the Kubernetes cluster's DNS domain.
	Domain string
	// Instance is this operator's name among several.
	Instance string
}

// assigned reports whether a cluster is this operator's.
func (o Options) assigned(yt *ytv1.Ytsaurus) bool { return yt.Labels[labelInstance] == o.Instance }

type reconciler struct {
	*manager.Manager
	options Options
}

// Setup adds the controller to the manager.
func Setup(m *manager.Manager, options Options) error {
	// Changes of status count too: conditions are the record that each next move starts from.
	return m.NewController("ytsaurus").
		For(&ytv1.Ytsaurus{}).
		Owns(&appsv1.StatefulSet{}).Owns(&appsv1.ControllerRevision{}).Owns(&batchv1.Job{}).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).Owns(&corev1.Secret{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(clusterOfPod)).
		Complete(manager.Reconciler(m, &reconciler{m, options}))
}

func clusterOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[layout.LabelCluster]}}}
}

func (r *reconciler) Reconcile(ctx context.Context, yt *ytv1.Ytsaurus) (reconcile.Result, error) {
	// The garbage collector does all that deleting takes, and leaves the claims.
	if yt.DeletionTimestamp != nil || !r.options.assigned(yt) || yt.Spec.IsManaged != nil && !*yt.Spec.IsManaged {
		return reconcile.Result{}, nil
	}
	if err := validate.OperatorVersion(yt); err != nil {
		log.FromContext(ctx).Info("Leaving a cluster to another operator", "because", err.Error())
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), yt)
	next, err := r.plan(ctx, r.GetClient(), yt)
	if err == nil && next.Risky {
		next, err = r.planLive(ctx, yt)
	}
	if errors.Is(err, errOutdated) {
		return reconcile.Result{}, nil // the event that is late brings the next pass
	}
	if err != nil {
		return s.Report(ctx, err)
	}

	var failures []error
	for _, step := range next.Steps {
		if err := r.apply(ctx, yt, step); err != nil {
			failures = append(failures, err)
			continue
		}
		s.SetConditions(step.Conditions...)
		s.RemoveConditions(step.Forget...)
	}
	// A cluster does not settle on a pass whose writes failed.
	if len(failures) == 0 || !plan.Settled(next.State) {
		setState(s, yt, next)
	}
	return s.Report(ctx, errors.Join(append(failures, next.Blocker)...))
}

func (r *reconciler) plan(ctx context.Context, reader client.Reader, yt *ytv1.Ytsaurus) (plan.Plan, error) {
	seen, err := observe(ctx, reader, yt)
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Cluster(layout.Cluster{Ytsaurus: yt, Domain: r.options.Domain}, seen)
}

var errOutdated = errors.New("the Ytsaurus has changed or gone since it was cached")

// planLive trusts no cache. The Ytsaurus is read last: if its children are missing because
// it was deleted, making them again would start masters on their old claims.
func (r *reconciler) planLive(ctx context.Context, yt *ytv1.Ytsaurus) (plan.Plan, error) {
	next, err := r.plan(ctx, r.GetAPIReader(), yt)
	if err != nil {
		return plan.Plan{}, err
	}
	var live ytv1.Ytsaurus
	if err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(yt), &live); client.IgnoreNotFound(err) != nil {
		return plan.Plan{}, fmt.Errorf("reading the Ytsaurus: %w", err)
	}
	if live.ResourceVersion != yt.ResourceVersion {
		return plan.Plan{}, errOutdated
	}
	return next, nil
}

func (r *reconciler) apply(ctx context.Context, yt *ytv1.Ytsaurus, step plan.Step) error {
	for _, object := range step.Delete {
		// A Job stays until its pods are gone, so that two runs never overlap.
		policy := metav1.DeletePropagationBackground
		if _, isJob := object.(*batchv1.Job); isJob {
			policy = metav1.DeletePropagationForeground
		}
		err := r.GetClient().Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(policy))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", object.GetName(), err)
		}
		log.FromContext(ctx).Info("Deleted an object", "type", fmt.Sprintf("%T", object), "object", client.ObjectKeyFromObject(object))
	}
	// One at a time, since each may rely on those before it.
	for _, object := range step.Apply {
		if _, err := r.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: owner.ControlledBy(yt)}); err != nil {
			return err
		}
	}
	return nil
}

func setState(s *scope.Scope, yt *ytv1.Ytsaurus, next plan.Plan) {
	yt.Status.State = next.State
	yt.Status.UpdateStatus.BlockedComponentsSummary = next.Blocked
	if plan.Settled(next.State) {
		yt.Status.ObservedGeneration = yt.Generation
	}
	s.SetConditions(next.Conditions...)
	if next.Blocker == nil {
		s.SetConditions(condition.True(condition.Ready, string(next.State), "every component has its pods ready and its jobs done"))
	}
	s.WakeAfter(next.RetryAfter)
}
