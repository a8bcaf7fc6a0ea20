package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

const (
	compute = "schedulers: {instanceCount: 1}\ncontrollerAgents: {instanceCount: 1}\nqueryTrackers: {instanceCount: 1}\n"
	withUI  = "ui: {instanceCount: 1, image: ui}\n"
	heating = "clusterFeatures: {enableImageHeater: true}\n"
)

func (w *world) namesWith(text string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(byName(w.objects()))), func(name string) bool { return !strings.Contains(name, text) })
}

func TestIndependentComponentsStartTogether(t *testing.T) {
	w := newWorld(t, fixture.Edited(storage+compute+withUI+"cypressProxies: {instanceCount: 1}"))
	w.sick["ms"] = true
	w.Expect(w.settle()).To(ConsistOf("start ms", "start cyp"))
	for _, title := range []string{"HttpProxy", "DataNode", "Scheduler", "UI"} {
		w.Expect(condition.Get(w.yt, title+"Ready").Message).To(Equal("waits for Master"))
	}

	w.sick = map[string]bool{"tnd": true}
	for w.StatefulSets["hp"] == nil {
		w.history = nil
		w.pass()
		w.play()
	}
	w.Expect(w.history).To(ConsistOf("start hp", "start ds", "start dnd", "start tnd", "start sch", "start ca"))
	w.Expect(w.settle()).To(And(ContainElement("start ytsaurus-ui-deployment"), Not(ContainElement("start qt"))))
	w.Expect(condition.Get(w.yt, "QueryTrackerReady").Message).To(Equal("waits for TabletNode"))
	w.Expect(w.last.Blocker).To(MatchError(HavePrefix("TabletNode: 0 of 1 pods")))

	clear(w.sick)
	w.Expect(w.settle()).To(ContainElement("start qt"))
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
}

func TestTheHeaterHoldsBackOnlyANewCluster(t *testing.T) {
	w := newWorld(t, fixture.Edited(heating))
	w.sick["ih-ds"] = true
	w.Expect(w.settle()).To(ConsistOf("start ih-ds"))
	w.Expect(w.last.Blocker).To(MatchError(ContainSubstring("images are being pulled by ih-ds")))
	clear(w.sick)
	w.Expect(w.settle()).To(Equal(firstRun))

	w.sick["ih-ds"], w.DaemonSets["ih-ds"].Status.NumberAvailable = true, 0
	w.settle()
	w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
	w.Expect(condition.IsTrue(w.yt, heaterComplete)).To(BeFalse())

	w.yt.Spec.ClusterFeatures = nil
	w.Expect(w.settle()).To(ConsistOf("delete ih-ds"))
	w.Expect(w.yt.Status.Conditions).NotTo(ContainElement(HaveField("Type", HavePrefix("ImageHeater"))))
}

// Report 8.
func TestJobsRunTheImageOfTheMasters(t *testing.T) {
	w := runningWith(t, withUI+"primaryMasters: {image: masters}")
	w.Expect(w.Jobs).To(And(HaveLen(3), HaveEach(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "masters"))))))
}

func TestOnlyAMastersSidecarMayBeSick(t *testing.T) {
	const sidecar = `sidecars: ["{name: helper, image: h}"]`
	noTrackers, _, _ := strings.Cut(compute, "query")
	w := runningWith(t, noTrackers+"primaryMasters: {"+sidecar+"}\n"+
		"execNodes: [{instanceCount: 1, locations: [{locationType: ChunkCache, path: /d/a}, {locationType: Slots, path: /d/b}], "+mounts+", "+sidecar+"}]")
	w.sick["helper"] = true
	w.settle()
	w.Expect([]string{w.reason("MasterReady"), w.reason("ExecNodeReady")}).To(Equal([]string{"Ready", "Started"}))
}

func TestAStatelessGroupIsPrunedWithOrWithoutItsRecord(t *testing.T) {
	for _, recorded := range []bool{true, false} {
		w := runningWith(t, withUI+`httpProxies: [{}, {role: spare, instanceCount: 1}]`)
		w.yt.Spec.HTTPProxies, w.yt.Spec.UI = w.yt.Spec.HTTPProxies[:1], nil
		if !recorded {
			clear(w.Records)
		}
		w.StatefulSets["ms"].Labels["app.kubernetes.io/component"] = "yt-http-proxy-spare"
		w.Expect(w.settle()).To(ConsistOf("delete hp-spare", "delete ytsaurus-ui-deployment"))
		w.Expect(w.namesWith("spare")).To(BeEmpty())
		w.Expect(w.namesWith("-ui")).To(ConsistOf("Secret yt-ui-secret"))
		w.Expect(condition.Get(w.yt, "UIReady")).To(BeNil())
	}
}

func TestABalancerGoesWithItsServiceType(t *testing.T) {
	w := runningWith(t, `rpcProxies: [{instanceCount: 1, serviceType: NodePort}]`)
	w.Expect(w.Services).To(HaveKey("rpc-proxies-lb"))
	w.yt.Spec.RPCProxies[0].ServiceType = fixture.Edited(`rpcProxies: [{}]`).Spec.RPCProxies[0].ServiceType
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.Services).To(And(HaveKey("rpc-proxies"), Not(HaveKey("rpc-proxies-lb"))))
}

