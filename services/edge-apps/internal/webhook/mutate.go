package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/shared/manager"
)

var unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)

// mutator makes a plain handler, because a typed defaulter sees no old object and gives
// no warnings. old is nil on create.
func mutator[T any](mutate func(ctx context.Context, object, old *T) []string) *admission.Webhook {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		var object, old *T
		err := json.Unmarshal(request.Object.Raw, &object)
		if len(request.OldObject.Raw) > 0 {
			err = errors.Join(err, json.Unmarshal(request.OldObject.Raw, &old))
		}
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		ctx, cancel := context.WithTimeout(ctx, manager.LookupTimeout)
		defer cancel()
		before, beforeErr := json.Marshal(object)
		warnings := mutate(ctx, object, old)
		after, afterErr := json.Marshal(object)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		return admission.PatchResponseFromRaw(before, after).WithWarnings(warnings...)
	})}
}

func (h appHooks) mutateDaemon(ctx context.Context, daemon, old *v1alpha1.YurtAppDaemon) []string {
	if old != nil && equality.Semantic.DeepEqual(old.Spec, daemon.Spec) {
		return nil
	}
	warnings := h.dropUnknownFields(ctx, daemon, &daemon.Spec.WorkloadTemplate)
	admit.DefaultDaemon(daemon, old)
	return warnings
}

func (h appHooks) mutateSet(ctx context.Context, set, old *v1beta1.YurtAppSet) []string {
	if old != nil && equality.Semantic.DeepEqual(old.Spec, set.Spec) {
		return nil
	}
	admit.DefaultSet(set)
	return h.dropUnknownFields(ctx, set, &set.Spec.Workload.WorkloadTemplate)
}

// dropUnknownFields takes out of an app's template the fields that neither our types nor the
// cluster know. OpenYurt dropped those silently, so manifests that apply today may have them.
func (h appHooks) dropUnknownFields(ctx context.Context, object client.Object, template *v1beta1.WorkloadTemplate) []string {
	app, _ := plan.ParseObject(object)
	if app == nil || !app.Template.HasUnknownFields() {
		return nil
	}
	probe := app.Template.Manifest()
	probe.SetNamespace(app.Namespace)
	err := h.GetClient().Create(ctx, probe, client.DryRunAll, client.FieldValidation("Strict"))
	if err == nil {
		return nil
	}
	var paths, warnings []string
	for _, match := range unknownField.FindAllStringSubmatch(err.Error(), -1) {
		paths = append(paths, match[1])
		warnings = append(warnings, admit.TemplatePath(app).Child(match[1]).String()+" is dropped: this cluster has no such field")
	}
	if len(paths) > 0 {
		*template = app.Template.Without(paths).Source()
	}
	return warnings
}
