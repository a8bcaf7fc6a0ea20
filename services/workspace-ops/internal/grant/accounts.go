package grant

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/kubesphere/cluster"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

const (
	// batch is how many people one pass reads, and one write of the status records.
	batch = 50
	// settledPolls is how many polls pass before an account that was right is read again.
	// Each costs a call, and there may be thousands.
	settledPolls = 12
)

const reasonMaking = "Provisioning"

// AccountsMade passes the change to a class which says that new accounts are there.
var AccountsMade = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	making := func(class client.Object) bool {
		accounts := condition.Get(class.(*v1alpha1.WorkspaceClass), v1alpha1.AccountsReadyCondition)
		return accounts != nil && accounts.Reason == reasonMaking
	}
	return making(e.ObjectOld) && !making(e.ObjectNew)
}}

// accounts gives each KubeSphere User an account on the Git server of the class that enables
// KubeSphere. One request stands for all, since they share that class's status.
type accounts struct {
	manager *manager.Manager
	servers *servers.Pool
	sphere  *cluster.Cluster
	poll    time.Duration

	// read saves calls and nothing else: after a restart every account is read again.
	read   map[string]reading
	readOn string
	// installation is that of the Users' CRD, as this pass found it.
	installation string
}

// reading is what was found when a person's account was last looked at.
type reading struct {
	person  kubesphere.Person
	problem error
	until   time.Time
}

// SetupAccounts adds the controller of KubeSphere users' Git accounts.
func SetupAccounts(m *manager.Manager, pool *servers.Pool, poll time.Duration) error {
	sphere, err := cluster.Of(m)
	if err != nil {
		return err
	}
	all := func(context.Context) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "users"}}}
	}
	always := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request { return all(ctx) })
	atHome := predicate.NewPredicateFuncs(func(secret client.Object) bool { return secret.GetNamespace() == m.Options.ServiceNamespace })
	return m.NewController("user").
		Watches(&v1alpha1.WorkspaceClass{}, always).
		Watches(&corev1.Secret{}, always, builder.WithPredicates(atHome)).
		WatchesRawSource(sphere.UserEvents(always, all)).
		Complete(&accounts{manager: m, servers: pool, sphere: sphere, poll: poll})
}

func (r *accounts) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var classes v1alpha1.WorkspaceClassList
	if err := r.manager.GetClient().List(ctx, &classes); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing WorkspaceClasses: %w", err)
	}
	class := kubesphere.Enabled(classes.Items)
	if class == nil || class.Spec.Git == nil || scope.Paused(class) {
		return reconcile.Result{}, nil
	}
	if _, sharded := class.Labels[manager.ShardLabel]; sharded && !r.manager.Serves(class) {
		return reconcile.Result{}, nil
	}
	users, known, err := r.sphere.Users(ctx)
	if !known {
		return reconcile.Result{}, err
	}
	if r.installation, err = r.sphere.UsersInstallation(ctx); r.installation == "" {
		return reconcile.Result{}, err
	}
	if on := fmt.Sprint(class.UID, class.Generation, r.installation); on != r.readOn {
		r.read, r.readOn = map[string]reading{}, on
	}

	// Ready is the class controller's, so this ends with Save and not with Report.
	s := scope.New(r.manager.GetClient(), class)
	people, gone := access.People(users, class.Status.Accounts)
	due := slices.DeleteFunc(slices.Clone(people), func(person kubesphere.Person) bool {
		last := r.read[person.Name]
		return last.person == person && time.Now().Before(last.until)
	})
	err = r.sync(ctx, s, class, due[:min(len(due), batch)], gone)
	wait := min(r.poll, accountRetry)
	switch problem := condition.AsProblem(err); {
	case problem != nil:
		s.SetConditions(problem.Condition(v1alpha1.AccountsReadyCondition))
		err, wait = nil, cmp.Or(problem.RetryAfter, wait)
	case err == nil && len(due) > batch:
		wait = time.Millisecond
	case err == nil:
		r.report(s, people)
	}
	if err = cmp.Or(err, s.Save(ctx)); apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

