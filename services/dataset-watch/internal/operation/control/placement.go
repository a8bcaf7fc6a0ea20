package control

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/shared/manager"
)

// placementReconciler writes on a finished Job where it ran, which outlasts its pod and its node.
type placementReconciler struct {
	*observer
	manager *manager.Manager
}

func (*placementReconciler) ControllerName() string { return "dataflowaffinity" }

func (*placementReconciler) ManagedResource() client.Object { return &batchv1.Job{} }

func (r *placementReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job, err := observe.Get[batchv1.Job](ctx, r.cache, request.NamespacedName)
	if job == nil || !operation.NeedsPlacement(job) {
		return reconcile.Result{}, err
	}
	by := metav1.GetControllerOfNoCopy(job)
	if by == nil || by.APIVersion != fluid.GroupVersion.String() {
		return reconcile.Result{}, nil
	}
	// No later event would bring the Job back, so nothing here may rest on a cache that is behind.
	op, err := r.operation(ctx, r.live, operation.Ref{Kind: fluid.OperationKind(by.Kind), NamespacedName: types.NamespacedName{Namespace: job.Namespace, Name: by.Name}})
	if op == nil || op.GetUID() != by.UID || op.Finished() || !r.manager.Serves(op) {
		return reconcile.Result{}, err
	}
	node, err := r.nodeOf(ctx, job)
	if err != nil {
		return reconcile.Result{}, err
	}
	placed := job.DeepCopy()
	for key, value := range op.Placement(node) {
		metav1.SetMetaDataAnnotation(&placed.ObjectMeta, key, value)
	}
	patch := client.MergeFromWithOptions(job, client.MergeFromWithOptimisticLock{})
	if err := r.manager.GetClient().Patch(ctx, placed, patch, client.FieldOwner(fieldManager)); apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	} else if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("recording the node of Job %s: %w", job.Name, err)
	}
	return reconcile.Result{}, nil
}

// nodeOf returns as much as is still known of the node on which a Job ran.
func (r *placementReconciler) nodeOf(ctx context.Context, job *batchv1.Job) (*corev1.Node, error) {
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}); err != nil {
		return nil, fmt.Errorf("listing the pods of Job %s: %w", job.Name, err)
	}
	node := &corev1.Node{}
	if pod := operation.LastPod(job, pods.Items); pod != nil && pod.Spec.NodeName != "" {
		node.Name = pod.Spec.NodeName
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(node), node); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading node %s: %w", node.Name, err)
		}
	}
	return node, nil
}
