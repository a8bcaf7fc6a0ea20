package propose

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"quintet.dev/shared/inspect"
)

// Conceal hides the text of a Secret's annotations, but for Quintet's own, and leaves visible
// which of them change. kubectl is not the only tool that keeps a copy of the values in one.
func Conceal(change *inspect.Change) error {
	if change.System != "" || change.Kind != secretKind.Kind {
		return nil
	}
	var earlier map[string]string
	for _, state := range []*json.RawMessage{&change.Before, &change.After} {
		if len(*state) == 0 {
			continue
		}
		var secret unstructured.Unstructured
		err := json.Unmarshal(*state, &secret.Object)
		if err != nil {
			return err
		}
		annotations := secret.GetAnnotations()
		shown := secret.GetAnnotations()
		for key, text := range annotations {
			if domain, _, _ := strings.Cut(key, "/"); strings.HasSuffix("."+domain, ".quintet.dev") {
				continue
			}
			shown[key] = "(hidden)"
			if old, had := earlier[key]; had && old != text {
				shown[key] = "(hidden, changed)"
			}
		}
		secret.SetAnnotations(shown)
		if *state, err = json.Marshal(secret.Object); err != nil {
			return err
		}
		earlier = annotations
	}
	return nil
}
