package observe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
)

// fleet lists so many pools.
type fleet struct {
	client.Reader
	pools int
}

func (f fleet) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	for range f.pools {
		pools := list.(*v1beta1.NodePoolList)
		pools.Items = append(pools.Items, v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	}
	return nil
}

func TestALargeAppWaitsForItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, app, turns := NewWithT(t), setInPoolA(t), NewTurns(5*time.Second, 3*time.Second)
		waited := func(ctx context.Context, pools int) time.Duration {
			start := time.Now()
			g.Expect(turns.Await(ctx, fleet{pools: pools}, app)).To(Succeed())
			return time.Since(start)
		}
		brief, end := context.WithTimeout(t.Context(), time.Second)
		defer end()
		g.Expect(waited(brief, largeApp)).To(BeZero())
		g.Expect(waited(t.Context(), largeApp-1)).To(BeZero())
		g.Expect(waited(t.Context(), largeApp)).To(Equal(time.Second), "the turn before has ended")
		g.Expect(waited(t.Context(), largeApp)).To(Equal(3*time.Second), "it has lost patience")
		g.Expect(waited(t.Context(), largeApp)).To(Equal(2*time.Second), "the turn before has lasted too long")
	})
}
