// Package plan decides, from a Ytsaurus and what was seen of it, what to write and what
// to report. It has no client, clock or randomness.
package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/unbuilt"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// Observed is a cluster's children by name, and the pods of its servers and jobs.
type Observed struct {
	Records      map[string]*appsv1.ControllerRevision
	StatefulSets map[string]*appsv1.StatefulSet
	ConfigMaps   map[string]*corev1.ConfigMap
	Services     map[string]*corev1.Service
	Secrets      map[string]*corev1.Secret
	Jobs         map[string]*batchv1.Job
	Pods         []corev1.Pod

	Now time.Time
	// NewToken returns a token for a Secret that has none.
	NewToken func() string
}

// Step is the work for one component. It is done in order, and stops at the first failure.
type Step struct {
	Delete []client.Object
	Apply  []apply.Object
	// Conditions are set, and Forget removed, only once all is done.
	Conditions []metav1.Condition
	Forget     []string
}

// Plan is one pass's work.
type Plan struct {
	// Steps are independent of each other.
	Steps []Step
	// Risky is set if acting on a stale observation could do harm, as when something
	// that looks absent is made anew.
	Risky bool
	// RetryAfter is when a failed job is due again.
	RetryAfter time.Duration

	// State, Blocked and Conditions are the cluster's once the steps are done.
	State      ytv1.ClusterState
	Blocked    string
	Conditions []metav1.Condition
	// Blocker is what keeps the cluster from being Ready.
	Blocker error
}

// planner holds one pass's inputs, and what it has decided so far.
type planner struct {
	Plan
	cluster    layout.Cluster
	seen       Observed
	components []component.Component
	servers    map[string]*server
	verdicts   map[string]verdict
}

// Cluster plans one pass. An error is a [condition.Problem], and means that nothing may be touched.
func Cluster(c layout.Cluster, seen Observed) (Plan, error) {
	p := &planner{cluster: c, seen: seen, servers: map[string]*server{}, verdicts: map[string]verdict{}}
	if held := unbuilt.Holding(c.Ytsaurus); len(held) > 0 {
		return Plan{}, condition.Invalid(reasonNotSupported,
			"%s: not supported yet, and unsafe to ignore, so nothing is made or changed; remove it", condition.Names(held))
	}
	if errs := validate.Cluster(c).Errors; len(errs) > 0 {
		return Plan{}, invalidSpec(errs[0], len(errs)-1)
	}
	records, err := readRecords(seen.Records)
	if err != nil {
		return Plan{}, err
	}
	if err := p.checkOurs(records); err != nil {
		return Plan{}, err
	}
	p.components = component.All(c)
	for _, part := range p.components {
		if part.Server == nil {
			continue
		}
		if p.servers[part.Title()], err = p.newServer(part, records); err != nil {
			return Plan{}, err
		}
	}

	for _, part := range p.components {
		p.visit(part.Title())
	}
	patches, err := p.patches()
	if err != nil {
		return Plan{}, err
	}
	p.Steps = append(p.Steps, Step{Apply: apply.Objects(patches)})
	p.prune(records)
	p.conclude()
	return p.Plan, nil
}

func invalidSpec(first error, more int) error {
	if more > 0 {
		return condition.Invalid("InvalidSpec", "%v (and %d more)", first, more)
	}
	return condition.Invalid("InvalidSpec", "%v", first)
}

// initializing reports whether the cluster has never had all its components working.
func (p *planner) initializing() bool {
	return slices.Contains([]ytv1.ClusterState{"", ytv1.ClusterStateCreated, ytv1.ClusterStateInitializing}, p.cluster.Status.State)
}

// visit plans a component, after those that it depends on.
func (p *planner) visit(title string) verdict {
	if v, ok := p.verdicts[title]; ok {
		return v
	}
	// What a cycle in the graph would find, in place of recursing for ever.
	p.verdicts[title] = verdict{status: statusBlocked, message: "depends on itself"}
	i := slices.IndexFunc(p.components, func(c component.Component) bool { return c.Title() == title })
	if i < 0 {
		p.verdicts[title] = verdict{status: statusBlocked, message: "is not in the spec"}
		return p.verdicts[title]
	}
	var step Step
	v := p.component(p.components[i], &step)
	if s := p.servers[title]; s != nil {
		v = s.withUpdate(v, p.initializing())
	}
	step.Conditions = append(step.Conditions, v.condition(title))
	p.Steps = append(p.Steps, step)
	p.verdicts[title] = v
	return v
}

