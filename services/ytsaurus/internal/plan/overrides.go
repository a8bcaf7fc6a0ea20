package plan

import (
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/condition"
)

func (p *planner) overrides() map[string]string {
	if p.seen.Overrides == nil {
		return nil
	}
	return p.seen.Overrides.Data
}

func (p *planner) overridesVersion() string {
	if p.seen.Overrides == nil {
		return ""
	}
	return p.seen.Overrides.ResourceVersion
}

// withVersion notes on a ConfigMap which overrides it reflects.
func withVersion(m *corev1.ConfigMap, version string) *corev1.ConfigMap {
	delete(m.Annotations, component.AnnotationOverridesVersion)
	if version != "" {
		m.Annotations[component.AnnotationOverridesVersion] = version
	}
	return m
}

func (p *planner) badOverride(err error) error {
	if p.seen.Overrides == nil {
		return invalidSpec(err, 0)
	}
	return condition.Invalid("InvalidOverride", "spec.configOverrides: ConfigMap %s: %v; what runs is left as it is until you correct that", p.seen.Overrides.Name, err)
}
