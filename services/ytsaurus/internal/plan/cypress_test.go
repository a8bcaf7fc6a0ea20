package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

const (
	patchRecord = "yt-cypress-patch"
	somePatch   = `{"//home"=[{op=add;path="/@motd";value=hello}]}`

	mounts  = `volumeMounts: [{name: d, mountPath: /d}], volumes: [{name: d, emptyDir: {}}]`
	storage = `
dataNodes: [{instanceCount: 1, locations: [{locationType: ChunkStore, path: /d/chunks}], ` + mounts + `}]
tabletNodes: [{instanceCount: 1}]
`
)

func (w *world) override(data map[string]string) {
	w.yt.Spec.ConfigOverrides = &corev1.LocalObjectReference{Name: "mine"}
	w.Overrides = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "mine", ResourceVersion: fmt.Sprint(w.writes + 1)}, Data: data}
}

func (w *world) patchVersion() string {
	return w.ConfigMaps[patchRecord].Annotations[component.AnnotationOverridesVersion]
}

func runningWith(t *testing.T, spec string) *world {
	w := newWorld(t, fixture.Edited(spec))
	w.settle()
	w.Expect(w.last.Blocker).NotTo(HaveOccurred())
	return w
}

func TestCallsAreMadeOnceAndNoneAtRest(t *testing.T) {
	w := running(t)
	w.Expect(w.called).To(Equal([]string{patchApplied, updateIsPossible}))
	w.Expect(w.last.Calls).To(BeEmpty())

	t.Log("a new generation is checked again, and is not Running until it passes")
	w.yt.Generation++
	w.failing[updateIsPossible] = errors.New("2 vital chunks are lost")
	w.settle()
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStatePreparing))
	w.Expect(w.last.Blocker).To(MatchError("the health check: 2 vital chunks are lost"))
	w.Expect(w.reason("YtsaurusClientReady")).To(Equal("Pending"))
	clear(w.failing)
	w.settle()
	w.Expect(w.called).To(Equal([]string{updateIsPossible}))
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
}

func TestAnEphemeralClusterThatNeedsNoMasterGetsNoCall(t *testing.T) {
	w := runningWith(t, storage+"ephemeralCluster: true\nprimaryMasters: {minReadyInstanceCount: 0}")
	w.Expect(w.called).To(BeEmpty())
	w.Expect(w.ConfigMaps).To(HaveKey(patchRecord))
}

func TestTheOverridesVersionIsRecordedAfterThePatchIsApplied(t *testing.T) {
	w := running(t)
	before := w.ConfigMaps[patchRecord].Data[patchKey]
	w.override(map[string]string{patchKey: somePatch})
	w.failing[patchApplied] = errors.New("denied")
	w.settle()
	w.Expect(w.reason(patchApplied)).To(Equal("PatchApplyFailed"))
	w.Expect(w.last.Blocker).To(MatchError("the Cypress patch: denied"))
	w.Expect(w.patchVersion()).To(BeEmpty())

	clear(w.failing)
	w.settle()
	w.Expect(w.patchVersion()).To(Equal(w.Overrides.ResourceVersion))
	w.Expect(w.ConfigMaps[patchRecord].Data).To(And(HaveKeyWithValue(patchKey, ContainSubstring("motd")), HaveKeyWithValue("previous-"+patchKey, before)))
}

func TestACrashLosesNoPatch(t *testing.T) {
	for crash := 1; crash <= 6; crash++ {
		w := running(t)
		w.override(map[string]string{patchKey: somePatch})
		w.crashAt = w.writes + crash
		w.settle()
		w.Expect(w.called).To(ContainElement(patchApplied), "write %d", crash)
		w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
	}
}

func TestAServersPatchIsCurrentOnlyFromInitialization(t *testing.T) {
	const key = "yt-master-" + patchKey
	w := running(t)
	w.override(map[string]string{key: somePatch})
	w.settle()
	motd := ContainSubstring("motd")
	w.Expect(w.ConfigMaps[patchRecord].Data).To(And(HaveKeyWithValue(key, Not(motd)), HaveKeyWithValue(patchKey, Not(motd)),
		HaveKeyWithValue("yt-master-pending-"+patchKey, motd), HaveKeyWithValue("pending-"+patchKey, motd)))

	w = newWorld(t, fixture.Cluster())
	w.sick["hp"] = true
	w.settle()
	w.override(map[string]string{key: somePatch})
	clear(w.sick)
	w.Expect(w.settle()).To(ConsistOf("run InitJob"))
	w.Expect(w.ConfigMaps[patchRecord].Data).To(And(HaveKeyWithValue(patchKey, motd), Not(HaveKey("pending-"+patchKey))))
}