func (r *accounts) report(s *scope.Scope, people []kubesphere.Person) {
	var problems []error
	current := make(map[string]reading, len(people))
	for _, person := range people {
		if current[person.Name] = r.read[person.Name]; current[person.Name].problem != nil {
			problems = append(problems, current[person.Name].problem)
		}
	}
	r.read = current
	if problem := condition.AsProblem(summarize(problems)); problem != nil {
		s.SetConditions(problem.Condition(v1alpha1.AccountsReadyCondition))
	} else {
		s.SetConditions(condition.True(v1alpha1.AccountsReadyCondition, "Provisioned", ""))
	}
}

// sync stores the record between unblocking, which ends an entry's use, and making or
// blocking, which an entry must cover.
func (r *accounts) sync(ctx context.Context, s *scope.Scope, class *v1alpha1.WorkspaceClass, people []kubesphere.Person, gone map[string]bool) error {
	if len(people) == 0 {
		return nil
	}
	// With a record that is behind, an account that we blocked would look like someone else's doing.
	if err := part.Unchanged(ctx, r.manager.GetAPIReader(), "workspaceclasses", class); err != nil {
		return err
	}
	provider, err := r.servers.Connect(ctx, class)
	if err != nil {
		return err
	}
	d := directory{pool: r.servers, server: class.Spec.Git, provider: provider}
	record := map[string]*v1alpha1.AccountStatus{}
	for _, account := range class.Status.Accounts {
		record[account.User] = &account
	}

	plans := make([]access.AccountPlan, len(people))
	for i, person := range people {
		if plans[i], err = r.prepare(ctx, d, person, record[person.Name], gone[person.Name]); err != nil {
			return err
		}
		if plans[i].Create && record[person.Name] == nil {
			s.SetConditions(condition.False(v1alpha1.AccountsReadyCondition, reasonMaking, "making accounts on %s", d.server.URL))
		}
		record[person.Name] = plans[i].Record
	}
	class.Status.Accounts = nil
	for _, name := range slices.Sorted(maps.Keys(record)) {
		if record[name] != nil {
			class.Status.Accounts = append(class.Status.Accounts, *record[name])
		}
	}
	if err := s.Save(ctx); err != nil {
		return err
	}

	for i, person := range people {
		next, valid := plans[i], settledPolls*r.poll
		switch {
		case next.Create:
			account := git.User{Name: person.Name, Email: person.Email, FullName: cmp.Or(person.DisplayName, person.Name)}
			_, next.Problem = d.claim(ctx, account, nil, true)
		case next.Block:
			next.Problem = d.block(ctx, person.Name, true)
		}
		if next.Problem != nil {
			if !personal(next.Problem) {
				return next.Problem
			}
			valid = min(r.poll, accountRetry)
		}
		r.read[person.Name] = reading{person: person, problem: next.Problem, until: time.Now().Add(valid)}
	}
	return nil
}

// prepare plans for one person, and does what comes before the record.
func (r *accounts) prepare(ctx context.Context, d directory, person kubesphere.Person, recorded *v1alpha1.AccountStatus, gone bool) (access.AccountPlan, error) {
	asIs := access.AccountPlan{Record: recorded}
	if gone && recorded.Installation != r.installation {
		return asIs, nil
	}
	if gone && !recorded.Blocked {
		if sure, err := r.sphere.UserGone(ctx, person.Name); !sure {
			return asIs, err
		}
	}
	found, err := d.find(ctx, person.Name)
	if err != nil {
		return asIs, err
	}
	next := access.Account(d.server, person, recorded, found)
	if next.Record != nil {
		next.Record.Installation = r.installation
	}
	if next.Unblock {
		if err := d.block(ctx, person.Name, false); personal(err) {
			asIs.Problem = err
			return asIs, nil
		} else if err != nil {
			return asIs, err
		}
	}
	return next, nil
}

func (d directory) block(ctx context.Context, user string, blocked bool) error {
	doing := "unblocking"
	if blocked {
		doing = "blocking"
	}
	log.FromContext(ctx).Info("Changing a Git account", "action", doing, "user", user, "url", d.server.URL)
	return d.explain(doing+" account "+user, d.provider.BlockUser(ctx, user, blocked))
}
