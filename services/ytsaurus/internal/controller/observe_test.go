package controller

import (
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/plan"
)

// It goes by reflection, so that a kind which is added to the observation cannot be left out of the comparison.
func TestAnyChildThatTheCacheLacksOrHasOlderCausesANewPlan(t *testing.T) {
	holders := map[string]func(version string) plan.Observed{"Pods": func(version string) plan.Observed {
		return plan.Observed{Pods: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "child", ResourceVersion: version}}}}
	}}
	for field := range reflect.TypeFor[plan.Observed]().Fields() {
		if field.Type.Kind() != reflect.Map || !field.Type.Elem().Implements(reflect.TypeFor[client.Object]()) {
			continue
		}
		holders[field.Name] = func(version string) (seen plan.Observed) {
			child, byName := reflect.New(field.Type.Elem().Elem()), reflect.MakeMap(field.Type)
			child.Interface().(client.Object).SetResourceVersion(version)
			byName.SetMapIndex(reflect.ValueOf("child"), child)
			reflect.ValueOf(&seen).Elem().FieldByIndex(field.Index).Set(byName)
			return seen
		}
	}
	g := NewWithT(t)
	g.Expect(holders).To(HaveKey("StatefulSets"))
	for kind, holding := range holders {
		g.Expect(sameChildren(holding("1"), holding("1"))).To(BeTrue(), kind)
		g.Expect(sameChildren(holding("1"), holding("2"))).To(BeFalse(), kind)
		g.Expect(sameChildren(plan.Observed{}, holding("1"))).To(BeFalse(), kind)
	}
}
