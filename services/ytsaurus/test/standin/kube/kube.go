// Package kube connects the stand-in to a sandbox's API server. It shows each cluster its
// objects, and plays the pods of init jobs, which kwok leaves running.
package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/test/standin"
)

// lookAgain is for a job that waits for something unwatched, such as a Secret.
const lookAgain = time.Second

// workers is more than one, since a consistent read mostly waits.
const workers = 8

// Cache returns options that keep other services' objects out of the cache.
func Cache() (cache.Options, error) {
	ours, err := labels.Parse(layout.LabelSelector)
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: ours}, &batchv1.Job{}: {Label: ours}, &appsv1.StatefulSet{}: {Label: ours}},
	}, err
}

// reconciler works by namespace.
type reconciler struct {
	client client.Client
	live   client.Reader
	server *standin.Server

	mu    sync.Mutex
	known map[string]*tenant
}

func (r *reconciler) tenant(namespace string) *tenant {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[namespace]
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
	// handled is the [outline] of the objects that last left nothing to do.
	handled string

	// mu keeps observations in order, and guards exact.
	mu sync.Mutex
	// exact is set once the first run is over, and the cluster judges what it observes.
	exact bool
}

// Setup has a manager keep the server's clusters in step with the API server.
func Setup(m manager.Manager, server *standin.Server) error {
	byNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: o.GetNamespace()}}}
	})
	r := &reconciler{client: m.GetClient(), live: m.GetAPIReader(), server: server, known: map[string]*tenant{}}
	server.Refresh = r.refresh
	return builder.ControllerManagedBy(m).Named("ytsaurus").
		Watches(&ytv1.Ytsaurus{}, byNamespace).
		Watches(&corev1.Pod{}, byNamespace).
		Watches(&batchv1.Job{}, byNamespace).
		Watches(&appsv1.StatefulSet{}, byNamespace).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var clusters ytv1.YtsaurusList
	var pods corev1.PodList
	var jobs batchv1.JobList
	var sets appsv1.StatefulSetList
	for _, list := range []client.ObjectList{&clusters, &pods, &jobs, &sets} {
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
	cached := standin.Objects{Ytsaurus: c.Ytsaurus, Pods: pointers(pods.Items), Jobs: pointers(jobs.Items), StatefulSets: pointers(sets.Items)}
	if outline(cached) == t.handled {
		return reconcile.Result{}, nil
	}
	t.handled = ""
	now, err := r.observe(ctx, t, cached)
	if now.Ytsaurus == nil || err != nil {
		return reconcile.Result{}, err
	}
	c.Ytsaurus = now.Ytsaurus
	if err = r.playJobs(ctx, c, t, now.Jobs, now.Pods); err == nil {
		t.handled = outline(now)
	}
	if errors.Is(err, standin.ErrWaiting) {
		return reconcile.Result{RequeueAfter: lookAgain}, nil
	}
	return reconcile.Result{}, err
}

func (r *reconciler) leave(namespace string) {
	t := r.tenant(namespace)
	if t == nil {
		return
	}
	r.mu.Lock()
	delete(r.known, namespace)
	r.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cluster.SetPods(standin.Pods{}); !t.durable {
		r.server.Forget(namespace)
	}
}

// tenantOf returns nil while it is too early to tell whose data the masters have.
func (r *reconciler) tenantOf(ctx context.Context, c layout.Cluster, pods []corev1.Pod) (*tenant, error) {
	if t := r.tenant(c.Namespace); t != nil && t.owner == c.UID {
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
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known[c.Namespace] = t
	return t, nil
}
