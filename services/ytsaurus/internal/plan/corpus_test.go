package plan

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// eachCase runs a test on each cluster of the corpus. Remote groups and releases are checked in their own packages.
func eachCase(t *testing.T, test func(*testing.T, fixture.Case)) {
	for _, file := range fixture.Corpus(t, "expected/*/Ytsaurus.yaml") {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, fixture.ReadCase(t, folder)) })
	}
}

func byName(objects []client.Object) map[string]client.Object {
	named := map[string]client.Object{}
	for _, object := range objects {
		named[reflect.TypeOf(object).Elem().Name()+" "+object.GetName()] = object
	}
	return named
}

func TestCorpusObjects(t *testing.T) {
	eachCase(t, func(t *testing.T, c fixture.Case) {
		g := NewWithT(t)
		objects, err := Render(layout.Cluster{Ytsaurus: c.Cluster, Domain: layout.DefaultDomain}, c.Overrides)
		g.Expect(err).NotTo(HaveOccurred())
		ours, golden := byName(objects), byName(c.Children)
		g.Expect(ours).To(HaveLen(len(objects)))
		g.Expect(slices.Collect(maps.Keys(ours))).To(ConsistOf(slices.Collect(maps.Keys(golden))))
		for name := range golden {
			// A rendering has no owner.
			golden[name].SetOwnerReferences(nil)
			if diff := cmp.Diff(fixture.Censor(golden[name]), fixture.Censor(ours[name]), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s (-golden +ours):\n%s", name, diff)
			}
		}
	})
}

func TestCorpusIsAdopted(t *testing.T) {
	eachCase(t, func(t *testing.T, c fixture.Case) {
		w := newWorld(t, c.Cluster)
		w.domain, w.Overrides = layout.DefaultDomain, c.Overrides
		for _, object := range c.Children {
			w.add(object.DeepCopyObject().(client.Object))
		}
		w.Expect(w.settle()).To(BeEmpty(), "nothing is started, restarted, run or deleted")
		w.Expect(w.last.Blocker).NotTo(HaveOccurred())
		w.Expect(w.yt.Status.State).To(Equal(fixture.Read[ytv1.Ytsaurus](t, c.File).Status.State))
		w.Expect(w.reason("PodTemplatesIntact")).To(Equal("AsWritten"))
		w.Expect(w.Records).To(HaveLen(len(w.StatefulSets) + len(w.Deployments)))
		now := byName(w.objects())
		for name, before := range byName(c.Children) {
			w.Expect(cmp.Diff(fixture.Substance(before), fixture.Substance(now[name]), cmpopts.EquateEmpty())).To(BeEmpty(), name)
		}
		for _, theirs := range fixture.Read[ytv1.Ytsaurus](t, c.File).Status.Conditions {
			w.Expect(condition.Get(w.yt, theirs.Type)).To(And(HaveField("Status", theirs.Status), HaveField("Reason", theirs.Reason)), theirs.Type)
		}
	})
}
