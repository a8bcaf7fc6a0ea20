package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// drive plays a Kubernetes controller: it hands handle each object of a kind that changes,
// or whose child of an owned kind does. An error ends the run, unless it is one that another event follows.
func drive[T any, P pointer[T]](ctx context.Context, s *stage, handle func(context.Context, P) error, owned ...client.Object) error {
	queue := workqueue.NewTyped[client.ObjectKey]()
	context.AfterFunc(ctx, queue.ShutDown)
	for range concurrency {
		go func() {
			for key, stop := queue.Get(); !stop; key, stop = queue.Get() {
				object := P(new(T))
				err := s.cache.Get(ctx, key, object)
				if err == nil {
					err = handle(ctx, object)
				}
				if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
					s.fail(fmt.Errorf("driving %T %s: %w", object, key, err))
				}
				queue.Done(key)
			}
		}()
	}
	for _, kind := range owned {
		if err := s.watch(ctx, kind, func(child client.Object, _ bool) {
			if owner := metav1.GetControllerOf(child); owner != nil {
				queue.Add(client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name})
			}
		}); err != nil {
			return err
		}
	}
	return s.watch(ctx, P(new(T)), func(object client.Object, _ bool) { queue.Add(client.ObjectKeyFromObject(object)) })
}

func rolledOut(d *appsv1.Deployment) bool { return d.Status.ObservedGeneration == d.Generation }

// rollOut reports a Deployment as ready, with no ReplicaSet or pod.
func (s *stage) rollOut(ctx context.Context, d *appsv1.Deployment) error {
	if rolledOut(d) {
		return nil
	}
	n := *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	return s.client.Status().Update(ctx, d)
}

// driveSets gives each StatefulSet its pods, and replaces those that are outdated all at once.
func (s *stage) driveSets(ctx context.Context) error {
	return drive(ctx, s, func(ctx context.Context, set *appsv1.StatefulSet) error {
		template, err := set.Spec.Template.Marshal()
		if err != nil {
			return err
		}
		n, revision := *set.Spec.Replicas, fmt.Sprintf("%s-%.4x", set.Name, sha256.Sum256(template))
		status := appsv1.StatefulSetStatus{
			ObservedGeneration: set.Generation, CurrentRevision: set.Status.CurrentRevision, UpdateRevision: revision,
			Replicas: n, ReadyReplicas: n, AvailableReplicas: n,
		}
		for i := range max(n, set.Status.Replicas) {
			updated, err := s.keepPod(ctx, set, i, revision)
			if err != nil {
				return err
			}
			if updated {
				status.UpdatedReplicas++
			}
		}
		if status.CurrentReplicas = n - status.UpdatedReplicas; status.CurrentReplicas == 0 {
			status.CurrentRevision, status.CurrentReplicas = revision, n
		}
		if equality.Semantic.DeepEqual(set.Status, status) {
			return nil
		}
		set.Status = status
		return s.client.Status().Update(ctx, set)
	}, &corev1.Pod{})
}

// keepPod makes, replaces or removes a set's i-th pod, and reports whether it runs the revision.
func (s *stage) keepPod(ctx context.Context, set *appsv1.StatefulSet, i int32, revision string) (bool, error) {
	pod, name, wanted := &corev1.Pod{}, fmt.Sprint(set.Name, "-", i), i < *set.Spec.Replicas
	err := s.cache.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: name}, pod)
	if err == nil {
		updated := pod.Labels[appsv1.StatefulSetRevisionLabel] == revision
		if wanted && (updated || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType) {
			return updated, nil
		}
		err = s.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
	}
	if client.IgnoreNotFound(err) != nil || !wanted {
		return false, client.IgnoreNotFound(err)
	}
	return true, s.runPod(ctx, set, appsv1.SchemeGroupVersion.String(), "StatefulSet", name, set.Spec.Template,
		map[string]string{appsv1.StatefulSetRevisionLabel: revision, appsv1.PodIndexLabel: fmt.Sprint(i)})
}

// giveAccount makes a namespace's default ServiceAccount.
func (s *stage) giveAccount(ctx context.Context, namespace *corev1.Namespace) error {
	return client.IgnoreAlreadyExists(s.client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(namespace.Name, "default")}))
}

func (s *stage) runPod(ctx context.Context, owner client.Object, apiVersion, kind, name string, template corev1.PodTemplateSpec, labels map[string]string) error {
	pod := &corev1.Pod{ObjectMeta: named(owner.GetNamespace(), name), Spec: template.Spec}
	maps.Copy(labels, template.Labels)
	pod.Labels, pod.Annotations = labels, template.Annotations
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
	if err := s.client.Create(ctx, pod); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	pod.Status.Phase = corev1.PodRunning
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	return s.client.Status().Update(ctx, pod)
}

// driveJobs gives each Job a pod, and completes it once a stand-in has ended that.
func (s *stage) driveJobs(ctx context.Context) error {
	start := func(ctx context.Context, job *batchv1.Job) error {
		switch {
		case job.DeletionTimestamp != nil:
			job.Finalizers = nil
			return s.client.Update(ctx, job)
		case job.Status.Succeeded > 0:
			return nil
		}
		return s.runPod(ctx, job, batchv1.SchemeGroupVersion.String(), "Job", fmt.Sprintf("%s-%.5s", job.Name, job.UID), job.Spec.Template, map[string]string{})
	}
	complete := func(ctx context.Context, pod *corev1.Pod) error {
		owner, job := metav1.GetControllerOf(pod), &batchv1.Job{}
		if pod.Status.Phase != corev1.PodSucceeded || owner == nil {
			return nil
		}
		if err := s.cache.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, job); err != nil || job.UID != owner.UID || job.Status.Succeeded > 0 {
			return err
		}
		before := job.DeepCopy()
		// A stale cache has this sent twice, and the API server refuses another time.
		at := &pod.CreationTimestamp
		job.Status = batchv1.JobStatus{StartTime: at, CompletionTime: at, Succeeded: 1, Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		}}
		return s.client.Status().Patch(ctx, job, client.MergeFrom(before))
	}
	return errors.Join(drive(ctx, s, start), drive(ctx, s, complete))
}

// driveClaims binds each claim to the volume of its namespace and name, once both exist.
func (s *stage) driveClaims(ctx context.Context) error {
	bind := func(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
		var volume corev1.PersistentVolume
		if claim.Status.Phase == corev1.ClaimBound {
			return nil
		}
		if err := s.cache.Get(ctx, client.ObjectKey{Name: claim.Namespace + "-" + claim.Name}, &volume); err != nil {
			return err
		}
		if claim.Spec.VolumeName == "" {
			claim.Spec.VolumeName = volume.Name
			if err := s.client.Update(ctx, claim); err != nil {
				return err
			}
		}
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: volume.Spec.AccessModes, Capacity: volume.Spec.Capacity}
		return s.client.Status().Update(ctx, claim)
	}
	offer := func(ctx context.Context, volume *corev1.PersistentVolume) error {
		if volume.Status.Phase != corev1.VolumeBound {
			volume.Status.Phase = corev1.VolumeBound
			return s.client.Status().Update(ctx, volume)
		}
		var claim corev1.PersistentVolumeClaim
		if volume.Spec.ClaimRef == nil {
			return nil
		}
		if err := s.cache.Get(ctx, client.ObjectKey{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}, &claim); err != nil {
			return err
		}
		return bind(ctx, &claim)
	}
	return errors.Join(drive(ctx, s, bind), drive(ctx, s, offer))
}
