package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// world carries plans out on an observation, and plays pods, jobs and calls.
type world struct {
	*WithT
	Observed
	yt     *ytv1.Ytsaurus
	domain string
	last   Plan
	// history has what must happen once and in order: starts, restarts, job runs and deletions of workloads.
	history []string
	// called has the calls that succeeded.
	called []string
	// sick groups have no ready pods, and stuck jobs do not finish.
	sick, stuck map[string]bool
	// failing has the errors of calls, by how their names begin.
	failing map[string]error
	// crashAt is the write, counted in writes, before which a pass is cut short.
	writes, crashAt int
}

func newWorld(t *testing.T, yt *ytv1.Ytsaurus) *world {
	tokens := 0
	return &world{WithT: NewWithT(t), yt: yt, domain: "d", sick: map[string]bool{}, stuck: map[string]bool{}, failing: map[string]error{}, Observed: Observed{
		Records: map[string]*appsv1.ControllerRevision{}, StatefulSets: map[string]*appsv1.StatefulSet{}, Jobs: map[string]*batchv1.Job{},
		Deployments: map[string]*appsv1.Deployment{}, DaemonSets: map[string]*appsv1.DaemonSet{},
		ConfigMaps: map[string]*corev1.ConfigMap{}, Services: map[string]*corev1.Service{}, Secrets: map[string]*corev1.Secret{},
		Now: time.Unix(1e9, 0), NewToken: func() string { tokens++; return fmt.Sprint("token", tokens) },
	}}
}

func (w *world) plan() (Plan, error) {
	return Cluster(layout.Cluster{Ytsaurus: w.yt, Domain: w.domain}, w.Observed)
}

// settle runs passes until they change nothing, and returns what happened in them.
func (w *world) settle() []string {
	w.history, w.called = nil, nil
	for passes, quiet := 0, 0; quiet < 2; passes++ {
		w.Expect(passes).To(BeNumerically("<", 100), "the passes never come to rest")
		writes, calls := w.writes, len(w.called)
		w.pass()
		w.play()
		if quiet++; w.writes != writes || len(w.called) != calls {
			quiet = 0
		}
	}
	return w.history
}

// crashes counts a write, and reports whether the process dies before it.
func (w *world) crashes() bool {
	if w.writes++; w.writes != w.crashAt {
		return false
	}
	w.Outcomes, w.last.Calls = nil, nil
	return true
}

func (w *world) pass() {
	var err error
	w.last, err = w.plan()
	w.Expect(err).NotTo(HaveOccurred())
	status := w.yt.DeepCopy()
	set := func(conditions []metav1.Condition) {
		for _, c := range conditions {
			c.ObservedGeneration = w.yt.Generation
			since := w.Now
			if before := condition.Get(w.yt, c.Type); before != nil && before.Status == c.Status {
				since = before.LastTransitionTime.Time
			}
			condition.Set(status, since, c)
		}
	}
	for _, step := range w.last.Steps {
		for _, object := range step.Delete {
			if w.crashes() {
				return
			}
			w.remove(object)
		}
		for _, object := range step.Apply {
			if !w.put(object) {
				return
			}
		}
		if step.Roll != nil && !w.put(apply.Object{Object: step.Roll.To, Overwrite: []string{templatePath}}) {
			return
		}
		for _, object := range step.Then {
			if !w.put(object) {
				return
			}
		}
		set(step.Conditions)
		condition.Remove(status, step.Forget...)
	}
	w.last.Store(status, nil)
	set(w.last.Conditions)
	if component.Hash(status.Status) != component.Hash(w.yt.Status) && !w.crashes() {
		w.yt.Status = status.Status
	}
}

func (w *world) objects() []client.Object {
	return slices.Concat(inOrder(w.Records), inOrder(w.StatefulSets), inOrder(w.Deployments), inOrder(w.DaemonSets),
		inOrder(w.Jobs), inOrder(w.ConfigMaps), inOrder(w.Services), inOrder(w.Secrets))
}

func (w *world) remove(object client.Object) {
	switch name := object.GetName(); object.(type) {
	case *appsv1.ControllerRevision:
		delete(w.Records, name)
	case *appsv1.StatefulSet:
		delete(w.StatefulSets, name)
		w.history = append(w.history, "delete "+name)
	case *appsv1.Deployment:
		delete(w.Deployments, name)
		w.history = append(w.history, "delete "+name)
	case *appsv1.DaemonSet:
		delete(w.DaemonSets, name)
		w.history = append(w.history, "delete "+name)
	case *batchv1.Job:
		delete(w.Jobs, name)
	case *corev1.ConfigMap:
		delete(w.ConfigMaps, name)
	case *corev1.Service:
		delete(w.Services, name)
	default:
		w.Expect(object).To(BeNil(), "this kind is never deleted")
	}
}

