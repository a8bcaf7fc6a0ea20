package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/shared/manager"
)

var unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)

type daemonHooks struct{ *manager.Manager }

// mutate is a plain handler because a typed defaulter sees no old object and gives no warnings.
func (h daemonHooks) mutate(ctx context.Context, request admission.Request) admission.Response {
	var daemon, old *v1alpha1.YurtAppDaemon
	err := json.Unmarshal(request.Object.Raw, &daemon)
	if len(request.OldObject.Raw) > 0 {
		err = errors.Join(err, json.Unmarshal(request.OldObject.Raw, &old))
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if old != nil && equality.Semantic.DeepEqual(old.Spec, daemon.Spec) {
		return admission.Allowed("")
	}

	before, beforeErr := json.Marshal(daemon)
	warnings := h.dropUnknownFields(ctx, daemon)
	admit.DefaultDaemon(daemon, old)
	after, afterErr := json.Marshal(daemon)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(before, after).WithWarnings(warnings...)
}

// dropUnknownFields takes out the fields that neither our types nor the cluster know.
// OpenYurt dropped those silently, so manifests that apply today may have them.
func (h daemonHooks) dropUnknownFields(ctx context.Context, daemon *v1alpha1.YurtAppDaemon) []string {
	app, _ := plan.Parse(daemon)
	if app == nil || !app.Template.HasUnknownFields() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, manager.LookupTimeout)
	defer cancel()
	probe := app.Template.Manifest()
	probe.SetNamespace(daemon.Namespace)
	err := h.GetClient().Create(ctx, probe, client.DryRunAll, client.FieldValidation("Strict"))
	if err == nil {
		return nil
	}
	var paths, warnings []string
	for _, match := range unknownField.FindAllStringSubmatch(err.Error(), -1) {
		paths = append(paths, match[1])
		warnings = append(warnings, templatePath(app).Child(match[1]).String()+" is dropped: this cluster has no such field")
	}
	daemon.Spec.WorkloadTemplate = app.Template.Without(paths).Source()
	return warnings
}

func templatePath(app *plan.App) *field.Path {
	return plan.TemplatePath.Child(app.Template.Kind().Field)
}

func (h daemonHooks) validate(ctx context.Context, daemon, old *v1alpha1.YurtAppDaemon) (admission.Warnings, error) {
	app, errs := admit.Daemon(daemon, old)
	if len(errs) > 0 {
		return nil, refuse("YurtAppDaemon", daemon.Name, errs)
	}
	if app == nil || daemon.DeletionTimestamp != nil {
		return nil, nil
	}
	var warnings []string
	if old == nil || !equality.Semantic.DeepEqual(old.Spec.WorkloadTemplate, daemon.Spec.WorkloadTemplate) {
		errs, err := h.dryRun(ctx, app)
		if len(errs) > 0 {
			return nil, refuse("YurtAppDaemon", daemon.Name, errs)
		}
		warnings = admit.Dropped(app)
		if err != nil {
			warnings = append(warnings, unchecked("the workload template", err)...)
		}
	}

	overriders, err := observe.Overriders(ctx, h.GetAPIReader(), daemon.Namespace)
	if err != nil {
		return append(warnings, unchecked("the cost of this change", err)...), nil
	}
	if reasons := unbuilt.Daemon(daemon, overriders); len(reasons) > 0 {
		return append(warnings, reasons...), nil
	}
	return append(warnings, h.cost(ctx, app)...), nil
}

// dryRun has the API server judge a workload, written as the controller would write it.
// An error means that it gave no verdict on the template.
func (h daemonHooks) dryRun(ctx context.Context, app *plan.App) (field.ErrorList, error) {
	invalid := func(path *field.Path, detail string) *field.Error {
		return field.Invalid(path, field.OmitValueType{}, detail)
	}
	sample, err := app.Sample()
	if err != nil {
		return field.ErrorList{invalid(templatePath(app), err.Error())}, nil
	}
	err = h.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(sample.Manifest()),
		client.FieldOwner(plan.FieldManager), client.ForceOwnership, client.DryRunAll)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return nil, err
	}
	// The server reports an object that does not fit its schema as an internal error.
	if strings.Contains(err.Error(), "failed to create typed patch object") {
		_, detail, _ := strings.Cut(err.Error(), "): ")
		return field.ErrorList{invalid(templatePath(app), detail)}, nil
	}
	if !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil, err
	}
	var errs field.ErrorList
	for _, cause := range status.ErrStatus.Details.Causes {
		// A cause with no field is an admission policy's, which judged the made-up pool.
		if cause.Field == "" {
			return nil, err
		}
		errs = append(errs, invalid(templatePath(app).Child(cause.Field), strings.TrimPrefix(cause.Message, "Invalid value: ")))
	}
	return errs, nil
}

func (h daemonHooks) cost(ctx context.Context, app *plan.App) []string {
	seen, err := observe.App(ctx, h.GetClient(), app)
	if err != nil {
		return unchecked("the cost of this change", err)
	}
	return app.Plan(seen).Cost()
}

// costWithoutOverrider says what the subject does once the overrider no longer holds it.
func (h daemonHooks) costWithoutOverrider(ctx context.Context, o *v1alpha1.YurtAppOverrider) (admission.Warnings, error) {
	if o.Subject.Kind != "YurtAppDaemon" {
		return nil, nil
	}
	var daemon v1alpha1.YurtAppDaemon
	if err := h.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Subject.Name}, &daemon); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return unchecked("the cost of this change", err), nil
	}
	app, _ := plan.Parse(&daemon)
	if app == nil || len(unbuilt.Daemon(&daemon, nil)) > 0 {
		return nil, nil
	}
	return h.cost(ctx, app), nil
}
