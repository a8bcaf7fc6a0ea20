package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/test/standin"
)

// The pods of brokenImage crash, and those of deafImage run but never become ready.
const brokenImage, deafImage = "broken", "deaf"

// kubernetes gives the kubelet and each of Kubernetes' controllers one move.
func (s *sim) kubernetes() {
	for _, pod := range list[*corev1.Pod](s.objects) {
		if !s.lags() {
			s.kubelet(pod)
		}
	}
	s.tell()
	for _, set := range list[*appsv1.StatefulSet](s.objects) {
		if !s.lags() {
			s.statefulSet(set)
		}
	}
	for _, d := range list[*appsv1.Deployment](s.objects) {
		if !s.lags() {
			s.deployment(d)
		}
	}
	for _, heater := range list[*appsv1.DaemonSet](s.objects) {
		change(s, heater, func(d *appsv1.DaemonSet) {
			d.Status = appsv1.DaemonSetStatus{ObservedGeneration: d.Generation, DesiredNumberScheduled: 1}
			if !s.sick[d.Name] && !s.sick["heaters"] {
				d.Status.UpdatedNumberScheduled, d.Status.NumberAvailable = 1, 1
			}
		})
	}
	s.tell()
	for _, job := range list[*batchv1.Job](s.objects) {
		if !s.lags() {
			s.job(job)
		}
	}
	s.tell()
}

// lags is true, now and then, for a part of a shuffled simulation.
func (s *sim) lags() bool { return s.shuffle != nil && s.shuffle.IntN(4) == 0 }

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }

func (s *sim) kubelet(pod *corev1.Pod) {
	owner := metav1.GetControllerOf(pod)
	live := s.objects[owner.Kind+" "+owner.Name]
	switch {
	case pod.DeletionTimestamp != nil:
		if !s.lingering[owner.Name] {
			s.drop(pod)
		}
		return
	case live == nil || live.GetUID() != owner.UID || live.GetDeletionTimestamp() != nil:
		s.stop(pod)
		return
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return
	}
	// A job only runs the image's client.
	image := pod.Spec.Containers[0].Image
	crashes := image == brokenImage && owner.Kind != "Job"
	ready := !s.sick[owner.Name] && !s.sick[pod.Name] && !crashes && image != deafImage
	if pod.Status.Phase == corev1.PodRunning && isReady(pod) == ready {
		return
	}
	change(s, pod, func(pod *corev1.Pod) {
		status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: status[ready]},
		}}
		for _, c := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: c.Name, Image: c.Image, Ready: ready, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			})
		}
		if server := &pod.Status.ContainerStatuses[0]; crashes {
			server.Started, server.State = new(false), corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		}
	})
}

func (s *sim) start(owner client.Object, name, revision string, template corev1.PodTemplateSpec) {
	pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
	pod.Name, pod.Namespace = name, owner.GetNamespace()
	pod.Labels = layout.Merge(pod.Labels, map[string]string{appsv1.StatefulSetRevisionLabel: revision})
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kindOf(owner), Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
	s.put(pod)
	if _, isJob := owner.(*batchv1.Job); !isJob {
		s.note("start %s", name)
		s.checkConfig(pod)
	}
}

// checkConfig fails if a pod starts on another config than its template stands for.
func (s *sim) checkConfig(pod *corev1.Pod) {
	files := get[*corev1.ConfigMap](s.objects, pod.Labels[layout.LabelGroup]+"-config")
	set := get[*appsv1.StatefulSet](s.objects, metav1.GetControllerOf(pod).Name)
	if files == nil || set == nil {
		return
	}
	// A pod that restarts in the middle of a roll gets the new config, which is harmless.
	hash, stored := pod.Annotations[component.AnnotationConfigHash], component.Hash(files.Data)
	if s.configs[stored] = true; !s.configs[hash] {
		s.fail("pod %s starts before its config is written", pod.Name)
	}
}

func (s *sim) stop(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil && metav1.GetControllerOf(pod).Kind != "Job" {
		s.note("stop %s", pod.Name)
	}
	s.remove(pod)
}

func (s *sim) podsOf(owner client.Object) []*corev1.Pod {
	return slices.DeleteFunc(list[*corev1.Pod](s.objects), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, owner) })
}

// revision names a workload's template, and remembers it.
func (s *sim) revision(owner client.Object, template corev1.PodTemplateSpec) string {
	generation := fmt.Sprint(owner.GetUID(), " ", owner.GetGeneration())
	if s.revisions[generation] == "" {
		s.revisions[generation] = owner.GetName() + "-" + component.Hash(template)[:8]
		s.templates[s.revisions[generation]] = template
	}
	return s.revisions[generation]
}

