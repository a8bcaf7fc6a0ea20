package plan

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
)

// These are named after issues of Cluster API Provider AWS.

func TestReport2367ANewPoolGetsOneVersionAndNoRefresh(t *testing.T) {
	g := NewWithT(t)
	w, _ := settled(t, `additionalTags: {team: a}`)
	g.Expect(w.seen.Template.Versions).To(HaveLen(1))
	g.Expect(w.seen.Refreshes).To(BeEmpty())
}

func TestReport4070VersionsDoNotPileUp(t *testing.T) {
	g := NewWithT(t)
	w, in := settled(t, `awsLaunchTemplate: {spotMarketOptions: {}, privateDnsName: {}, instanceMetadataOptions: {httpProtocolIpv6: enabled}}`)
	for i := range 20 {
		g.Expect(w.pass(wanted(t, in), whole).Calls()).To(BeFalse())
		in.Bootstrap.Hash = strconv.Itoa(i)
		g.Expect(w.pass(wanted(t, in), whole).NewVersion).To(ConsistOf("user data"), "the cause, for the event")
		w.settle(t, wanted(t, in))
	}
	g.Expect(w.seen.Template.Versions).To(HaveExactElements(HaveField("Number", int64(1)), HaveField("Number", int64(20)), HaveField("Number", int64(21))))
}

func TestReport4071WhichBootstrapChangesReplaceNodes(t *testing.T) {
	for name, tc := range map[string]struct {
		edit      func(*Inputs)
		refreshes int
	}{
		"new content never does":   {func(in *Inputs) { in.Bootstrap.Hash = "edited" }, 0},
		"a new Secret name does":   {func(in *Inputs) { in.Bootstrap.SecretName = "other" }, 1},
		"the roll annotation does": {func(in *Inputs) { in.Pool.Annotations[RollAnnotation] = "1" }, 1},
	} {
		w, in := settled(t, `{}`)
		tc.edit(&in)
		w.settle(t, wanted(t, in))
		NewWithT(t).Expect(w.seen.Refreshes).To(HaveLen(tc.refreshes), name)
	}
}
