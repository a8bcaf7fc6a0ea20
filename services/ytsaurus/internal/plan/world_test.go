package plan

import (
	"fmt"
	"slices"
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

// world carries plans out on an observation, and plays pods and jobs.
type world struct {
	*WithT
	Observed
	yt   *ytv1.Ytsaurus
	last Plan
	// history has what must happen once and in order: starts, restarts and job runs.
	history []string
	// sick groups have no ready pods, and stuck jobs do not finish.
	sick, stuck map[string]bool
	// crashAt is the write, counted in writes, before which a pass is cut short.
	writes, crashAt int
}

func newWorld(t *testing.T, yt *ytv1.Ytsaurus) *world {
	tokens := 0
	return &world{WithT: NewWithT(t), yt: yt, sick: map[string]bool{}, stuck: map[string]bool{}, Observed: Observed{
		Records: map[string]*appsv1.ControllerRevision{}, StatefulSets: map[string]*appsv1.StatefulSet{}, Jobs: map[string]*batchv1.Job{},
		ConfigMaps: map[string]*corev1.ConfigMap{}, Services: map[string]*corev1.Service{}, Secrets: map[string]*corev1.Secret{},
		Now: time.Unix(1e9, 0), NewToken: func() string { tokens++; return fmt.Sprint("token", tokens) },
	}}
}

func (w *world) plan() (Plan, error) {
	return Cluster(layout.Cluster{Ytsaurus: w.yt, Domain: "d"}, w.Observed)
}

// settle runs more passes than any start needs, and returns what happened in them.
func (w *world) settle() []string {
	w.history = nil
	for range 22 {
		w.pass()
		w.play()
	}
	return w.history
}

func (w *world) crashes() bool {
	w.writes++
	return w.writes == w.crashAt
}

func (w *world) pass() {
	var err error
	w.last, err = w.plan()
	w.Expect(err).NotTo(HaveOccurred())
	status := w.yt.DeepCopy()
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
		condition.Set(status, w.Now, step.Conditions...)
		condition.Remove(status, step.Forget...)
	}
	status.Status.State = w.last.State
	condition.Set(status, w.Now, w.last.Conditions...)
	if !slices.Equal(status.Status.Conditions, w.yt.Status.Conditions) && !w.crashes() {
		w.yt.Status = status.Status
	}
}

func (w *world) remove(object client.Object) {
	switch name := object.GetName(); object.(type) {
	case *appsv1.ControllerRevision:
		delete(w.Records, name)
	case *appsv1.StatefulSet:
		delete(w.StatefulSets, name)
	case *batchv1.Job:
		delete(w.Jobs, name)
	case *corev1.ConfigMap:
		delete(w.ConfigMaps, name)
	case *corev1.Service:
		delete(w.Services, name)
	}
}

// store writes an object, unless it exists and is to be kept. It reports false for a crash.
func store[P client.Object](w *world, objects map[string]P, object P, wanted apply.Object, event string) bool {
	_, exists := objects[object.GetName()]
	if exists && wanted.Keep != nil && wanted.Overwrite == nil {
		return true
	}
	if (!exists || wanted.Overwrite != nil) && w.crashes() {
		return false
	}
	objects[object.GetName()] = object
	if event != "" {
		w.history = append(w.history, event)
	}
	return true
}

func (w *world) put(wanted apply.Object) bool {
	switch o := wanted.DeepCopyObject().(type) {
	case *appsv1.StatefulSet:
		event := "start "
		if live := w.StatefulSets[o.Name]; live != nil {
			live.Spec.Replicas, event = o.Spec.Replicas, "restart "
		}
		return store(w, w.StatefulSets, o, wanted, event+o.Name)
	case *batchv1.Job:
		return store(w, w.Jobs, o, wanted, "run "+o.Annotations[component.AnnotationReason])
	case *appsv1.ControllerRevision:
		return store(w, w.Records, o, wanted, "")
	case *corev1.ConfigMap:
		return store(w, w.ConfigMaps, o, wanted, "")
	case *corev1.Secret:
		return store(w, w.Secrets, o, wanted, "")
	default:
		return store(w, w.Services, o.(*corev1.Service), wanted, "")
	}
}

func (w *world) play() {
	w.Pods = nil
	for name, set := range w.StatefulSets {
		for i := range *set.Spec.Replicas {
			w.Pods = append(w.Pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i), Labels: set.Spec.Template.Labels, Annotations: set.Spec.Template.Annotations},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
					{Name: "sidecar"},
					{Name: component.ServerContainer, Ready: !w.sick[name], Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
				}},
			})
		}
	}
	for name, job := range w.Jobs {
		if !w.stuck[name] {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		}
	}
}

func (w *world) image(set string) string {
	return w.StatefulSets[set].Spec.Template.Spec.Containers[0].Image
}

func (w *world) reason(conditionType string) string { return condition.Get(w.yt, conditionType).Reason }
