// Package controller reconciles Ytsaurus objects.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=ytsaurus,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=ytsaurus/status;ytsaurus/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets;deployments;daemonsets;controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// LabelInstance assigns a cluster to one of several operators.
const LabelInstance = "ytsaurus.tech/operator-instance"

// Options are the service's own flags.
type Options struct {
	// Domain is the Kubernetes cluster's DNS domain.
	Domain string
	// Instance is this operator's name among several.
	Instance string
	// Proxy, if set, is dialled in place of every cluster's own HTTP proxies.
	Proxy string
	// Inputs is shared by the service's controllers.
	Inputs *Inputs
}

// Assigned reports whether a resource is this operator's.
func (o Options) Assigned(object client.Object) bool {
	return object.GetLabels()[LabelInstance] == o.Instance
}

type reconciler struct {
	*manager.Manager
	options Options
	caller  *caller
}

// Setup adds the controller to the manager.
func Setup(m *manager.Manager, options Options) error {
	r := &reconciler{m, options, &caller{}}
	if err := r.registerMetrics(); err != nil {
		return fmt.Errorf("registering the metrics of updates: %w", err)
	}
	// Changes of status count too: conditions are the record that each next move starts from.
	return m.NewController("ytsaurus").
		For(&ytv1.Ytsaurus{}).
		Owns(&appsv1.StatefulSet{}).Owns(&appsv1.Deployment{}).Owns(&appsv1.DaemonSet{}).
		Owns(&appsv1.ControllerRevision{}).Owns(&batchv1.Job{}).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).Owns(&corev1.Secret{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(clusterOfPod)).
		WatchesRawSource(m.ConfigMaps().Source(r.naming(func(spec *ytv1.YtsaurusSpec) string { return nameOf(spec.ConfigOverrides) }), &ytv1.YtsaurusList{})).
		WatchesRawSource(m.Secrets().Source(r.naming(func(spec *ytv1.YtsaurusSpec) string { return nameOf(spec.AdminCredentials) }), &ytv1.YtsaurusList{})).
		WatchesRawSource(r.caller).
		Complete(r.withCalls(manager.Reconciler(m, r)))
}

// naming finds the clusters whose spec names an object.
func (r *reconciler) naming(name func(*ytv1.YtsaurusSpec) string) handler.MapFunc {
	return func(ctx context.Context, object client.Object) []reconcile.Request {
		var clusters ytv1.YtsaurusList
		if err := r.GetClient().List(ctx, &clusters, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Looking for the clusters that name an object", "object", client.ObjectKeyFromObject(object))
		}
		var requests []reconcile.Request
		for i := range clusters.Items {
			if yt := &clusters.Items[i]; name(&yt.Spec) == object.GetName() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(yt)})
			}
		}
		return requests
	}
}

// withCalls stops the calls to a cluster that has gone, or that we are told to leave alone.
func (r *reconciler) withCalls(pass reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		yt := &ytv1.Ytsaurus{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
		if err := r.GetClient().Get(ctx, request.NamespacedName, yt); err != nil || !r.manages(yt) || scope.Paused(yt) {
			r.caller.want(yt, nil, nil)
		}
		return pass.Reconcile(ctx, request)
	})
}

// manages is false for a deleted cluster too: the garbage collector does all that deleting takes, and leaves the claims.
func (r *reconciler) manages(yt *ytv1.Ytsaurus) bool {
	return yt.DeletionTimestamp == nil && r.options.Assigned(yt) && ptr.Deref(yt.Spec.IsManaged, true)
}

func clusterOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[layout.LabelCluster]}}}
}

func (r *reconciler) Reconcile(ctx context.Context, yt *ytv1.Ytsaurus) (reconcile.Result, error) {
	if !r.manages(yt) {
		return reconcile.Result{}, nil
	}
	if err := validate.OperatorVersion(yt); err != nil {
		log.FromContext(ctx).Info("Leaving a cluster to another operator", "because", err.Error())
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), yt)
	next, err := r.plan(ctx, yt)
	if errors.Is(err, errOutdated) {
		return reconcile.Result{}, nil // the event that is late brings the next pass
	}
	if err != nil {
		return s.Report(ctx, err)
	}

	var failures []error
	var failed []plan.Step
	for _, step := range next.Steps {
		if err := Apply(ctx, r.Manager, yt, step); err != nil {
			failures, failed = append(failures, err), append(failed, step)
			continue
		}
		s.SetConditions(step.Conditions...)
		s.RemoveConditions(step.Forget...)
	}
	// After the writes, so that a patch is on record before it is applied.
	r.caller.want(yt, next.Calls, ytclient.New(cmp.Or(r.options.Proxy, r.cluster(yt).ProxyAddress()), next.Token))
	stored, version := next.Store(yt, failed), yt.ResourceVersion
	if stored {
		s.SetConditions(next.Conditions...)
		if next.Blocker == nil {
			s.SetConditions(condition.True(condition.Ready, string(next.State), "every component has its pods ready and its jobs done"))
		}
	}
	s.WakeAfter(next.RetryAfter)
	result, err := s.Report(ctx, errors.Join(append(failures, next.Blocker)...))
	// Only for a status that was written, or the next pass would tell the same again.
	if stored && yt.ResourceVersion != version {
		for _, event := range next.Events {
			r.Events.Eventf(yt, nil, event.Type, event.Reason, "Update", "%.900s", event.Message)
		}
	}
	return result, err
}

