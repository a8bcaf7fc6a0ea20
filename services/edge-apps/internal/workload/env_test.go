package workload

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestWithoutShadowedEnv(t *testing.T) {
	template := func(env string) Template {
		var container corev1.Container
		for variable := range strings.FieldsSeq(env) {
			name, value, _ := strings.Cut(variable, "=")
			container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
		}
		w := Deployment.New()
		w.Pod().Spec.Containers = []corev1.Container{container}
		return Template{Workload: w}
	}
	for name, tc := range map[string]struct{ env, want string }{
		"the last wins":                     {"A=1 B=2 A=3 A=4", "B=2 A=4"},
		"one that another reads stays":      {"A=1 B=$(A) A=3", "A=1 B=$(A) A=3"},
		"one that its successor reads, too": {"A=1 A=$(A):2", "A=1 A=$(A):2"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(template(tc.env).WithoutShadowedEnv().Pod()).To(Equal(template(tc.want).Pod()))
		})
	}
}
