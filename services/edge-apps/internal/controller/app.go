// Package controller reconciles apps, pools and nodes.
package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappdaemons;yurtappsets;yurtappoverriders;nodepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappdaemons/status;yurtappdaemons/finalizers;yurtappsets/status;yurtappsets/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,verbs=list;watch

const (
	// settledFor is how long an idle app's settled pools are remembered.
	settledFor = time.Hour
	// While many pools are not ready their reports come in a stream, and each pass would rewrite
	// the app's status. So passes are spaced by pausePerPool for each such pool.
	pausePerPool, longestPause = 10 * time.Millisecond, 2 * time.Second
	// The wait for a turn ends well before a pass would time out.
	longestTurn, turnPatience = 20 * time.Second, 4 * time.Minute
)

// appReconciler reconciles daemons, or sets.
type appReconciler struct {
	*manager.Manager
	kind string
	// settled has a [plan.Seen.Settled] by each app's UID.
	settled *cache.Expiring
	// pauses has, by an app's UID, the time before which its workloads' statuses start no pass.
	pauses       *cache.Expiring
	sharedWrites chan struct{}
	turns        observe.Turns
}

func (r appReconciler) reconcile(ctx context.Context, object client.Object) (reconcile.Result, error) {
	if object.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, nil
	}
	report := &reporter{Scope: scope.New(r.GetClient(), object), events: r.Events, app: object}
	return report.end(ctx, r.pass(ctx, report, object))
}

func (r appReconciler) pass(ctx context.Context, report *reporter, object client.Object) error {
	ctx, endTurn := context.WithCancel(ctx)
	defer endTurn()
	app, invalid := plan.ParseObject(object)
	if len(invalid) > 0 {
		return report.invalid(condition.Invalid("InvalidSpec", "%v", invalid.ToAggregate()))
	}
	next, fresh, err := r.plan(ctx, app)
	// Whether OpenYurt had finished with this spec must be known to the pass that gets further.
	if err != nil || next.Unjudged {
		report.KeepObservedGeneration()
	}
	if err != nil {
		return err
	}
	report.binding(next)
	if next.Invalid != nil {
		return report.invalid(next.Invalid)
	}
	if _, err := observe.Rival(ctx, r.GetClient()); err != nil {
		return err
	}
	// Workloads name the revision, so it is stored first.
	if err := r.storeRevision(ctx, next.Target); err != nil {
		report.fail("FailedRevisionProvision", err)
		return err
	}
	if err := report.intent(ctx, next); err != nil {
		return err
	}
	next, done := r.apply(ctx, next)
	r.remember(next, done, fresh)
	pause := min(time.Duration(len(next.Unready()))*pausePerPool, longestPause)
	r.pauses.Set(app.UID, time.Now().Add(pause), pause)
	return report.outcome(next, done)
}

// plan also reports whether it read from the API server.
func (r appReconciler) plan(ctx context.Context, app *plan.App) (_ plan.Plan, fresh bool, err error) {
	remembered, known := r.settled.Get(app.UID)
	settled, _ := remembered.(map[string]plan.Settled)
	awaitTurn := sync.OnceValue(func() error { return r.turns.Await(ctx, r.GetClient(), app) })
	// A new spec nearly always needs fresh reads, so a plan from the cache would be wasted.
	if app.CaughtUp() {
		// The first pass of a process renders every pool.
		if !known {
			if err := awaitTurn(); err != nil {
				return plan.Plan{}, false, err
			}
		}
		seen, err := observe.Indexed(ctx, r.GetClient(), app)
		if err != nil {
			return plan.Plan{}, false, err
		}
		seen.Settled = settled
		if next := app.Plan(seen); !next.NeedsFreshReads() {
			return next, false, nil
		}
	}

	if err := awaitTurn(); err != nil {
		return plan.Plan{}, true, err
	}
	seen, err := observe.Fresh(ctx, r.GetAPIReader(), r.GetClient(), app)
	if err != nil {
		return plan.Plan{}, true, err
	}
	// Read last. If the app has not changed, all the rest was read while it was so; and while
	// one is deleted its children vanish or are orphaned, and must not be made or adopted again.
	current := app.Object.DeepCopyObject().(client.Object)
	err = r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(app.Object), current)
	if apierrors.IsNotFound(err) || err == nil && current.GetResourceVersion() != app.ResourceVersion {
		return plan.Plan{}, true, stale(app.Name)
	} else if err != nil {
		return plan.Plan{}, true, fmt.Errorf("reading the %s: %w", r.kind, err)
	}
	seen.Settled = settled
	return app.Plan(seen), true, nil
}

// remember keeps the steps that needed no write. The applier judges by the cache, which
// may be behind a fresh read, so its silence proves nothing after one.
func (r appReconciler) remember(next plan.Plan, done outcome, fresh bool) {
	settled := make(map[string]plan.Settled, len(next.Steps))
	for _, step := range next.Steps {
		if known, ok := step.Settled(); ok && (step.Action == plan.Leave || !fresh && done.unchanged.Has(step.Pool.Name)) {
			settled[step.Pool.Name] = known
		}
	}
	r.settled.Set(next.App.UID, settled, settledFor)
}

// stale ends a pass quietly, to be tried again.
func stale(name string) error {
	return apierrors.NewConflict(schema.GroupResource{}, name, errors.New("it has changed since it was read"))
}
