package display

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/shared/inspect"
)

func TestFindingsCountEachObjectByItsGravest(t *testing.T) {
	g := NewWithT(t)
	findings := []inspect.Finding{
		{Ref: app, Verdict: inspect.Refused, Message: "a"},
		{Ref: inspect.Ref{Kind: "Pool", Name: "leeds"}, Verdict: inspect.Adopted, Message: "b"},
		{Ref: app, Verdict: inspect.Unchecked, Message: "c"},
	}
	g.Expect(printed(g, Screen{}, func(s Screen) error { return s.Findings(findings, "here") })).To(Equal(`App shop/till
  refused    a
  unchecked  c
Pool leeds
  adopted  b

2 objects here: 1 adopted, 1 refused.
`))
}