// scale makes the missing pods, each of the revision that its ordinal is given, and stops those too many.
func (s *sim) scale(owner client.Object, replicas int32, revisionAt func(ordinal int32) string) (pods []*corev1.Pod) {
	for ordinal := range replicas {
		name := fmt.Sprint(owner.GetName(), "-", ordinal)
		if get[*corev1.Pod](s.objects, name) == nil {
			s.start(owner, name, revisionAt(ordinal), s.templates[revisionAt(ordinal)])
		}
		pods = append(pods, get[*corev1.Pod](s.objects, name))
	}
	for _, pod := range s.podsOf(owner) {
		if !slices.Contains(pods, pod) {
			s.stop(pod)
		}
	}
	return pods
}

// roll replaces the highest outdated pod, once those above it are ready.
func (s *sim) roll(pods []*corev1.Pod, revision string) {
	for _, pod := range slices.Backward(pods) {
		if revisionOf(pod) != revision {
			s.stop(pod)
			return
		}
		if !isReady(pod) {
			return
		}
	}
}

func (s *sim) statefulSet(set *appsv1.StatefulSet) {
	replicas, update, current := ptr.Deref(set.Spec.Replicas, 1), s.revision(set, set.Spec.Template), set.Status.CurrentRevision
	if current == "" {
		current = update
	}
	rolls, partition := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType, int32(0)
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		partition = min(ptr.Deref(rolling.Partition, 0), replicas)
	}
	pods := s.scale(set, replicas, func(ordinal int32) string {
		if ordinal < partition {
			return current
		}
		return update
	})
	if rolls {
		s.roll(pods[partition:], update)
	}

	status := appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, CurrentRevision: current, UpdateRevision: update}
	for _, pod := range s.podsOf(set) {
		status.Replicas++
		if isReady(pod) {
			status.ReadyReplicas++
			status.AvailableReplicas++
		}
		if pod.DeletionTimestamp == nil && revisionOf(pod) == current {
			status.CurrentReplicas++
		}
		if pod.DeletionTimestamp == nil && revisionOf(pod) == update {
			status.UpdatedReplicas++
		}
	}
	if rolls && status.UpdatedReplicas == replicas && status.ReadyReplicas == replicas && status.Replicas == replicas {
		status.CurrentRevision, status.CurrentReplicas = update, replicas
	}
	change(s, set, func(set *appsv1.StatefulSet) { set.Status = status })
}

func (s *sim) deployment(d *appsv1.Deployment) {
	revision := s.revision(d, d.Spec.Template)
	s.roll(s.scale(d, ptr.Deref(d.Spec.Replicas, 1), func(int32) string { return revision }), revision)
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	for _, pod := range s.podsOf(d) {
		if pod.DeletionTimestamp == nil {
			status.Replicas++
		}
		if isReady(pod) {
			status.ReadyReplicas++
			status.AvailableReplicas++
		}
		if pod.DeletionTimestamp == nil && revisionOf(pod) == revision {
			status.UpdatedReplicas++
		}
	}
	change(s, d, func(d *appsv1.Deployment) { d.Status = status })
}

// job runs a Job's one pod. A failure uses up all its retries.
func (s *sim) job(job *batchv1.Job) {
	pods, reason := s.podsOf(job), job.Annotations[component.AnnotationReason]
	switch {
	case job.DeletionTimestamp != nil && len(pods) == 0:
		s.drop(job)
		return
	case job.DeletionTimestamp != nil || len(job.Status.Conditions) > 0:
		return
	case len(pods) == 0:
		s.start(job, fmt.Sprint(job.Name, "-", s.version), "", job.Spec.Template)
		return
	case pods[0].Status.Phase != corev1.PodRunning || pods[0].DeletionTimestamp != nil || s.held[reason]:
		return
	}
	err := s.play(job)
	if errors.Is(err, standin.ErrWaiting) {
		return
	}
	if s.dying[reason] {
		delete(s.dying, reason)
		s.stop(pods[0])
		return
	}
	phase, ending, exit := corev1.PodSucceeded, batchv1.JobComplete, corev1.ContainerStateTerminated{}
	if title := strings.Replace(strings.TrimPrefix(job.Name, "yt-"), "-init-job-", " ", 1); err != nil {
		phase, ending, exit = corev1.PodFailed, batchv1.JobFailed, corev1.ContainerStateTerminated{ExitCode: 1, Message: err.Error()}
		s.note("failed %s %s: %v", title, reason, err)
	} else {
		s.note("ran %s %s", title, reason)
	}
	change(s, pods[0], func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{
			Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &exit},
		}}}
	})
	change(s, job, func(job *batchv1.Job) {
		job.Status.Conditions = []batchv1.JobCondition{{Type: ending, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(s.now)}}
		if err == nil {
			job.Status.Succeeded = 1
		}
	})
}
