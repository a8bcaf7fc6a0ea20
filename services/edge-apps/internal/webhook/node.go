package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/shared/manager"
)

// Both fail open, and soon, so that nodes can register while the service is down. A heartbeat
// writes a Lease or nodes/status, which these rules do not cover. The conditions also spare
// nodes that are in no pool, and updates that change no label, such as a taint's.
//
// +kubebuilder:webhook:name=default.node.quintet.dev,path=/mutate--v1-node,mutating=true,groups="",versions=v1,resources=nodes,verbs=create;update,failurePolicy=ignore,timeoutSeconds=5,sideEffects=None,admissionReviewVersions=v1,patch=`{"matchConditions":[{"name":"pooled","expression":"[object, oldObject].exists(n, n != null && has(n.metadata.labels) && n.metadata.labels.exists(k, k.contains('openyurt.io/')))"},{"name":"relabelled","expression":"oldObject == null || object.metadata.?labels != oldObject.metadata.?labels"}]}`
// +kubebuilder:webhook:name=validate.node.quintet.dev,path=/validate--v1-node,mutating=false,groups="",versions=v1,resources=nodes,verbs=create;update,failurePolicy=ignore,timeoutSeconds=5,sideEffects=None,admissionReviewVersions=v1,patch=`{"matchConditions":[{"name":"pooled","expression":"[object, oldObject].exists(n, n != null && has(n.metadata.labels) && n.metadata.labels.exists(k, k.contains('openyurt.io/')))"},{"name":"relabelled","expression":"oldObject == null || object.metadata.?labels != oldObject.metadata.?labels"}]}`

// nodeLookupTimeout leaves time to answer within the webhooks' five seconds.
const nodeLookupTimeout = 3 * time.Second

type nodeHooks struct {
	*manager.Manager
	propagate bool
}

// pool asks the API server: a pool is often made just before its nodes, and a replica that
// is not the leader may have no cache of pools yet.
func (h nodeHooks) pool(ctx context.Context, node *corev1.Node) (*v1beta1.NodePool, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeLookupTimeout)
	defer cancel()
	return observe.PoolOf(ctx, h.GetAPIReader(), node)
}

// mutate patches only what it changes, so fields that are newer than our Node type stay.
func (h nodeHooks) mutate(ctx context.Context, request admission.Request) admission.Response {
	var node, old *corev1.Node
	err := json.Unmarshal(request.Object.Raw, &node)
	if request.OldObject.Raw != nil && err == nil {
		err = json.Unmarshal(request.OldObject.Raw, &old)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	p, err := h.pool(ctx, node)
	if err != nil {
		// The controller labels it later.
		return admission.Allowed("")
	}
	sent, sentErr := json.Marshal(node)
	stored, storedErr := json.Marshal(admit.DefaultNode(node, old, p, h.propagate))
	if err := errors.Join(sentErr, storedErr); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	response := admission.PatchResponseFromRaw(sent, stored)
	if desired := node.Labels[v1beta1.DesiredNodePoolLabel]; desired != "" && node.Labels[v1beta1.NodePoolLabel] == "" &&
		old != nil && old.Labels[v1beta1.NodePoolLabel] != "" {
		return response.WithWarnings("the label " + v1beta1.DesiredNodePoolLabel + " puts the node in pool " + desired + "; to leave every pool, remove it too")
	}
	return response
}

func (h nodeHooks) validate(ctx context.Context, node, old *corev1.Node) (admission.Warnings, error) {
	p, err := h.pool(ctx, node)
	if errs := admit.Node(node, old, p); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Node"}, node.Name, errs)
	}
	if err != nil {
		return unchecked("the node's pool", err), nil
	}
	return admit.NodeWarnings(node, old, p), nil
}
