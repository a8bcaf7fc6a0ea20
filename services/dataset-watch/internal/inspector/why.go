package inspector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/engine"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// Why returns the tree beneath a Dataset, a runtime, a profile or an operation.
func Why(ctx context.Context, cluster *inspect.Cluster, object client.Object) (inspect.Node, error) {
	w, err := newWorld(ctx, cluster)
	if err != nil {
		return inspect.Node{}, err
	}
	return (&explainer{world: w, explained: map[inspect.Ref]bool{}}).explain(ctx, object), nil
}

// reasonNotFound is what [inspect.Cluster.Find] says of a missing object.
const reasonNotFound = "NotFound"

type explainer struct {
	*world
	// explained ends cycles, and keeps a tree from being shown twice.
	explained map[inspect.Ref]bool
}

func (e *explainer) explain(ctx context.Context, object client.Object) inspect.Node {
	node := e.cluster.Node(object, Summary(object))
	if e.explained[node.Ref] {
		return node
	}
	e.explained[node.Ref] = true
	e.turnTo(object.GetNamespace())
	var err error
	switch object := object.(type) {
	case *fluid.Dataset:
		err = e.dataset(ctx, &node, object)
	case *fluid.ThinRuntime:
		err = e.runtime(ctx, &node, object)
	}
	if op := operation.Of(object); op != nil {
		err = e.operation(ctx, &node, op)
	}
	if err != nil {
		node.Children = append(node.Children, inspect.Unreadable(inspect.Ref{Kind: "Parts", Namespace: node.Namespace, Name: node.Name}, err))
	}
	return node
}

// find explains one of the service's kinds by its name, and describes any other.
func (e *explainer) find(ctx context.Context, key types.NamespacedName, empty client.Object) inspect.Node {
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return inspect.Node{Ref: refTo(e.cluster.Ref(empty).Kind, key), State: inspect.Waiting, Reason: reasonNotFound, Message: "nothing can have this name"}
	}
	node := e.cluster.Find(ctx, key, empty)
	if empty.GetObjectKind().GroupVersionKind().Group == fluid.GroupVersion.Group {
		return e.explain(ctx, empty)
	}
	if node.Reason == reasonNotFound {
		node.Message += "; create it, or name another"
	}
	return node
}

// require finds a Secret or a profile. While one is missing no edit reaches the FUSE pods, so
// it counts as failed, and is blamed before a pod that fails.
func (e *explainer) require(ctx context.Context, key types.NamespacedName, empty client.Object) inspect.Node {
	node := e.find(ctx, key, empty)
	if node.Reason == reasonNotFound {
		node.State = inspect.Failed
	}
	return node
}

// look does without the profile, which the user may not be allowed to read.
func (e *explainer) look(ctx context.Context, in observe.Inputs) (*plan.Observed, error) {
	in.Profile = &fluid.ThinRuntimeProfile{}
	in, err := e.observer.Complete(ctx, in)
	if err != nil {
		return nil, err
	}
	return e.observer.Observe(ctx, in)
}

func (e *explainer) dataset(ctx context.Context, node *inspect.Node, dataset *fluid.Dataset) error {
	if plan.OtherEngine(dataset) != "" {
		return nil
	}
	seen, err := e.look(ctx, observe.Inputs{Key: client.ObjectKeyFromObject(dataset), Dataset: dataset})
	if err != nil {
		return err
	}
	node.Children = append(e.holders(*node, seen), e.inputs(ctx, seen)...)
	if seen.Runtime == nil {
		node.Children = append(node.Children, e.noRuntime(ctx, *node, seen)...)
		return nil
	}
	runtime := e.cluster.Node(seen.Runtime, Summary(seen.Runtime), e.parts(ctx, seen)...)
	switch {
	case runtime.Reason == plan.ReasonInvalidMount:
		// It only repeats what is wrong with the Dataset.
		runtime.State = inspect.Waiting
	case node.State == inspect.Ready && runtime.State != inspect.Ready:
		// Ready speaks of the claim, but whoever asks wants to read files.
		node.State, node.Reason, node.Message = inspect.Waiting, runtime.Reason, "its claim is bound, but its runtime is not ready"
	}
	node.Children = append(node.Children, runtime)
	return nil
}

func (e *explainer) noRuntime(ctx context.Context, dataset inspect.Node, seen *plan.Observed) []inspect.Node {
	if dataset.Reason == plan.ReasonNoRuntime {
		return []inspect.Node{{Ref: refTo("ThinRuntime", seen.Key), State: inspect.Waiting, Reason: reasonNotFound, Message: dataset.Message}}
	}
	if kind, _ := e.otherEngine(ctx, seen.Key); kind != "" && dataset.Reason == plan.ReasonEngineNotSupported {
		return []inspect.Node{{Ref: refTo(kind, seen.Key), State: inspect.Failed, Reason: dataset.Reason, Message: dataset.Message}}
	}
	return nil
}

