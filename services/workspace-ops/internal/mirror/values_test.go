package mirror_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

func TestOnlyMirroredValuesNeedCaching(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mirror.NeedsValues(cartLogin("values", "hunter2"))).To(BeTrue())
	g.Expect(mirror.NeedsValues(cartLogin("", "hunter2"))).To(BeFalse())

	secret := cartLogin("keys", "hunter2")
	g.Expect(mirror.NeedsValues(secret)).To(BeFalse())
	secret.Annotations[corev1.LastAppliedConfigAnnotation] = "hunter2"
	mirror.Blank(secret)
	g.Expect(secret.Data).To(Equal(map[string][]byte{"password": {}}))
	g.Expect(secret.Annotations).To(Equal(map[string]string{v1alpha1.MirrorAnnotation: "keys"}))
}

func TestAnOverrideThatHoldsValuesIsNoticed(t *testing.T) {
	exposes := func(kind v1alpha1.MirroredKind, patch string) bool {
		override := overrides(patch)[0]
		override.Kind = kind
		return mirror.ExposesValues(override)
	}
	g := NewWithT(t)
	g.Expect(exposes(v1alpha1.KindSecret, `{"stringData":{"password":"x"}}`)).To(BeTrue())
	g.Expect(exposes(v1alpha1.KindSecret, `{"metadata":{"labels":{"a":"b"}}}`)).To(BeFalse())
	g.Expect(exposes(v1alpha1.KindConfigMap, `{"data":{"mode":"x"}}`)).To(BeFalse())
}
