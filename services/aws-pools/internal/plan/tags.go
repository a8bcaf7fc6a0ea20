package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"quintet.dev/services/aws-pools/internal/resource"
)

// ExtraTags returns the tags that users asked for: the parent's, overlaid by the pool's.
func ExtraTags(parent Parent, pool map[string]string) map[string]string {
	extra := map[string]string{}
	maps.Copy(extra, parent.Spec.AdditionalTags)
	maps.Copy(extra, pool)
	return extra
}

// RecordTags returns the extra tags that were last applied, and adds their record to the
// annotations to store before and after the calls. A new key is recorded before it is set,
// and an old one forgotten after it is removed, so that no tag of ours is ever out of the record.
func RecordTags(annotations, extra, before, after map[string]string) (lastApplied map[string]string) {
	// A damaged record lists nothing, so nothing is removed.
	if json.Unmarshal([]byte(annotations[LastAppliedTagsAnnotation]), &lastApplied) != nil || lastApplied == nil {
		lastApplied = map[string]string{}
	}
	both := maps.Clone(lastApplied)
	maps.Copy(both, extra)
	if len(both) > len(lastApplied) {
		before[LastAppliedTagsAnnotation] = mustJSON(both)
	}
	after[LastAppliedTagsAnnotation] = "{}"
	if len(extra) > 0 {
		after[LastAppliedTagsAnnotation] = mustJSON(extra)
	}
	return lastApplied
}

// TagChange removes only keys that were once asked for: others may tag our resources too.
func TagChange(have, want, lastApplied map[string]string) resource.TagChange {
	var change resource.TagChange
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			if change.Set == nil {
				change.Set = map[string]string{}
			}
			change.Set[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(lastApplied)) {
		_, present := have[key]
		if _, wanted := want[key]; present && !wanted {
			change.Remove = append(change.Remove, key)
		}
	}
	return change
}
