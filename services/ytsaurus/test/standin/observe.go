package standin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

const configHash = "ytsaurus.tech/config-hash"

// Objects are a cluster's namespace at one instant.
type Objects struct {
	Ytsaurus     *ytv1.Ytsaurus
	StatefulSets []*appsv1.StatefulSet
	Deployments  []*appsv1.Deployment
	Pods         []*corev1.Pod
	Jobs         []*batchv1.Job
	ConfigMaps   []*corev1.ConfigMap
	Claims       []*corev1.PersistentVolumeClaim
}

// Observe tells the cluster what runs and which faults are asked for, and judges what has
// changed since the last call. It keeps none of the objects.
//
// Calls must come in the order of their instants. Instants may be skipped, but not the last
// before a job or an HTTP call. A skipped one can hide a breach, and never makes one.
func (c *Cluster) Observe(now Objects) {
	// Time that has passed counts under the pods that ran then.
	defer c.lock()()
	running := podsByGroup(now)
	c.setFaults(now.Ytsaurus)
	c.judge.look(now, running)
	c.setPods(podsOf(now.Ytsaurus, running))
	c.listServers(now.Ytsaurus, running)
	c.registerCells(now.Ytsaurus, running)
}

// version is what a pod was started with, as far as the pod itself tells.
type version struct{ image, config string }

func versionOf(meta *metav1.ObjectMeta, spec *corev1.PodSpec) version {
	v := version{config: meta.Annotations[configHash]}
	if len(spec.Containers) > 0 {
		v.image = spec.Containers[0].Image
	}
	return v
}

type pod struct {
	version
	name, revision string
	uid            types.UID
	ordinal        int32
	running, ready bool
}

// stemOf returns the group that labels name, such as yt-http-proxy-control. It is empty for a remote group.
func stemOf(yt *ytv1.Ytsaurus, labels map[string]string) string {
	if stem := labels[layout.LabelGroup]; labels[layout.LabelSelector] == yt.Name+"-"+stem {
		return stem
	}
	return ""
}

func podsByGroup(now Objects) map[string][]pod {
	groups := map[string][]pod{}
	for _, p := range now.Pods {
		stem := stemOf(now.Ytsaurus, p.Labels)
		if stem == "" {
			continue
		}
		// A Deployment's pod has no ordinal, and counts as the first.
		var ordinal int64
		if p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" {
			ordinal, _ = strconv.ParseInt(p.Name[strings.LastIndex(p.Name, "-")+1:], 10, 32)
		}
		ready := p.DeletionTimestamp == nil && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		groups[stem] = append(groups[stem], pod{
			version: versionOf(&p.ObjectMeta, &p.Spec), name: p.Name, revision: p.Labels[appsv1.StatefulSetRevisionLabel],
			uid: p.UID, ordinal: int32(ordinal), ready: ready, running: ready || p.DeletionTimestamp == nil && p.Status.Phase == corev1.PodRunning,
		})
	}
	return groups
}

func isReady(p pod) bool { return p.ready }

func count[T any](items []T, matches func(T) bool) (n int32) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// quorumOf takes at its word a cluster that asks for less than a majority, which only an ephemeral one may.
func quorumOf(spec *ytv1.InstanceSpec, size int32) int32 {
	return min(size/2+1, layout.MinReady(spec, size))
}

func podsOf(yt *ytv1.Ytsaurus, running map[string][]pod) Pods {
	pods := Pods{
		Proxy:            slices.ContainsFunc(running[layout.HTTPProxy.Stem()], isReady),
		BundleController: slices.ContainsFunc(running["yt-bundle-controller"], isReady),
		Masters:          map[int][]Peer{},
	}
	for stem, group := range running {
		pods.TabletNode = pods.TabletNode || strings.HasPrefix(stem, layout.TabletNode.Stem()) && slices.ContainsFunc(group, isReady)
	}
	c := layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}
	for i, cell := range append([]layout.Cell{c.Primary()}, c.LiveSecondaries()...) {
		var peers []Peer
		group := running[cell.Stem()]
		for ordinal, address := range cell.Peers() {
			peers = append(peers, Peer{address, slices.ContainsFunc(group, func(p pod) bool { return p.ready && int(p.ordinal) == ordinal })})
		}
		if i > 0 {
			pods.Masters[cell.Masters.CellTag] = peers
			continue
		}
		size := cell.Spec.InstanceCount
		if yt.Spec.ClusterMaintenance != nil && len(group) > 0 {
			// The spec may ask for masters that only an update will add.
			size = min(size, int32(len(group)))
		}
		pods.Masters[0], pods.Quorum = peers, count(group, isReady) >= quorumOf(cell.Spec, size)
	}
	return pods
}

// group is a StatefulSet or a Deployment, with its pods and its ConfigMap.
type group struct {
	identity
	// version and revision are the template's. The revision is empty until Kubernetes has named it.
	version
	revision, template  string
	replicas, partition int32
	onDelete            bool
	// byHand is set if someone other than the operator has written a part of the spec.
	byHand bool
	files  map[string]string
	// filesHash is what the operator says of the files, so an edit by hand leaves it alone.
	filesHash string
	pods      []pod
}

func (g *group) outdated(p pod) bool {
	return p.version != g.version || g.revision != "" && p.revision != "" && p.revision != g.revision
}

// groupsOf keeps a group whose workload or ConfigMap has been deleted as it was before.
func groupsOf(now Objects, running map[string][]pod, before map[string]group) map[string]group {
	groups := map[string]group{}
	maps.Copy(groups, before)
	add := func(object metav1.Object, replicas *int32, template *corev1.PodTemplateSpec, amend func(*group)) {
		stem := stemOf(now.Ytsaurus, template.Labels)
		if owner := metav1.GetControllerOfNoCopy(object); stem == "" || owner != nil && owner.UID != now.Ytsaurus.UID {
			return
		}
		encoded, _ := json.Marshal(template) // API types always encode
		kind, old := template.Labels[layout.LabelKind], before[stem]
		g := group{
			identity: identity{kind, strings.TrimPrefix(strings.TrimPrefix(stem, kind), "-")},
			version:  versionOf(&template.ObjectMeta, &template.Spec), template: string(encoded),
			replicas: ptr.Deref(replicas, 1), byHand: slices.ContainsFunc(object.GetManagedFields(), writtenByHand),
			files: old.files, filesHash: old.filesHash,
		}
		if g.template == old.template {
			g.revision = old.revision
		}
		amend(&g)
		groups[stem] = g
	}
	for _, set := range now.StatefulSets {
		add(set, set.Spec.Replicas, &set.Spec.Template, func(g *group) {
			g.onDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
			if roll := set.Spec.UpdateStrategy.RollingUpdate; roll != nil {
				g.partition = ptr.Deref(roll.Partition, 0)
			}
			if set.Status.ObservedGeneration == set.Generation {
				g.revision = set.Status.UpdateRevision
			}
		})
	}
	for _, d := range now.Deployments {
		add(d, d.Spec.Replicas, &d.Spec.Template, func(*group) {})
	}
	for stem, g := range groups {
		g.pods = running[stem]
		if i := slices.IndexFunc(now.ConfigMaps, func(m *corev1.ConfigMap) bool { return m.Name == stem+"-config" }); i >= 0 {
			g.files, g.filesHash = maps.Clone(now.ConfigMaps[i].Data), now.ConfigMaps[i].Annotations[configHash]
		}
		groups[stem] = g
	}
	return groups
}

func writtenByHand(entry metav1.ManagedFieldsEntry) bool {
	return !strings.Contains(entry.Manager, "ytsaurus") && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`))
}
