package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/test/standin"
)

// observe shows a cluster its objects, and returns them. Each kind has a watch of its own, so
// the cache may hold a mix that never existed. That will do for the first run, which is not
// judged. Later the cache only says when to read.
func (r *reconciler) observe(ctx context.Context, t *tenant, cached standin.Objects) (standin.Objects, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.exact = t.exact || !standin.InFirstRun(cached.Ytsaurus); t.exact {
		return r.observeExactly(ctx, t, cached.Ytsaurus.Namespace)
	}
	t.cluster.Observe(cached)
	return cached, nil
}

// refresh lets a cluster see every write that came before the call that it is about to judge.
func (r *reconciler) refresh(ctx context.Context, namespace string) error {
	t := r.tenant(namespace)
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.exact {
		return nil
	}
	_, err := r.observeExactly(ctx, t, namespace)
	return err
}

// observeExactly reads all kinds at one revision of etcd. It returns nothing if the Ytsaurus has gone.
func (r *reconciler) observeExactly(ctx context.Context, t *tenant, namespace string) (standin.Objects, error) {
	var clusters ytv1.YtsaurusList
	if err := r.live.List(ctx, &clusters, client.InNamespace(namespace)); err != nil {
		return standin.Objects{}, err
	}
	i := slices.IndexFunc(clusters.Items, func(yt ytv1.Ytsaurus) bool { return yt.UID == t.owner })
	if i < 0 {
		return standin.Objects{}, nil
	}
	var (
		sets        appsv1.StatefulSetList
		deployments appsv1.DeploymentList
		pods        corev1.PodList
		jobs        batchv1.JobList
		configMaps  corev1.ConfigMapList
		claims      corev1.PersistentVolumeClaimList
		group       sync.WaitGroup
	)
	lists := []client.ObjectList{&sets, &deployments, &pods, &jobs, &configMaps, &claims}
	errs := make([]error, len(lists))
	for i, list := range lists {
		group.Go(func() {
			errs[i] = r.live.List(ctx, list, client.InNamespace(namespace), client.HasLabels{layout.LabelSelector},
				&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: clusters.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}})
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return standin.Objects{}, err
	}
	now := standin.Objects{
		Ytsaurus: &clusters.Items[i], StatefulSets: pointers(sets.Items), Deployments: pointers(deployments.Items),
		Pods: pointers(pods.Items), Jobs: pointers(jobs.Items), ConfigMaps: pointers(configMaps.Items), Claims: pointers(claims.Items),
	}
	t.cluster.Observe(now)
	return now, nil
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// outline has what is worth a new look when it changes, which most writes of a status are not.
func outline(o standin.Objects) string {
	yt := o.Ytsaurus
	lines := []string{fmt.Sprintln(yt.Generation, yt.Status.State, yt.Status.ObservedGeneration, yt.Annotations[standin.FaultsAnnotation])}
	for _, set := range o.StatefulSets {
		lines = append(lines, fmt.Sprintln(set.UID, set.Generation, set.Status.UpdateRevision))
	}
	for _, job := range o.Jobs {
		lines = append(lines, fmt.Sprintln(job.UID, job.Status.Succeeded))
	}
	for _, pod := range o.Pods {
		// A pod that waits for a node has done nothing yet.
		if pod.Status.Phase != corev1.PodPending {
			lines = append(lines, fmt.Sprintln(pod.UID, pod.ResourceVersion))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
