package webhook

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/plan"
)

// dryRunsAtOnce keeps an app with many tweaks within the time limit, without flooding the server.
const dryRunsAtOnce = 8

// faults returns what is wrong with the workloads that an app would have under an overrider,
// or under none. An error means that the API server gave no verdict on some of them.
func (h appHooks) faults(ctx context.Context, app *plan.App, o *v1alpha1.YurtAppOverrider, next outlook) ([]admit.Fault, error) {
	samples, faults := admit.Samples(app, o, next.seen.Pools)
	verdicts := make([][]admit.Fault, len(samples))
	var group errgroup.Group
	group.SetLimit(dryRunsAtOnce)
	for i, sample := range samples {
		group.Go(func() (err error) {
			verdicts[i], err = h.dryRun(ctx, app, sample)
			return err
		})
	}
	err := group.Wait()
	// A fault of the template shows in every sample, and is told once.
	for _, fault := range slices.Concat(verdicts...) {
		if !slices.ContainsFunc(faults, sameAs(fault)) {
			faults = append(faults, fault)
		}
	}
	return append(faults, admit.Frozen(app, o, next.plan.Steps)...), err
}

func sameAs(a admit.Fault) func(admit.Fault) bool {
	// A tweak's index changes when another is put before it.
	place := func(f admit.Fault) string {
		before, _, _ := strings.Cut(f.Field.String(), "workloadTweaks[")
		return before
	}
	return func(b admit.Fault) bool { return a.Detail == b.Detail && place(a) == place(b) }
}

// dryRun has the API server judge a workload, written as the controller would write it.
func (h appHooks) dryRun(ctx context.Context, app *plan.App, sample admit.Sample) ([]admit.Fault, error) {
	path := admit.TemplatePath(app)
	err := h.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(sample.Workload.Manifest()),
		client.FieldOwner(plan.FieldManager), client.ForceOwnership, client.DryRunAll)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return nil, err
	}
	// The server reports an object that does not fit its schema as an internal error.
	if strings.Contains(err.Error(), "failed to create typed patch object") {
		_, detail, _ := strings.Cut(err.Error(), "): ")
		detail = strings.ReplaceAll(detail, "field not declared in schema", "this cluster has no such field, so correct or remove it")
		return []admit.Fault{{Field: path, Detail: cmp.Or(detail, err.Error()), Where: sample.Where}}, nil
	}
	if !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil, err
	}
	var faults []admit.Fault
	for _, cause := range status.ErrStatus.Details.Causes {
		// A cause with no field is an admission policy's, which may have judged a made-up pool.
		if cause.Field == "" {
			return nil, err
		}
		faults = append(faults, admit.Fault{Field: path.Child(cause.Field), Detail: strings.TrimPrefix(cause.Message, "Invalid value: "), Where: sample.Where})
	}
	return faults, nil
}
