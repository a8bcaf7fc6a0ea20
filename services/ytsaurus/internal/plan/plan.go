// Package plan decides, from a Ytsaurus and what was seen of it, what to write, what to
// ask of the cluster and what to report. It has no client, clock or randomness.
package plan

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// Observed is a cluster's children by name, the pods of its servers and jobs, and its inputs.
type Observed struct {
	Records      map[string]*appsv1.ControllerRevision
	StatefulSets map[string]*appsv1.StatefulSet
	Deployments  map[string]*appsv1.Deployment
	DaemonSets   map[string]*appsv1.DaemonSet
	ConfigMaps   map[string]*corev1.ConfigMap
	Services     map[string]*corev1.Service
	Secrets      map[string]*corev1.Secret
	Jobs         map[string]*batchv1.Job
	Pods         []corev1.Pod

	// Overrides and Admin are what the spec names, or nil.
	Overrides *corev1.ConfigMap
	Admin     *corev1.Secret
	// Outcomes are those of the calls that the last plan had, by name.
	Outcomes map[string]Outcome

	Now time.Time
	// NewToken returns a token for a Secret that has none.
	NewToken func() string
}

// Step is the work for one component. It is done in order, and stops at the first failure.
type Step struct {
	Delete []client.Object
	Apply  []apply.Object
	Roll   *Roll
	Then   []apply.Object
	// Vital is set if an update must not move on unless this step is done.
	Vital bool
	// Conditions are set, and Forget removed, only once all is done.
	Conditions []metav1.Condition
	Forget     []string
}

// Plan is one pass's work.
type Plan struct {
	// Steps are independent of each other.
	Steps []Step
	// Calls are due, and are made with Token. A plan lists one until its outcome is stored.
	Calls []Call
	Token string
	// Risky is set if acting on a stale observation could do harm, as when something
	// that looks absent is made anew.
	Risky bool
	// RetryAfter is when a failed job is due again.
	RetryAfter time.Duration

	// State, Update and Blocked are for [Plan.Store]. Conditions are stored with them, and Events tell of them.
	State      ytv1.ClusterState
	Update     ytv1.UpdateStatus
	Blocked    string
	Conditions []metav1.Condition
	Events     []Event
	// Blocker is what keeps the cluster from being Ready.
	Blocker error
}

// Event is to be recorded on the Ytsaurus.
type Event struct{ Type, Reason, Message string }

// Store puts the plan's state in a cluster's status, given the steps that failed, and reports whether it did.
// A cluster does not settle on a pass whose writes failed.
func (p Plan) Store(yt *ytv1.Ytsaurus, failed []Step) bool {
	if len(failed) > 0 && Settled(p.State) || slices.ContainsFunc(failed, func(step Step) bool { return step.Vital }) {
		return false
	}
	yt.Status.State, yt.Status.UpdateStatus = p.State, *p.Update.DeepCopy()
	yt.Status.UpdateStatus.BlockedComponentsSummary = p.Blocked
	if Settled(p.State) {
		yt.Status.ObservedGeneration = yt.Generation
	}
	return true
}

// planner holds one pass's inputs, and what it has decided so far.
type planner struct {
	Plan
	cluster layout.Cluster
	// owner has the conditions of jobs: the cluster, or a release.
	owner      condition.Object
	seen       Observed
	components []component.Component
	// records, servers and verdicts go by title.
	records  map[string]record
	servers  map[string]*server
	verdicts map[string]verdict
	// digests become annotations of the operator's Secret.
	digests map[string]string
}

// newPlanner works out what each group is to run, and what it does run. A caller who has the cluster's components gives them.
func newPlanner(c layout.Cluster, seen Observed, parts ...component.Component) (*planner, error) {
	p := &planner{
		cluster: c, owner: c, seen: seen,
		servers: map[string]*server{}, verdicts: map[string]verdict{}, digests: map[string]string{},
	}
	var err error
	if p.records, err = readRecords(seen.Records); err != nil {
		return nil, err
	}
	p.noteCells()
	if len(parts) == 0 || !equality.Semantic.DeepEqual(c.Status, p.cluster.Status) {
		parts = component.All(p.cluster)
	}
	p.components, p.Update = parts, *p.cluster.Status.UpdateStatus.DeepCopy()
	for _, part := range p.components {
		if part.Server == nil {
			continue
		}
		if p.servers[part.Title()], err = p.newServer(part); err != nil {
			return nil, err
		}
	}
	p.planCells()
	return p, nil
}

// Cluster plans one pass. An error is a [condition.Problem], and means that nothing may be touched.
func Cluster(c layout.Cluster, seen Observed) (Plan, error) {
	parts, findings := validate.Components(c)
	if errs := findings.Errors; len(errs) > 0 {
		return Plan{}, invalidSpec(errs[0], len(errs)-1)
	}
	p, err := newPlanner(c, seen, parts...)
	if err != nil {
		return Plan{}, err
	}
	switch state := c.Status.State; {
	case state == ytv1.ClusterStateUpdateFinished || state == ytv1.ClusterStateUpdateCanceled:
		p.ended()
	case p.resume():
	case state == ytv1.ClusterStateUpdating:
		p.updating()
	default:
		p.steady()
	}
	return p.Plan, nil
}

// steady plans a pass outside updates.
func (p *planner) steady() {
	// Whatever else is there is left over from an update whose state someone has overwritten.
	p.Update = ytv1.UpdateStatus{MasterCellsMaintenance: p.Update.MasterCellsMaintenance}
	for _, part := range p.components {
		p.visit(part)
	}
	upkeep := p.upkeep()
	p.storeDigests()
	p.prune()
	p.conclude(upkeep)
}

func invalidSpec(first error, more int) error {
	if more > 0 {
		return condition.Invalid("InvalidSpec", "%v (and %d more)", first, more)
	}
	return condition.Invalid("InvalidSpec", "%v", first)
}

// stall keeps the cluster from being Ready, and lets other work go on. The first cause is reported.
func (p *planner) stall(problem error) { p.Blocker = cmp.Or(p.Blocker, problem) }

// initializing reports whether the cluster has never had all its components working.
func (p *planner) initializing() bool {
	return slices.Contains([]ytv1.ClusterState{"", ytv1.ClusterStateCreated, ytv1.ClusterStateInitializing}, p.cluster.Status.State)
}

// carry keeps the generation that a live object was made at, so that an edit of the
// spec rewrites only what it changes.
func carry[T any, P interface {
	*T
	client.Object
}](wanted, live P) P {
	if live != nil {
		keepAnnotation(wanted, live, component.AnnotationGeneration)
	}
	return wanted
}

func keepAnnotation(wanted, live client.Object, key string) {
	if value, ok := live.GetAnnotations()[key]; ok {
		wanted.GetAnnotations()[key] = value
	}
}
