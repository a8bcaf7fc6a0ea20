package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// WithoutShadowedEnv returns the template after [DropShadowedEnv].
func (t Template) WithoutShadowedEnv() Template {
	if pod := &t.Pod().Spec; !slices.ContainsFunc(pod.InitContainers, repeatsEnv) && !slices.ContainsFunc(pod.Containers, repeatsEnv) {
		return t
	}
	content := t.Content()
	DropShadowedEnv(content)
	if parsed, err := Parse(t.source(content), nil); err == nil {
		return parsed
	}
	return t
}

func repeatsEnv(c corev1.Container) bool {
	names := sets.New[string]()
	for _, variable := range c.Env {
		names.Insert(variable.Name)
	}
	return len(names) < len(c.Env)
}

// DropShadowedEnv removes from a workload's JSON each environment variable that a
// later one replaces before anything reads it. Containers see no difference, and
// server-side apply refuses a list that names one twice.
func DropShadowedEnv(content map[string]any) {
	for _, list := range []string{"initContainers", "containers"} {
		value, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "template", "spec", list)
		containers, _ := value.([]any)
		for _, item := range containers {
			container, _ := item.(map[string]any)
			env, _ := container["env"].([]any)
			for i := len(env) - 1; i >= 0; i-- {
				if shadowed(text(env[i], "name"), env[i+1:]) {
					env = slices.Delete(env, i, i+1)
					container["env"] = env
				}
			}
		}
	}
}

func shadowed(name string, later []any) bool {
	for _, variable := range later {
		if strings.Contains(text(variable, "value"), "$("+name+")") {
			return false
		}
		if text(variable, "name") == name {
			return true
		}
	}
	return false
}

func text(object any, key string) string {
	fields, _ := object.(map[string]any)
	value, _ := fields[key].(string)
	return value
}
