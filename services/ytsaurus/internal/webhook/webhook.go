// Package webhook refuses specs that cannot work, and warns of what will not happen and of what a change will cost.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/manager"
)

// +kubebuilder:webhook:name=ytsaurus.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-ytsaurus,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=ytsaurus,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=chyts.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-chyt,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=chyts,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=spyts.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-spyt,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=spyts,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=remoteytsaurus.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-remoteytsaurus,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=remoteytsaurus,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=remotedatanodes.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-remotedatanodes,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=remotedatanodes,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=remoteexecnodes.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-remoteexecnodes,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=remoteexecnodes,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=remotetabletnodes.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-remotetabletnodes,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=remotetabletnodes,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=offshoredatagateways.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-offshoredatagateways,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=offshoredatagateways,verbs=create;update,versions=v1,admissionReviewVersions=v1

// Setup registers the webhooks.
func Setup(m *manager.Manager, options controller.Options) error {
	r := reviewer{m.GetAPIReader(), options.Domain}
	return errors.Join(
		serve(m, r, &ytv1.Ytsaurus{}, &ytv1.YtsaurusList{}),
		serve(m, r, &ytv1.Chyt{}, nil),
		serve(m, r, &ytv1.Spyt{}, nil),
		serve(m, r, &ytv1.RemoteYtsaurus{}, nil),
		serve(m, r, &ytv1.RemoteDataNodes{}, &ytv1.RemoteDataNodesList{}),
		serve(m, r, &ytv1.RemoteExecNodes{}, &ytv1.RemoteExecNodesList{}),
		serve(m, r, &ytv1.RemoteTabletNodes{}, &ytv1.RemoteTabletNodesList{}),
		serve(m, r, &ytv1.OffshoreDataGateways{}, &ytv1.OffshoreDataGatewaysList{}),
	)
}

func serve[T client.Object](m *manager.Manager, r reviewer, kind T, rivals client.ObjectList) error {
	return builder.WebhookManagedBy(m, kind).WithValidator(validator[T]{r, rivals}).Complete()
}

type reviewer struct {
	// live is not the cache, which may cover other namespaces than the request's.
	live   client.Reader
	domain string
}

type validator[T client.Object] struct {
	reviewer
	// rivals is an empty list of the kind, if two of it can collide.
	rivals client.ObjectList
}

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	return v.review(ctx, nil, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, before, object T) (admission.Warnings, error) {
	// Labels and finalizers can be edited even where the spec would not pass today.
	if reflect.DeepEqual(specOf(before), specOf(object)) {
		return nil, nil
	}
	return v.review(ctx, before, object)
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }

func specOf(object client.Object) any {
	return reflect.ValueOf(object).Elem().FieldByName("Spec").Interface()
}

// review checks an object, which is new if before is nil.
func (v validator[T]) review(ctx context.Context, before, object client.Object) (admission.Warnings, error) {
	around, unread := v.surroundings(ctx, object)
	var err error
	if around.Rivals, err = v.newRivals(ctx, before, object); err != nil {
		return nil, fmt.Errorf("looking for others of its kind in namespace %s: %w", object.GetNamespace(), err)
	}
	found := validate.Object(object, around)
	if unread != nil {
		found.Warnings = append(found.Warnings, "the objects that it names were not checked: "+unread.Error())
	}
	if yt, ok := object.(*ytv1.Ytsaurus); ok {
		old, _ := before.(*ytv1.Ytsaurus)
		v.clusterChange(ctx, &found, old, yt, around)
	} else if before != nil && len(found.Errors) == 0 {
		v.remoteChange(ctx, &found, before, object, around)
	}
	if len(found.Errors) == 0 {
		return found.Warnings, nil
	}
	kind := ytv1.GroupVersion.WithKind(reflect.TypeFor[T]().Elem().Name()).GroupKind()
	return found.Warnings, apierrors.NewInvalid(kind, object.GetName(), found.Errors)
}

// newRivals leaves out those that the object collided with before, so that either can still be edited.
func (v validator[T]) newRivals(ctx context.Context, before, object client.Object) ([]client.Object, error) {
	if v.rivals == nil {
		return nil, nil
	}
	list, _ := v.rivals.DeepCopyObject().(client.ObjectList)
	if err := v.live.List(ctx, list, client.InNamespace(object.GetNamespace())); err != nil {
		return nil, err
	}
	var rivals []client.Object
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if rival, ok := item.(T); ok && (before == nil || validate.Twin(before, rival) == nil) {
			rivals = append(rivals, rival)
		}
		return nil
	})
	return rivals, err
}

func (r reviewer) surroundings(ctx context.Context, object client.Object) (validate.Surroundings, error) {
	names, namespace := validate.NamedBy(object), object.GetNamespace()
	around := validate.Surroundings{Domain: r.domain}
	var errs [3]error
	around.Overrides, errs[0] = read[corev1.ConfigMap](ctx, r.live, namespace, names.Overrides)
	around.Ytsaurus, errs[1] = read[ytv1.Ytsaurus](ctx, r.live, namespace, names.Ytsaurus)
	around.RemoteYtsaurus, errs[2] = read[ytv1.RemoteYtsaurus](ctx, r.live, namespace, names.RemoteYtsaurus)
	return around, errors.Join(errs[:]...)
}

// read returns nil if there is no such object.
func read[O any, P interface {
	*O
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(O))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
