// Package grant carries out what package access decides: it writes RoleBindings, and the
// members of Git groups and registry projects.
package grant

// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=admin;edit;view,verbs=bind
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles,resourceNames=admin;operator;viewer,verbs=bind

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/kubesphere/cluster"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// accountRetry is for an account that is made or corrected on a server, where no watch sees it.
const accountRetry = time.Minute

// Granter keeps the access of every workspace in step with its members.
type Granter struct {
	Manager    *manager.Manager
	Servers    *servers.Pool
	KubeSphere *cluster.Cluster
	// Registry returns the members of a workspace's project, or nil if it has none.
	Registry func(context.Context, *part.Pass) (part.Roster, error)
}

// Round is the access work of one pass. Its steps are apart so that each can follow the
// part that it needs, and so that none waits for another's server.
type Round struct {
	*Granter
	pass      *part.Pass
	workspace *v1alpha1.Workspace
	now       time.Time

	bindings access.BindingPlan
	// unbound is set once every RoleBinding that had to go has gone.
	unbound bool
	errs    []error
}

// Begin records the members and makes their RoleBindings so. It fails only if the record
// cannot be stored; [Round.End] reports the rest.
func (g *Granter) Begin(ctx context.Context, pass *part.Pass) (*Round, error) {
	r := &Round{Granter: g, pass: pass, workspace: pass.Workspace, now: time.Now()}
	status := &r.workspace.Status
	record := access.Record(r.workspace, r.now)
	// The cache may lack a binding that was made a moment ago, and is now to go.
	live := !equality.Semantic.DeepEqual(record, status.Members) || slices.ContainsFunc(record, hasLeft)
	status.Members = record

	planErr := r.planBindings(ctx, live && len(record) > 0)
	if pass.Class != nil && pass.Class.Spec.Registry != nil {
		for i, entry := range record {
			record[i].PullSecret = entry.PullSecret || entry.LeftAt == nil && r.bindings.Reads(entry)
		}
	}
	if err := pass.Scope.Save(ctx); err != nil {
		return nil, err
	}
	if planErr != nil {
		r.fail(planErr)
		return r, nil
	}
	status.Unmanaged = access.Unmanaged(status.Unmanaged, "", r.bindings.Wider)
	err := g.unbind(ctx, pass, r.bindings)
	r.unbound = err == nil
	r.fail(err)
	r.fail(g.bind(ctx, r.bindings))
	return r, nil
}

func hasLeft(entry v1alpha1.MemberStatus) bool { return entry.LeftAt != nil }

func (r *Round) fail(err error) {
	if err != nil {
		r.errs = append(r.errs, err)
	}
}

// Outcome is how a round went.
type Outcome struct {
	// Err holds back Ready.
	Err error
	// Notice does not. It is about people who have no account on a server.
	Notice error
	// Rotate says that status.pullSecretGeneration has risen.
	Rotate bool
}

// End erases the record of those who have nothing left.
func (r *Round) End() Outcome {
	var outcome Outcome
	status := &r.workspace.Status
	if r.unbound {
		if status.Members, outcome.Rotate = access.Settle(r.workspace, r.bindings, r.now); outcome.Rotate {
			status.PullSecretGeneration++
		}
	}
	var failures, notices []error
	for _, err := range r.errs {
		if access.Tolerable(err) {
			notices = append(notices, err)
			r.pass.Scope.WakeAfter(accountRetry)
		} else {
			failures = append(failures, err)
		}
	}
	if wait := access.NextGone(r.workspace, r.now); wait > 0 {
		var leaving []string
		for _, entry := range status.Members {
			if hasLeft(entry) {
				leaving = append(leaving, entry.User+entry.Group)
			}
		}
		failures = append(failures, &condition.Problem{
			Reason: "Revoking", RetryAfter: max(wait-time.Since(r.now), time.Millisecond),
			Message: "waiting five seconds, in case it is only a change of role, to revoke what is left of " + condition.Names(leaving),
		})
	}
	outcome.Err, outcome.Notice = errors.Join(failures...), summarize(notices)
	return outcome
}

// summarize returns one problem that tells of the first few.
func summarize(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = "[" + problem.Error() + "]"
	}
	if len(problems) == 1 {
		return problems[0]
	}
	return condition.Waiting(condition.AsProblem(problems[0]).Reason, "%s", condition.Names(texts))
}
