package reconciler

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/manager"
)

// Only admission knows who wrote a reference, so this webhook fails closed. Its conditions
// keep an outage from touching any write but one that changes a reference across namespaces.
//
// +kubebuilder:webhook:name=references.dataset-watch.quintet.dev,path=/authorize-reference,groups=data.fluid.io,versions=v1alpha1,resources=datasets,verbs=create;update,mutating=false,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,patch=`{"matchConditions":[{"name":"crosses-namespaces","expression":"has(object.spec) && has(object.spec.mounts) && object.spec.mounts.exists(m, m.mountPoint.startsWith('dataset://') && !m.mountPoint.startsWith('dataset://' + request.namespace + '/'))"},{"name":"edited","expression":"oldObject == null || object.?spec != oldObject.?spec"}]}`
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// SetupWebhook registers the check of who may refer to another namespace's Dataset.
func SetupWebhook(m *manager.Manager) {
	m.GetWebhookServer().Register("/authorize-reference",
		admission.WithValidator[*fluid.Dataset](m.GetScheme(), manager.Validator[*fluid.Dataset]{Write: gate{m}.judge}))
}

type gate struct{ *manager.Manager }

func (g gate) judge(ctx context.Context, dataset, old *fluid.Dataset) (admission.Warnings, error) {
	// Only a valid reference names one source to ask about.
	if errs := plan.ValidateDataset(dataset); len(errs) > 0 {
		return nil, apierrors.NewInvalid(fluid.GroupVersion.WithKind("Dataset").GroupKind(), dataset.Name, errs)
	}
	if !reference.NeedsLeave(dataset, old) {
		return nil, nil
	}
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return nil, err
	}
	key, _ := plan.Referent(dataset)
	author := request.UserInfo
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: author.Username, UID: author.UID, Groups: author.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "get", Group: fluid.GroupVersion.Group, Resource: "datasets", Namespace: key.Namespace, Name: key.Name,
		},
	}}
	for name, values := range author.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	if err := g.GetClient().Create(ctx, review); err != nil {
		return nil, fmt.Errorf("asking whether %s may get Dataset %s: %w", author.Username, key, err)
	}
	if review.Status.Allowed {
		return nil, nil
	}
	if watches(g.Manager, key.Namespace) {
		// Not from the cache: an invitation that has been withdrawn must not count.
		source, err := observe.Get[fluid.Dataset](ctx, g.GetAPIReader(), key)
		if err != nil || source != nil && reference.SharedWith(source, dataset.Namespace) {
			return nil, err
		}
	}
	// The same words whether or not the source exists, which the author may not know.
	return nil, fmt.Errorf("spec.mounts[0].mountPoint: %s may not get Dataset %s, and it is not shared with namespace %s; "+
		"ask its owner for that right, or to add %s to its annotation %s", author.Username, key, dataset.Namespace, dataset.Namespace, reference.AnnotationShareWith)
}
