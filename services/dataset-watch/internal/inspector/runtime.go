package inspector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/inspect"
)

// runtime plans for a Dataset that has a runtime, and is no reference.
func (p *planner) runtime(ctx context.Context, o *outcome, seen *plan.Observed) error {
	if seen.SourceClaim != nil && p.couldNotRead("PersistentVolume") {
		return fmt.Errorf("%w: its config is made from the volume of claim %s", errUnknown, seen.SourceClaim.Name)
	}
	settings := p.settingsFor(seen)
	before, err := p.before(ctx, seen, settings)
	if err != nil {
		return err
	}
	if blind := p.guessed || p.couldNotRead("PersistentVolume"); blind && before != nil && !before.Explains(seen) {
		return fmt.Errorf("%w: its FUSE pods were made with flags or a profile that could not be read", errUnknown)
	}
	seen, next, err := p.settleVolume(ctx, o, seen, func(seen *plan.Observed) (*plan.Plan, error) {
		p.standInSecrets(seen, before)
		return plan.Runtime(seen, settings)
	})
	if err != nil {
		return err
	}
	for _, object := range next.Objects {
		if err := p.child(ctx, o, seen, next, object); err != nil {
			return err
		}
	}
	p.fusePods(o, seen, next.Felt)
	p.warnOfSecrets(o, seen)
	var cost plan.Cost
	cost.Add(seen, before, next)
	o.held = append(o.held, (&plan.Cost{NewlyReadOnly: cost.NewlyReadOnly}).Warnings()...)
	if len(o.changes) > 0 {
		for _, ref := range p.unread {
			if ref.Kind == "Dataset" {
				o.unchecked = append(o.unchecked, "its reference "+ref.String()+" follows it, and pods there may hold a change back")
			}
		}
	}
	p.bind(seen.Dataset)
	edits := slices.DeleteFunc(next.Edits, func(edit plan.Edit) bool { _, told := edit.Before.(*corev1.Pod); return told })
	return errors.Join(p.edit(o, edits, scaling), p.removeRest(o, next))
}

// settingsFor takes from a DaemonSet what the user may not read elsewhere.
func (p *planner) settingsFor(seen *plan.Observed) plan.Settings {
	settings := p.settings
	if seen.DaemonSet == nil || len(seen.DaemonSet.Spec.Template.Spec.Containers) == 0 {
		return settings
	}
	container := seen.DaemonSet.Spec.Template.Spec.Containers[0]
	if p.guessed && slices.Equal(container.Command, []string{plan.Binary}) {
		settings.MountImage, settings.AllowEnvAuth = container.Image, slices.Contains(container.Args, "--allow-env-auth")
	}
	for _, env := range container.Env {
		if root, _, ok := strings.Cut(env.Value, "/"+plan.RuntimeType+"/"+seen.Key.String()+"/"); ok && env.Name == "MOUNT_POINT" && p.couldNotRead("PersistentVolume") {
			settings.MountRoot = cmp.Or(root, "/")
		}
	}
	return settings
}

// before returns the plan without the proposals, or nil if there is none.
func (p *planner) before(ctx context.Context, seen *plan.Observed, settings plan.Settings) (*plan.Plan, error) {
	if seen.DaemonSet == nil {
		return nil, nil
	}
	in, err := (&observe.Observer{Cache: storedInputs{p.world}}).Complete(ctx, observe.Inputs{Key: seen.Key})
	if err != nil || in.Runtime == nil || in.Dataset == nil {
		return nil, err
	}
	was, err := p.observer.Observe(ctx, in)
	if err != nil {
		return nil, err
	}
	p.standInSecrets(was, nil)
	// A problem with the stored inputs may be the very thing that the proposals mend.
	next, _ := plan.Runtime(was, settings)
	return next, nil
}

// storedInputs reads the objects that users write, without the proposals.
type storedInputs struct{ *world }

func (s storedInputs) Get(ctx context.Context, key types.NamespacedName, object client.Object, _ ...client.GetOption) error {
	if _, isProfile := object.(*fluid.ThinRuntimeProfile); isProfile && s.couldNotRead("ThinRuntimeProfile") {
		return s.world.Get(ctx, key, object)
	}
	return s.cluster.Stored().Get(ctx, key, object)
}

