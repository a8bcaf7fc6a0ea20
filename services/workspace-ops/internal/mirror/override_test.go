package mirror_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/workspace-ops/internal/mirror"
)

const (
	six      = `{"spec":{"replicas":6}}`
	addsMode = `{"spec":{"template":{"spec":{"containers":[{"name":"cart","env":[{"name":"MODE","value":"test"}]}]}}}}`
)

func TestOverrides(t *testing.T) {
	dev, copied := stage("dev", holding(2)), holding(5, copyFrom("dev"))
	for name, tc := range map[string]struct {
		chain   mirror.Chain
		patches []string
		want    string
	}{
		"apply in order":                   {chain(dev, stage("test")), []string{six, `{"spec":{"replicas":0}}`}, "create x0"},
		"beat an autoscaled source":        {chain(stage("dev", holding(9), autoscaled), stage("test", copied)), []string{six}, "update x6"},
		"yield to the target's autoscaler": {chain(dev, stage("test", copied, autoscaled)), []string{six}, "update x5"},
		"are reported if nothing matches":  {chain(stage("dev"), stage("test")), []string{six}, "NoMatch"},
		"change nothing if one is wrong":   {chain(dev, stage("test", copied)), []string{six, `{"kind":"Pod"}`}, "InvalidOverride"},
		"survive a list as a merge key": {chain(dev, stage("test")), []string{
			`{"spec":{"template":{"spec":{"containers":[{"name":[]},{"name":[]}]}}}}`,
		}, "InvalidOverride"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(summary(mirror.Plan(tc.chain, overrides(tc.patches...), mirror.All()))).To(Equal(tc.want))
		})
	}
}

func TestOverridesMergeListsByName(t *testing.T) {
	result := mirror.Plan(chain(stage("dev", holding(2)), stage("test")), overrides(addsMode), mirror.All())
	NewWithT(t).Expect(result.Copies[0].Planned.(*appsv1.Deployment).Spec.Template.Spec.Containers).To(Equal(
		[]corev1.Container{{Name: "cart", Image: "cart:1", Env: []corev1.EnvVar{{Name: "MODE", Value: "test"}}}}))
}

func TestValidateOverrides(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mirror.ValidateOverrides(overrides(six, addsMode,
		`{"metadata":{"labels":{"tier":"gold","old":null}}}`,
		`{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"}}}`,
		`{"spec":{"template":{"spec":{"containers":[{"name":"debug","$patch":"delete"}]}}}}`,
	))).To(BeEmpty())

	for patch, want := range map[string]string{
		`[]`:                                   "must be an object",
		`{"kind":"Secret"}`:                    "cannot set kind",
		`{"$patch":"replace"}`:                 "cannot set $patch",
		`{"metadata":null}`:                    "metadata must be an object",
		`{"metadata":{"name":"other"}}`:        "cannot set metadata.name",
		`{"metadata":{"namespace":"other"}}`:   "cannot set metadata.namespace",
		`{"metadata":{"ownerReferences":[]}}`:  "cannot set metadata.ownerReferences",
		`{"metadata":{"labels":{"a":1}}}`:      "quote its values",
		`{"spec":{"replica":3}}`:               `unknown field "spec.replica"`,
		`{"spec":{"replicas":"three"}}`:        "spec.replicas",
		`{"Metadata":{"namespace":"another"}}`: `unknown field "Metadata"`,
		`{"metadata":{"annotations":{"quintet.dev/copy-of":null}}}`: "one of our marks",
	} {
		g.Expect(mirror.ValidateOverrides(overrides(six, patch)).ToAggregate()).To(
			MatchError(And(HavePrefix("spec.overrides[1].patch"), ContainSubstring(want))), patch)
	}
}

func TestRestarts(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mirror.Restarts(overrides(addsMode), overrides(addsMode, six))).To(BeEmpty())
	g.Expect(mirror.Restarts(overrides(six), overrides(addsMode))).To(ConsistOf("cart"))
	g.Expect(mirror.Restarts(overrides(addsMode), nil)).To(ConsistOf("cart"))
}
