package link

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOnlyVersionsThatAFinishedPassSawWakeNothing(t *testing.T) {
	g, e, key := NewWithT(t), newEchoes(), client.ObjectKey{Name: "pool"}
	at := func(version string) client.Object {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: key.Name, ResourceVersion: version}}
	}
	var woken []string
	arrive := func(versions ...string) {
		for _, version := range versions {
			e.unlessCovered(at(version), func() { woken = append(woken, version) })
		}
	}

	e.begin(key)
	arrive("9", "11")
	g.Expect(woken).To(BeEmpty())
	e.cover(at("10"))
	e.end(key)
	arrive("10", "12")
	g.Expect(woken).To(Equal([]string{"11", "12"}))

	// A pass that has more to do covers nothing, and nor does one that finds the pool gone.
	woken = nil
	e.begin(key)
	arrive("10")
	e.end(key)
	g.Expect(woken).To(Equal([]string{"10"}))
	g.Expect(e.held).To(BeEmpty())
	g.Expect(e.covered).To(BeEmpty())
}
