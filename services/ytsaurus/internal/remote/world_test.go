package remote

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
)

// world stores what the plans for one group write.
type world struct {
	*WithT
	Observed
	group client.Object
	rolls int
}

// newWorld has one instance of a kind, with some YAML laid over its spec. It needs no pods to be ready.
func newWorld(t *testing.T, group client.Object, spec string) *world {
	w := &world{WithT: NewWithT(t), group: group}
	w.Cluster = &ytv1.RemoteYtsaurus{
		ObjectMeta: metav1.ObjectMeta{Name: "far"},
		Spec:       ytv1.RemoteYtsaurusSpec{PrimaryMaster: &ytv1.MasterCell{CellTag: 1, HostAddresses: []string{"m"}}},
	}
	group.SetNamespace("ns")
	group.SetName("near")
	group.SetUID(types.UID("near"))
	w.edit(`coreImage: "core:1", instanceCount: 1, minReadyInstanceCount: 0, remoteClusterSpec: {name: far}, configOverrides: {name: mine}`)
	return w.edit(spec)
}

func (w *world) edit(spec string) *world {
	w.Expect(yaml.UnmarshalStrict([]byte(`spec: {`+spec+`}`), w.group)).To(Succeed())
	return w
}

func (w *world) override(key, value string) *world {
	w.Overrides = &corev1.ConfigMap{Data: map[string]string{key: value}}
	return w
}

func keyOf(object client.Object) string {
	return reflect.TypeOf(object).Elem().Name() + "_" + object.GetName()
}

func (w *world) get(key string) client.Object {
	if i := slices.IndexFunc(w.Objects, func(o client.Object) bool { return keyOf(o) == key }); i >= 0 {
		return w.Objects[i]
	}
	return nil
}

func (w *world) remove(key string) {
	w.Objects = slices.DeleteFunc(w.Objects, func(o client.Object) bool { return keyOf(o) == key })
}

func (w *world) store(object client.Object) {
	w.remove(keyOf(object))
	w.Objects = append(w.Objects, object.DeepCopyObject().(client.Object))
}

func (w *world) keys() []string {
	var keys []string
	for _, object := range w.Objects {
		keys = append(keys, keyOf(object))
	}
	return keys
}

func (w *world) set() *appsv1.StatefulSet {
	return w.Objects[slices.IndexFunc(w.Objects, func(o client.Object) bool { _, ok := o.(*appsv1.StatefulSet); return ok })].(*appsv1.StatefulSet)
}

// config returns the server's config without white space.
func (w *world) config() string {
	files := w.get("ConfigMap_" + w.set().Labels[layout.LabelGroup] + "-config").(*corev1.ConfigMap)
	return strings.Join(strings.Fields(fmt.Sprint(files.Data)), "")
}

func (w *world) plan() Plan { return Group(w.group, w.Observed, layout.DefaultDomain) }

// pass carries out one plan. A crash stops it just before a roll.
func (w *world) pass(crash bool) Plan {
	next := w.plan()
	for _, object := range next.Delete {
		w.remove(keyOf(object))
	}
	for _, wanted := range next.Apply {
		if live, ok := w.get(keyOf(wanted.Object)).(*appsv1.StatefulSet); ok {
			w.Expect(wanted.Keep).To(ContainElements("spec.template", "spec.volumeClaimTemplates"))
			set := wanted.Object.(*appsv1.StatefulSet)
			live.Annotations, live.Spec.Replicas = set.Annotations, set.Spec.Replicas
			continue
		}
		w.store(wanted.Object)
	}
	if next.Roll != nil && !crash {
		w.Expect(next.Risky).To(BeTrue())
		w.Expect(next.Roll.To.Spec.Template).NotTo(Equal(next.Roll.From.Spec.Template))
		w.store(next.Roll.To)
		w.rolls++
	}
	return next
}

// settle returns why the group is not ready after enough passes for any change.
func (w *world) settle() error {
	for range 3 {
		w.pass(false)
	}
	return w.plan().Blocker
}

func (w *world) settled() *world {
	w.Expect(w.settle()).To(Succeed())
	return w
}

// disown makes the StatefulSet look like another operator's.
func (w *world) disown() *world {
	delete(w.set().Annotations, plan.AnnotationTemplateHash)
	w.set().Spec.Template.Spec.InitContainers[0].Command = []string{"their", "script"}
	return w
}
