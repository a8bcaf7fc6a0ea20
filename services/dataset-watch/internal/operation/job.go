package operation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/owner"
)

// Fluid's labels.
const (
	LabelRelease = "release"
	LabelRole    = "role"

	labelDataset = "targetDataset"
	labelCronJob = "cronjob"
	labelPolicy  = "fluid.io/jobPolicy"
	istioInject  = "sidecar.istio.io/inject"
)

const backoffLimit = 3

// rendering is all that an operation makes.
type rendering struct {
	scripts  []*corev1.ConfigMap
	jobs     []*batchv1.Job
	cronJobs []*batchv1.CronJob
	// notes say where it falls short of the spec.
	notes []string
}

// nodeChooser returns the nodes for at most n Jobs with such a pod. An empty name pins nothing.
type nodeChooser func(pod *corev1.PodSpec, n int) ([]string, error)

// render needs a spec with no [Fault], and the Datasets and their runtimes.
func (s *Observed) render(choose nodeChooser) (*rendering, error) {
	pod, metadata := s.scheduledPod(), s.PodMetadata
	var err error
	switch o := s.Object.(type) {
	case *fluid.DataProcess:
		pod, metadata = s.processPod(o), o.Spec.Processor.PodMetadata
	case *fluid.DataMigrate:
		err = s.addMigration(pod, o)
	case *fluid.DataBackup:
		s.addBackup(pod, o)
	}
	if err != nil {
		return nil, err
	}
	made := &rendering{notes: s.placeNear(pod)}
	pods := []*corev1.PodSpec{pod}
	if load, ok := s.Object.(*fluid.DataLoad); ok {
		if pods, err = s.loadPods(pod, load, choose, made); err != nil {
			return nil, err
		}
	}
	if scripts := s.scripts(); scripts != nil {
		made.scripts = append(made.scripts, scripts)
	}
	for i, pod := range pods {
		s.addJob(made, s.jobName(i), pod, metadata)
	}
	return made, nil
}

func (s *Observed) addJob(made *rendering, name string, pod *corev1.PodSpec, metadata fluid.PodMetadata) {
	template := corev1.PodTemplateSpec{Spec: *pod}
	template.Labels, template.Annotations = map[string]string{istioInject: "false"}, map[string]string{istioInject: "false"}
	maps.Copy(template.Annotations, metadata.Annotations)
	template.Labels[istioInject] = template.Annotations[istioInject]
	maps.Copy(template.Labels, metadata.Labels)
	maps.Copy(template.Labels, s.labels("pod"))
	spec := batchv1.JobSpec{BackoffLimit: new(int32(backoffLimit)), Template: template}
	if !s.IsCron() {
		made.jobs = append(made.jobs, &batchv1.Job{ObjectMeta: s.childMeta(name, "job"), Spec: spec})
		return
	}

	// A run starts only once the operation has its entry on the Dataset.
	spec.Suspend = new(true)
	jobLabels := s.labels("job")
	jobLabels[labelCronJob], template.Labels[labelCronJob] = name, name
	cron := &batchv1.CronJob{ObjectMeta: s.childMeta(name, "cronjob"), Spec: batchv1.CronJobSpec{
		Schedule: s.Schedule, ConcurrencyPolicy: batchv1.ForbidConcurrent,
		JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: jobLabels}, Spec: spec},
	}}
	cron.Labels[labelPolicy] = "cron"
	made.cronJobs = append(made.cronJobs, cron)
}

func (o *Operation) labels(role string) map[string]string {
	return map[string]string{
		LabelRole: o.lowerKind() + "-" + role, LabelRelease: o.Release(), labelDataset: o.datasetLabel(), plan.LabelManagedBy: plan.ManagedByFluid,
	}
}

func (o *Operation) datasetLabel() string {
	return fit(o.dataset.Name, "", validation.LabelValueMaxLength)
}

// IsPod reports whether a pod has the labels of an operation's.
func IsPod(pod *corev1.Pod) bool {
	for _, kind := range Kinds {
		if pod.Labels[LabelRole] == strings.ToLower(string(kind))+"-pod" {
			return true
		}
	}
	return false
}

func (o *Operation) childMeta(name, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: o.GetNamespace(), Labels: o.labels(role),
		OwnerReferences: owner.Reference(o, fluid.GroupVersion.WithKind(string(o.Kind))),
	}
}

// Preview returns what an operation would make were nothing to hold it back, but for the
// choice of nodes, and notes on what no manifest shows. Its error is a [condition.Problem].
func Preview(s *Observed) (objects []client.Object, notes []string, err error) {
	if err := cmp.Or(Fault(s.Operation, s.Settings), s.unsupported(), s.awaitSites()); err != nil {
		return nil, nil, err
	}
	made, err := s.render(func(_ *corev1.PodSpec, n int) ([]string, error) { return make([]string, n), nil })
	if err != nil {
		return nil, nil, err
	}
	for _, object := range slices.Concat(apply.Objects(made.scripts...), apply.Objects(made.jobs...), apply.Objects(made.cronJobs...)) {
		objects = append(objects, object.Object)
	}
	if s.Kind == fluid.DataLoadKind {
		notes = append(notes, "each Job is pinned to a node when it is made")
	}
	if s.Refreshes() {
		notes = append(notes, "spec.loadMetadata: the FUSE pods reload their listings first")
	}
	if s.blocks {
		notes = append(notes, "spec.block: it runs alone on Dataset "+s.dataset.Name)
	}
	if s.RunAfter != nil {
		notes = append(notes, fmt.Sprintf("spec.runAfter: it starts, and is placed, once %s is Complete", s.describe(s.resolve(s.RunAfter.OperationRef))))
	}
	if ttl := s.TTLSecondsAfterFinished; ttl != nil && !s.IsCron() {
		notes = append(notes, fmt.Sprintf("spec.ttlSecondsAfterFinished: it is deleted %d s after it ends", *ttl))
	}
	return objects, notes, nil
}