func (p *planner) child(ctx context.Context, o *outcome, seen *plan.Observed, next *plan.Plan, object apply.Object) error {
	ref := p.cluster.Ref(object.Object)
	isConfig := ref.Name == plan.ConfigName(seen.Key.Name)
	if isConfig {
		plan.Announced(object.Object)
	}
	if secret, ok := object.Object.(*corev1.Secret); ok {
		return p.secretChild(o, seen, next, secret)
	}
	var change *inspect.Change
	var err error
	if i := slices.IndexFunc(next.TakeOver, func(live client.Object) bool { return p.cluster.Ref(live) == ref }); i >= 0 {
		change, err = p.takeOver(o, next.TakeOver[i], object.Object)
	} else {
		change, err = p.keep(ctx, o, object, seen.Owns)
	}
	switch {
	case change == nil || err != nil:
	case isConfig:
		change.Note = next.Felt.Config
	case ref.Kind == "StatefulSet" && change.Action == inspect.Restart:
		change.Note += ", one at a time"
	case ref.Kind == "DaemonSet" && change.Action == inspect.Create:
		change.Note = "starts a FUSE pod on a node once a pod there uses the claim"
	case ref.Kind == "DaemonSet" && changesTemplate(change):
		change.Note = "FUSE pods that start from now on get this template"
		warnOfSidecars(o, seen)
	}
	return err
}

func changesTemplate(change *inspect.Change) bool {
	var before, after appsv1.DaemonSet
	return json.Unmarshal(change.Before, &before) != nil || json.Unmarshal(change.After, &after) != nil ||
		!equality.Semantic.DeepEqual(before.Spec.Template, after.Spec.Template)
}

// takeOver replaces the whole of a template that Fluid wrote. A dry run would merge the two.
func (p *planner) takeOver(o *outcome, live, want client.Object) (*inspect.Change, error) {
	if err := p.change(o, live, want, ""); err != nil {
		return nil, err
	}
	change := &o.changes[len(o.changes)-1]
	if workers, ok := live.(*appsv1.StatefulSet); ok && workers.Status.Replicas > 0 {
		change.Action, change.Note = inspect.Restart, "restarts "+inspect.Count(int(workers.Status.Replicas), "pod")
	}
	p.put(want)
	return change, nil
}

// scaling notes the only edit of a held workload that pods feel.
func scaling(edit plan.Edit) string {
	if before, ok := edit.Before.(*appsv1.StatefulSet); ok {
		if from, to := *before.Spec.Replicas, *edit.After.(*appsv1.StatefulSet).Spec.Replicas; from != to {
			return fmt.Sprintf("goes from %d to %s", from, inspect.Count(int(to), "worker"))
		}
	}
	return ""
}

// fusePods says what happens to each FUSE pod that runs now, and which pods read through it.
func (p *planner) fusePods(o *outcome, seen *plan.Observed, felt plan.Felt) {
	add := func(action inspect.Action, pod *corev1.Pod, note string) {
		o.changes = append(o.changes, inspect.Change{Action: action, Ref: p.cluster.Ref(pod), Note: "the FUSE pod on " + pod.Spec.NodeName + " " + note})
	}
	for _, pod := range felt.Replaced {
		if users := seen.UsersOn(pod.Spec.NodeName); users != "" {
			add(inspect.Restart, pod, "is replaced at once, as it is not up and these pods only wait for it: "+users)
		} else {
			add(inspect.Restart, pod, "is replaced at once, as no pod there uses the dataset")
		}
	}
	for _, pod := range felt.Retired {
		add(inspect.Delete, pod, "is removed by the node plugin; the next pod there starts a new one")
	}
	for _, pod := range felt.Told {
		if slices.Contains(felt.Replaced, pod) || slices.Contains(felt.Retired, pod) {
			continue
		}
		note := "gets the new config at once, and its image decides whether to mount again"
		if plan.IsBuiltIn(seen.Runtime) {
			note = "gets the new config at once, but keeps the mounts that work until it is replaced"
		}
		if users := seen.UsersOn(pod.Spec.NodeName); users != "" {
			note += "; it serves " + users
		}
		add(inspect.Update, pod, note)
	}
	for _, pod := range felt.Kept {
		o.hold("the FUSE pod on %s keeps its old template until these pods have ended: %s", pod.Spec.NodeName, seen.UsersOn(pod.Spec.NodeName))
	}
	if felt.SelectorWaits {
		o.hold("the narrower fuse.nodeSelector waits until these pods have ended: %s", seen.UsersOn(""))
	}
}

func warnOfSidecars(o *outcome, seen *plan.Observed) {
	if pods := seen.SidecarUsers(); pods != "" {
		o.hold("these pods keep their old sidecar until they are made again: %s", pods)
	}
}