// Report 2.
func TestAGroupWithDataIsPrunedOnlyOnceItHasNoPods(t *testing.T) {
	w := runningWith(t, storage)
	groups, before := w.yt.Spec.TabletNodes, w.namesWith("tablet-node")
	w.yt.Spec.TabletNodes = nil
	w.Expect(w.settle()).To(BeEmpty())
	w.Expect(w.namesWith("tablet-node")).To(ConsistOf(before))
	w.Expect(w.last.Blocker).To(MatchError(ContainSubstring("TabletNode left the spec but may hold data")))

	w.yt.Spec.TabletNodes, groups[0].InstanceCount = groups, 0
	w.Expect(w.settle()).To(BeEmpty())
	w.yt.Spec.TabletNodes = nil
	w.Expect(w.settle()).To(ConsistOf("delete tnd"))
	w.Expect(w.namesWith("tablet-node")).To(BeEmpty())
}

// foreign returns a running cluster as ytsaurus-k8s-operator would leave it.
func foreign(t *testing.T) *world {
	w := running(t)
	clear(w.Records)
	for _, object := range w.objects() {
		maps.DeleteFunc(object.GetAnnotations(), func(key, _ string) bool { return strings.HasPrefix(key, "quintet.dev/") })
	}
	for _, set := range w.StatefulSets {
		set.Spec.Template.Spec.InitContainers[0].Command[2] = "their script"
	}
	w.ConfigMaps[userJobFiles].Data["init-job-script.sh"] = "their script"
	return w
}

func TestAdoption(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after      func(*ytv1.YtsaurusSpec)
		blocked, templates string
	}{
		"finds nothing to do":          {templates: "AsWritten"},
		"keeps a pending image":        {before: func(s *ytv1.YtsaurusSpec) { s.Discovery.Image = new("next") }, blocked: "{ds}", templates: "AsWritten"},
		"and a pending config":         {before: func(s *ytv1.YtsaurusSpec) { s.PrimaryMasters.MaxSnapshotCountToKeep = new(3) }, blocked: "{ms}", templates: "AsWritten"},
		"until the spec is taken back": {before: func(s *ytv1.YtsaurusSpec) { s.CoreImage = "next" }, after: func(s *ytv1.YtsaurusSpec) { s.CoreImage = "core:1" }, templates: "AsWritten"},
		"only reports older drift":     {before: func(s *ytv1.YtsaurusSpec) { s.Discovery.NodeSelector = map[string]string{"a": "b"} }, templates: "OlderThanSpec"},
		"but sees a later change":      {after: func(s *ytv1.YtsaurusSpec) { s.Discovery.NodeSelector = map[string]string{"a": "b"} }, blocked: "{ds}", templates: "AsWritten"},
	} {
		t.Run(name, func(t *testing.T) {
			w := foreign(t)
			config := w.ConfigMaps["yt-master-config"].Data
			for _, edit := range []func(*ytv1.YtsaurusSpec){tc.before, tc.after} {
				if edit != nil {
					edit(&w.yt.Spec)
				}
				w.Expect(w.settle()).To(BeEmpty())
				w.Expect(w.called).To(BeEmpty())
			}
			w.Expect(w.last.Blocked).To(Equal(tc.blocked))
			w.Expect(w.reason("PodTemplatesIntact")).To(Equal(tc.templates))
			w.Expect(w.ConfigMaps["yt-master-config"].Data).To(Equal(config))
		})
	}
}

func TestAnAdoptedJobRunsOurScriptForANewToken(t *testing.T) {
	w := foreign(t)
	w.settle()
	w.Secrets["yt-client-secret"].Data[component.TokenKey] = []byte("mine")
	w.Expect(w.settle()).To(ConsistOf("run InitJob"))
	w.Expect(w.ConfigMaps[userJobFiles].Data).NotTo(ContainElement("their script"))
}

func TestARecordIsReplacedSafelyAfterTheOriginalUpdatedItsGroup(t *testing.T) {
	for crash := range 5 {
		w := running(t)
		w.yt.Spec.Discovery.Image = new("next")
		set := w.StatefulSets["ds"]
		delete(set.Annotations, AnnotationTemplateHash)
		for _, containers := range [][]corev1.Container{set.Spec.Template.Spec.InitContainers, set.Spec.Template.Spec.Containers} {
			for i := range containers {
				containers[i].Image = "next"
			}
		}
		w.crashAt = w.writes + crash
		w.Expect(w.settle()).To(BeEmpty())
		w.Expect(w.last.State).To(Equal(ytv1.ClusterStateRunning))
		w.Expect(w.namesWith("discovery-applied")).To(ConsistOf("ControllerRevision yt-discovery-applied-2"))

		delete(w.StatefulSets, "ds")
		w.Expect(w.settle()).To(ConsistOf("start ds"))
		w.Expect(w.image("ds")).To(Equal("next"))
	}
}
