package fields_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/shared/fields"
)

func TestInUse(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		HostNetwork: true, DNSPolicy: corev1.DNSClusterFirst, EnableServiceLinks: new(false),
		SecurityContext: &corev1.PodSecurityContext{}, Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}},
		NodeSelector: map[string]string{"a": "b"},
		Containers:   []corev1.Container{{Name: "a"}, {Name: "b", Args: []string{"x"}}},
	}}
	for pattern, want := range map[string][]string{
		"spec.hostNetwork":              {"spec.hostNetwork"},
		"spec.nodeSelector":             {"spec.nodeSelector"},
		"spec.containers[].args":        {"spec.containers[1].args"},
		"spec.enableServiceLinks=true":  {"spec.enableServiceLinks"},
		"spec.dnsPolicy=None":           {"spec.dnsPolicy"},
		"spec.dnsPolicy=ClusterFirst":   nil,
		"spec.restartPolicy=Always":     nil,
		"spec.enableServiceLinks":       nil,
		"spec.hostPID":                  nil,
		"spec.securityContext":          nil,
		"spec.affinity":                 nil,
		"spec.initContainers[].args":    nil,
		"spec.hostNetwork.nothing.here": nil,
	} {
		t.Run(pattern, func(t *testing.T) {
			NewWithT(t).Expect(fields.InUse(pod, pattern)).To(Equal(want))
		})
	}
}

func TestWarningsNameTheField(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{HostPID: true}}
	NewWithT(t).Expect(fields.Warnings(pod, "spec.hostPID", "spec.hostIPC")).To(ConsistOf(HavePrefix("spec.hostPID ")))
}
