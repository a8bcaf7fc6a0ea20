package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/shared/manager"
)

// +kubebuilder:rbac:groups="",resources=services,resourceNames=yurt-manager-webhook-service,verbs=get;list;watch

// borrowedAnnotation on a CRD holds the conversion webhook that it had before ours.
const borrowedAnnotation = "quintet.dev/conversion-was"

// yurtManager is the Service to which OpenYurt's CRDs send conversions.
var yurtManager = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "yurt-manager-webhook-service"}

// SetupConversion has a CRD of OpenYurt's send its conversions to us for as long as
// yurt-manager's Service does not exist. Without an answer, its older version cannot be used.
func SetupConversion(m *manager.Manager, crd string) error {
	if m.Options.WebhookPort == 0 {
		return nil
	}
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: crd}}}
	})
	plural, _, _ := strings.Cut(crd, ".")
	b := m.NewController(plural + "-conversion")
	for kind, key := range map[schema.GroupVersionKind]client.ObjectKey{
		corev1.SchemeGroupVersion.WithKind("Service"):                           yurtManager,
		apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"): {Name: crd},
	} {
		// RBAC grants these by name, and a cache can select only one name.
		one, err := cache.New(m.GetConfig(), cache.Options{
			Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), HTTPClient: m.GetHTTPClient(),
			DefaultNamespaces:    map[string]cache.Config{key.Namespace: {}},
			DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", key.Name),
		})
		if err != nil {
			return err
		}
		if err := m.Add(one); err != nil {
			return err
		}
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		b = b.WatchesRawSource(source.Kind[client.Object](one, object, wake))
	}
	return b.Complete(conversionReconciler{m})
}

type conversionReconciler struct{ *manager.Manager }

func (r conversionReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := r.GetAPIReader().Get(ctx, request.NamespacedName, &crd); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	err := r.GetAPIReader().Get(ctx, yurtManager, &corev1.Service{})
	want := crd.DeepCopy()
	switch {
	case err == nil:
		err = giveBack(want)
	case apierrors.IsNotFound(err):
		err = r.borrow(ctx, want)
	}
	if err != nil || equality.Semantic.DeepEqual(&crd, want) {
		return reconcile.Result{}, err
	}
	log.FromContext(ctx).Info("Repointing the CRD's conversion", "toYurtManager", !metav1.HasAnnotation(want.ObjectMeta, borrowedAnnotation))
	return reconcile.Result{}, r.GetClient().Patch(ctx, want, client.MergeFromWithOptions(&crd, client.MergeFromWithOptimisticLock{}))
}

// borrowable reports whether a CRD sends conversions to yurt-manager, and has only versions that we can convert.
func borrowable(crd *apiextensionsv1.CustomResourceDefinition) bool {
	conversion := crd.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return false
	}
	service := conversion.Webhook.ClientConfig.Service
	return service != nil && service.Namespace == yurtManager.Namespace && service.Name == yurtManager.Name &&
		!slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name != v1alpha1.GroupVersion.Version && v.Name != v1beta1.GroupVersion.Version
		})
}

// borrow points the CRD where our admission webhooks are. The certificates' keeper adds the CA.
func (r conversionReconciler) borrow(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if !borrowable(crd) {
		return nil
	}
	var ours admissionv1.ValidatingWebhookConfiguration
	if err := r.GetAPIReader().Get(ctx, client.ObjectKey{Name: "quintet-edge-apps"}, &ours); err != nil {
		return fmt.Errorf("looking up where our webhooks are: %w", err)
	}
	if len(ours.Webhooks) == 0 {
		return errors.New("the ValidatingWebhookConfiguration " + ours.Name + " has no webhook to show where ours are")
	}
	const path = "/convert"
	var target apiextensionsv1.WebhookClientConfig
	if hook := ours.Webhooks[0].ClientConfig; hook.Service != nil {
		target.Service = &apiextensionsv1.ServiceReference{Namespace: hook.Service.Namespace, Name: hook.Service.Name, Port: hook.Service.Port, Path: new(path)}
	} else {
		target.URL = new((*hook.URL)[:strings.LastIndex(*hook.URL, "/")] + path)
	}
	was, err := json.Marshal(crd.Spec.Conversion.Webhook)
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, borrowedAnnotation, string(was))
	crd.Spec.Conversion.Webhook = &apiextensionsv1.WebhookConversion{ClientConfig: &target, ConversionReviewVersions: []string{"v1"}}
	return err
}

// giveBack is needed because yurt-manager puts its CA into the CRD, and leaves the address as it finds it.
func giveBack(crd *apiextensionsv1.CustomResourceDefinition) error {
	was, borrowed := crd.Annotations[borrowedAnnotation]
	if !borrowed {
		return nil
	}
	delete(crd.Annotations, borrowedAnnotation)
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	if err := json.Unmarshal([]byte(was), &crd.Spec.Conversion.Webhook); err != nil {
		return reconcile.TerminalError(fmt.Errorf("annotation %s: %w; apply OpenYurt's CRD again, and remove the annotation", borrowedAnnotation, err))
	}
	return nil
}
