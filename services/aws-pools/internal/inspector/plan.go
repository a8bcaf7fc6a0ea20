package inspector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/manifests"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// Plan returns what the proposals lead to for each pool that they touch.
func Plan(ctx context.Context, c *inspect.Cluster) (result inspect.Plan, err error) {
	if err := upgradeProposals(ctx, c); err != nil {
		return result, err
	}
	proposed := map[inspect.Ref]inspect.Proposal{}
	for _, p := range c.Proposals() {
		proposed[c.Ref(p.Object)] = p
	}
	all := candidates(ctx, c, &result)
	for _, pool := range all {
		ref := c.Ref(pool)
		now := observe(ctx, c, ref, pool)
		if !slices.ContainsFunc(now.inputs(), func(input inspect.Ref) bool { return proposed[input].Object != nil }) {
			continue
		}
		stored := pool
		if p, ok := proposed[ref]; ok {
			stored = p.Stored
			if _, err := admitted(stored, pool); err != nil {
				return inspect.Plan{}, fmt.Errorf("%s: %w", ref, err)
			}
		}
		f := &forecast{c: c, now: now, iam: showsIAM(all)}
		if stored != nil {
			f.was = observe(ctx, storedView{c}, ref, stored)
		}
		if err := f.plan(ctx, proposed); err != nil {
			return inspect.Plan{}, fmt.Errorf("%s: %w", ref, err)
		}
		result.Add(ref, f.changes...)
		for _, warning := range f.warnings {
			result.Warn(ref, "%s", warning)
		}
	}
	return result, nil
}

// upgradeProposals has Cluster API's v1beta1 objects read as the v1beta2 that the service reads.
func upgradeProposals(ctx context.Context, c *inspect.Cluster) error {
	for _, p := range c.Proposals() {
		upgraded := manifests.Upgrade(p.Object)
		if upgraded == p.Object {
			continue
		}
		if cluster, ok := upgraded.(*clusterv1.Cluster); ok {
			var stored clusterv1.Cluster
			if c.Stored().Get(ctx, client.ObjectKeyFromObject(cluster), &stored) == nil {
				cluster.Status = stored.Status
			}
		}
		if err := c.Assume(ctx, upgraded); err != nil {
			return err
		}
	}
	return nil
}

// candidates returns the proposed pools, and the stored ones that another proposal could touch.
func candidates(ctx context.Context, c *inspect.Cluster, result *inspect.Plan) (all []client.Object) {
	known := map[inspect.Ref]bool{}
	add := func(pool client.Object) {
		if ref := c.Ref(pool); !known[ref] {
			known[ref], all = true, append(all, pool)
		}
	}
	for _, p := range c.Proposals() {
		kind, _ := c.GroupVersionKindFor(p.Object)
		ref, clusterAPI := c.Ref(p.Object), strings.HasSuffix(kind.Group, clusterv1.GroupVersion.Group)
		if !clusterAPI && ref.Kind != "Secret" {
			continue
		}
		found, unread := pools(ctx, c, ref.Namespace)
		for _, pool := range found {
			add(pool)
		}
		// Most Secrets have nothing to do with pools.
		if slices.ContainsFunc(Kinds(), func(k client.Object) bool { return c.Ref(k).Kind == ref.Kind }) {
			add(p.Object)
		} else if unread != nil && clusterAPI {
			result.Warn(ref, "its effect on some pools was not checked: %v", unread)
		}
	}
	return all
}

// inputs names the objects whose change can change the pool.
func (s *setting) inputs() []inspect.Ref {
	namespace := s.ref.Namespace
	refs := []inspect.Ref{s.ref, refIn(namespace, "Cluster", s.parent.Cluster), refIn(namespace, s.parent.Kind, s.parent.Name)}
	if s.machinePool != nil {
		refs = append(refs, refIn(namespace, "MachinePool", s.machinePool.Name))
	}
	if identity := s.parent.Spec.IdentityRef; identity != nil {
		refs = append(refs, refIn("", identity.Kind, identity.Name))
	}
	return append(refs, s.bootstrapSources()...)
}

func (s *setting) bootstrapSources() []inspect.Ref {
	if s.machinePool == nil || !s.needsBootstrap() {
		return nil
	}
	config := s.machinePool.Spec.Template.Spec.Bootstrap.ConfigRef
	return []inspect.Ref{refIn(s.ref.Namespace, "Secret", s.secret), refIn(s.ref.Namespace, config.Kind, config.Name)}
}

// forecast is what follows for one pool.
type forecast struct {
	c *inspect.Cluster
	// was is nil for a new pool.
	was, now *setting
	// iam is set if the service is known to run with --enable-iam.
	iam bool

	changes  []inspect.Change
	warnings []string
	// held is what keeps a part of the spec from being carried out.
	held []string
	err  error
}

