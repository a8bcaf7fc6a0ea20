package release

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// world carries out plans, and completes each Job a pass after it starts.
type world struct {
	*WithT
	Observed
	object Object
	last   Plan
	phases []ytv1.ReleasePhase
	runs   []string
	// forgetful loses the status of every other pass, as a crash before that write would.
	forgetful bool
}

func edit(t *testing.T, object Object, spec string) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), object); err != nil {
		t.Fatal(err)
	}
}

// newWorld has a release named r, with some YAML laid over its spec, and a running cluster.
func newWorld(t *testing.T, object Object, spec, clusterSpec string) *world {
	object.SetName("r")
	edit(t, object, `ytsaurus: {name: yt}, image: "app:1"`)
	edit(t, object, spec)
	yt := fixture.Edited(clusterSpec)
	yt.Status.State = ytv1.ClusterStateRunning
	return &world{WithT: NewWithT(t), object: object, Observed: Observed{Cluster: yt, Observed: plan.Observed{
		Jobs: map[string]*batchv1.Job{}, ConfigMaps: map[string]*corev1.ConfigMap{}, Secrets: map[string]*corev1.Secret{},
		NewToken: func() string { return "token" },
	}}}
}

// settle returns the Jobs that it started, each as "NAME IMAGE".
func (w *world) settle() []string {
	w.runs, w.phases = nil, nil
	for pass := range 32 {
		w.last = Next(w.object, w.Observed, layout.DefaultDomain)
		for _, job := range w.Jobs {
			if len(job.Status.Conditions) == 0 {
				job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
			}
		}
		for _, object := range w.last.Delete {
			delete(w.Jobs, object.GetName())
		}
		for _, object := range w.last.Apply {
			w.put(object)
		}
		if w.forgetful && pass%2 == 0 {
			continue
		}
		condition.Set(w.object, time.Time{}, w.last.Conditions...)
		condition.Remove(w.object, w.last.Forget...)
		if status := releaseOf(w.object).status; status.ReleaseStatus != w.last.Phase {
			status.ReleaseStatus, w.phases = w.last.Phase, append(w.phases, w.last.Phase)
		}
	}
	return w.runs
}

func (w *world) put(wanted apply.Object) {
	switch o := wanted.Object.(type) {
	case *batchv1.Job:
		if w.Jobs[o.Name] == nil {
			_, name, _ := strings.Cut(o.Name, "-init-job-")
			w.Jobs[o.Name], w.runs = o, append(w.runs, fmt.Sprint(name, " ", o.Spec.Template.Spec.Containers[0].Image))
		}
	case *corev1.ConfigMap:
		if w.ConfigMaps[o.Name] == nil || len(wanted.Overwrite) > 0 {
			w.ConfigMaps[o.Name] = o
		}
	case *corev1.Secret:
		w.Secrets[o.Name] = o
	}
}

func (w *world) script(job string) string {
	return w.ConfigMaps[job+"-config"].Data["init-job-script.sh"]
}

// disown leaves the status as ytsaurus-k8s-operator would have it, with this reason on its conditions.
func (w *world) disown(reason string) {
	condition.Remove(w.object, ConditionRequested)
	for _, c := range w.object.GetConditions() {
		condition.Set(w.object, time.Time{}, metav1.Condition{Type: c.Type, Status: c.Status, Reason: reason})
	}
}

func blockedBy(reason, message string, stalled bool) OmegaMatcher {
	return WithTransform(condition.AsProblem, And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)), HaveField("Stalled", stalled)))
}
