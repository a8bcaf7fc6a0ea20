package inspector

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// planner gathers one plan.
type planner struct {
	*inspect.Cluster
	reader client.Reader
	result inspect.Plan
	// refusals are the warnings that need a person, for check.
	refusals []string
}

func newPlanner(cluster *inspect.Cluster) *planner {
	return &planner{Cluster: cluster, reader: absentIfUnknown{cluster}}
}

// absentIfUnknown finds no objects of a kind whose CRD is not installed.
type absentIfUnknown struct{ client.Reader }

func (r absentIfUnknown) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := r.Reader.Get(ctx, key, object, options...)
	if meta.IsNoMatchError(err) {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return err
}

func (r absentIfUnknown) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := r.Reader.List(ctx, list, options...); !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// report turns each problem that a controller would put into a condition into a warning, and
// returns the other errors.
func (p *planner) report(about inspect.Ref, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var others []error
		for _, err := range joined.Unwrap() {
			others = append(others, p.report(about, err))
		}
		return errors.Join(others...)
	}
	problem := condition.AsProblem(err)
	if problem == nil {
		return err
	}
	p.result.Warn(about, "%s", problem.Message)
	if problem.Stalled {
		p.refusals = append(p.refusals, problem.Message)
	}
	return nil
}

// proposal returns the proposal for an object, if there is one.
func (p *planner) proposal(ref inspect.Ref) (inspect.Proposal, bool) {
	all := p.Proposals()
	if i := slices.IndexFunc(all, func(proposal inspect.Proposal) bool { return p.Ref(proposal.Object) == ref }); i >= 0 {
		return all[i], true
	}
	return inspect.Proposal{}, false
}

// preview returns the write that would make an object so, or nil. The plan has judged it ours.
func (p *planner) preview(ctx context.Context, cause inspect.Ref, object apply.Object) (*inspect.Change, error) {
	ref := p.Ref(object.Object)
	if proposal, ok := p.proposal(ref); ok && proposal.Stored == nil {
		// There is nothing yet for a dry run to work on.
		return &inspect.Change{Action: inspect.Update, Ref: ref, Note: "is taken over once it is made"}, nil
	}
	changes, err := p.Preview(ctx, service, apply.Set{Objects: []apply.Object{object}, Owns: func(client.Object) bool { return true }})
	if meta.IsNoMatchError(err) {
		change, err := p.Change(nil, object.Object)
		return &change, err
	}
	if len(changes) == 0 {
		return nil, p.report(cause, err)
	}
	return &changes[0], nil
}

// ensure plans to make an object so.
func (p *planner) ensure(ctx context.Context, cause inspect.Ref, object client.Object, note string) error {
	change, err := p.preview(ctx, cause, apply.Object{Object: object})
	if change != nil {
		p.add(cause, *change, note)
	}
	return err
}

// write plans to go from one state of an object to another. Either may be nil.
func (p *planner) write(cause inspect.Ref, before, after client.Object, note string) error {
	change, err := p.Change(before, after)
	p.add(cause, change, note)
	return err
}

// add is the one way into the plan. A Secret has no diff there, since even its annotations
// may repeat its values or their digest.
func (p *planner) add(cause inspect.Ref, change inspect.Change, note string) {
	if change.System == "" && change.Kind == p.Ref(&corev1.Secret{}).Kind {
		change.Before, change.After = nil, nil
	}
	if change.Note != "" && note != "" {
		change.Note += "; "
	}
	change.Note += note
	p.result.Add(cause, change)
}

// outside plans a change on a server. With no before it is a creation, and with no after a deletion.
func outside[T comparable](p *planner, cause, ref inspect.Ref, before, after *T, note string) error {
	action := inspect.Update
	switch {
	case before == nil:
		action = inspect.Create
	case after == nil:
		action = inspect.Delete
	case *before == *after:
		return nil
	}
	change, err := inspect.Outside(action, ref, before, after)
	p.add(cause, change, note)
	return err
}
