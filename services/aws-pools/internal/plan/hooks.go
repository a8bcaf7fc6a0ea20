package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// HooksAnnotation lists, as JSON, the hooks that came from the spec. Only those are ever
// deleted: a node termination handler, or EKS itself, adds hooks of its own.
const HooksAnnotation = "quintet.dev/lifecycle-hooks"

// LifecycleHookReady is the condition of a pool that has hooks.
const LifecycleHookReady = "LifecycleHookReady"

// WantHooks returns the hooks of a spec, with AWS's defaults.
func WantHooks(spec []infrav1.LifecycleHook) ([]resource.Hook, error) {
	var hooks []resource.Hook
	for i, hook := range spec {
		heartbeat, err := hook.HeartbeatTimeout.Parse()
		if err != nil || heartbeat < 0 {
			return nil, condition.Invalid("BadLifecycleHook", "spec.lifecycleHooks[%d].heartbeatTimeout is %q; use a duration such as 600s or 10m", i, hook.HeartbeatTimeout)
		}
		if _, twice := findHook(hooks, hook.Name); twice {
			return nil, condition.Invalid("BadLifecycleHook", "spec.lifecycleHooks[%d].name is %q, as is an earlier one; give each hook its own name", i, hook.Name)
		}
		hooks = append(hooks, resource.Hook{
			Name: hook.Name, Transition: hook.LifecycleTransition,
			HeartbeatSeconds: narrow(int64(cmp.Or(heartbeat, time.Hour) / time.Second)), DefaultResult: cmp.Or(hook.DefaultResult, "ABANDON"),
			TargetARN: hook.NotificationTargetARN, RoleARN: hook.RoleARN, Metadata: hook.NotificationMetadata,
		})
	}
	return hooks, nil
}

// NeedsHooks reports whether [NextHooks] needs the group's hooks, which cost a call for each group.
func NeedsHooks(annotations map[string]string, want []resource.Hook) bool {
	return len(want)+len(recordedNames(annotations[HooksAnnotation])) > 0
}

// NextHooks returns what to do to a group's hooks, and adds their record to the
// annotations to store before and after that.
func NextHooks(annotations map[string]string, want, have []resource.Hook, before, after map[string]string) (change resource.HookChange) {
	recorded, names := recordedNames(annotations[HooksAnnotation]), []string{}
	for _, hook := range want {
		names = append(names, hook.Name)
		found, ok := findHook(have, hook.Name)
		if found == hook {
			continue
		}
		// An update keeps what it leaves out, and AWS takes no empty role or metadata.
		if ok && (found.RoleARN != "" && hook.RoleARN == "" || found.Metadata != "" && hook.Metadata == "") {
			change.Delete = append(change.Delete, hook.Name)
		}
		change.Put = append(change.Put, hook)
	}
	for _, name := range recorded {
		if _, ok := findHook(have, name); ok && !slices.Contains(names, name) {
			change.Delete = append(change.Delete, name)
		}
	}

	if both := set(slices.Concat(recorded, names)); len(both) > len(recorded) {
		before[HooksAnnotation] = mustJSON(both)
	}
	if NeedsHooks(annotations, want) {
		slices.Sort(names)
		after[HooksAnnotation] = mustJSON(names)
	}
	return change
}

func findHook(hooks []resource.Hook, name string) (resource.Hook, bool) {
	if i := slices.IndexFunc(hooks, func(h resource.Hook) bool { return h.Name == name }); i >= 0 {
		return hooks[i], true
	}
	return resource.Hook{}, false
}

// recordedNames reads an annotation that lists names.
func recordedNames(record string) []string {
	var names []string
	// A damaged record lists nothing, so nothing is deleted.
	if json.Unmarshal([]byte(record), &names) != nil {
		return nil
	}
	return set(names)
}
