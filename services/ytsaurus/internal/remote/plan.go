package remote

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// The reasons of a false Ready condition.
const (
	reasonInvalid   = "InvalidSpec"
	reasonNoCluster = "ClusterMissing"
	reasonNameTaken = "NameTaken"
	reasonOverride  = "InvalidOverride"
	reasonPending   = "Pending"
)

// Observed is what a group's namespace holds.
type Observed struct {
	// Cluster and Overrides are nil if they do not exist.
	Cluster   *ytv1.RemoteYtsaurus
	Overrides *corev1.ConfigMap
	// Siblings are the groups of the same kind.
	Siblings []client.Object
	// Objects are the StatefulSets, ConfigMaps and Services of all groups.
	Objects []client.Object
	Pods    []corev1.Pod
}

// Plan is what to do next, in the order of its fields.
type Plan struct {
	Delete []client.Object
	Apply  []apply.Object
	Roll   *Roll
	// Risky plans start or stop pods, so they must rest on live reads.
	Risky bool
	// Blocker says why the group is not ready. Without one, Summary says how it is.
	Blocker error
	Summary string
}

// Roll replaces a StatefulSet's pod template whole. An apply would keep whatever another
// operator once wrote there, such as a sidecar that has since left the spec.
type Roll struct{ From, To *appsv1.StatefulSet }

type planner struct {
	group group
	part  component.Component
	seen  Observed
}

// Group plans one pass over a remote group. A plan with a fault in its input changes nothing.
func Group(object client.Object, seen Observed, domain string) Plan {
	next, err := planGroup(groupOf(object), seen, domain)
	if err != nil {
		return Plan{Blocker: err}
	}
	return next
}

// Render returns the objects of a new group. The overrides may be nil.
func Render(object client.Object, cluster *ytv1.RemoteYtsaurus, overrides *corev1.ConfigMap, domain string) ([]client.Object, error) {
	next, err := planGroup(groupOf(object), Observed{Cluster: cluster, Overrides: overrides}, domain)
	var objects []client.Object
	for _, wanted := range next.Apply {
		objects = append(objects, wanted.Object)
	}
	return objects, err
}

func planGroup(g group, seen Observed, domain string) (Plan, error) {
	if faults := validate.Remote(g.Object); len(faults) > 0 {
		return Plan{}, condition.Invalid(reasonInvalid, "%v", faults[0])
	}
	if seen.Cluster == nil {
		return Plan{}, condition.Waiting(reasonNoCluster, "spec.remoteClusterSpec.name: this namespace has no RemoteYtsaurus %s; create it", g.cluster.Name)
	}
	p := planner{g, g.component(seen.Cluster, domain), seen}
	if len(p.part.Cluster.Primary().Peers()) == 0 {
		return Plan{}, condition.Invalid(reasonNoCluster, "RemoteYtsaurus %s names no master; fill in its spec.primaryMaster.hostAddresses", g.cluster.Name)
	}
	if err := p.checkTwins(); err != nil {
		return Plan{}, err
	}
	files, err := p.configs()
	if err != nil {
		return Plan{}, err
	}
	set, err := p.statefulSet(files)
	if err != nil {
		return Plan{}, err
	}
	// The first ConfigMap leads: where a Ytsaurus's own group has the name, nothing else is made.
	objects := append(apply.Objects(files.maps...), apply.Objects(p.services()...)...)
	unwanted, err := p.leftovers(append(objects, apply.Object{Object: set}))
	if err != nil {
		return Plan{}, err
	}
	next, err := p.workload(set, files, objects)
	next.Delete, next.Risky = unwanted, next.Risky || len(unwanted) > 0
	return next, err
}

// owned returns the group's object of that type and name, or nil.
func owned[T client.Object](p planner, name string) (found T) {
	for _, object := range p.seen.Objects {
		if typed, ok := object.(T); ok && object.GetName() == name && metav1.IsControlledBy(object, p.group) {
			return typed
		}
	}
	return found
}