func (f *forecast) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// hold notes a problem, and reports whether there is one.
func (f *forecast) hold(problem error) bool {
	if problem != nil {
		f.held = append(f.held, problem.Error())
	}
	return problem != nil
}

// change adds a change outside Kubernetes. Before is nil for a creation.
func change[T any](f *forecast, action inspect.Action, ref inspect.Ref, before, after *T, notes ...string) {
	c, err := inspect.Outside(action, ref, before, after)
	c.Note = strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
	f.changes, f.err = append(f.changes, c), cmp.Or(f.err, err)
}

// foresee fills in the changes, as if nothing stopped the pool.
func (f *forecast) foresee() error {
	switch pool := f.now.pool.(type) {
	case *infrav1.AWSMachinePool:
		f.group(pool)
	case *infrav1.AWSManagedMachinePool:
		f.nodegroup(pool)
	case *infrav1.AWSFargateProfile:
		f.profile(pool)
	case *infrav1.ROSAMachinePool:
		f.nodePool(pool)
	}
	return f.err
}

func (f *forecast) plan(ctx context.Context, proposed map[inspect.Ref]inspect.Proposal) error {
	if f.now.pool.GetDeletionTimestamp() != nil {
		f.warn("it is being deleted, so no change to it is carried out")
		return nil
	}
	refusal, wait, unread := f.now.errors()
	if unread != nil {
		f.warn("planned without what could not be read: %v", unread)
	}
	if refusal != nil {
		f.warn("held back: %v", refusal)
		return nil
	}
	wait = cmp.Or(wait, f.bootstrap(ctx, proposed))
	if err := f.foresee(); err != nil {
		return err
	}
	for _, held := range f.held {
		f.warn("held back: %s", held)
	}

	switch paused := f.now.paused(); {
	case paused != nil:
		for _, c := range f.changes {
			f.warn("held back, since %v: %s", paused, sentence(c))
		}
		f.changes = nil
	case f.was != nil && f.was.paused() != nil:
		f.warn("what was edited while the pool was not served is carried out too, and may not show here")
	case f.was != nil && len(f.changes) > 0 && made(f.was.pool):
		if ready := conditionOf(f.was.pool, condition.Ready); ready.Status == metav1.ConditionFalse {
			f.warn("the plan starts from the stored spec, which may not have been carried out: the pool is not Ready (%s)", ready.Reason)
		}
	}
	if wait != nil && len(f.changes) > 0 {
		f.warn("waits: %v", wait)
	}
	return nil
}

func sentence(c inspect.Change) string {
	text := string(c.Action) + " " + c.String()
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}

// bootstrap follows the proposals' effect on the bootstrap data, and returns the wait for it, if any.
func (f *forecast) bootstrap(ctx context.Context, proposed map[inspect.Ref]inspect.Proposal) error {
	sources := f.now.bootstrapSources()
	if sources == nil {
		return nil
	}
	secret, config := sources[0], sources[1]
	if f.was != nil && made(f.was.pool) {
		// Cluster API names the new configuration's Secret once that is made.
		if before := f.was.bootstrapSources(); before != nil && config.Name != "" && before[1] != config && before[0] == secret {
			f.now.secret = "<the Secret of " + config.Kind + " " + config.Name + ">"
			return nil
		}
		cost := "the launch template gets a new version, and no instance is replaced"
		if pool, ok := f.now.pool.(*infrav1.AWSManagedMachinePool); ok {
			cost = "the launch template gets a new version, which replaces " + instances(pool.Status.Replicas)
		}
		if proposed[secret].Stored != nil {
			f.warn("the content of Secret %s was not compared; if it differs, %s", secret.Name, cost)
		}
		if p := proposed[config]; p.Stored != nil && p.Stored.GetGeneration() != p.Object.GetGeneration() {
			f.warn("if the change to %s %s changes the bootstrap data, %s", config.Kind, config.Name, cost)
		}
	}
	if secret.Name == "" {
		return fmt.Errorf("MachinePool %s has no bootstrap data yet", f.now.machinePool.Name)
	}
	if missing(f.c.Get(ctx, client.ObjectKey{Namespace: secret.Namespace, Name: secret.Name}, &corev1.Secret{})) {
		return fmt.Errorf("bootstrap Secret %s does not exist yet", secret.Name)
	}
	return nil
}

func instances(n int32) string { return inspect.Count(int(n), "instance") }

// resizing words a change of size.
func resizing(from, to int32) string {
	switch {
	case to > from:
		return "launches " + instances(to-from)
	case to < from:
		return "terminates " + instances(from-to)
	}
	return ""
}

// changing names the settings that change in place.
func changing(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return "changes " + strings.Join(parts, ", ")
}
