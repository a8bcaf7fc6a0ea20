package simulation

import (
	"fmt"
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

// A crash changes which writes follow, so a write is named by its state, its subject and its number among such.
func (s *sim) nameWrites(each func(name string) (crash bool)) {
	counts := map[string]int{}
	s.crashAfter = func(write string) bool {
		write = s.state() + ": " + write
		counts[write]++
		return each(fmt.Sprint(write, " ", counts[write]))
	}
}

// A run crashes after every third write. With SIMULATION_SEEDS set, each write has a run of its own.
func TestACrashAfterAnyWriteOfAFullUpdateChangesNothing(t *testing.T) {
	update := func(t *testing.T, crashes func(name string) bool) *sim {
		s := running(t, storage, compute, queries, controller, everything)
		before := s.settings()
		s.nameWrites(crashes)
		s.edit(newImage)
		s.finishAsBefore(before)
		return s
	}
	var writes []string
	clean := update(t, func(name string) bool { writes = append(writes, name); return false })
	t.Logf("the update takes %d writes and %d passes", len(writes), clean.passes)

	runs := 3
	if os.Getenv(seedsVariable) != "" {
		runs = len(writes)
	}
	for run := range runs {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			due := map[string]bool{}
			for i := run; i < len(writes); i += runs {
				due[writes[i]] = true
			}
			s := update(t, func(name string) bool { defer delete(due, name); return due[name] })
			s.Expect(due).To(BeEmpty(), "each crash took place")
			for _, word := range []string{"stop", "start", "ran", "state"} {
				s.Expect(s.logged(word)).To(ConsistOf(clean.logged(word)))
			}
			s.Expect(s.cluster.Tree()).To(HaveLen(len(clean.cluster.Tree())))
		})
	}
}