// store writes an object if it differs, after keep has copied the kept fields into it. It reports false for a crash.
func store[P client.Object](w *world, objects map[string]P, object P, wanted apply.Object, event string, keep func(live P)) bool {
	live, exists := objects[object.GetName()]
	if exists && wanted.Overwrite == nil {
		if event = ""; keep != nil {
			keep(live)
		}
		if component.Hash(live) == component.Hash(object) {
			return true
		}
	}
	if w.crashes() {
		return false
	}
	objects[object.GetName()] = object
	if event != "" && exists {
		event = "re" + event
	}
	if event != "" {
		w.history = append(w.history, event)
	}
	return true
}

func (w *world) put(wanted apply.Object) bool {
	kept := func(path string) bool { return slices.Contains(wanted.Keep, path) }
	start := "start " + wanted.GetName()
	switch o := wanted.DeepCopyObject().(type) {
	case *appsv1.StatefulSet:
		return store(w, w.StatefulSets, o, wanted, start, func(live *appsv1.StatefulSet) {
			if kept(templatePath) {
				o.Spec.Template, o.Spec.UpdateStrategy = live.Spec.Template, live.Spec.UpdateStrategy
			}
		})
	case *appsv1.Deployment:
		return store(w, w.Deployments, o, wanted, start, func(live *appsv1.Deployment) {
			if kept(templatePath) {
				o.Spec.Template = live.Spec.Template
			}
		})
	case *appsv1.DaemonSet:
		o.Status.DesiredNumberScheduled = 1
		return store(w, w.DaemonSets, o, wanted, start, func(live *appsv1.DaemonSet) { o.Status = live.Status })
	case *batchv1.Job:
		return store(w, w.Jobs, o, wanted, "run "+o.Annotations[component.AnnotationReason], func(live *batchv1.Job) { o.Spec, o.Status = live.Spec, live.Status })
	case *appsv1.ControllerRevision:
		return store(w, w.Records, o, wanted, "", func(live *appsv1.ControllerRevision) { o.Data = live.Data })
	case *corev1.ConfigMap:
		return store(w, w.ConfigMaps, o, wanted, "", func(live *corev1.ConfigMap) {
			if kept("data") {
				o.Data = live.Data
			}
		})
	case *corev1.Secret:
		return store(w, w.Secrets, o, wanted, "", nil)
	default:
		return store(w, w.Services, o.(*corev1.Service), wanted, "", nil)
	}
}

// add stores an object that someone else made.
func (w *world) add(object client.Object) {
	w.put(apply.Object{Object: object})
	w.play()
}

func (w *world) play() {
	w.Pods = nil
	run := func(name string, replicas *int32, template corev1.PodTemplateSpec) {
		for i := range *replicas {
			pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i), Labels: template.Labels, Annotations: template.Annotations}}
			for _, c := range template.Spec.Containers {
				pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
					Name: c.Name, Ready: !w.sick[name] && !w.sick[c.Name], Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
				})
			}
			w.Pods = append(w.Pods, pod)
		}
	}
	for name, set := range w.StatefulSets {
		run(name, set.Spec.Replicas, set.Spec.Template)
	}
	for name, d := range w.Deployments {
		run(name, d.Spec.Replicas, d.Spec.Template)
	}
	for name, heater := range w.DaemonSets {
		if !w.sick[name] {
			heater.Status = appsv1.DaemonSetStatus{ObservedGeneration: heater.Generation, DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberAvailable: 1}
		}
	}
	for name, job := range w.Jobs {
		if !w.stuck[name] {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		}
	}

	outcomes := map[string]Outcome{}
	for _, call := range w.last.Calls {
		outcome := w.Outcomes[call.Name]
		if outcome.Digest != call.Digest || outcome.Err != nil {
			outcome = w.answer(call)
		}
		outcomes[call.Name] = outcome
	}
	w.Outcomes = outcomes
}

func (w *world) answer(call Call) Outcome {
	outcome := Outcome{Digest: call.Digest, Ended: true}
	for prefix, err := range w.failing {
		if strings.HasPrefix(call.Name, prefix) {
			outcome.Err = err
			return outcome
		}
	}
	if call.Name == updateIsPossible {
		outcome.Conditions = []metav1.Condition{condition.True(updateIsPossible, "HealthChecks", "")}
	}
	w.called = append(w.called, call.Name)
	return outcome
}

func (w *world) image(set string) string {
	return w.StatefulSets[set].Spec.Template.Spec.Containers[0].Image
}

func (w *world) reason(conditionType string) string { return condition.Get(w.yt, conditionType).Reason }
