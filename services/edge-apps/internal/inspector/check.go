package inspector

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// checker is one check in the making.
type checker struct {
	*inspect.Cluster
	findings []inspect.Finding
}

// Check says what a takeover would do with the apps and overriders of a namespace, and the
// pools that those apps select. For "" it covers everything.
func Check(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]inspect.Finding, error) {
	c := &checker{Cluster: cluster}
	every := func(kind string) inspect.Ref { return inspect.Ref{Kind: kind, Namespace: namespace, Name: "*"} }
	var apps []client.Object
	for _, kind := range []string{plan.DaemonKind, plan.SetKind} {
		found, err := observe.AppsOfKind(ctx, c, namespace, kind)
		if err := c.unchecked(every(kind), err); err != nil {
			return nil, err
		}
		apps = append(apps, found...)
	}
	if len(apps) > 0 {
		name, err := observe.Rival(ctx, c)
		if name != "" {
			c.say(inspect.Ref{Kind: rivalKind, Name: name}, inspect.Refused, err.Error())
		} else if err := c.unchecked(inspect.Ref{Kind: rivalKind, Name: "*"}, err); err != nil {
			return nil, err
		}
	}
	if namespace == "" || len(apps) > 0 {
		err := c.pools(ctx, func(p *v1beta1.NodePool) bool {
			return namespace == "" || slices.ContainsFunc(apps, func(app client.Object) bool { return plan.Selects(app, p) })
		})
		if err := c.unchecked(inspect.Ref{Kind: "NodePool", Name: "*"}, err); err != nil {
			return nil, err
		}
	}
	for _, app := range apps {
		if err := c.unchecked(c.Ref(app), c.app(ctx, app)); err != nil {
			return nil, err
		}
	}
	overriders, err := observe.Overriders(ctx, c, namespace)
	for i := range overriders {
		if err := c.unchecked(c.Ref(&overriders[i]), c.overrider(ctx, &overriders[i])); err != nil {
			return nil, err
		}
	}
	err = c.unchecked(every("YurtAppOverrider"), err)
	return c.findings, err
}

func (c *checker) say(about inspect.Ref, verdict inspect.Verdict, messages ...string) {
	for _, message := range messages {
		c.findings = append(c.findings, inspect.Finding{Ref: about, Verdict: verdict, Message: message})
	}
}

// unchecked turns a read that is forbidden, or of a missing kind, into a finding.
func (c *checker) unchecked(about inspect.Ref, err error) error {
	if apierrors.IsForbidden(err) || absent(err) {
		c.say(about, inspect.Unchecked, err.Error())
	} else if err != nil {
		return fmt.Errorf("%s: %w", about, err)
	}
	return nil
}

// caveats says what holds for a stored object, given what admission would say of a new one.
func (c *checker) caveats(object client.Object, refusals field.ErrorList, warnings []string) {
	ref := c.Ref(object)
	c.say(ref, inspect.Ignored, warnings...)
	for _, refusal := range refusals {
		c.say(ref, inspect.Adopted, "it stays editable, but would be refused if it were made again: "+refusal.Error())
	}
	if scope.Paused(object) {
		c.say(ref, inspect.Ignored, "nothing is done for it until the annotation "+scope.PausedAnnotation+" is removed")
	}
}

// keeping is the verdict on an object for which nothing restarts.
func keeping(object client.Object) inspect.Verdict {
	if slices.ContainsFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == plan.FieldManager }) {
		return inspect.Served
	}
	return inspect.Adopted
}

func (c *checker) pools(ctx context.Context, wanted func(*v1beta1.NodePool) bool) error {
	var pools v1beta1.NodePoolList
	var nodes corev1.NodeList
	if err := c.List(ctx, &pools); absent(err) || err == nil && len(pools.Items) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	if err := c.List(ctx, &nodes); err != nil {
		return err
	}
	byPool := map[string][]*corev1.Node{}
	for i := range nodes.Items {
		name := pool.NameFor(&nodes.Items[i])
		byPool[name] = append(byPool[name], &nodes.Items[i])
	}
	for i := range pools.Items {
		if p := &pools.Items[i]; wanted(p) {
			c.pool(p, byPool[p.Name])
		}
	}
	return nil
}

