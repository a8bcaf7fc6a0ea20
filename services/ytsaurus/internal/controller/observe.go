package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
)

// Cache limits the cache to clusters' own objects, and pods to their metadata and status.
func Cache() map[client.Object]cache.ByObject {
	ours := cache.ByObject{Label: hasLabel(layout.LabelCluster)}
	return map[client.Object]cache.ByObject{
		&appsv1.StatefulSet{}: ours, &appsv1.Deployment{}: ours, &appsv1.DaemonSet{}: ours,
		&batchv1.Job{}: ours, &corev1.ConfigMap{}: ours, &corev1.Service{}: ours, &corev1.Secret{}: ours,
		&appsv1.ControllerRevision{}: {Label: hasLabel(plan.LabelRecord)},
		&corev1.Pod{}: {Label: ours.Label, Transform: func(object any) (any, error) {
			if pod, ok := object.(*corev1.Pod); ok {
				pod.Spec, pod.ManagedFields = corev1.PodSpec{}, nil
			}
			return object, nil
		}},
	}
}

func hasLabel(key string) labels.Selector {
	requirement, err := labels.NewRequirement(key, selection.Exists, nil)
	if err != nil {
		panic(err) // the keys are constants
	}
	return labels.NewSelector().Add(*requirement)
}

// Observe returns the children of a cluster, a remote group or a release.
func Observe(ctx context.Context, reader client.Reader, parent client.Object) (plan.Observed, error) {
	return observe(ctx, reader, parent, false)
}

// observe can have its lists under way at once: the API server may hold each for 100 ms, to be sure that it is current.
func observe(ctx context.Context, reader client.Reader, parent client.Object, atOnce bool) (plan.Observed, error) {
	var (
		sets     appsv1.StatefulSetList
		apps     appsv1.DeploymentList
		heaters  appsv1.DaemonSetList
		jobs     batchv1.JobList
		files    corev1.ConfigMapList
		services corev1.ServiceList
		secrets  corev1.SecretList
		pods     corev1.PodList
	)
	records, err := Records(ctx, reader, parent)
	if err == nil {
		lists := []client.ObjectList{&sets, &apps, &heaters, &jobs, &files, &services, &secrets, &pods}
		errs := make([]error, len(lists))
		var running sync.WaitGroup
		for i, list := range lists {
			read := func() {
				errs[i] = reader.List(ctx, list, client.InNamespace(parent.GetNamespace()), client.HasLabels{layout.LabelCluster})
			}
			if atOnce {
				running.Go(read)
			} else {
				read()
			}
		}
		running.Wait()
		// The first in the lists' order, so that a status which quotes it stays the same.
		err = cmp.Or(errs...)
	}
	if err != nil {
		return plan.Observed{}, fmt.Errorf("listing the cluster's objects: %w", err)
	}
	return plan.Observed{
		Records: records, StatefulSets: children(parent, sets.Items), Jobs: children(parent, jobs.Items),
		Deployments: children(parent, apps.Items), DaemonSets: children(parent, heaters.Items),
		ConfigMaps: children(parent, files.Items), Services: children(parent, services.Items), Secrets: children(parent, secrets.Items),
		Pods: pods.Items, Now: time.Now(), NewToken: newToken,
	}, nil
}

// sameChildren reports whether two observations have the very same versions of all children and pods.
func sameChildren(a, b plan.Observed) bool {
	pods := func(seen plan.Observed) map[string]*corev1.Pod {
		byName := make(map[string]*corev1.Pod, len(seen.Pods))
		for i := range seen.Pods {
			byName[seen.Pods[i].Name] = &seen.Pods[i]
		}
		return byName
	}
	return sameVersions(a.Records, b.Records) && sameVersions(a.StatefulSets, b.StatefulSets) && sameVersions(a.Deployments, b.Deployments) &&
		sameVersions(a.DaemonSets, b.DaemonSets) && sameVersions(a.Jobs, b.Jobs) && sameVersions(a.ConfigMaps, b.ConfigMaps) &&
		sameVersions(a.Services, b.Services) && sameVersions(a.Secrets, b.Secrets) && sameVersions(pods(a), pods(b))
}

func sameVersions[P client.Object](a, b map[string]P) bool {
	return maps.EqualFunc(a, b, func(a, b P) bool { return a.GetResourceVersion() == b.GetResourceVersion() })
}

// Records returns the records of what a cluster's groups were started with.
func Records(ctx context.Context, reader client.Reader, parent client.Object) (map[string]*appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	err := reader.List(ctx, &list, client.InNamespace(parent.GetNamespace()), client.HasLabels{plan.LabelRecord})
	return children(parent, list.Items), err
}

// Overrides reads a cluster's configOverrides with no cache. It returns nil if there are none.
func Overrides(ctx context.Context, reader client.Reader, yt *ytv1.Ytsaurus) (*corev1.ConfigMap, error) {
	if name := nameOf(yt.Spec.ConfigOverrides); name != "" {
		return fetch[corev1.ConfigMap](ctx, reader, "ConfigMap", client.ObjectKey{Namespace: yt.Namespace, Name: name})
	}
	return nil, nil
}

func nameOf(reference *corev1.LocalObjectReference) string {
	if reference == nil {
		return ""
	}
	return reference.Name
}

func children[T any, P interface {
	*T
	client.Object
}](parent client.Object, items []T) map[string]P {
	byName := map[string]P{}
	for i := range items {
		if item := P(&items[i]); metav1.IsControlledBy(item, parent) {
			byName[item.GetName()] = item
		}
	}
	return byName
}

func newToken() string {
	random := make([]byte, 30)
	_, _ = rand.Read(random) // it never fails
	return "ytct-ytop-" + base64.RawURLEncoding.EncodeToString(random)
}
