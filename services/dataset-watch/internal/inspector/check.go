package inspector

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/admission"
	"quintet.dev/services/dataset-watch/internal/operation"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/inspect"
)

// Check says what the service would do with what Fluid has left in a namespace, or in all for "".
func Check(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]inspect.Finding, error) {
	p, err := newPlanner(ctx, cluster)
	if err != nil {
		return nil, err
	}
	c := &checker{planner: p, namespace: namespace}
	for _, step := range []func(context.Context) error{c.datasets, c.otherEngines, c.operations} {
		if err := step(ctx); apierrors.IsForbidden(err) {
			c.add(inspect.Ref{Kind: "Dataset", Namespace: namespace, Name: anyName}, inspect.Unchecked, err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	return c.findings, nil
}

type checker struct {
	*planner
	namespace string
	findings  []inspect.Finding
}

func (c *checker) add(ref inspect.Ref, verdict inspect.Verdict, messages ...string) {
	for _, message := range messages {
		c.findings = append(c.findings, inspect.Finding{Ref: ref, Verdict: verdict, Message: message})
	}
}

func (c *checker) datasets(ctx context.Context) error {
	var datasets fluid.DatasetList
	var runtimes fluid.ThinRuntimeList
	for _, list := range []client.ObjectList{&datasets, &runtimes} {
		if err := c.List(ctx, list, client.InNamespace(c.namespace)); err != nil {
			return err
		}
	}
	byName, runtimeOf := map[types.NamespacedName]*fluid.Dataset{}, map[types.NamespacedName]*fluid.ThinRuntime{}
	for _, runtime := range runtimes.Items {
		key := client.ObjectKeyFromObject(&runtime)
		byName[key], runtimeOf[key] = nil, &runtime
	}
	for _, dataset := range datasets.Items {
		byName[client.ObjectKeyFromObject(&dataset)] = &dataset
	}
	for _, key := range c.sourcesFirst(ctx, slices.Collect(maps.Keys(byName))) {
		o, err := c.follow(refTo("Dataset", key), func(o *outcome) error { return c.dataset(ctx, o, key) })
		if err != nil {
			return err
		}
		dataset, runtime := byName[key], runtimeOf[key]
		adopted := "its volume, claim and FUSE pods stay as they run; the DaemonSet is switched to OnDelete, and keeps its template until an edit"
		if dataset != nil && plan.IsReference(dataset) {
			adopted = "its volume and claim stay, and its source's FUSE pods go on serving it"
		}
		c.judge(o, adopted)
		if dataset != nil && plan.OtherEngine(dataset) == "" {
			refused := func(warning string) bool { return o.problem != nil && strings.HasSuffix(warning, o.problem.Error()) }
			c.ignored(dataset, slices.DeleteFunc(plan.DatasetWarnings(dataset, runtime, c.settings), refused)...)
		}
		if runtime != nil && (dataset == nil || !plan.IsReference(dataset)) {
			c.ignored(runtime)
		}
	}
	return c.profiles(ctx, runtimes.Items)
}

// ignored names the fields that have no effect. A refusal is in the object's outcome.
func (c *checker) ignored(object client.Object, more ...string) {
	warnings, _ := admission.Check(object)
	c.add(c.cluster.Ref(object), inspect.Ignored, append(warnings, more...)...)
}

// profiles checks all of them, or for one namespace those that its runtimes name.
func (c *checker) profiles(ctx context.Context, runtimes []fluid.ThinRuntime) error {
	var profiles fluid.ThinRuntimeProfileList
	if err := c.List(ctx, &profiles); apierrors.IsForbidden(err) {
		c.add(inspect.Ref{Kind: "ThinRuntimeProfile", Name: anyName}, inspect.Unchecked, err.Error())
	} else if err != nil {
		return err
	}
	for _, profile := range profiles.Items {
		if c.namespace != "" && !slices.ContainsFunc(runtimes, func(r fluid.ThinRuntime) bool { return plan.ProfileName(&r) == profile.Name }) {
			continue
		}
		ref := c.cluster.Ref(&profile)
		warnings, err := admission.Check(&profile)
		switch {
		case err != nil:
			c.add(ref, inspect.Refused, err.Error())
		case c.guessed:
			c.add(ref, inspect.Adopted, "it is only read; from now on an edit to it reaches its runtimes' pods")
		default:
			c.add(ref, inspect.Served, "it is only read")
		}
		c.add(ref, inspect.Ignored, warnings...)
	}
	return nil
}

func (c *checker) otherEngines(ctx context.Context) error {
	c.turnTo(c.namespace)
	for _, kind := range plan.OtherEngineKinds {
		var runtimes metav1.PartialObjectMetadataList
		runtimes.SetGroupVersionKind(fluid.GroupVersion.WithKind(kind + "List"))
		if err := c.List(ctx, &runtimes, client.InNamespace(c.namespace)); err != nil {
			return err
		}
		for _, runtime := range runtimes.Items {
			c.add(refTo(kind, client.ObjectKeyFromObject(&runtime)), inspect.Refused,
				"this engine is not served, so once Fluid stops nothing looks after its pods or removes its finalizer; to move its Dataset, "+moveOffEngine)
		}
	}
	for _, ref := range c.unread {
		c.add(ref, inspect.Unchecked, "you may not list them; none of this engine would be served")
	}
	return nil
}

func (c *checker) operations(ctx context.Context) error {
	all, err := operations.List(ctx, c.world, c.namespace)
	if err != nil {
		return err
	}
	for _, op := range sorted(all) {
		o, err := c.follow(c.cluster.Ref(op.Object), func(o *outcome) error { return c.operation(ctx, o, op) })
		if err != nil {
			return err
		}
		switch {
		case op.Finished():
			c.judge(o, "it has finished, and stays as it is")
			continue
		case op.IsCron():
			c.judge(o, "its CronJob stays as it is until the spec is edited")
		default:
			c.judge(o, "a Job that it has runs to its end")
		}
		c.add(o.about, inspect.Ignored, operation.Warnings(op, c.settings)...)
	}
	return nil
}

// judge turns an outcome into findings. adopted is what to say if it only gets our marks.
func (c *checker) judge(o *outcome, adopted string) {
	count := len(c.findings)
	if o.problem != nil {
		c.add(o.about, inspect.Refused, o.problem.Error())
	}
	for _, change := range o.changes {
		if change.Action != inspect.Update || change.Note != "" {
			c.add(o.about, inspect.Changed, strings.TrimSuffix(fmt.Sprintf("%ss %s: %s", change.Action, change.Ref, change.Note), ": "))
		}
	}
	c.add(o.about, inspect.Unchecked, o.unchecked...)
	switch {
	case o.served && len(c.findings) == count:
		c.add(o.about, inspect.Served, strings.Join(append([]string{"the service has it already"}, o.held...), "; "))
	case len(o.held) > 0:
		c.add(o.about, inspect.Changed, o.held...)
	case len(c.findings) == count:
		c.add(o.about, inspect.Adopted, adopted)
	}
}
