package csi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const callTimeout = 15 * time.Second

// cluster is the plugin's view of the API server.
type cluster struct {
	node  string
	cache cache.Cache
	live  client.Client
}

// connect sets up watches that call changed. Every node has its own, so they are narrow.
func connect(ctx context.Context, o options, changed func()) (*cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("finding the cluster (outside a pod, give --kubeconfig): %w", err)
	}
	config.QPS, config.Burst = 50, 100
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), fluid.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c := &cluster{node: o.node}
	brief := rest.CopyConfig(config)
	brief.Timeout = callTimeout
	if c.live, err = client.New(brief, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	ofDatasets, err := labels.Parse("fluid.io/dataset-id")
	if err != nil {
		return nil, err
	}
	watched := map[client.Object]cache.ByObject{
		&corev1.Node{}:              {Field: fields.OneTermEqualSelector("metadata.name", o.node)},
		&corev1.Pod{}:               {Field: fields.OneTermEqualSelector("spec.nodeName", o.node)},
		&corev1.PersistentVolume{}:  {Label: ofDatasets},
		&appsv1.DaemonSet{}:         {Label: labels.SelectorFromSet(labels.Set{"role": "thin-fuse"})},
		&fluid.ThinRuntime{}:        {},
		&fluid.ThinRuntimeProfile{}: {},
	}
	c.cache, err = cache.New(config, cache.Options{
		Scheme: scheme, Mapper: c.live.RESTMapper(), ByObject: watched,
		DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true,
	})
	if err != nil {
		return nil, fmt.Errorf("looking up the cluster's kinds (are dataset-watch's CRDs installed?): %w", err)
	}
	for kind := range watched {
		informer, err := c.cache.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc: func(any) { changed() }, UpdateFunc: func(_, _ any) { changed() }, DeleteFunc: func(any) { changed() },
			})
		}
		if err != nil {
			return nil, fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	return c, nil
}

// pods returns the node's pods, from the cache or from the API server.
func (c *cluster) pods(ctx context.Context, fresh bool) ([]corev1.Pod, error) {
	var list corev1.PodList
	var err error
	if fresh {
		err = c.live.List(ctx, &list, client.MatchingFields{"spec.nodeName": c.node})
	} else {
		err = c.cache.List(ctx, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the pods of node %s: %w", c.node, err)
	}
	return list.Items, nil
}

func (c *cluster) labels(ctx context.Context, from client.Reader) (map[string]string, error) {
	var node corev1.Node
	if err := from.Get(ctx, client.ObjectKey{Name: c.node}, &node); err != nil {
		return nil, fmt.Errorf("reading node %s: %w", c.node, err)
	}
	return node.Labels, nil
}

// label sets labels, and removes those that are nil. It takes no lock: nodes change all
// the time, and the patch names only our keys.
func (c *cluster) label(ctx context.Context, changes map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": changes}})
	if err != nil {
		return err
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.node}}
	if err := c.live.Patch(ctx, node, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("labelling node %s: %w", c.node, err)
	}
	return nil
}

// volumes returns the watched volumes of our driver, by name.
func (c *cluster) volumes(ctx context.Context) (map[string]volume, error) {
	var list corev1.PersistentVolumeList
	if err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	found := map[string]volume{}
	for i := range list.Items {
		if v, ok := volumeOf(&list.Items[i]); ok {
			found[list.Items[i].Name] = v
		}
	}
	return found, nil
}

// volume reads one that may not be watched: Fluid's older ones lack the label.
func (c *cluster) volume(ctx context.Context, name string) (volume, bool, error) {
	var stored corev1.PersistentVolume
	if err := c.live.Get(ctx, client.ObjectKey{Name: name}, &stored); err != nil {
		return volume{}, false, client.IgnoreNotFound(err)
	}
	v, ok := volumeOf(&stored)
	return v, ok, nil
}

// event records an event on a Dataset, if that exists.
func (c *cluster) event(ctx context.Context, key types.NamespacedName, eventType, reason, message string) error {
	var dataset fluid.Dataset
	if err := c.live.Get(ctx, key, &dataset); err != nil {
		return client.IgnoreNotFound(err)
	}
	now := metav1.Now()
	return c.live.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, GenerateName: key.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: fluid.GroupVersion.String(), Kind: "Dataset", Namespace: key.Namespace, Name: key.Name, UID: dataset.UID,
		},
		Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: Driver, Host: c.node}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}
