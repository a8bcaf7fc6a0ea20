// Package simulation tests whole updates in milliseconds. It drives the real plan and the real
// calls against the stand-in's model of a cluster, which judges the invariants, with Kubernetes'
// part played in memory and a clock of its own.
package simulation

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/kube"
	"quintet.dev/shared/condition"
)

const (
	// A round takes a second. After patience rounds in which nothing happens, nothing will.
	cellDelay, patience = 2 * time.Second, 5
	maxRounds           = 1500
)

type sim struct {
	*WithT
	t    *testing.T
	name string
	now  time.Time

	objects, intents store
	version          int
	// history has had every change to the objects written to it.
	history   hash.Hash
	overrides *corev1.ConfigMap
	revisions map[string]string
	templates map[string]corev1.PodTemplateSpec
	// configs has the hashes of the configs that pods have seen.
	configs map[string]bool

	server  *standin.Server
	cluster *standin.Cluster
	// told is the version that the stand-in knows of.
	told     int
	operator *operator

	// sick workloads or pods are not ready, and the pods of lingering workloads do not stop.
	sick, lingering map[string]bool
	// By their reason: held jobs do not finish, and the pod of a dying one is lost once, after its effects.
	held, dying map[string]bool
	// unanswered matches the requests that fail, as "COMMAND PARAMETERS".
	unanswered *regexp.Regexp
	// crashAfter is asked after each of the operator's writes.
	crashAfter func(write string) bool
	// shuffle, if set, makes caches, calls and Kubernetes' controllers lag.
	shuffle *rand.Rand

	// log has all that happened, and writes the operator's writes, since [sim.forget].
	log, writes []string
	passes      int
}

// newSim has a cluster that is yet to start: [fixture.Cluster] with some YAML laid over its spec.
func newSim(t *testing.T, specs ...string) *sim {
	yt := fixture.Cluster()
	s := &sim{
		t: t, name: yt.Name, now: time.Unix(1e9, 0), objects: store{}, intents: store{}, history: sha256.New(),
		revisions: map[string]string{}, templates: map[string]corev1.PodTemplateSpec{}, configs: map[string]bool{},
		sick: map[string]bool{}, lingering: map[string]bool{}, held: map[string]bool{}, dying: map[string]bool{},
	}
	s.WithT = NewWithT(t).ConfigureWithFailHandler(func(message string, _ ...int) { t.Helper(); s.fail("%s", message) })
	s.server = standin.New(standin.Options{Now: func() time.Time { return s.now }, CellDelay: cellDelay})
	s.cluster = s.server.Start(yt.Namespace, yt.Name)
	yt.Spec.ConfigOverrides = &corev1.LocalObjectReference{Name: "overrides"}
	for _, spec := range specs {
		s.Expect(yaml.UnmarshalStrict([]byte(spec), &yt.Spec)).To(Succeed())
	}
	s.put(yt)
	s.restart()
	return s
}

// running is [newSim] once the cluster runs.
func running(t *testing.T, specs ...string) *sim {
	t.Helper()
	s := newSim(t, specs...)
	s.finish()
	s.forget()
	return s
}

func (s *sim) yt() *ytv1.Ytsaurus { return get[*ytv1.Ytsaurus](s.objects, s.name) }

func (s *sim) note(format string, args ...any) { s.log = append(s.log, fmt.Sprintf(format, args...)) }

func (s *sim) forget() { s.log, s.writes = nil, nil }

func (s *sim) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nin state %s; Ready says: %s\nafter:\n  %s", fmt.Sprintf(format, args...), s.state(), s.message(condition.Ready),
		strings.Join(s.log[max(0, len(s.log)-logLines()):], "\n  "))
}

func logLines() int {
	if testing.Verbose() {
		return 5000
	}
	return 60
}

// tell shows the stand-in what has changed, and fails on a breach of an invariant.
func (s *sim) tell() {
	if s.told != s.version {
		s.told = s.version
		s.cluster.Observe(standin.Objects{
			Ytsaurus: s.yt(), StatefulSets: list[*appsv1.StatefulSet](s.objects), Deployments: list[*appsv1.Deployment](s.objects),
			Pods: list[*corev1.Pod](s.objects), Jobs: list[*batchv1.Job](s.objects), ConfigMaps: list[*corev1.ConfigMap](s.objects),
		})
	}
	if err := s.cluster.Err(); err != nil {
		s.fail("%v", err)
	}
}

