package remote

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/condition"
)

func problem(stalled bool, reason, message string) OmegaMatcher {
	return WithTransform(condition.AsProblem, And(HaveField("Stalled", stalled), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
}

func TestNamesComeOfTheGroupAndTheClusterNameOfTheRemote(t *testing.T) {
	w := newWorld(t, &ytv1.RemoteTabletNodes{}, `name: hot, useShortNames: false`).settled()
	w.Expect(w.keys()).To(ConsistOf("ConfigMap_yt-tablet-node-hot-config", "Service_tablet-nodes-hot-near", "Service_yt-tablet-node-hot-monitoring", "StatefulSet_tnd-hot-near"))
	w.Expect(w.set().Labels).To(And(HaveKeyWithValue(layout.LabelSelector, "near-yt-tablet-node-hot"), HaveKeyWithValue(layout.LabelCluster, "far")))
	w.Expect(w.config()).To(And(ContainSubstring(`"cluster_name"=far;`), ContainSubstring(`"discovery_connection"={addresses=[];}`), Not(ContainSubstring("cellar_node"))))
	w.Expect(groupOfPod(t.Context(), &corev1.Pod{ObjectMeta: w.set().Spec.Template.ObjectMeta})).To(ConsistOf(HaveField("Name", "near")))
}

func TestAddresses(t *testing.T) {
	const flat = `cellTag: 2, hostAddresses: [old], hostAddressesMasterCaches: [oldcache]`
	for spec, want := range map[string]string{
		flat: `"master_cache"={addresses=["oldcache:9018";];"cell_id"="65726e65-ad6b7562-20259-79747361"`,
		flat + `, masterCaches: {hostAddresses: [cache]}`:                        `"master_cache"={addresses=["cache:9018";]`,
		flat + `, masterCaches: {}`:                                              `"master_cache"={addresses=["old:9010";]`,
		flat + `, primaryMaster: {cellTag: 2, hostAddresses: [new]}`:             `"primary_master"={addresses=["new:9010";]`,
		flat + `, secondaryMasters: [{cellTag: 3, hostAddresses: [s, another]}]`: `"secondary_masters"=[{addresses=["s:9010";"another:9010";]`,
	} {
		w := newWorld(t, &ytv1.OffshoreDataGateways{}, ``)
		w.Cluster.Spec = ytv1.RemoteYtsaurusSpec{}
		w.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &w.Cluster.Spec)).To(Succeed())
		w.Expect(w.settled().config()).To(ContainSubstring(want), spec)
	}
}

func TestWhatRolls(t *testing.T) {
	const file = "ytserver-exec-node.yson"
	for name, tc := range map[string]struct {
		change         func(*world)
		ours, adopting int
	}{
		"nothing":                     {func(*world) {}, 0, 0},
		"a new size":                  {func(w *world) { w.edit(`instanceCount: 2`) }, 0, 0},
		"a new image":                 {func(w *world) { w.edit(`coreImage: "core:2"`) }, 1, 1},
		"a new config":                {func(w *world) { w.edit(`rack: r`) }, 1, 1},
		"a new master":                {func(w *world) { w.Cluster.Spec.PrimaryMaster.HostAddresses = []string{"n"} }, 1, 1},
		"an override":                 {func(w *world) { w.override(file, `{a=1}`) }, 1, 1},
		"the runtime's config":        {func(w *world) { w.override("containerd.toml", `{a=1}`) }, 1, 1},
		"report 1: the pod alone":     {func(w *world) { w.edit(`nodeSelector: {a: b}`) }, 1, 0},
		"report 4: an empty override": {func(w *world) { w.override(file, `{}`) }, 0, 0},
		"report 5: a lost ConfigMap":  {func(w *world) { w.remove("ConfigMap_yt-exec-node-config") }, 0, 0},
		"report 6: another version":   {func(w *world) { w.disown().set().Annotations[plan.AnnotationTemplateHash] = "v0-abc" }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			for adopting, rolls := range map[bool]int{false: tc.ours, true: tc.adopting} {
				w := newWorld(t, &ytv1.RemoteExecNodes{}, `jobEnvironment: {cri: {}}`).settled()
				before := w.config()
				if adopting {
					w.disown()
				}
				tc.change(w)
				// Dying between the ConfigMap and the template must not lose the roll.
				w.pass(true)
				w.pass(true)
				w.Expect(w.settled().rolls).To(Equal(rolls), "adopting: %v", adopting)
				if rolls == 0 {
					w.Expect(w.config()).To(Equal(before))
				}
				w.Expect(w.set().Spec.Template.Annotations[component.AnnotationConfigHash]).To(Equal(component.Hash(w.get("ConfigMap_yt-exec-node-config").(*corev1.ConfigMap).Data)))
			}
		})
	}
}

func TestAnEditedConfigIsPutRightOnLiveReads(t *testing.T) {
	w := newWorld(t, &ytv1.RemoteDataNodes{}, ``).settled()
	w.Expect(w.plan().Risky).To(BeFalse())
	before := w.config()
	w.get("ConfigMap_yt-data-node-config").(*corev1.ConfigMap).Data["ytserver-data-node.yson"] = "{a=1}"
	w.Expect(w.plan().Risky).To(BeTrue())
	w.Expect(w.settled().config()).To(Equal(before))
	w.Expect(w.rolls).To(BeZero())
}

func TestFaultsChangeNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*world)
		want   OmegaMatcher
	}{
		"no reference":         {func(w *world) { w.edit(`remoteClusterSpec: null`) }, problem(true, reasonInvalid, "spec.remoteClusterSpec.name")},
		"no RemoteYtsaurus":    {func(w *world) { w.Cluster = nil }, problem(false, reasonNoCluster, "no RemoteYtsaurus far")},
		"no masters":           {func(w *world) { w.Cluster.Spec.PrimaryMaster.HostAddresses = nil }, problem(true, reasonNoCluster, "spec.primaryMaster.hostAddresses")},
		"new names for data":   {func(w *world) { w.edit(`name: other`) }, problem(true, reasonInvalid, "dnd would become dnd-other")},
		"report 2: new claims": {func(w *world) { w.edit(`rack: r, volumeClaimTemplates: [{metadata: {name: v}}]`) }, problem(true, reasonInvalid, "spec.volumeClaimTemplates")},
		"report 3: a malformed override": {func(w *world) { w.override("ytserver-data-node.yson", "{a=1;\nb=}") },
			problem(true, reasonOverride, "ConfigMap mine: key ytserver-data-node.yson: line 2")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, &ytv1.RemoteDataNodes{}, ``).settled()
			tc.change(w)
			next := w.plan()
			w.Expect(next.Blocker).To(tc.want)
			w.Expect(next).To(Equal(Plan{Blocker: next.Blocker}))
		})
	}
}

func TestRenamingPrunesWhatHoldsNoData(t *testing.T) {
	for _, w := range []*world{newWorld(t, &ytv1.RemoteExecNodes{}, `jobEnvironment: {cri: {}}`), newWorld(t, &ytv1.RemoteDataNodes{}, `instanceCount: 0`)} {
		strangers := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "strangers"}}
		w.settled().edit(`name: other`).store(strangers)
		w.Expect(w.plan().Risky).To(BeTrue())
		w.Expect(w.settled().keys()).To(And(HaveEach(MatchRegexp(`-other|strangers`)), ContainElement("Service_strangers")))
	}
}

func TestOneGroupHasAName(t *testing.T) {
	w := newWorld(t, &ytv1.RemoteExecNodes{}, ``)
	w.group.SetCreationTimestamp(metav1.NewTime(time.Unix(2, 0)))
	elder := &ytv1.RemoteExecNodes{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "old", UID: "old", CreationTimestamp: metav1.NewTime(time.Unix(1, 0))}}
	w.Siblings = []client.Object{w.group, elder}
	w.Expect(w.settle()).To(problem(true, reasonNameTaken, "RemoteExecNodes old has this name"))
	w.Expect(w.Objects).To(BeEmpty())

	elder.Spec.Name = "other"
	w.settled()
	elder.Spec.Name = ""
	w.Expect(w.settle()).To(Succeed(), "the group that runs keeps the name")
	w.remove("ConfigMap_yt-exec-node-config")
	w.Expect(w.settle()).To(Succeed(), "even while it lacks its ConfigMap")
}

func TestMaintenance(t *testing.T) {
	for group, stops := range map[client.Object][]string{
		&ytv1.RemoteDataNodes{}: nil, &ytv1.OffshoreDataGateways{}: nil, &ytv1.RemoteExecNodes{}: {"Compute"}, &ytv1.RemoteTabletNodes{}: {"Tablets"},
	} {
		w := newWorld(t, group, ``).settled()
		for _, shutdown := range []string{"Everything", "Compute", "ExceptMasters", "Tablets", "None"} {
			w.edit(`clusterMaintenance: {shutdown: ` + shutdown + `}`).settled()
			stopped := *w.set().Spec.Replicas == 0
			w.Expect(stopped).To(Equal(slices.Contains(append(stops, "Everything", "ExceptMasters"), shutdown)), "%T under %s", group, shutdown)
		}
		w.Expect(w.rolls).To(BeZero())
	}
}

func TestReadyWaitsForCurrentPods(t *testing.T) {
	w := newWorld(t, &ytv1.OffshoreDataGateways{}, `minReadyInstanceCount: 1`)
	w.Expect(w.settle()).To(problem(false, reasonPending, "0 of 1 pods are ready"))

	w.edit(`clusterMaintenance: {shutdown: Everything}`).settled()
	w.Expect(w.plan().Summary).To(ContainSubstring("shutdown is Everything"))
	w.edit(`clusterMaintenance: null`)

	pod := corev1.Pod{ObjectMeta: *w.set().Spec.Template.ObjectMeta.DeepCopy(), Status: corev1.PodStatus{
		Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: component.ServerContainer, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}}
	pod.Labels[appsv1.StatefulSetRevisionLabel], w.set().Status.UpdateRevision = "first", "first"
	w.Pods = []corev1.Pod{pod}
	w.Expect(w.settle()).To(Succeed())

	w.set().Generation, w.set().Status.ObservedGeneration = 2, 1
	w.Expect(w.settle()).To(problem(false, reasonPending, "up to date"))
	w.set().Status = appsv1.StatefulSetStatus{ObservedGeneration: 2, UpdateRevision: "second"}
	w.Expect(w.settle()).To(problem(false, reasonPending, "up to date"))
	w.set().Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	w.Expect(w.settle()).To(Succeed())
}
