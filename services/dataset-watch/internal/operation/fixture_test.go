package operation

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const (
	loadSpec    = "dataset: {name: d}"
	processSpec = "dataset: {name: d, mountPath: /d}, processor: {script: {image: shell, source: ls}}"
	exportSpec  = `from: {dataset: {name: d, namespace: ns}}, to: {externalStorage: {uri: "s3://copy"}}`
	nightlySpec = loadSpec + `, policy: Cron, schedule: "0 3 * * *"`
)

func decode[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(err)
	}
	return value
}

// op returns an operation in the namespace ns. status is its status's fields, if it has any.
func op(kind fluid.OperationKind, name, spec string, status ...string) *Operation {
	object, _ := New(kind)
	text := fmt.Sprintf("{metadata: {name: %s, namespace: ns, uid: uid}, spec: {%s}, status: {%s}}", name, spec, append(status, "")[0])
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		panic(err)
	}
	return Of(object)
}

func node(name, labels string) corev1.Node {
	return *decode[corev1.Node](fmt.Sprintf("{metadata: {name: %s, labels: {%s}}}", name, labels))
}

func site(name, mounts string) Site {
	return Site{
		Dataset: decode[fluid.Dataset](fmt.Sprintf("{metadata: {name: %s, namespace: ns, uid: of-%[1]s}, spec: {%s}, status: {phase: Bound}}", name, mounts)),
		Runtime: decode[fluid.ThinRuntime]("{metadata: {name: " + name + "}}"),
		Claim:   decode[corev1.PersistentVolumeClaim](`{metadata: {labels: {fluid.io/s-ns-d: "true"}}}`),
	}
}

// around puts an operation beside the bound, built-in Dataset d and the nodes a, b and c.
func around(o *Operation, others ...*Operation) *Observed {
	s := &Observed{
		Operation: o, Settings: plan.DefaultSettings(), Now: noon, Others: map[Ref]*Operation{},
		Sites: map[string]Site{"d": site("d", `mounts: [{name: a, mountPoint: "s3://bucket"}]`)},
		Nodes: []corev1.Node{node("a", ""), node("b", ""), node("c", "")},
	}
	for _, other := range others {
		s.Others[other.Ref()] = other
	}
	return s
}

// step carries a plan out on what was observed, as the controller would.
func step(s *Observed) *Plan {
	p := Next(s)
	if dataset := s.Target().Dataset; p.Hold != s.Holds() {
		SetEntry(dataset, s.Ref(), p.Hold)
	}
	s.Jobs = append(s.Jobs, p.Starts()...)
	*s.Status = p.Status
	condition.Remove(s, condition.Stalled)
	if problem := condition.AsProblem(p.Blocker); problem == nil {
		condition.Set(s, s.Now, p.Ready)
	} else if condition.Set(s, s.Now, problem.Condition(condition.Ready)); problem.Stalled {
		condition.Set(s, s.Now, condition.True(condition.Stalled, problem.Reason, ""))
	}
	return p
}

// finishJob ends a Job at noon after 90 seconds, as Kubernetes reports it.
func finishJob(job *batchv1.Job, how batchv1.JobConditionType) {
	job.Status.StartTime = &metav1.Time{Time: noon.Add(-90 * time.Second)}
	job.Status.Conditions = []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
		{Type: how, Status: corev1.ConditionTrue, Message: "it ended", LastTransitionTime: metav1.NewTime(noon)},
	}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, annotationNode, "a")
}

func blocked(reason, message string) types.GomegaMatcher {
	return WithTransform(condition.AsProblem, And(Not(BeNil()), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
}

func onlyPod(t *testing.T, s *Observed) corev1.PodSpec {
	t.Helper()
	p := Next(s)
	NewWithT(t).Expect(p.Starts()).To(HaveLen(1), "blocker: %v", p.Blocker)
	return p.Starts()[0].Spec.Template.Spec
}
