package rollout

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
)

func TestBadAnnotationsAreNamedWithTheCure(t *testing.T) {
	for setting, cure := range map[string]string{
		"waves=":                "wave 1: it is empty",
		"waves=ring=a;":         "wave 2: it is empty",
		"waves=a; region in (x": "wave 2: ",
		"max-in-flight=0":       "from 1, or a percentage",
		"max-in-flight=0%":      "from 1% to 100%",
		"max-in-flight=101%":    "to 100%",
		"max-in-flight=2.5":     "whole number",
		"max-failed=-1":         "from 0",
		"timeout=0s":            "at least 1s",
		"timeout=600":           "such as 90s",
		"soak=-1m":              "at least 0s",
		"hold-after=0":          "from 1",
		"hold-after=canary":     "the number of a wave",
		"rollback-to=":          "the name of one of the app's ControllerRevisions",
		"hold=true":             "for NodePools",
		"max-inflight=2":        "no such annotation; choose from",
	} {
		t.Run(setting, func(t *testing.T) {
			g, annotations := NewWithT(t), annotated(setting)
			for key := range annotations {
				g.Expect(Validate(nil, annotations).ToAggregate()).To(MatchError(And(HavePrefix("metadata.annotations["+key+"]"), ContainSubstring(cure))))
			}
			g.Expect(Validate(annotations, annotations)).To(BeEmpty(), "a stored app stays editable")
		})
	}
}

func TestWavesTakeKubectlSyntax(t *testing.T) {
	g := NewWithT(t)
	p, errs := Parse(annotated("waves=ring=canary; region in (north,east) ;!fragile\n"))
	g.Expect(errs).To(BeEmpty())
	canary, east, fragile := labels.Set{"ring": "canary", "region": "east"}, labels.Set{"region": "east"}, labels.Set{"fragile": "yes"}
	g.Expect([]int{p.Wave(canary), p.Wave(east), p.Wave(nil), p.Wave(fragile)}).To(Equal([]int{1, 2, 3, 4}))
	g.Expect(p.Warnings([]labels.Set{canary, nil})).To(ConsistOf(ContainSubstring("wave 2 (region in (east,north)) has no pool")))
}

func TestOtherAnnotationsStageNothing(t *testing.T) {
	g := NewWithT(t)
	p, errs := Parse(map[string]string{"quintet.dev/resync": "1", RollbackAnnotation: "till-1"})
	g.Expect(errs).To(BeEmpty())
	g.Expect(p.Staged).To(BeFalse())
	g.Expect(p.CheckRollback([]string{"till-2", "till-1"})).To(Succeed())
	g.Expect(p.CheckRollback([]string{"till-3", "till-2"})).To(MatchError(ContainSubstring("choose from till-3, till-2")))
	g.Expect(p.CheckRollback(nil)).To(MatchError(ContainSubstring("no revision yet")))
}

func TestAPoolTakesOnlyTheHold(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ValidatePool(nil, annotated("hold=true"))).To(BeEmpty())
	g.Expect(ValidatePool(nil, annotated("hold=yes")).ToAggregate()).To(MatchError(ContainSubstring(`give "true" or "false"`)))
	g.Expect(ValidatePool(nil, annotated("soak=1m")).ToAggregate()).To(MatchError(ContainSubstring("the others go on the app")))
	g.Expect(ValidatePool(annotated("hold=yes"), annotated("hold=yes"))).To(BeEmpty())
}
