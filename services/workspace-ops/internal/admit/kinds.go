package admit

import (
	"fmt"

	"quintet.dev/api/workspace/v1alpha1"
)

// mirrorWarnings names the settings of a list of environments that the copies of
// Ingresses and Secrets would not bear out.
func mirrorWarnings(environments v1alpha1.EnvironmentTemplates) (warnings []string) {
	domains := map[string]string{}
	for i, environment := range environments {
		if other, taken := domains[environment.Domain]; taken {
			warnings = append(warnings, fmt.Sprintf(
				"spec.environments[%d].domain: environment %s has it too, so their Ingresses would compete for the same hosts; give each its own", i, other))
		} else if environment.Domain != "" {
			domains[environment.Domain] = environment.Name
		}
		receives := environment.Sync != v1alpha1.SyncNone && (i > 0 || environment.Sync == v1alpha1.SyncOnce)
		if environment.SecretValues && !receives {
			warnings = append(warnings, fmt.Sprintf(
				"spec.environments[%d].secretValues has no effect, as %s takes nothing from another environment; set it where the values are to arrive",
				i, environment.Name))
		}
	}
	return warnings
}
