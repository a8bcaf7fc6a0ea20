package controller

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

func TestCachedWorkloadsShareWhatIsAlikeAndKeepTheirValues(t *testing.T) {
	g, transform := NewWithT(t), shareParts(lru.New(sharedParts))
	cached := func(image, fields string) (*corev1.Container, *metav1.FieldsV1) {
		d := &appsv1.Deployment{}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: image}}
		d.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(fields)}, {}}
		before := d.DeepCopy()
		g.Expect(transform(d)).To(Equal(before))
		return &d.Spec.Template.Spec.Containers[0], d.ManagedFields[0].FieldsV1
	}
	container, fields := cached("till:4", `{"f:spec":{}}`)
	sameContainer, otherFields := cached("till:4", `{"f:status":{}}`)
	otherContainer, sameFields := cached("till:5", `{"f:spec":{}}`)
	g.Expect(sameContainer).To(BeIdenticalTo(container))
	g.Expect(sameFields).To(BeIdenticalTo(fields))
	g.Expect(otherContainer).NotTo(BeIdenticalTo(container))
	g.Expect(otherFields).NotTo(BeIdenticalTo(fields))
}
