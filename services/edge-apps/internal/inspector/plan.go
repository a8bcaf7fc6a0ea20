package inspector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/shared/inspect"
)

// planner is one plan in the making.
type planner struct {
	*inspect.Cluster
	inspect.Plan
	// apps are those to plan for, by the text of their Ref.
	apps map[string]client.Object
	// pools are those that the proposals may change, by name.
	pools map[string]*poolChange
	// nodes names the proposed ones.
	nodes sets.Set[string]
}

// poolChange has nil for a pool that does not exist.
type poolChange struct{ before, after *v1beta1.NodePool }

// Plan returns what follows from the proposed pools, nodes, apps, overriders and workloads.
func Plan(ctx context.Context, c *inspect.Cluster) (inspect.Plan, error) {
	if err := convertProposals(ctx, c); err != nil {
		return inspect.Plan{}, err
	}
	p := &planner{Cluster: c, apps: map[string]client.Object{}, pools: map[string]*poolChange{}, nodes: sets.New[string]()}
	var errs []error
	for _, proposal := range c.Proposals() {
		errs = append(errs, p.take(ctx, proposal))
	}
	if err := errors.Join(errs...); err != nil {
		return inspect.Plan{}, err
	}
	// Nodes come first, since apps go by their count.
	errs = []error{p.planNodes(ctx), p.takeAppsOfPools(ctx)}
	for _, key := range slices.Sorted(maps.Keys(p.apps)) {
		app := p.apps[key]
		errs = append(errs, p.unchecked(c.Ref(app), "its workloads", p.planApp(ctx, app)))
	}
	return p.Plan, errors.Join(errs...)
}

// convertProposals puts v1alpha1 pools and sets into the version that the controllers read.
func convertProposals(ctx context.Context, c *inspect.Cluster) error {
	var errs []error
	for _, proposal := range c.Proposals() {
		switch old := proposal.Object.(type) {
		case *v1alpha1.NodePool:
			p := &v1beta1.NodePool{}
			convert.PoolUp(old, p)
			errs = append(errs, c.Assume(ctx, p))
		case *v1alpha1.YurtAppSet:
			set := &v1beta1.YurtAppSet{}
			convert.SetUp(old, set)
			errs = append(errs, c.Assume(ctx, set))
		}
	}
	return errors.Join(errs...)
}

// unchecked turns a forbidden read into a warning, and returns any other error.
func (p *planner) unchecked(about inspect.Ref, what string, err error) error {
	if apierrors.IsForbidden(err) {
		p.Warn(about, "the effect on %s was not checked: %v", what, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", about, err)
	}
	return nil
}

// take notes what a proposal bears on. It judges apps and overriders again, as admission
// has seen none whose namespace is new, nor any together with the others.
func (p *planner) take(ctx context.Context, proposal inspect.Proposal) error {
	ref := p.Ref(proposal.Object)
	var refusals field.ErrorList
	switch o := proposal.Object.(type) {
	case *v1beta1.NodePool:
		before, _ := proposal.Stored.(*v1beta1.NodePool)
		p.pools[o.Name] = &poolChange{before, o.DeepCopy()}
	case *corev1.Node:
		p.nodes.Insert(o.Name)
	case *v1alpha1.YurtAppDaemon, *v1beta1.YurtAppSet:
		_, refusals = admit.App(o, proposal.Stored)
		p.apps[ref.String()] = o
	case *v1alpha1.YurtAppOverrider:
		before, _ := proposal.Stored.(*v1alpha1.YurtAppOverrider)
		// If they cannot be read, the plan for the app says so.
		others, _ := observe.Overriders(ctx, p, o.Namespace)
		if refusals = admit.Overrider(o, before, others); len(refusals) == 0 {
			return p.unchecked(ref, "its app", p.takeSubject(ctx, o))
		}
	case *appsv1.Deployment, *appsv1.StatefulSet:
		if o.GetLabels()[v1beta1.PoolNameLabel] != "" {
			return p.unchecked(ref, "its app", p.takeApps(ctx, o.GetNamespace(), func(app client.Object) bool {
				return metav1.IsControlledBy(o, app) || metav1.GetControllerOf(o) == nil && plan.MayAdopt(app, o)
			}))
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s: %w", ref, refusals.ToAggregate())
	}
	return nil
}

func (p *planner) takeSubject(ctx context.Context, o *v1alpha1.YurtAppOverrider) error {
	if len(admit.Subject(o)) > 0 {
		return nil
	}
	app, err := subjectOf(ctx, p.Cluster, o)
	if absent(err) {
		p.Warn(p.Ref(o), "it has no effect until %s %s exists", o.Subject.Kind, o.Subject.Name)
		return nil
	} else if err != nil {
		return err
	}
	if why := outranked(ctx, p.Cluster, o, app); why != "" {
		p.Warn(p.Ref(o), "%s", why)
	}
	p.apps[p.Ref(app).String()] = app
	return nil
}

// takeApps takes those that it can read, even if it returns an error.
func (p *planner) takeApps(ctx context.Context, namespace string, affected func(client.Object) bool) error {
	apps, err := observe.Apps(ctx, p, namespace)
	for _, app := range apps {
		if affected(app) {
			p.apps[p.Ref(app).String()] = app
		}
	}
	return err
}

// takeAppsOfPools finds the apps that a pool's change reaches, in the files or not.
func (p *planner) takeAppsOfPools(ctx context.Context) error {
	var changes []*poolChange
	for _, name := range slices.Sorted(maps.Keys(p.pools)) {
		if change := p.pools[name]; change.matters() {
			changes = append(changes, change)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	affected := func(app client.Object) bool {
		return slices.ContainsFunc(changes, func(c *poolChange) bool {
			return plan.Concerns(app, c.before, c.after) || plan.Retainted(app, c.before, c.after)
		})
	}
	err := p.takeApps(ctx, metav1.NamespaceAll, affected)
	if apierrors.IsForbidden(err) {
		for _, proposal := range p.Proposals() {
			if namespace := proposal.Object.GetNamespace(); namespace != "" {
				// The warning below covers a namespace that cannot be read.
				_ = p.takeApps(ctx, namespace, affected)
			}
		}
	}
	return p.unchecked(p.Ref(changes[0].after), "apps in other namespaces than the files'", err)
}

func (c poolChange) matters() bool {
	return c.before == nil || !maps.Equal(c.before.Labels, c.after.Labels) || !maps.Equal(c.before.Annotations, c.after.Annotations) ||
		!equality.Semantic.DeepEqual(c.before.Spec, c.after.Spec) || c.before.Status.ReadyNodeNum != c.after.Status.ReadyNodeNum
}
