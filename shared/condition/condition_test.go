package condition_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/condition"
)

type holder struct{ conditions []metav1.Condition }

func (h *holder) GetConditions() []metav1.Condition  { return h.conditions }
func (h *holder) SetConditions(c []metav1.Condition) { h.conditions = c }

func TestTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	g, h, start := NewWithT(t), &holder{}, time.Unix(1000, 0)
	condition.Set(h, start, condition.False("A", "One", "first"), condition.True("B", "Fine", ""))
	condition.Set(h, start.Add(time.Minute), condition.False("A", "Two", "second"))
	g.Expect(condition.Get(h, "A")).To(And(HaveField("Reason", "Two"), HaveField("LastTransitionTime.Time", start)))

	condition.Set(h, start.Add(time.Hour), condition.True("A", "Three", ""))
	g.Expect(condition.Get(h, "A").LastTransitionTime.Time).To(Equal(start.Add(time.Hour)))
	g.Expect(h.conditions).To(HaveExactElements(HaveField("Type", "A"), HaveField("Type", "B")))

	condition.Remove(h, "A", "C")
	g.Expect(condition.Get(h, "A")).To(BeNil())
	g.Expect(condition.IsTrue(h, "B")).To(BeTrue())
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	g, h := NewWithT(t), &holder{}
	condition.Set(h, time.Unix(0, 0), condition.False("A", "Long", "%s", strings.Repeat("€", 10000)))
	g.Expect(len(h.conditions[0].Message)).To(BeNumerically("<", 10240))
	g.Expect(utf8.ValidString(h.conditions[0].Message)).To(BeTrue())
}

func TestSummarize(t *testing.T) {
	g := NewWithT(t)
	fine, first, second := condition.True("A", "Fine", ""), condition.False("B", "First", "100%% full"), condition.False("C", "Second", "")
	g.Expect(condition.Summarize("Done", fine)).To(Equal(condition.True(condition.Ready, "Done", "")))
	g.Expect(condition.Summarize("Done", fine, first, second)).To(Equal(condition.False(condition.Ready, "First", "100%% full")))
}

func TestNames(t *testing.T) {
	g := NewWithT(t)
	g.Expect(condition.Names([]string{"b", "a"})).To(Equal("a, b"))
	g.Expect(condition.Names(strings.Split("gfedcba", ""))).To(Equal("a, b, c, d, e and 2 more"))
}

func TestAsProblem(t *testing.T) {
	g := NewWithT(t)
	g.Expect(condition.AsProblem(errors.New("timeout"))).To(BeZero())
	g.Expect(condition.AsProblem(fmt.Errorf("pool a: %w", condition.Invalid("Bad", "no")))).To(HaveField("Stalled", true))
	g.Expect(condition.AsProblem(condition.Waiting("Soon", "later"))).To(HaveField("Stalled", false))
}
