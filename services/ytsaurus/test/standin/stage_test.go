package standin_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

const configHash = "ytsaurus.tech/config-hash"

// stage is a running cluster whose operator is a script.
type stage struct {
	*WithT
	*standin.Cluster
	standin.Objects
	t      *testing.T
	client *ytclient.Client
	now    time.Time
	uids   int
	// blind is set while the cluster skips instants.
	blind bool
}

func newStage(t *testing.T) *stage {
	s := &stage{WithT: NewWithT(t), t: t, now: time.Unix(1e9, 0)}
	server := standin.New(standin.Options{CellDelay: time.Second, Now: func() time.Time { return s.now }})
	s.Cluster, s.client = server.Start("ns", "first"), server.Client(rig.Token)
	s.Ytsaurus = fixture.Edited(`{primaryMasters: {instanceCount: 3}, secondaryMasters: [{cellTag: 2}], schedulers: {instanceCount: 1},
		tabletNodes: [{instanceCount: 1}], dataNodes: [{instanceCount: 3}], execNodes: [{instanceCount: 2}]}`)
	s.Ytsaurus.Generation = 1
	s.Claims = []*corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data-ms-0", UID: "claim"}}}
	s.add(layout.Master, "", 3)
	s.add(layout.Master, "2", 0)
	s.add(layout.HTTPProxy, "", 1)
	s.add(layout.TabletNode, "", 1)
	s.add(layout.DataNode, "", 3)
	s.add(layout.ExecNode, "", 2)
	s.add(layout.Kind{Name: "scheduler", Short: "sch"}, "", 1)
	s.play("pods; job CellsInitialization; job ClusterInitialization")
	s.Expect(s.Play(standin.Job{Name: "yt-client-init-job-user", Token: rig.Token})).To(Succeed())
	s.Expect(cypress.Bundles(nil, 1).Apply(t.Context(), s.client, "")).To(Succeed())
	s.play("wait; migrate; publish; state Running")
	return s
}

func (s *stage) add(kind layout.Kind, name string, replicas int32) {
	g := layout.Cluster{Ytsaurus: s.Ytsaurus}.Group(kind, name, nil)
	s.StatefulSets = append(s.StatefulSets, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: g.StatefulSet()},
		Spec: appsv1.StatefulSetSpec{
			Replicas:       &replicas,
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0))}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: g.Labels(), Annotations: map[string]string{configHash: "old"}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "core:1"}}},
			},
		},
	})
	s.ConfigMaps = append(s.ConfigMaps, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: g.Stem() + "-config", Annotations: map[string]string{configHash: "old"}},
		Data:       map[string]string{"ytserver-" + kind.Name + ".yson": "{}"},
	})
}

func (s *stage) index(name string) int {
	return slices.IndexFunc(s.StatefulSets, func(set *appsv1.StatefulSet) bool { return set.Name == name })
}

func (s *stage) set(name string) *appsv1.StatefulSetSpec { return &s.StatefulSets[s.index(name)].Spec }

func (s *stage) ok(err error) { s.ExpectWithOffset(1, err).To(Succeed()) }

func (s *stage) number(text string) *int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	s.ok(err)
	return new(int32(n))
}

// pods does all at once what the StatefulSets ask for, or replaces only the named pods.
func (s *stage) pods(only ...string) {
	var pods []*corev1.Pod
	for _, set := range s.StatefulSets {
		for ordinal := range *set.Spec.Replicas {
			name, template := fmt.Sprint(set.Name, "-", ordinal), set.Spec.Template.DeepCopy()
			if i := slices.IndexFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 && !slices.Contains(only, name) {
				pod, roll := s.Pods[i], set.Spec.UpdateStrategy.RollingUpdate
				current := pod.Spec.Containers[0].Image == template.Spec.Containers[0].Image && pod.Annotations[configHash] == template.Annotations[configHash]
				if current || len(only) > 0 || roll == nil || ordinal < *roll.Partition {
					pods = append(pods, pod)
					continue
				}
			}
			s.uids++
			template.Name, template.UID = name, types.UID(strconv.Itoa(s.uids))
			pods = append(pods, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			}})
		}
	}
	s.Pods = pods
}

func execNode(ordinal string) string {
	return "//sys/exec_nodes/end-" + ordinal + ".exec-nodes.ns.svc.cluster.local:9029"
}

func (s *stage) get(path string) string {
	v, err := s.client.Get(s.t.Context(), path)
	s.ok(err)
	return yson.Compact(v)
}

func (s *stage) list(path string) []ytclient.Item {
	items, err := s.client.List(s.t.Context(), path)
	s.ok(err)
	return items
}

func (s *stage) health() metav1.Condition {
	conditions := cypress.CheckHealth(s.t.Context(), s.client, []cypress.MasterCell{{MinReady: 3}})
	return conditions[len(conditions)-1]
}

