package inspector

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/forecast"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func (f *forecaster) plan(ctx context.Context) (inspect.Plan, error) {
	var result inspect.Plan
	for _, k := range kinds() {
		for _, object := range f.affected(ctx, k, &result) {
			if err := f.planFor(ctx, object, &result); err != nil {
				return inspect.Plan{}, fmt.Errorf("%s: %w", f.Ref(object), err)
			}
		}
	}
	return result, nil
}

// affected returns the objects of a kind that are proposed, or that read what is.
func (f *forecaster) affected(ctx context.Context, k kind, result *inspect.Plan) []client.Object {
	var objects []client.Object
	add := func(object client.Object) {
		if !slices.ContainsFunc(objects, func(o client.Object) bool { return f.Ref(o) == f.Ref(object) }) {
			objects = append(objects, object)
		}
	}
	for _, p := range f.Proposals() {
		if reflect.TypeOf(p.Object) == reflect.TypeOf(k.object) {
			add(p.Object)
		}
		if _, mayRead := reference(k.object, p.Object); !mayRead {
			continue
		}
		readers, err := k.all(ctx, f.Cluster, p.Object.GetNamespace())
		if err != nil {
			result.Warn(f.Ref(p.Object), "a %s that reads it is not planned for: %v", f.Ref(k.object).Kind, err)
		}
		for _, reader := range readers {
			if wanted, _ := reference(reader, p.Object); wanted == p.Object.GetName() {
				add(reader.DeepCopyObject().(client.Object))
			}
		}
	}
	return objects
}

// reference returns the name by which an object refers to one of the input's kind, and whether its kind can.
func reference(object, input client.Object) (name string, can bool) {
	names := validate.NamedBy(object)
	_, isConfigMap := input.(*corev1.ConfigMap)
	switch o := object.(type) {
	case *ytv1.RemoteYtsaurus:
		return "", false
	case *ytv1.Chyt, *ytv1.Spyt:
		_, can = input.(*ytv1.Ytsaurus)
		return names.Ytsaurus, can
	case *ytv1.Ytsaurus:
		if _, isSecret := input.(*corev1.Secret); isSecret {
			if o.Spec.AdminCredentials != nil {
				name = o.Spec.AdminCredentials.Name
			}
			return name, true
		}
	default:
		if _, isCluster := input.(*ytv1.RemoteYtsaurus); isCluster {
			return names.RemoteYtsaurus, true
		}
	}
	return names.Overrides, isConfigMap
}

func (f *forecaster) planFor(ctx context.Context, object client.Object, result *inspect.Plan) error {
	ref, p := f.Ref(object), f.proposal(object)
	edited := p != nil && (p.Stored == nil || p.Stored.GetGeneration() != object.GetGeneration())
	if edited {
		// Admission has not seen an object whose namespace is yet to be made.
		errs := validate.Object(object, validate.Surroundings{Domain: f.defaultDomain}).Errors
		if yt, ok := object.(*ytv1.Ytsaurus); ok && p.Stored == nil {
			errs = append(errs, validate.Missing(&yt.Spec)...)
		}
		if len(errs) > 0 {
			return errs.ToAggregate()
		}
	}
	if _, passive := object.(*ytv1.RemoteYtsaurus); passive || object.GetDeletionTimestamp() != nil {
		return nil
	}
	if why := leftAlone(object); why != "" {
		result.Warn(ref, "nothing follows for now: %s", why)
		return nil
	}

	o, err := f.outlook(ctx, object)
	if apierrors.IsForbidden(err) && p == nil {
		result.Warn(ref, "what follows for it is not known: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	result.Add(ref, o.changes...)
	for _, problem := range o.obstacles() {
		if edited && (problem.Reason == "InvalidSpec" || problem.Reason == apply.ReasonRefused) {
			return problem
		}
		result.Warn(ref, "it would not become Ready (%s): %s", problem.Reason, problem.Message)
	}
	for _, doubt := range append(o.doubts, hopes(object, o.Forecast)...) {
		result.Warn(ref, "%s", doubt)
	}
	return nil
}

// hopes says what a forecast takes to go well, and nothing shows that it will.
func hopes(object client.Object, f forecast.Forecast) []string {
	var texts []string
	for _, e := range f.Effects {
		if job, ok := e.Before.(*batchv1.Job); ok && forecast.Failed(job) && e.Restarts() {
			texts = append(texts, "Job "+job.Name+" has failed, and is taken to succeed when it runs again")
		}
	}
	if !slices.ContainsFunc(f.Updates, func(u forecast.Update) bool { return u.Steps.Has(update.PossibilityCheck) }) {
		return texts
	}
	text := "the cluster's health was not checked: masters, data nodes and tablet nodes restart only once it is good"
	if last := condition.Get(object.(condition.Object), plan.ConditionHealth); last != nil && last.Status == metav1.ConditionFalse {
		text += ", and the last check said: " + last.Message
	}
	return append(texts, text)
}