func (r *reconciler) cluster(yt *ytv1.Ytsaurus) layout.Cluster {
	return layout.Cluster{Ytsaurus: yt, Domain: r.options.Domain}
}

var errOutdated = errors.New("the Ytsaurus has changed or gone since it was cached")

// plan trusts no cache with a risky plan. The Ytsaurus is then read last: if its children are
// missing because it was deleted, making them again would start masters on their old claims.
func (r *reconciler) plan(ctx context.Context, yt *ytv1.Ytsaurus) (plan.Plan, error) {
	cached, err := Observe(ctx, r.GetClient(), yt)
	if err != nil {
		return plan.Plan{}, err
	}
	next, err := r.planFrom(ctx, yt, cached)
	if err != nil || !next.Risky {
		return next, err
	}
	seen, err := observe(ctx, r.GetAPIReader(), yt, true)
	if err == nil && !sameChildren(cached, seen) {
		next, err = r.planFrom(ctx, yt, seen)
	}
	if err != nil {
		return plan.Plan{}, err
	}
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(ytv1.GroupVersion.WithKind("Ytsaurus"))
	if err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(yt), live); client.IgnoreNotFound(err) != nil {
		return plan.Plan{}, fmt.Errorf("reading the Ytsaurus: %w", err)
	}
	if live.ResourceVersion != yt.ResourceVersion {
		return plan.Plan{}, errOutdated
	}
	return next, nil
}

// planFrom adds to the children what the spec names, and the outcomes of calls.
func (r *reconciler) planFrom(ctx context.Context, yt *ytv1.Ytsaurus, seen plan.Observed) (_ plan.Plan, err error) {
	if name := nameOf(yt.Spec.ConfigOverrides); name != "" {
		seen.Overrides, err = r.options.Inputs.ConfigMap(ctx, yt.Namespace, name)
	}
	if name := nameOf(yt.Spec.AdminCredentials); name != "" && err == nil {
		seen.Admin, err = input[corev1.Secret](ctx, r.options.Inputs, "Secret", client.ObjectKey{Namespace: yt.Namespace, Name: name})
	}
	if err != nil {
		return plan.Plan{}, err
	}
	seen.Outcomes = r.caller.outcomes(yt)
	return plan.Cluster(r.cluster(yt), seen)
}

// Apply does the writes of a step, for the resource that owns its objects.
func Apply(ctx context.Context, m *manager.Manager, parent client.Object, step plan.Step) error {
	for _, object := range step.Delete {
		// A Job stays until its pods are gone, so that two runs never overlap.
		policy := metav1.DeletePropagationBackground
		if _, isJob := object.(*batchv1.Job); isJob {
			policy = metav1.DeletePropagationForeground
		}
		err := m.GetClient().Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(policy))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", object.GetName(), err)
		}
		log.FromContext(ctx).Info("Deleted an object", "type", fmt.Sprintf("%T", object), "object", client.ObjectKeyFromObject(object))
	}
	if err := applyInOrder(ctx, m, parent, step.Apply); err != nil {
		return err
	}
	if err := Roll(ctx, m, step.Roll); err != nil {
		return err
	}
	return applyInOrder(ctx, m, parent, step.Then)
}

// applyInOrder stops at a failure, since each object may rely on those before it.
func applyInOrder(ctx context.Context, m *manager.Manager, parent client.Object, objects []apply.Object) error {
	for _, object := range objects {
		if _, err := m.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: owner.ControlledBy(parent)}); err != nil {
			return err
		}
	}
	return nil
}

// Roll patches a workload, if there is one to patch.
func Roll(ctx context.Context, m *manager.Manager, roll *plan.Roll) error {
	if roll == nil {
		return nil
	}
	switch err := m.GetClient().Patch(ctx, roll.To, client.MergeFromWithOptions(roll.From, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsInvalid(err):
		return condition.Invalid(apply.ReasonRefused, "%v; correct the spec", err)
	case err != nil:
		return fmt.Errorf("rolling %s: %w", roll.To.GetName(), err)
	}
	log.FromContext(ctx).Info("Rolling the pods", "workload", client.ObjectKeyFromObject(roll.To))
	return nil
}
