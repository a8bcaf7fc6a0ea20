package inspector

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/admission"
	"quintet.dev/services/dataset-watch/internal/operation"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/podhook"
	"quintet.dev/shared/inspect"
)

// Plan returns what the service would do once the cluster's proposals are applied.
func Plan(ctx context.Context, cluster *inspect.Cluster) (result inspect.Plan, err error) {
	proposals := slices.DeleteFunc(cluster.Proposals(), func(p inspect.Proposal) bool { return !isRead(cluster, p.Object) })
	if len(proposals) == 0 {
		return result, nil
	}
	p, err := newPlanner(ctx, cluster)
	if err != nil {
		return result, err
	}
	r := &reach{planner: p, names: map[types.NamespacedName]bool{}, operations: map[operation.Ref]*operation.Operation{}}
	for _, proposal := range proposals {
		if err := r.add(ctx, proposal); apierrors.IsForbidden(err) {
			result.Warn(cluster.Ref(proposal.Object), "what uses it was not looked for: %v", err)
		} else if err != nil {
			return result, err
		}
	}
	outcomes, err := r.followAll(ctx)
	for _, o := range outcomes {
		result.Add(o.about, o.changes...)
		if o.problem != nil {
			result.Warn(o.about, "it will not be ready, and what exists is left as it is: %v", o.problem)
		}
		for _, warning := range slices.Concat(o.held, o.unchecked) {
			result.Warn(o.about, "%s", warning)
		}
		if p.guessed && len(o.changes) > 0 {
			result.Warn(inspect.Ref{Kind: "ThinRuntimeProfile", Name: plan.BuiltInProfileName}, "the service's flags could not be read from it, so their defaults are assumed")
		}
	}
	return result, err
}

func isRead(cluster *inspect.Cluster, object client.Object) bool {
	kind, _ := cluster.GroupVersionKindFor(object)
	return kind.Group == fluid.GroupVersion.Group || kind.Group == "" && (kind.Kind == "Secret" || kind.Kind == "PersistentVolumeClaim")
}

// reach collects the objects that proposals affect.
type reach struct {
	*planner
	// names are those of Datasets and their runtimes.
	names      map[types.NamespacedName]bool
	operations map[operation.Ref]*operation.Operation
}

func (r *reach) add(ctx context.Context, proposal inspect.Proposal) error {
	object, key := proposal.Object, client.ObjectKeyFromObject(proposal.Object)
	r.turnTo(key.Namespace)
	if proposal.Stored == nil {
		// The webhooks may not have seen it: they fail open, and its namespace may be new too.
		if _, err := admission.Check(object); err != nil {
			return err
		}
	}
	if op := operation.Of(object); op != nil {
		r.operations[op.Ref()] = op
		return r.addOperations(ctx, key.Namespace, func(other *operation.Operation) bool { return slices.Contains(other.Awaits(), op.Ref()) })
	}
	switch object.(type) {
	case *fluid.ThinRuntimeProfile:
		return r.addRuntimes(ctx, key.Name)
	case *corev1.Secret:
		return errors.Join(
			r.addDatasets(ctx, key.Namespace, func(dataset *fluid.Dataset) bool {
				return slices.ContainsFunc(plan.EncryptOptions(dataset), func(o fluid.EncryptOption) bool { return o.ValueFrom.SecretKeyRef.Name == key.Name })
			}),
			r.addOperations(ctx, key.Namespace, func(op *operation.Operation) bool { return slices.Contains(op.Secrets(), key.Name) }))
	case *corev1.PersistentVolumeClaim:
		return r.addDatasets(ctx, key.Namespace, func(dataset *fluid.Dataset) bool {
			return dataset.Name == key.Name || slices.Contains(plan.SourceClaimNames(dataset), key.Name)
		})
	}
	r.names[key] = true
	return nil
}

func (r *reach) addRuntimes(ctx context.Context, profile string) error {
	var runtimes fluid.ThinRuntimeList
	err := r.List(ctx, &runtimes)
	for _, runtime := range runtimes.Items {
		if plan.ProfileName(&runtime) == profile {
			r.names[client.ObjectKeyFromObject(&runtime)] = true
		}
	}
	return err
}

