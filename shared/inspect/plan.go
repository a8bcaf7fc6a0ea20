package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/apply"
)

// Plan is what applying some manifests would lead to, once all has settled.
type Plan struct {
	Changes []Change `json:"changes"`
	// Warnings say what would wait or be held back, and what could not be checked.
	Warnings []string `json:"warnings,omitempty"`
}

// Warn adds a warning about an object, unless the plan has it.
func (p *Plan) Warn(about Ref, format string, args ...any) {
	if warning := about.String() + ": " + fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// Add adds changes that an object causes.
func (p *Plan) Add(cause Ref, changes ...Change) {
	for _, change := range changes {
		change.Cause = cause
		p.Changes = append(p.Changes, change)
	}
}

// Action is what would happen to something.
type Action string

// The actions. Restart is an update that also restarts pods or replaces machines.
const (
	Create  Action = "create"
	Update  Action = "update"
	Restart Action = "restart"
	Delete  Action = "delete"
)

// Change is what would happen to one object, or to one thing outside Kubernetes.
type Change struct {
	Action Action `json:"action"`
	Ref
	// Cause is the user's object whose controller makes the change.
	Cause Ref `json:"cause,omitzero"`
	// Note gives the cost or the timing, such as "restarts 3 pods, in wave 2".
	Note string `json:"note,omitempty"`
	// Before and After are shown as a diff. Either may be missing. They hold no secret.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Outside returns a change to something outside Kubernetes. Its states are values of the
// service's own type, and nil where there is none or it is not recorded.
func Outside[T any](action Action, ref Ref, before, after *T) (change Change, err error) {
	change = Change{Action: action, Ref: ref}
	if before != nil {
		change.Before, err = json.Marshal(before)
	}
	if after != nil && err == nil {
		change.After, err = json.Marshal(after)
	}
	return change, err
}

// Change returns the change from one state of an object to another. With nil for before it
// is made, and with nil for after it is deleted. Status, bookkeeping and a Secret's values
// are left out, so Before may equal After.
func (c *Cluster) Change(before, after client.Object) (change Change, err error) {
	switch {
	case before == nil:
		change = Change{Action: Create, Ref: c.Ref(after)}
	case after == nil:
		change = Change{Action: Delete, Ref: c.Ref(before)}
	default:
		change = Change{Action: Update, Ref: c.Ref(after)}
	}
	if before != nil {
		change.Before, err = c.shown(before)
	}
	if after != nil && err == nil {
		change.After, err = c.shown(after)
	}
	return change, err
}

func (c *Cluster) shown(object client.Object) (json.RawMessage, error) {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	copied := object.DeepCopyObject()
	if set, ok := copied.(*appsv1.StatefulSet); ok {
		// A dry run's JSON has the kind of claim templates, and a read in protobuf lacks it.
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{}
		}
	}
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(copied)
	if err != nil {
		return nil, err
	}
	raw := unstructured.Unstructured{Object: values}
	raw.SetGroupVersionKind(kind)
	delete(values, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(values, "metadata", field)
	}
	annotations := raw.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, apply.HashAnnotation)
	if len(annotations) == 0 {
		annotations = nil
	}
	raw.SetAnnotations(annotations)
	if kind == secretKind {
		for _, field := range []string{"data", "stringData", "type", "immutable"} {
			delete(values, field)
		}
	}
	return json.Marshal(values)
}

// Preview returns what the named service's [apply.Applier] would do with a set, and the
// problems that it would report. An update to a workload's pod template is a [Restart], with
// a note of how many pods.
func (c *Cluster) Preview(ctx context.Context, service string, set apply.Set) ([]Change, error) {
	effects, problems := apply.New(c, c, "quintet-"+service).Preview(ctx, set)
	changes := make([]Change, len(effects))
	for i, effect := range effects {
		change, err := c.Change(effect.Before, effect.After)
		if err != nil {
			return nil, err
		}
		if pods := restarts(change); pods > 0 {
			change.Action, change.Note = Restart, "restarts "+Count(pods, "pod")
		} else if pods < 0 && change.Kind == "DaemonSet" {
			change.Action, change.Note = Restart, "restarts its pod on every node"
		} else if pods < 0 {
			change.Action, change.Note = Restart, "restarts its pods"
		}
		changes[i] = change
	}
	return changes, problems
}

// restarts returns how many pods an update restarts, or -1 if the change does not tell: for a
// DaemonSet, and for replicas that others own when there was no dry run.
func restarts(change Change) int {
	var before, after struct {
		Spec struct {
			Replicas       *int
			Template       corev1.PodTemplateSpec
			UpdateStrategy struct{ Type string }
		}
	}
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, change.Kind) ||
		json.Unmarshal(change.Before, &before) != nil || json.Unmarshal(change.After, &after) != nil ||
		reflect.DeepEqual(before.Spec.Template, after.Spec.Template) || after.Spec.UpdateStrategy.Type == "OnDelete" {
		return 0
	}
	switch {
	case before.Spec.Replicas == nil:
		return -1
	case after.Spec.Replicas == nil:
		return *before.Spec.Replicas
	}
	return min(*before.Spec.Replicas, *after.Spec.Replicas)
}

// Count returns "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
