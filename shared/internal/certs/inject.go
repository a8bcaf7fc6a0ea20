package certs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inject puts the bundle wherever the API server looks for our CA.
func (k *Keeper) inject(ctx context.Context, bundle []byte) error {
	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	errs := []error{
		k.edit(ctx, k.configuration, &mutating, func() {
			for i := range mutating.Webhooks {
				mutating.Webhooks[i].ClientConfig.CABundle = bundle
			}
		}),
		k.edit(ctx, k.configuration, &validating, func() {
			for i := range validating.Webhooks {
				validating.Webhooks[i].ClientConfig.CABundle = bundle
			}
		}),
	}
	for _, name := range k.crds {
		var crd apiextensionsv1.CustomResourceDefinition
		errs = append(errs, k.edit(ctx, name, &crd, func() {
			if conversion := crd.Spec.Conversion; conversion != nil && conversion.Webhook != nil && k.answers(conversion.Webhook.ClientConfig) {
				conversion.Webhook.ClientConfig.CABundle = bundle
			}
		}))
	}
	return errors.Join(errs...)
}

// answers reports whether a conversion goes to us. The original operator's copy of a
// CRD sends it to that operator, whose CA must stay.
func (k *Keeper) answers(target *apiextensionsv1.WebhookClientConfig) bool {
	if target.Service != nil {
		return target.Service.Name == k.service.Name && target.Service.Namespace == k.service.Namespace
	}
	return target.URL != nil && strings.HasPrefix(*target.URL, "https://localhost:")
}

// edit reads an object, if it exists, and stores what change does to it.
func (k *Keeper) edit(ctx context.Context, name string, object client.Object, change func()) error {
	err := k.client.Get(ctx, client.ObjectKey{Name: name}, object)
	if err == nil {
		before := object.DeepCopyObject().(client.Object)
		if change(); !equality.Semantic.DeepEqual(before, object) {
			err = k.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		}
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("putting the CA into %s: %w", name, err)
	}
	return nil
}
