package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/apply"
)

// keepPods plans for a workload that is drifted, or is pending and must wait. Its spec stays
// as it is, but for replicas and the taint rule.
func (p *Plan) keepPods(step *Step, rolloutStamp string) {
	live, r := step.Live, step.rendering
	w := workload.Clone(live)
	if step.Rescale {
		w.SetReplicas(r.Replicas())
	}
	pod := &w.Pod().Spec
	added := tolerationsFor(untolerated(r.taints, pod.Tolerations))
	pod.Tolerations = append(pod.Tolerations, added...)

	meta := r.Meta().DeepCopy()
	r.recordReplicas(meta)
	setOrDelete(meta, rollout.StampAnnotation, rolloutStamp)
	setOrDelete(meta, RenderedAnnotation, live.GetAnnotations()[RenderedAnnotation])
	if metav1.HasAnnotation(*live.Meta(), StampAnnotation) {
		s := step.stamp
		s.Tolerations = slices.Concat(s.Tolerations, added)
		meta.Annotations[StampAnnotation] = string(workload.Marshal(s))
	}

	step.Want = workload.Template{Workload: w}
	switch {
	case !applied(live):
		p.mark(step, meta)
	case metav1.GetControllerOfNoCopy(live) == nil:
		step.Action = Adopt
	default:
		*w.Meta() = *meta
		if step.Rescale || len(added) > 0 || !hasMetadata(live, meta) {
			step.Action = Hold
		}
	}
}

// Intent returns what a [Create], an [Apply] or a [Hold] gives the applier. Only a Hold
// needs raw: see [Step.HeldManifest].
func (s Step) Intent(raw *unstructured.Unstructured) (object apply.Object, err error) {
	if s.Action == Hold {
		object.Keep, object.Overwrite = []string{"spec"}, []string{"spec"}
		object.Object, err = s.HeldManifest(raw)
	} else {
		object = apply.Object{Object: s.Want.Manifest(), Keep: []string{"spec.replicas"}}
		if s.Rescale {
			object.Overwrite = object.Keep
		}
	}
	if s.Live != nil {
		// The stamps were read from this version. An older one's would restart the pods again.
		object.IfVersion = s.Live.GetResourceVersion()
	}
	return object, err
}

// HeldManifest returns what a [Hold] writes: Want, with the fields that our types lack from
// live, which is the step's Live as the API server sends it.
func (s Step) HeldManifest(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	raw, err := workload.FromContent(s.Live.Kind(), live.Object)
	if err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", live.GetKind(), live.GetName(), err)
	}
	return raw.With(s.Want.Workload).Manifest(), nil
}

// mark adds metadata to a workload whose spec is another's. That keeps its managers until
// its pods restart, so that it is still known not to be ours.
func (p *Plan) mark(step *Step, wanted *metav1.ObjectMeta) {
	meta := step.Want.Meta()
	delete(meta.Annotations, rollout.StampAnnotation)
	meta.Labels = labels.Merge(meta.Labels, wanted.Labels)
	meta.Annotations = labels.Merge(meta.Annotations, wanted.Annotations)
	meta.Annotations[RenderedAnnotation] = cmp.Or(meta.Annotations[RenderedAnnotation], unfinished)
	if step.Drifted {
		meta.Annotations[RenderedAnnotation], meta.Annotations[DriftedAnnotation] = step.rendering.hash, "true"
		if value := p.App.Annotations[ResyncAnnotation]; value != "" {
			meta.Annotations[ResyncAnnotation] = value
		}
	}
	if metav1.GetControllerOfNoCopy(meta) == nil {
		meta.OwnerReferences = append(meta.OwnerReferences, p.App.owner()...)
	}
	if !equality.Semantic.DeepEqual(step.Want.Object(), step.Live.Object()) {
		step.Action = Patch
	}
}

// hasMetadata reports whether a workload has the wanted labels and annotations, and no others of ours.
func hasMetadata(live workload.Workload, wanted *metav1.ObjectMeta) bool {
	var owned struct {
		Metadata struct {
			Labels      map[string]struct{} `json:"f:labels"`
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	entries := live.GetManagedFields()
	// An entry that cannot be read owns nothing.
	_ = json.Unmarshal(workload.Marshal(entries[slices.IndexFunc(entries, isOurApply)].FieldsV1), &owned)
	delete(owned.Metadata.Annotations, "f:"+apply.HashAnnotation)
	return hasKeys(live.GetLabels(), wanted.Labels, owned.Metadata.Labels) &&
		hasKeys(live.GetAnnotations(), wanted.Annotations, owned.Metadata.Annotations)
}

func hasKeys(have, wanted map[string]string, owned map[string]struct{}) bool {
	for key, value := range wanted {
		if found, ok := have[key]; !ok || found != value {
			return false
		}
	}
	for field := range owned {
		key, isKey := strings.CutPrefix(field, "f:")
		if _, ok := wanted[key]; isKey && !ok {
			return false
		}
	}
	return true
}