func (s *stage) masters(reason string) error {
	job := rig.MastersJob(reason)
	job.Facts.SecondaryTags = []int{2}
	return s.Play(job)
}

// play runs lines with "; " between. The cluster observes after each, and before each call.
func (s *stage) play(script string) {
	for line := range strings.SplitSeq(script, "; ") {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if write := s.writes(rest)[verb]; write != nil {
			if write(); !s.blind {
				s.Observe(s.Objects)
			}
			continue
		}
		s.Observe(s.Objects)
		s.Expect(s.calls(rest)).To(HaveKey(verb))
		s.calls(rest)[verb]()
	}
	s.Observe(s.Objects)
}

// writes are the lines that change objects.
func (s *stage) writes(rest string) map[string]func() {
	yt := s.Ytsaurus
	name, value, _ := strings.Cut(rest, " ")
	return map[string]func(){
		"spec": func() {
			yt.Generation++
			s.ok(yaml.UnmarshalStrict([]byte(rest), &yt.Spec))
		},
		"state": func() {
			yt.Status.State, yt.Status.ObservedGeneration = ytv1.ClusterState(rest), yt.Generation
		},
		"faults": func() { yt.Annotations = map[string]string{standin.FaultsAnnotation: rest} },
		"save": func() {
			count := int(*s.number(rest))
			yt.Status.UpdateStatus.TabletCellBundles = []ytv1.SavedBundle{{Name: "default", TabletCellCount: count}, {Name: "sys", TabletCellCount: count}}
		},
		"lose":      func() { yt.Status = ytv1.YtsaurusStatus{} },
		"scale":     func() { s.set(name).Replicas = s.number(value) },
		"partition": func() { s.set(name).UpdateStrategy.RollingUpdate.Partition = s.number(value) },
		"image":     func() { s.set(name).Template.Spec.Containers[0].Image = "core:2" },
		"on-delete": func() {
			s.set(name).UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
		},
		"config": func() {
			m := s.ConfigMaps[s.index(name)]
			for file := range m.Data {
				m.Data[file] = "{" + value + "}"
			}
			m.Annotations[configHash] = "new"
		},
		"rehash": func() { s.set(name).Template.Annotations[configHash] = "new" },
		"by-hand": func() {
			s.StatefulSets[s.index(name)].ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{}}`)}}}
		},
		"restore": func() {
			s.StatefulSets[s.index(name)].ManagedFields, s.set(name).Template.Spec.Containers[0].Image = nil, "core:1"
		},
		"pods":    func() { s.pods(strings.Fields(rest)...) },
		"unclaim": func() { s.Claims = nil },
		"start-job": func() {
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{UID: types.UID(rest)}}
			job.Spec.Template.Labels = map[string]string{layout.LabelKind: "yt-master-init-job"}
			s.Jobs = append(s.Jobs, job)
		},
	}
}

// calls are the lines that reach the cluster itself.
func (s *stage) calls(rest string) map[string]func() {
	ctx := s.t.Context()
	set := func(path, text string) {
		v, err := yson.Parse(text)
		s.ok(err)
		s.ok(s.client.Set(ctx, path, v))
	}
	path, value, _ := strings.Cut(rest, " ")
	return map[string]func(){
		"wait":    func() { s.now = s.now.Add(time.Second) },
		"health":  func() { s.health() },
		"set":     func() { set(path, value) },
		"remove":  func() { s.ok(s.client.Remove(ctx, path)) },
		"publish": func() { set("//sys/clusters/yt", s.get("//sys/@cluster_connection")) },
		"job":     func() { s.ok(s.masters(rest)) },
		"try":     func() { s.Expect(s.masters(rest)).NotTo(Succeed()) },
		// It fails on a sick bundle, which the judge is to notice.
		"migrate": func() { _ = s.Play(standin.Job{Name: "yt-scheduler-init-job-op-archive", Token: rig.Token}) },
		"fence":   func() { set(execNode(path)+"/@disable_scheduler_jobs", value) },
		"slots":   func() { s.get(execNode(path) + "/@resource_usage/user_slots") },
		"counters": func() {
			for _, counter := range []string{"lost_vital", "quorum_missing", "parity_missing", "data_missing", "unsafely_placed"} {
				s.get("//sys/" + counter + "_chunks/@count")
			}
		},
		"remove-cells": func() {
			for _, cell := range s.list("//sys/tablet_cells") {
				s.ok(s.client.Remove(ctx, "//sys/tablet_cells/"+cell.Name))
			}
		},
		"make-cells": func() {
			for _, bundle := range []string{"default", "sys"} {
				s.ok(s.client.CreateObject(ctx, "tablet_cell", yson.Dict{"tablet_cell_bundle": yson.String(bundle)}.Map()))
			}
		},
	}
}
