package cloud

import (
	"context"
	"errors"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
)

func TestReadsThatComeDuringACallShareTheNextAndNeverItsAnswer(t *testing.T) {
	g := NewWithT(t)
	var (
		gathered gatherer[int]
		passes   sync.WaitGroup
	)
	calls, answers := make(chan []string), make(chan map[string]*int)
	describe := func(ctx context.Context, names []string) (map[string]*int, error) {
		calls <- names
		return <-answers, ctx.Err()
	}
	waiting := func(n int) {
		g.Eventually(func() []string {
			gathered.mu.Lock()
			defer gathered.mu.Unlock()
			if gathered.next == nil {
				return nil
			}
			return gathered.next.names
		}).Should(HaveLen(n))
	}

	passes.Go(func() { g.Expect(gathered.read(t.Context(), "a", describe)).To(HaveValue(Equal(1))) })
	g.Expect(<-calls).To(Equal([]string{"a"}))
	// The pass that opens the next call gives up, which must not fail the others.
	impatient, giveUp := context.WithCancel(t.Context())
	giveUp()
	g.Expect(gathered.read(impatient, "c", describe)).Error().To(MatchError(context.Canceled))
	passes.Go(func() { g.Expect(gathered.read(t.Context(), "a", describe)).To(HaveValue(Equal(2))) })
	passes.Go(func() { g.Expect(gathered.read(t.Context(), "b", describe)).To(BeNil()) })
	waiting(3)
	answers <- map[string]*int{"a": new(1)}
	g.Expect(<-calls).To(Equal([]string{"a", "b", "c"}))
	answers <- map[string]*int{"a": new(2)}
	passes.Wait()

	refused := errors.New("refused")
	g.Expect(gathered.read(t.Context(), "a", func(context.Context, []string) (map[string]*int, error) { return nil, refused })).Error().To(MatchError(refused))
}
