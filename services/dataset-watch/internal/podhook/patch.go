package podhook

import (
	"encoding/json"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
)

// patch returns the operations that turn one pod into the other, and leave alone the
// fields of a newer Kubernetes. New containers are inserted whole: a plain difference
// would rewrite the author's first container into the privileged one, which would
// inherit any field that we do not know.
func patch(before, after *corev1.Pod) ([]jsonpatch.Operation, error) {
	var inserts []jsonpatch.Operation
	split := func(field string, old, all []corev1.Container) []corev1.Container {
		if len(old) == 0 {
			return all
		}
		added := len(all) - len(old)
		for i, container := range all[:added] {
			inserts = append(inserts, jsonpatch.NewOperation("add", fmt.Sprintf("/spec/%s/%d", field, i), container))
		}
		return all[added:]
	}
	edited := *after
	edited.Spec.InitContainers = split("initContainers", before.Spec.InitContainers, after.Spec.InitContainers)
	edited.Spec.Containers = split("containers", before.Spec.Containers, after.Spec.Containers)

	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(&edited)
	if err != nil {
		return nil, err
	}
	edits, err := jsonpatch.CreatePatch(from, to)
	return append(edits, inserts...), err
}
