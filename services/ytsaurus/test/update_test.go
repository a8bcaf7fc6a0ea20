package test

import (
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
)

// updating is a cluster whose core image changes, and the pods that it had before.
type updating struct {
	cluster
	before map[string]types.UID
}

func (u *updating) setFaults(faults string) {
	GinkgoHelper()
	patch := `{"metadata":{"annotations":{"` + standin.FaultsAnnotation + `":"` + faults + `"}}}`
	Expect(api.Patch(ctx, must(get[ytv1.Ytsaurus](u.cluster, u.name)()), client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

// renewed names the pods that run the new image.
func (u *updating) renewed() ([]string, error) {
	var pods corev1.PodList
	err := api.List(ctx, &pods, client.InNamespace(u.namespace), client.HasLabels{appsv1.StatefulSetPodNameLabel})
	var names []string
	for _, pod := range pods.Items {
		if pod.Spec.Containers[0].Image == "core:2" {
			names = append(names, pod.Name)
		}
	}
	return names, err
}

func (u *updating) eventReasons() ([]string, error) {
	var events corev1.EventList
	err := api.List(ctx, &events, client.InNamespace(u.namespace), client.MatchingFields{"involvedObject.kind": "Ytsaurus"})
	var reasons []string
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	return reasons, err
}

// expectEnd waits until exactly the named pods are new and the others are blocked, and asks the stand-in's verdict.
func (u *updating) expectEnd(blocked string, pods ...string) {
	GinkgoHelper()
	Eventually(u.renewed).WithTimeout(updateTimeout).Should(ConsistOf(pods))
	state := ytv1.ClusterStateUpdateBlocked
	if blocked == "" {
		state = ytv1.ClusterStateRunning
	}
	Eventually(u.status).WithTimeout(updateTimeout).Should(And(inState(state), HaveField("UpdateStatus.BlockedComponentsSummary", blocked)))
	now := must(u.pods())
	for name, uid := range u.before {
		same := now[name] == uid
		Expect(same).To(Equal(!slices.Contains(pods, name)), "whether pod %s is the same", name)
	}
	Expect(standin.Breaches(ctx, sandbox.YTsaurusURL, u.namespace)).To(BeEmpty())
}

// updateTimeout allows for all the updates below to share two loaded cores.
const updateTimeout = 3 * time.Minute

var _ = Describe("Updates", Ordered, ContinueOnFailure, func() {
	var full, stateless, single, rolling, sick updating
	tree := func(u *updating) map[string]string { return must(standin.Tree(ctx, sandbox.YTsaurusURL, u.namespace)) }

	BeforeAll(func() {
		all := map[*updating]struct{ spec, faults string }{
			&full: {`{updatePlan: [{class: Everything}], tabletNodes: [{instanceCount: 1}], bundleController: {instanceCount: 1}, queueAgents: {instanceCount: 1},
				bootstrap: {tabletCellBundles: {default: {tabletCellCount: 2}}}}`, standin.FailingSnapshot},
			&stateless: {`{updatePlan: [{class: Stateless}]}`, ""},
			&single:    {`{updatePlan: [{component: {type: Discovery}, strategy: {}}]}`, ""},
			&rolling: {`{schedulers: {}, controllerAgents: {},
				dataNodes: [{` + nodes("ChunkStore") + `}], execNodes: [{` + nodes("ChunkCache", "Slots") + `}], updatePlan: [
				{component: {type: DataNode}, strategy: {rollingUpdate: {}}}, {component: {type: ExecNode}, strategy: {rollingUpdate: {}}}]}`, standin.BusyExecNodes},
			&sick: {`{updatePlan: [{class: Everything}], dataNodes: [{` + nodes("ChunkStore") + `}]}`, standin.MissingChunks},
		}
		for u, given := range all {
			u.cluster = create(fixture.Edited(given.spec))
		}
		for u, given := range all {
			Eventually(u.status).WithTimeout(updateTimeout).Should(haveCondition(condition.Ready, metav1.ConditionTrue, "Running", ""))
			u.before = must(u.pods())
			u.setFaults(given.faults)
			if u == &sick {
				Eventually(tree).WithArguments(u).Should(HaveKey(HavePrefix("//sys/lost_vital_chunks/")))
			}
			u.patch(`{"coreImage":"core:2"}`)
		}
	})

	It("keeps the masters while their snapshot fails, and names the step", func() {
		Eventually(full.status).WithTimeout(updateTimeout).Should(And(inState(ytv1.ClusterStateUpdating),
			HaveField("UpdateStatus.State", BeEquivalentTo("WaitingForSnapshots")),
			HaveField("UpdateStatus.TabletCellBundles", ConsistOf(ytv1.SavedBundle{Name: "default", TabletCellCount: 2}, ytv1.SavedBundle{Name: "sys", TabletCellCount: 1})),
			HaveField("Conditions", ContainElement(And(HaveField("Type", condition.Ready),
				HaveField("Message", And(ContainSubstring("WaitingForSnapshots"), ContainSubstring("could not write its snapshot"))))))))
		Expect(full.pods()).To(Equal(full.before))
		full.setFaults("")
	})

	It("takes only stateless groups, if the plan says so", func() { stateless.expectEnd("{ms}", "hp-0", "ds-0") })

	It("takes one component, after its pre-checks", func() { single.expectEnd("{ms hp}", "ds-0") })

	It("leaves an unhealthy cluster's masters and data alone until it is well", func() {
		Eventually(sick.renewed).WithTimeout(updateTimeout).Should(ConsistOf("hp-0", "ds-0"))
		Eventually(sick.status).Should(And(inState(ytv1.ClusterStateUpdateBlocked),
			haveCondition("UpdateIsPossible", metav1.ConditionFalse, "Failure", "//sys/lost_vital_chunks lists 1 chunks")))
		sick.expectEnd("{ms dnd}", "hp-0", "ds-0")
		sick.setFaults("")
	})

	It("rolls data nodes, and exec nodes that must drain first", func() { rolling.expectEnd("{ms hp ds sch ca}", "dnd-0", "dnd-1", "end-0", "end-1") })

	It("finishes a full update, and leaves the cluster as it was", func() {
		full.expectEnd("", slices.Collect(maps.Keys(full.before))...)
		Expect(tree(&full)).To(And(
			HaveKeyWithValue("//sys/tablet_cell_bundles/default/@tablet_cell_count", "2"), HaveKeyWithValue("//sys/@enable_safe_mode", "%false"),
			HaveKeyWithValue("//sys/@hydra_read_only", "%false"), Not(HaveKey("//sys/@disable_bundle_controller"))))
		Eventually(full.eventReasons).Should(ContainElements("UpdateStarted", "WaitingForSafeModeEnabled", "WaitingForSnapshots", "WaitingForMasterReady"))
	})

	It("updates the cluster that has recovered", func() { sick.expectEnd("", slices.Collect(maps.Keys(sick.before))...) })

	// This also shows that the operator's own writes have not made the masters look edited by hand.
	It("would have been told of a master that stops with no snapshot", func() {
		wronged = full.namespace
		full.kubectl("set", "image", "statefulset/ms", "ytserver=core:3", "--field-manager=ytsaurus-gone-wrong")
		Expect(standin.Breaches(ctx, sandbox.YTsaurusURL, full.namespace)).To(ContainElement(HaveField("Invariant", 1)))
	})
})

// nodes returns the fields of a group of two, with a location of each type given.
func nodes(locationTypes ...string) string {
	var locations string
	for _, kind := range locationTypes {
		locations += "{locationType: " + kind + ", path: /data/" + kind + "},"
	}
	return `instanceCount: 2, locations: [` + locations + `], volumeMounts: [{name: data, mountPath: /data}], volumes: [{name: data, emptyDir: {}}]`
}
