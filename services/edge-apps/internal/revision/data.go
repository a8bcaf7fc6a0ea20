package revision

import (
	"encoding/json"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// DaemonData encodes a daemon's template as a revision's data.
func DaemonData(t workload.Template) []byte {
	return workload.Marshal(map[string]any{"spec": map[string]any{"workloadTemplate": map[string]any{
		"$patch":       "replace",
		t.Kind().Field: t.LegacyContent(),
	}}})
}

// DaemonTemplate decodes what [DaemonData] or OpenYurt wrote.
func DaemonTemplate(data []byte) (workload.Template, bool) {
	var patch struct {
		Spec struct {
			WorkloadTemplate v1beta1.WorkloadTemplate `json:"workloadTemplate"`
		} `json:"spec"`
	}
	if json.Unmarshal(data, &patch) != nil {
		return workload.Template{}, false
	}
	t, err := workload.Parse(patch.Spec.WorkloadTemplate, nil)
	return t, err == nil
}

// SetData encodes a set's template and tweaks as a revision's data.
func SetData(t workload.Template, tweaks []v1beta1.WorkloadTweak) []byte {
	content := map[string]any{"$patch": "replace", "workloadTemplate": map[string]any{t.Kind().Field: t.LegacyContent()}}
	if len(tweaks) > 0 {
		content["workloadTweaks"] = TweaksContent(tweaks)
	}
	return workload.Marshal(map[string]any{"spec": map[string]any{"workload": content}})
}

// TweaksContent returns tweaks as decoded JSON, in which equal tweaks are equal however
// their values were spelled.
func TweaksContent(tweaks []v1beta1.WorkloadTweak) []map[string]any {
	if len(tweaks) == 0 {
		return nil
	}
	var content []map[string]any
	_ = kjson.Unmarshal(workload.Marshal(tweaks), &content) // a list of structs always decodes so
	for _, tweak := range content {
		changes, _ := tweak["tweaks"].(map[string]any)
		patches, _ := changes["patches"].([]any)
		for _, patch := range patches {
			// OpenYurt writes a null for a patch with no value.
			if fields, ok := patch.(map[string]any); ok && fields["value"] == nil {
				fields["value"] = nil
			}
		}
	}
	return content
}

// SetWorkload decodes what [SetData] or OpenYurt wrote.
func SetWorkload(data []byte) (workload.Template, []v1beta1.WorkloadTweak, bool) {
	var patch struct {
		Spec struct {
			Workload v1beta1.Workload `json:"workload"`
		} `json:"spec"`
	}
	if json.Unmarshal(data, &patch) != nil {
		return workload.Template{}, nil, false
	}
	t, err := workload.Parse(patch.Spec.Workload.WorkloadTemplate, nil)
	return t, patch.Spec.Workload.WorkloadTweaks, err == nil
}