func (r *reach) addDatasets(ctx context.Context, namespace string, affected func(*fluid.Dataset) bool) error {
	var datasets fluid.DatasetList
	err := r.List(ctx, &datasets, client.InNamespace(namespace))
	for _, dataset := range datasets.Items {
		if affected(&dataset) {
			r.names[client.ObjectKeyFromObject(&dataset)] = true
		}
	}
	return err
}

func (r *reach) addOperations(ctx context.Context, namespace string, affected func(*operation.Operation) bool) error {
	all, err := operations.List(ctx, r.world, namespace)
	for ref, op := range all {
		if !op.Finished() && affected(op) {
			r.operations[ref] = op
		}
	}
	return err
}

// addDependents adds the references and the operations of the Datasets reached so far.
func (r *reach) addDependents(ctx context.Context, namespace string) error {
	refers := func(dataset *fluid.Dataset) bool {
		source, ok := plan.Referent(dataset)
		return ok && source.Namespace == namespace && r.names[source]
	}
	err := r.addDatasets(ctx, "", refers)
	if apierrors.IsForbidden(err) {
		// Those in other namespaces are named when their source is planned.
		err = r.addDatasets(ctx, namespace, refers)
	}
	return errors.Join(err, r.addOperations(ctx, namespace, func(op *operation.Operation) bool {
		return slices.ContainsFunc(op.Datasets(), func(key types.NamespacedName) bool { return r.names[key] })
	}))
}

func (r *reach) namespaces() (namespaces []string) {
	for key := range r.names {
		namespaces = append(namespaces, key.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// followAll plans for each object after those that it rests on.
func (r *reach) followAll(ctx context.Context) (outcomes []*outcome, err error) {
	follow := func(about inspect.Ref, run func(*outcome) error) {
		if err == nil {
			var o *outcome
			if o, err = r.follow(about, run); err == nil {
				outcomes = append(outcomes, o)
			}
		}
	}
	for _, namespace := range r.namespaces() {
		follow(inspect.Ref{Kind: "Namespace", Name: namespace}, func(*outcome) error { return r.addDependents(ctx, namespace) })
	}
	for _, key := range r.sourcesFirst(ctx, slices.Collect(maps.Keys(r.names))) {
		follow(refTo("Dataset", key), func(o *outcome) error { return r.dataset(ctx, o, key) })
	}
	for _, namespace := range r.namespaces() {
		// A namespace's runtimes share its scripts, which change only with those.
		changed := func(o *outcome) bool { return o.about.Namespace == namespace && len(o.changes) > 0 && o.problem == nil }
		if i := slices.IndexFunc(outcomes, changed); i >= 0 {
			follow(outcomes[i].about, func(o *outcome) error { return r.scripts(ctx, o, namespace) })
		}
	}
	for _, op := range sorted(r.operations) {
		follow(r.cluster.Ref(op.Object), func(o *outcome) error { return r.operation(ctx, o, op) })
	}
	return outcomes, err
}

func sorted(all map[operation.Ref]*operation.Operation) []*operation.Operation {
	return slices.SortedFunc(maps.Values(all), func(a, b *operation.Operation) int { return strings.Compare(a.Ref().String(), b.Ref().String()) })
}

// sourcesFirst sorts names, with those of references last.
func (p *planner) sourcesFirst(ctx context.Context, names []types.NamespacedName) []types.NamespacedName {
	rank := map[types.NamespacedName]int{}
	for _, key := range names {
		// One that cannot be read says so when it is planned.
		if dataset := (&fluid.Dataset{}); p.Get(ctx, key, dataset) == nil && plan.IsReference(dataset) {
			rank[key] = 1
		}
	}
	slices.SortFunc(names, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), strings.Compare(a.String(), b.String()))
	})
	return names
}

func (p *planner) scripts(ctx context.Context, o *outcome, namespace string) error {
	set, err := podhook.Scripts(ctx, p.world, namespace)
	if err != nil || len(p.unread) > 0 {
		return err
	}
	o.changes, err = p.cluster.Preview(ctx, serviceName, set)
	for i := range o.changes {
		o.changes[i].Note = "a script that the namespace's injected pods share"
	}
	return err
}