func (c *checker) pool(p *v1beta1.NodePool, nodes []*corev1.Node) {
	ref, kept := c.Ref(p), 0
	for _, node := range nodes {
		want := pool.Node(node, p, true)
		if pool.SameAttributes(node, want) || scope.Paused(node) {
			kept++
			continue
		}
		message := "Node " + node.Name + ": " + nodeNote(node, want)
		if pool.SameAttributes(node, pool.Node(node, p, false)) {
			message = sentence(message, "unless the service has "+propagateFlag+"=false")
		}
		c.say(ref, inspect.Changed, message)
	}
	if !maps.Equal(pool.Labels(p), p.Labels) {
		c.say(ref, inspect.Changed, "it gets the label "+v1beta1.NodePoolTypeLabel+"="+pool.TypeLabel(p))
	}
	if len(nodes) == 0 {
		c.say(ref, keeping(p), "it has no node")
	} else if kept > 0 {
		c.say(ref, keeping(p), "no change to "+inspect.Count(kept, "node"))
	}
	fresh := p.DeepCopy()
	admit.DefaultPool(fresh)
	c.caveats(p, admit.Pool(fresh, nil), admit.PoolWarnings(p))
}

func (c *checker) app(ctx context.Context, object client.Object) error {
	ref := c.Ref(object)
	if object.GetDeletionTimestamp() != nil {
		c.say(ref, inspect.Ignored, "it is being deleted")
		return nil
	}
	app, refusals := admit.App(object, nil)
	if app == nil {
		c.say(ref, inspect.Refused, refusals.ToAggregate().Error())
		return nil
	}
	seen, err := observe.Fresh(ctx, c, c, app)
	if err != nil {
		return err
	}
	next := app.Forecast(seen)
	if next.Invalid != nil {
		c.say(ref, inspect.Refused, next.Invalid.Error())
		return nil //nolint:nilerr // It is a finding, and no failure of the check.
	}
	others, err := housekeeping(c.Cluster, next)
	if err != nil {
		return err
	}
	for _, change := range others {
		c.changed(ref, change)
	}
	if err := c.steps(ctx, next); err != nil {
		return err
	}
	c.caveats(object, refusals, admit.Warnings(app))
	return nil
}

func (c *checker) changed(app inspect.Ref, change inspect.Change) {
	c.say(app, inspect.Changed, fmt.Sprintf("%s %s %s: %s", change.Action, change.Kind, change.Name, change.Note))
}

func (c *checker) steps(ctx context.Context, next plan.Plan) error {
	ref, places := c.Ref(next.App.Object), next.Places()
	kept := map[inspect.Verdict][]string{}
	for _, step := range next.Steps {
		change, err := stepChange(ctx, c.Cluster, next.App, step, places[step.Pool.Name])
		verdict := inspect.Adopted
		if step.Ours() {
			verdict = inspect.Served
		}
		switch {
		case step.Err != nil:
			c.say(ref, inspect.Refused, fmt.Sprintf("no workload can be rendered for pool %s: %v", step.Pool.Name, step.Err))
		case condition.AsProblem(err) != nil:
			c.say(ref, inspect.Refused, fmt.Sprintf("pool %s: %v", step.Pool.Name, err))
		case err != nil:
			return err
		case change != nil && (change.Action != inspect.Update || step.Restart || step.Rescale):
			c.changed(ref, *change)
		case step.Pending:
			c.say(ref, verdict, fmt.Sprintf("%s %s has an old pod template, and keeps it for now: %s", step.Live.Kind().Name, step.Name(), places[step.Pool.Name].Cure))
		case step.Drifted:
			c.say(ref, verdict, fmt.Sprintf("%s %s keeps its pods, as drifted: %s", step.Live.Kind().Name, step.Name(), drift(step)))
		default:
			kept[verdict] = append(kept[verdict], step.Pool.Name)
		}
	}
	for _, verdict := range slices.Sorted(maps.Keys(kept)) {
		c.say(ref, verdict, "no pod restarts in "+condition.Names(kept[verdict]))
	}
	if len(next.Steps) == 0 {
		c.say(ref, keeping(next.App.Object), next.App.NoPools())
	}
	return nil
}

func (c *checker) overrider(ctx context.Context, o *v1alpha1.YurtAppOverrider) error {
	ref := c.Ref(o)
	if errs := admit.Subject(o); len(errs) > 0 {
		c.say(ref, inspect.Ignored, errs.ToAggregate().Error())
		return nil
	}
	object, err := subjectOf(ctx, c.Cluster, o)
	if absent(err) {
		c.say(ref, inspect.Ignored, fmt.Sprintf("it has no effect until %s %s exists", o.Subject.Kind, o.Subject.Name))
		return nil
	} else if err != nil {
		return err
	}
	if why := outranked(ctx, c.Cluster, o, object); why != "" {
		c.say(ref, inspect.Ignored, why)
		return nil
	}
	app, _ := plan.ParseObject(object)
	c.say(ref, keeping(object), "it applies to "+o.Subject.Kind+" "+o.Subject.Name)
	c.say(ref, inspect.Ignored, admit.OverriderWarnings(o, app)...)
	return nil
}
