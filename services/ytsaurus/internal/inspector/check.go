package inspector

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func (f *forecaster) check(ctx context.Context, namespace string) ([]inspect.Finding, error) {
	var all []inspect.Finding
	for _, k := range kinds() {
		objects, err := k.all(ctx, f.Cluster, namespace)
		if apierrors.IsForbidden(err) {
			all = append(all, inspect.Finding{Ref: inspect.Ref{Kind: f.Ref(k.object).Kind, Namespace: namespace, Name: "*"}, Verdict: inspect.Unchecked, Message: err.Error()})
		} else if err != nil {
			return nil, err
		}
		for _, object := range objects {
			found := findings{ref: f.Ref(object)}
			if err := f.takeOver(ctx, object, &found); apierrors.IsForbidden(err) {
				found.add(inspect.Unchecked, "%v", err)
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", found.ref, err)
			}
			all = append(all, found.list...)
		}
	}
	return all, nil
}

// findings are those about one object.
type findings struct {
	ref  inspect.Ref
	list []inspect.Finding
}

func (f *findings) add(verdict inspect.Verdict, format string, args ...any) {
	f.list = append(f.list, inspect.Finding{Ref: f.ref, Verdict: verdict, Message: fmt.Sprintf(format, args...)})
}

func (f *forecaster) takeOver(ctx context.Context, object client.Object, found *findings) error {
	// The original reports no condition Ready.
	if reporter, ok := object.(condition.Object); ok && condition.Get(reporter, condition.Ready) != nil {
		found.add(inspect.Served, "Quintet has reported on it")
		return nil
	}
	yt, isCluster := object.(*ytv1.Ytsaurus)
	if isCluster {
		if err := validate.OperatorVersion(yt); err != nil {
			found.add(inspect.Refused, "%v", err)
			return nil
		}
	}
	for _, idle := range validate.Idle(object) {
		found.add(inspect.Ignored, "%s", idle)
	}
	if errs := validate.Object(object, validate.Surroundings{Domain: f.defaultDomain}).Errors; len(errs) > 0 {
		for _, err := range errs {
			found.add(inspect.Refused, "%v", err)
		}
		return nil
	}
	if _, passive := object.(*ytv1.RemoteYtsaurus); passive {
		found.add(inspect.Adopted, "it is only read")
		return nil
	}
	if why := leftAlone(object); why != "" {
		found.add(inspect.Ignored, "%s; the other findings hold from then on", why)
	}

	o, err := f.outlook(ctx, object)
	if err != nil {
		return err
	}
	found.judge(o)
	if isCluster && o.inputs.Domain != layout.DefaultDomain {
		found.add(inspect.Unchecked, "its addresses are in the DNS domain %[1]s: give the service --cluster-domain=%[1]s, or every group needs an update", o.inputs.Domain)
	}
	for _, doubt := range o.doubts {
		found.add(inspect.Unchecked, "%s", doubt)
	}
	return nil
}

func (f *findings) judge(o outlook) {
	changes := slices.DeleteFunc(slices.Clone(o.changes), bookkeeping)
	for _, change := range changes {
		part := change.Ref
		part.Namespace = ""
		f.add(inspect.Changed, "%s", strings.TrimSuffix(fmt.Sprintf("%s %s: %s", change.Action, part, change.Note), ": "))
	}
	held, refused := "", false
	for _, problem := range o.obstacles() {
		if problem.Reason == apply.ReasonConflict || problem.Stalled && problem.Reason != "UpdateBlocked" {
			f.add(inspect.Refused, "%s", problem.Message)
			refused = true
		} else if held == "" {
			held = fmt.Sprintf("; it is then not Ready (%s): %s", problem.Reason, problem.Message)
		}
	}
	switch {
	case refused:
	case !slices.ContainsFunc(changes, func(c inspect.Change) bool { return c.Action == inspect.Restart }):
		f.add(inspect.Adopted, "no pod restarts and no finished job runs again%s", held)
	case held != "":
		f.add(inspect.Changed, "%s", strings.TrimPrefix(held, "; "))
	}
}

// bookkeeping reports whether a change is to no more than our records, labels and annotations.
func bookkeeping(change inspect.Change) bool {
	if change.Kind == recordKind {
		return true
	}
	var before, after struct{ Spec, Data json.RawMessage }
	return change.Action == inspect.Update && change.System == "" &&
		json.Unmarshal(change.Before, &before) == nil && json.Unmarshal(change.After, &after) == nil &&
		bytes.Equal(before.Spec, after.Spec) && bytes.Equal(before.Data, after.Data)
}