// otherEngine returns the kind of another engine's runtime with that name, or "".
func (w *world) otherEngine(ctx context.Context, key types.NamespacedName) (string, error) {
	for _, kind := range plan.OtherEngineKinds {
		if err := w.Get(ctx, key, engine.MetadataOf(kind)); err == nil {
			return kind, nil
		} else if client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	return "", nil
}

func (e *explainer) runtime(ctx context.Context, node *inspect.Node, runtime *fluid.ThinRuntime) error {
	seen, err := e.look(ctx, observe.Inputs{Key: client.ObjectKeyFromObject(runtime), Runtime: runtime})
	if err != nil {
		return err
	}
	node.Children = e.holders(*node, seen)
	switch {
	case runtime.DeletionTimestamp != nil:
	case seen.Dataset == nil:
		node.Children = append(node.Children, e.find(ctx, seen.Key, &fluid.Dataset{}))
	default:
		// Otherwise the Dataset's state only mirrors the runtime's.
		dataset := e.cluster.Node(seen.Dataset, Summary(seen.Dataset))
		if dataset.State == inspect.Paused || dataset.Reason == plan.ReasonInvalidMount || dataset.Reason == plan.ReasonEngineNotSupported {
			node.Children = append(node.Children, dataset)
		}
		node.Children = append(node.Children, e.inputs(ctx, seen)...)
	}
	node.Children = append(node.Children, e.parts(ctx, seen)...)
	return nil
}

// holders returns the references and the pods that an edit or a deletion waits for.
func (e *explainer) holders(of inspect.Node, seen *plan.Observed) (nodes []inspect.Node) {
	if of.Reason != plan.ReasonInUse {
		return nil
	}
	hold := func(ref inspect.Ref, message string) {
		nodes = append(nodes, inspect.Node{Ref: ref, State: inspect.Waiting, Reason: plan.ReasonInUse, Message: message})
	}
	if isDeleted(seen.Dataset) {
		for _, key := range seen.Referrers {
			hold(refTo("Dataset", key), "it refers to Dataset "+seen.Key.String()+", and must be deleted first")
		}
	}
	for _, pod := range seen.Holders(isDeleted(seen.Dataset) || isDeleted(seen.Runtime)) {
		hold(e.cluster.Ref(pod), "it uses Dataset "+seen.Key.String()+", and must end first")
	}
	return nodes
}

func isDeleted[T any, P interface {
	*T
	client.Object
}](object P) bool {
	return object != nil && object.GetDeletionTimestamp() != nil
}

// inputs returns what a Dataset's mounts rest on. A deletion needs none of it.
func (e *explainer) inputs(ctx context.Context, seen *plan.Observed) (nodes []inspect.Node) {
	dataset := seen.Dataset
	if isDeleted(dataset) || isDeleted(seen.Runtime) || len(plan.ValidateDataset(dataset)) > 0 {
		return nil
	}
	if source, ok := plan.Referent(dataset); ok {
		return []inspect.Node{e.find(ctx, source, &fluid.Dataset{})}
	}
	reported := ""
	if ready := condition.Get(dataset, condition.Ready); ready != nil {
		reported = ready.Message
	}
	for _, key := range seen.NeededSecrets() {
		secret := e.require(ctx, key, &corev1.Secret{})
		if strings.Contains(reported, "Secret "+key.Name+" has no key") {
			secret.State, secret.Reason, secret.Message = inspect.Failed, "KeyNotFound", reported
		}
		nodes = append(nodes, secret)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(plan.SourceClaimNames(dataset)))) {
		nodes = append(nodes, e.find(ctx, near(seen.Key, name), &corev1.PersistentVolumeClaim{}))
	}
	// A FUSE pod of the built-in profile is ready once it has listed every source.
	listed := plan.IsBuiltIn(seen.Runtime) && seen.Runtime.Status.FuseNumberReady > 0 &&
		condition.IsTrue(dataset, condition.Ready) && condition.IsTrue(seen.Runtime, plan.ConditionFusesUpToDate)
	for i, mount := range dataset.Spec.Mounts {
		nodes = append(nodes, sourceNode(i, mount, reported, listed))
	}
	return nodes
}

// sourceNode describes a mount's source by what the Dataset's Ready condition reports.
func sourceNode(index int, mount fluid.Mount, reported string, listed bool) inspect.Node {
	node := inspect.Node{
		Ref:   inspect.Ref{System: "storage", Kind: "Source", Name: withoutCredentials(mount.MountPoint)},
		State: inspect.Unknown, Reason: "NotReported", Message: "appears at " + plan.MountPath(mount),
	}
	switch {
	case strings.Contains(reported, fmt.Sprintf("spec.mounts[%d] cannot be listed", index)):
		node.State, node.Reason, node.Message = inspect.Failed, plan.ReasonSourceNotReady, reported
	case listed:
		node.State, node.Reason = inspect.Ready, ""
	default:
		node.Message += "; no FUSE pod has said whether it can be read"
	}
	return node
}

// withoutCredentials drops the parts of an address in which people write them. It may be no valid URL.
func withoutCredentials(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		scheme, rest = "", address
	} else {
		scheme += "://"
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return scheme + rest
}

// parts returns a runtime's profile, and the children that exist. Its status says why one does not.
func (e *explainer) parts(ctx context.Context, seen *plan.Observed) (nodes []inspect.Node) {
	reference := seen.Dataset != nil && plan.IsReference(seen.Dataset)
	if !reference && !isDeleted(seen.Runtime) {
		profile := e.require(ctx, types.NamespacedName{Name: plan.ProfileName(seen.Runtime)}, &fluid.ThinRuntimeProfile{})
		// The built-in one is not waited for.
		if !plan.IsBuiltIn(seen.Runtime) || profile.Reason != reasonNotFound {
			nodes = append(nodes, profile)
		}
	}
	for _, part := range seen.Parts() {
		node := e.cluster.Describe(ctx, part)
		if node.Kind == "DaemonSet" && node.State == inspect.Ready && len(node.Children) == 0 {
			node.Message = "has no pod until a node mounts the claim"
			if reference {
				node.Message = "has no pods: it is the template for sidecars"
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}
