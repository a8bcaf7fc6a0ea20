package tweak

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/workload"
)

func topologyStep(extra convert.Extra) step {
	return func(w workload.Template) (workload.Template, error) {
		pod := &w.Pod().Spec
		pod.Tolerations = append(pod.Tolerations, extra.Tolerations...)
		require(pod, extra.Nodes)
		if extra.Patch == nil || len(extra.Patch.Raw) == 0 {
			return w, nil
		}
		document, err := merge(w, extra.Patch.Raw)
		if err == nil {
			w, err = accept(w, document)
		}
		if err != nil {
			return w, &Error{Field: extra.Path().Child("patch"), Problem: err.Error()}
		}
		return w, nil
	}
}

func merge(w workload.Template, patch []byte) (document []byte, err error) {
	// The library compares merge keys with ==, which panics on an object or a list.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is no strategic merge patch: %v", cause)
		}
	}()
	return strategicpatch.StrategicMergePatch(documentOf(w), patch, w.Object())
}

// require narrows every term of the required node affinity: a node need match only one.
func require(pod *corev1.PodSpec, nodes corev1.NodeSelectorTerm) {
	if len(nodes.MatchExpressions)+len(nodes.MatchFields) == 0 {
		return
	}
	required := ensure(&ensure(&ensure(&pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = slices.Concat(term.MatchExpressions, nodes.MatchExpressions)
		term.MatchFields = slices.Concat(term.MatchFields, nodes.MatchFields)
	}
}

func ensure[T any](pointer **T) *T {
	if *pointer == nil {
		*pointer = new(T)
	}
	return *pointer
}