// stamp keeps the generation at which an object was made, so that an edit rewrites only what it changes.
func stamp(wanted *metav1.ObjectMeta, live metav1.ObjectMeta) {
	if made, ok := live.Annotations[component.AnnotationGeneration]; ok {
		wanted.Annotations[component.AnnotationGeneration] = made
	}
}

func (p planner) services() []*corev1.Service {
	services := p.part.Services()
	for _, service := range services {
		if live := owned[*corev1.Service](p, service.Name); live != nil {
			stamp(&service.ObjectMeta, live.ObjectMeta)
		}
	}
	return services
}

// checkTwins lets one group have a name: the one that holds its ConfigMap, else one that has other objects under it, else the eldest.
func (p planner) checkTwins() error {
	claim := func(g client.Object) (strength int) {
		for _, object := range p.seen.Objects {
			if object.GetLabels()[layout.LabelGroup] != p.part.Stem() || !metav1.IsControlledBy(object, g) {
				continue
			}
			if object.GetName() == component.ConfigMapName(p.part.Group) {
				return 2
			}
			strength = 1
		}
		return strength
	}
	precedence := func(a, b client.Object) int {
		return cmp.Or(claim(b)-claim(a), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	}
	for _, other := range slices.SortedFunc(slices.Values(p.seen.Siblings), precedence) {
		if clash := validate.Twin(p.group.Object, other); clash != nil && precedence(other, p.group) < 0 {
			return condition.Invalid(reasonNameTaken, "%v", clash)
		}
	}
	return nil
}

// leftovers returns the group's objects that it no longer wants, as after a change of name.
func (p planner) leftovers(wanted []apply.Object) ([]client.Object, error) {
	key := func(o client.Object) string { return fmt.Sprintf("%T %s", o, o.GetName()) }
	var found []client.Object
	for _, object := range p.seen.Objects {
		if !metav1.IsControlledBy(object, p.group) || object.GetDeletionTimestamp() != nil ||
			slices.ContainsFunc(wanted, func(w apply.Object) bool { return key(w.Object) == key(object) }) {
			continue
		}
		if set, ok := object.(*appsv1.StatefulSet); ok && !p.part.Server.Stateless && ptr.Deref(set.Spec.Replicas, 1) > 0 {
			return nil, condition.Invalid(reasonInvalid,
				"spec.name or spec.useShortNames: StatefulSet %s would become %s and leave its data behind; change it back, and scale to instanceCount 0 first if that is meant",
				set.Name, p.part.StatefulSet())
		}
		found = append(found, object)
	}
	return found, nil
}

// judge says whether the pods of a StatefulSet that has the wanted template are as they should be.
func (p planner) judge(set *appsv1.StatefulSet) (summary string, blocker error) {
	sized := p.part
	sized.Spec = p.part.Spec.DeepCopy()
	sized.Spec.InstanceCount = p.part.Instances()
	ready, health := plan.PodsReady(sized, p.seen.Pods)
	// Until Kubernetes has seen the last write, its revision may be the one before.
	unseen := set.Status.ObservedGeneration > 0 && set.Status.ObservedGeneration < set.Generation
	behind := func(pod corev1.Pod) bool {
		return pod.Labels[layout.LabelSelector] == p.part.Selector()[layout.LabelSelector] &&
			(unseen || pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision)
	}
	if rolls(set) && slices.ContainsFunc(p.seen.Pods, behind) {
		return "", condition.Waiting(reasonPending, "StatefulSet %s is bringing its pods up to date: %s", set.Name, health)
	}
	if !ready {
		return "", condition.Waiting(reasonPending, "%s", health)
	}
	if p.part.Instances() != p.part.Spec.InstanceCount {
		return fmt.Sprintf("it is stopped, as spec.clusterMaintenance.shutdown is %s", p.group.common.ClusterMaintenance.Shutdown), nil
	}
	return health, nil
}

// rolls is false where a user has set a strategy that keeps old pods.
func rolls(set *appsv1.StatefulSet) bool {
	strategy := set.Spec.UpdateStrategy
	return strategy.Type != appsv1.OnDeleteStatefulSetStrategyType && (strategy.RollingUpdate == nil || ptr.Deref(strategy.RollingUpdate.Partition, 0) == 0)
}
