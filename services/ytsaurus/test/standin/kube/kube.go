// Package kube connects the stand-in to a sandbox's API server. It tells each cluster what
// runs, and plays the pods of init jobs, which kwok leaves running.
package kube

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/test/standin"
)

// lookAgain is for a job that waits for something unwatched, such as a Secret.
const lookAgain = time.Second

// Cache returns options that keep other services' pods and jobs out of the cache.
func Cache() (cache.Options, error) {
	ours, err := labels.Parse(layout.LabelSelector)
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: ours}, &batchv1.Job{}: {Label: ours}},
	}, err
}

// reconciler takes one namespace at a time, with one worker.
type reconciler struct {
	client client.Client
	live   client.Reader
	server *standin.Server
	known  map[string]*tenant
}

// tenant is a namespace's Ytsaurus and its cluster.
type tenant struct {
	owner   types.UID
	cluster *standin.Cluster
	// durable is set if the masters' data is on a claim, and so outlives the Ytsaurus.
	durable bool
	// played has the outcome of each pod, and an entry for each Job, that has had its effects.
	// A cache that lags would otherwise have them twice.
	played map[types.UID]error
}

// Setup has a manager keep the server's clusters in step with the API server.
func Setup(m manager.Manager, server *standin.Server) error {
	byNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: o.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(m).Named("ytsaurus").
		Watches(&ytv1.Ytsaurus{}, byNamespace).
		Watches(&corev1.Pod{}, byNamespace).
		Watches(&batchv1.Job{}, byNamespace).
		Complete(&reconciler{client: m.GetClient(), live: m.GetAPIReader(), server: server, known: map[string]*tenant{}})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var clusters ytv1.YtsaurusList
	var pods corev1.PodList
	var jobs batchv1.JobList
	for _, list := range []client.ObjectList{&clusters, &pods, &jobs} {
		if err := r.client.List(ctx, list, client.InNamespace(request.Name), client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, err
		}
	}
	if len(clusters.Items) == 0 {
		r.leave(request.Name)
		return reconcile.Result{}, nil
	}
	// The operator, too, serves only the oldest.
	yt := slices.MinFunc(clusters.Items, func(a, b ytv1.Ytsaurus) int {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	c := layout.Cluster{Ytsaurus: yt.DeepCopy(), Domain: layout.DefaultDomain}
	t, err := r.tenantOf(ctx, c, pods.Items)
	if t == nil {
		return reconcile.Result{}, err
	}
	t.cluster.SetPods(podsOf(c, pods.Items))

	err = r.playJobs(ctx, c, t, jobs.Items, pods.Items)
	if errors.Is(err, standin.ErrWaiting) {
		return reconcile.Result{RequeueAfter: lookAgain}, nil
	}
	return reconcile.Result{}, err
}

func (r *reconciler) leave(namespace string) {
	t := r.known[namespace]
	if t == nil {
		return
	}
	delete(r.known, namespace)
	if t.cluster.SetPods(standin.Pods{}); !t.durable {
		r.server.Forget(namespace)
	}
}

// tenantOf returns nil while it is too early to tell whose data the masters have.
func (r *reconciler) tenantOf(ctx context.Context, c layout.Cluster, pods []corev1.Pod) (*tenant, error) {
	if t := r.known[c.Namespace]; t != nil && t.owner == c.UID {
		return t, nil
	}
	t := &tenant{owner: c.UID, played: map[types.UID]error{}}
	identity, masters := c.UID, c.Primary()
	if claims := masters.Spec.VolumeClaimTemplates; len(claims) > 0 {
		first := masters.StatefulSet() + "-0"
		// A claim is made before its pod.
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == first }) {
			return nil, nil
		}
		var claim corev1.PersistentVolumeClaim
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: claims[0].Metadata.Name + "-" + first}, &claim); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil {
			identity, t.durable = claim.UID, true
		}
	}
	t.cluster = r.server.Start(c.Namespace, string(identity))
	r.known[c.Namespace] = t
	return t, nil
}

// podsOf tells what runs of a cluster.
func podsOf(c layout.Cluster, pods []corev1.Pod) standin.Pods {
	ready := func(matches func(pod *corev1.Pod) bool) bool {
		for i := range pods {
			if pod := &pods[i]; matches(pod) && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
				return true
			}
		}
		return false
	}
	labelled := func(key, value string) bool {
		return ready(func(pod *corev1.Pod) bool { return pod.Labels[key] == value })
	}
	running := standin.Pods{
		Proxy:            labelled(layout.LabelSelector, c.Group(layout.HTTPProxy, layout.DefaultGroup, nil).Selector()[layout.LabelSelector]),
		TabletNode:       labelled(layout.LabelKind, layout.TabletNode.Stem()),
		BundleController: labelled(layout.LabelKind, "yt-bundle-controller"),
		Masters:          map[int][]standin.Peer{},
	}
	for i, cell := range append([]layout.Cell{c.Primary()}, c.LiveSecondaries()...) {
		var peers []standin.Peer
		var up int32
		for ordinal, address := range cell.Peers() {
			name := cell.StatefulSet() + "-" + strconv.Itoa(ordinal)
			peers = append(peers, standin.Peer{Address: address, Ready: ready(func(pod *corev1.Pod) bool { return pod.Name == name })})
			if peers[ordinal].Ready {
				up++
			}
		}
		if i > 0 {
			running.Masters[cell.Masters.CellTag] = peers
			continue
		}
		// Only an ephemeral cluster may ask for less than a majority, and it is taken at its word.
		count := cell.Spec.InstanceCount
		running.Masters[0], running.Quorum = peers, up >= min(count/2+1, layout.MinReady(cell.Spec, count))
	}
	return running
}