func (s *sim) play(job *batchv1.Job) error {
	described, err := kube.JobOf(s.yt(), job, func(name string) (map[string][]byte, error) {
		if secret := get[*corev1.Secret](s.objects, name); secret != nil {
			return secret.Data, nil
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return s.cluster.Play(described)
}

// round gives everyone one move, and reports whether anything happened.
func (s *sim) round() bool {
	version, noted := s.version, len(s.log)
	s.now = s.now.Add(time.Second)
	s.tell()
	if s.watch(); s.operator.woken {
		s.reconcile()
	} else {
		s.call()
	}
	if s.operator.dead {
		s.restart()
	}
	s.kubernetes()
	return s.version != version || len(s.log) != noted
}

// until plays rounds until a test passes, and reports whether it did before all came to rest.
func (s *sim) until(reached func() bool) bool {
	s.t.Helper()
	for rounds, quiet := 0, 0; quiet < patience; rounds++ {
		if reached() {
			return true
		}
		if rounds > maxRounds {
			s.fail("it never comes to rest")
		}
		if quiet++; s.round() {
			quiet = 0
		}
	}
	return false
}

// settle plays rounds until nothing happens.
func (s *sim) settle() {
	s.t.Helper()
	s.until(func() bool { return false })
}

// reach stops as soon as the status shows a state, before the work of that state.
func (s *sim) reach(state string) {
	s.t.Helper()
	if !s.until(func() bool { return s.state() == state }) {
		s.fail("it never reaches %s", state)
	}
}

// rest settles, and sits out the pauses after failed jobs.
func (s *sim) rest() {
	s.t.Helper()
	s.settle()
	for i := 0; i < 8 && !s.operator.alarm.IsZero(); i++ {
		s.now = s.operator.alarm
		s.settle()
	}
}

// finish expects the cluster to end Running, on the present spec, and writable.
func (s *sim) finish() {
	s.t.Helper()
	s.rest()
	s.Expect(s.state()).To(Equal("Running"))
	s.Expect(condition.IsTrue(s.yt(), condition.Ready)).To(BeTrue(), "it is Ready")
	s.Expect(s.yt().Status.ObservedGeneration).To(Equal(s.yt().Generation))
	s.Expect(s.cypress("//sys/@hydra_read_only")).To(Equal("%false"))
	s.expectSpec()
}

// expectSpec compares what runs with what a new cluster of this spec would consist of.
func (s *sim) expectSpec() {
	s.t.Helper()
	wanted, err := plan.Render(layout.Cluster{Ytsaurus: s.yt(), Domain: layout.DefaultDomain}, s.overrides)
	s.Expect(err).NotTo(HaveOccurred())
	for _, object := range wanted {
		key := keyOf(object)
		switch object := object.(type) {
		case *appsv1.StatefulSet, *appsv1.Deployment:
			s.Expect(s.objects).To(HaveKey(key))
			pods, template := s.podsOf(s.objects[key]), field(object, "spec.template").Interface().(corev1.PodTemplateSpec)
			s.Expect(len(pods)).To(BeEquivalentTo(field(object, "spec.replicas").Elem().Int()), "the pods of %s", key)
			for _, pod := range pods {
				s.Expect(component.Hash(pod.Spec)).To(Equal(component.Hash(template.Spec)), "pod %s has the spec's template", pod.Name)
				s.Expect(pod.Annotations).To(Equal(template.Annotations), "pod %s has the spec's config", pod.Name)
			}
		case *corev1.ConfigMap:
			if object.Name == object.Labels[layout.LabelGroup]+"-config" {
				s.Expect(maps.Equal(get[*corev1.ConfigMap](s.objects, object.Name).Data, object.Data)).To(BeTrue(), "%s is the spec's", key)
			}
		}
	}
}

// edit lays YAML over the spec. A list's items are laid over those in their places.
func (s *sim) edit(spec string) {
	s.note("edit %s", spec)
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) {
		if strings.Contains(spec, "updatePlan") {
			yt.Spec.UpdatePlan = nil
		}
		s.Expect(yaml.UnmarshalStrict([]byte(spec), &yt.Spec)).To(Succeed())
	})
}

// override replaces the overrides' ConfigMap.
func (s *sim) override(data map[string]string) {
	s.note("override %v", data)
	s.version++
	s.overrides = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "overrides", ResourceVersion: fmt.Sprint(s.version)}, Data: data}
	s.operator.woken = true
}

func (s *sim) annotate(key, value string) {
	s.note("annotate %s=%s", key, value)
	change(s, s.yt(), func(yt *ytv1.Ytsaurus) { metav1.SetMetaDataAnnotation(&yt.ObjectMeta, key, value) })
}

// faults replaces the stand-in's faults.
func (s *sim) faults(names ...string) { s.annotate(standin.FaultsAnnotation, strings.Join(names, ",")) }

// deleteOutdated does a user's part in an on-delete update: it deletes one old pod of each group that can spare it.
func (s *sim) deleteOutdated() (deleted bool) {
	for _, set := range list[*appsv1.StatefulSet](s.objects) {
		pods := s.podsOf(set)
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return revisionOf(pod) != set.Status.UpdateRevision })
		if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType && set.Status.ObservedGeneration == set.Generation && i >= 0 {
			s.stop(pods[i])
			deleted = true
		}
	}
	return deleted
}

// stateOf is the step of a cluster that is updating, and else its state.
func stateOf(yt *ytv1.Ytsaurus) string {
	if yt.Status.State == ytv1.ClusterStateUpdating {
		return string(yt.Status.UpdateStatus.State)
	}
	return string(yt.Status.State)
}

func (s *sim) state() string { return stateOf(s.yt()) }

// logged returns the rest of each line of the log that begins with a word: "state", "start", "stop", "ran" or "failed".
func (s *sim) logged(word string) []string {
	var found []string
	for _, line := range s.log {
		if rest, ok := strings.CutPrefix(line, word+" "); ok {
			found = append(found, rest)
		}
	}
	return found
}

// count returns how often a line is in the log.
func (s *sim) count(line string) int {
	return len(s.log) - len(slices.DeleteFunc(slices.Clone(s.log), func(other string) bool { return other == line }))
}

func (s *sim) message(conditionType string) string {
	if c := condition.Get(s.yt(), conditionType); c != nil {
		return c.Message
	}
	return ""
}

// cypress returns a node's value as YSON, or "" if there is none.
func (s *sim) cypress(path string) string { return s.cluster.Tree()[path] }

func (s *sim) image(pod string) string {
	s.t.Helper()
	s.Expect(s.objects).To(HaveKey("Pod " + pod))
	return get[*corev1.Pod](s.objects, pod).Spec.Containers[0].Image
}

func TestMain(m *testing.M) {
	// Planning makes much garbage and keeps little.
	debug.SetGCPercent(400)
	m.Run()
}