// awaited returns the verdict of one who waits for the first of these that does not work yet.
func (p *planner) awaited(titles []string) (verdict, bool) {
	for _, title := range titles {
		if !p.visit(title).works() {
			return verdict{status: statusBlocked, message: "waits for " + title, cause: title}, true
		}
	}
	return verdict{}, false
}

func (p *planner) component(part component.Component, step *Step) verdict {
	s := p.servers[part.Title()]
	// Dependencies order the first start. After it, a component is kept whatever the others do.
	started := s != nil && s.started || part.Token && p.seen.Secrets[component.SecretName(part.Group)] != nil
	if v, waits := p.awaited(part.After); waits && !started {
		return v
	}
	v := verdict{status: statusReady, message: "its jobs are done"}
	var token []byte
	if part.Token {
		if token = p.token(part, step); token == nil {
			return pending("Secret %s is being written", component.SecretName(part.Group))
		}
	}
	if s != nil {
		if v = p.server(s, step); !v.works() {
			return v
		}
	}
	for _, job := range part.Jobs() {
		if job.FirstRun && !p.initializing() || job.Milestone != "" && condition.IsTrue(p.cluster, job.Milestone) {
			continue
		}
		if v := p.job(part, job, token, step); !v.works() {
			return v
		}
	}
	return v
}

// token keeps a component's Secret, and returns its token if it has one already.
func (p *planner) token(part component.Component, step *Step) []byte {
	live := p.seen.Secrets[component.SecretName(part.Group)]
	var token []byte
	if live != nil {
		token = live.Data[component.TokenKey]
	}
	const path = "data." + component.TokenKey
	if len(token) > 0 {
		step.Apply = append(step.Apply, apply.Object{Object: carry(part.Secret(part.TokenSecrets()[0], token), live), Keep: []string{path}})
		return token
	}
	fresh := apply.Object{Object: carry(part.Secret(part.TokenSecrets()[0], []byte(p.seen.NewToken())), live), Keep: []string{path}}
	if live != nil {
		fresh.Overwrite, fresh.IfVersion = fresh.Keep, live.ResourceVersion
	}
	step.Apply = append(step.Apply, fresh)
	p.Risky = true
	return nil
}

// carry keeps the generation that a live object was made at, so that an edit of the
// spec rewrites only what it changes.
func carry[T any, P interface {
	*T
	client.Object
}](wanted, live P) P {
	if live != nil {
		if made, ok := live.GetAnnotations()[component.AnnotationGeneration]; ok {
			wanted.GetAnnotations()[component.AnnotationGeneration] = made
		}
	}
	return wanted
}

// checkOurs refuses a cluster that another operator made or has changed: our first write could restart its masters.
func (p *planner) checkOurs(records map[string]record) error {
	notAdopted := func(format string, args ...any) error {
		return condition.Invalid("NotAdopted",
			"%s; taking a cluster over is not supported yet, so nothing is changed; leave it to the operator that ran it", fmt.Sprintf(format, args...))
	}
	switch state := p.cluster.Status.State; state {
	case ytv1.ClusterStateUpdating, ytv1.ClusterStateUpdateFinished, ytv1.ClusterStateUpdateCanceled, ytv1.ClusterStateMaintenance:
		return notAdopted("another operator left the cluster in state %s", state)
	default:
	}
	recorded := map[string]record{}
	for _, r := range records {
		recorded[r.StatefulSet] = r
	}
	for _, name := range slices.Sorted(maps.Keys(p.seen.StatefulSets)) {
		set := p.seen.StatefulSets[name]
		r, known := recorded[name]
		if !known && set.Annotations[AnnotationTemplateHash] == "" {
			return notAdopted("another operator made StatefulSet %s", name)
		}
		if running := configHash(set.Spec); known && running != "" && running != configHash(r.Workload) {
			return notAdopted("someone else gave StatefulSet %s another config (see its pods' annotation %s)", name, component.AnnotationConfigHash)
		}
	}
	return nil
}
