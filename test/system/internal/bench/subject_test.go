package bench

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/test/system/internal/bench/result"
)

func TestNoOriginalRunsOutsideANamespace(t *testing.T) {
	for service := range originals {
		for _, subject := range []result.Subject{result.Shipped, result.Tuned} {
			start, err := new(stage).install(t.Context(), service, subject)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring("refusing to run an original")))
			NewWithT(t).Expect(start).To(BeNil())
		}
	}
}
