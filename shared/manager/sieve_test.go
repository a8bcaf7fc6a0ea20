package manager

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestASieveLetsAnObjectInUntilItGoes(t *testing.T) {
	g := NewWithT(t)
	pod := func(name, wanted string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"wanted": wanted}}}
	}
	events := watch.NewRaceFreeFake()
	s := &sifter{
		admitted: sets.New[types.UID](),
		sieve:    func(_ context.Context, o client.Object) bool { return o.GetLabels()["wanted"] == "yes" },
		from: &toolscache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.PodList{Items: []corev1.Pod{*pod("never", "no"), *pod("first", "yes"), *pod("later", "no")}}, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil },
		},
	}
	g.Expect(s.list(t.Context(), metav1.ListOptions{})).To(HaveField("Items", ConsistOf(*pod("first", "yes"))))

	sifted, err := s.watch(t.Context(), metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	events.Modify(pod("never", "no"))
	events.Modify(pod("later", "yes"))
	events.Modify(pod("first", "no"))
	events.Action(watch.Bookmark, pod("mark", ""))
	events.Delete(pod("never", "no"))
	events.Delete(pod("first", "no"))
	events.Stop()
	var passed []string
	for event := range sifted.ResultChan() {
		passed = append(passed, string(event.Type)+" "+event.Object.(*corev1.Pod).Name)
	}
	g.Expect(passed).To(Equal([]string{"MODIFIED later", "MODIFIED first", "BOOKMARK mark", "DELETED first"}))
	g.Expect(s.admitted.UnsortedList()).To(ConsistOf(types.UID("later")))
}