func TestOverrides(t *testing.T) {
	const master = "ytserver-master.yson"
	for name, tc := range map[string]struct {
		data             map[string]string
		blocked, problem string
	}{
		"report 4: an empty one is no change": {data: map[string]string{master: "{}"}},
		"report 4: nor is an equal value":     {data: map[string]string{master: "{rpc_port=9010}"}},
		"another value needs an update":       {map[string]string{master: "{rpc_port=1}"}, "{ms}", "{ms} must restart"},
		"for the one group that it names":     {map[string]string{"yt-discovery-config--ytserver-discovery.yson": "{a=1}"}, "{ds}", "{ds} must restart"},
		"report 3: a syntax error is named":   {map[string]string{master: "{\na=;}"}, "", "ConfigMap mine: key ytserver-master.yson: line 2"},
		"report 3: in a patch too":            {map[string]string{patchKey: "{\n\na=;}"}, "", "ConfigMap mine: key cypress-patch.yson: line 3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t)
			config := w.ConfigMaps["yt-master-config"].Data
			w.override(tc.data)
			delete(w.ConfigMaps, "yt-master-config")
			w.Expect(w.settle()).To(BeEmpty())
			w.Expect(w.ConfigMaps["yt-master-config"].Data).To(Equal(config))
			w.Expect(w.last.Blocked).To(Equal(tc.blocked))
			if tc.problem == "" {
				w.Expect(w.last.Blocker).NotTo(HaveOccurred())
			} else {
				w.Expect(condition.AsProblem(w.last.Blocker)).To(And(HaveField("Stalled", true), HaveField("Message", ContainSubstring(tc.problem))))
			}
		})
	}
}

func TestAGroupDoesNotStartWithoutItsOverride(t *testing.T) {
	w := newWorld(t, fixture.Cluster())
	w.override(map[string]string{"ytserver-discovery.yson": "{"})
	w.Expect(w.settle()).To(And(ContainElement("start hp"), Not(ContainElement("start ds"))))
	w.override(map[string]string{"ytserver-discovery.yson": "{mine=1}"})
	w.Expect(w.settle()).To(ConsistOf("start ds"))
	w.Expect(w.ConfigMaps["yt-discovery-config"].Data).To(ContainElement(ContainSubstring("mine=1")))
}

// Report 7.
func TestTableJobsWaitForAHealthyBundle(t *testing.T) {
	const job = "yt-queue-agent-init-job-qa-state"
	w := newWorld(t, fixture.Edited(storage+"queueAgents: {instanceCount: 1}"))
	w.failing["bundle health"] = errors.New("its health is failed")
	w.settle()
	w.Expect(w.Jobs).NotTo(HaveKey(job))
	w.Expect(w.last.Blocker).To(MatchError("QueueAgent: the wait for tablet cell bundle sys: its health is failed"))
	clear(w.failing)
	w.settle()
	w.Expect(w.Jobs).To(HaveKey(job))
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
	w.Expect(w.last.Calls).To(BeEmpty())
}

func TestLaterEditsHaveAnEffect(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"MediaCreated": func(w *world) { w.yt.Spec.DataNodes[0].Locations[0].Medium = "ssd" },
		"bundlesTabletNodeInitCompleted": func(w *world) {
			w.yt.Spec.Bootstrap = fixture.Edited(`bootstrap: {tabletCellBundles: {sys: {tabletCellCount: 3}}}`).Spec.Bootstrap
		},
		"queueAgentInitCompleted": func(w *world) { w.yt.Spec.QueueAgents.InstanceCount = 2 },
		"AdminCredentialsApplied": func(w *world) {
			w.Admin = &corev1.Secret{Data: map[string][]byte{"login": []byte("admin"), "password": []byte("late")}}
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := runningWith(t, storage+"queueAgents: {instanceCount: 1}")
			edit(w)
			w.Expect(w.settle()).To(BeEmpty())
			w.Expect(w.called).To(ConsistOf(want))
			w.Expect(condition.IsTrue(w.yt, want)).To(BeTrue())
		})
	}
}

func TestAdminCredentialsAreAppliedOnlyWhenTheyChange(t *testing.T) {
	w := running(t)
	w.Admin = &corev1.Secret{Data: map[string][]byte{"login": []byte("admin"), "password": []byte("first")}}
	clear(w.Secrets["yt-client-secret"].Annotations)
	w.settle()
	w.Expect(w.called).To(BeEmpty(), "with no digest, as after adoption, the password may since have been changed in the cluster")
	w.Admin.Data["password"] = []byte("second")
	w.settle()
	w.Expect(w.called).To(ConsistOf("AdminCredentialsApplied"))
	w.Expect(fmt.Sprint(w.yt.Status, slices.Collect(maps.Values(w.Secrets["yt-client-secret"].Annotations)))).NotTo(ContainSubstring("second"))
}
