package mirror_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

func TestPlan(t *testing.T) {
	var (
		dev        = stage("dev", holding(2))
		testCopy   = holding(5, copyFrom("dev"))
		prodCopy   = stage("prod", holding(7, copyFrom("test")))
		optOut     = annotated(v1alpha1.MirrorAnnotation, "false")
		paused     = annotated("quintet.dev/paused", "true")
		pasted     = annotated(v1alpha1.CopyOfAnnotation, "id/shop-prod/cart")
		controlled = func(d *appsv1.Deployment) { d.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}} }
		going      = func(d *appsv1.Deployment) { d.DeletionTimestamp = &metav1.Time{} }
		reselected = func(d *appsv1.Deployment) { d.Spec.Selector = &metav1.LabelSelector{} }
		runsAs     = func(name string) edit {
			return func(d *appsv1.Deployment) { d.Spec.Template.Spec.ServiceAccountName = name }
		}
	)
	for name, tc := range map[string]struct {
		chain mirror.Chain
		want  string
	}{
		"copies a source":                       {chain(dev, stage("test")), "create x2"},
		"undoes drift":                          {chain(dev, stage("test", testCopy)), "update x2"},
		"prunes a copy whose source is gone":    {chain(stage("dev"), stage("test", testCopy)), "prune"},
		"prunes one whose source opted out":     {chain(stage("dev", holding(2, optOut)), stage("test", testCopy)), "prune"},
		"skips what another controller made":    {chain(stage("dev", holding(2, controlled)), stage("test")), ""},
		"skips a terminating source":            {chain(stage("dev", holding(2, going)), stage("test")), ""},
		"waits for a terminating copy to go":    {chain(dev, stage("test", holding(5, copyFrom("dev"), going))), ""},
		"leaves a paused copy alone":            {chain(dev, stage("test", holding(5, copyFrom("dev"), paused))), ""},
		"reports a stranger in the way":         {chain(dev, stage("test", holding(5))), "Conflict"},
		"never prunes a stranger":               {chain(stage("dev"), stage("test", holding(5))), ""},
		"takes a pasted copy for a stranger":    {chain(dev, stage("test", holding(5, pasted))), "Conflict"},
		"takes what is handed over":             {chain(dev, stage("test", holding(5, annotated(v1alpha1.AdoptAnnotation, "true")))), "update x2"},
		"reports a selector that cannot change": {chain(dev, stage("test", holding(5, copyFrom("dev"), reselected))), "Immutable"},
		"reports a missing ServiceAccount":      {chain(stage("dev", holding(2, runsAs("absent"))), stage("test")), "create x2, NoServiceAccount"},
		"finds one that is there":               {chain(stage("dev", holding(2, runsAs("present"))), stage("test")), "create x2"},

		"touches nothing in the first environment": {chain(stage("test", testCopy)), ""},
		"touches nothing under None":               {chain(dev, stage("test", testCopy, syncing(v1alpha1.SyncNone))), ""},
		"keeps copies while upstream terminates":   {chain(stage("dev", unavailable), stage("test", testCopy)), "UpstreamUnavailable"},
		"keeps them when it comes back empty":      {chain(stage("dev", replaced), stage("test", testCopy)), "UpstreamReplaced"},

		"passes on a copy as planned, not as it is":  {chain(dev, stage("test", testCopy), prodCopy), "update x2"},
		"does not prune while a middle copy returns": {chain(dev, stage("test"), prodCopy), "update x2"},
		"passes on a middle environment's own":       {chain(dev, stage("test", holding(5)), prodCopy), "update x5"},
		"prunes all the way down":                    {chain(stage("dev"), stage("test", testCopy), prodCopy), "prune"},
		"stops at a copy that opted out":             {chain(dev, stage("test", holding(5, copyFrom("dev"), optOut)), stage("prod")), ""},
		"passes nothing through a gate":              {chain(dev, stage("test", syncing(v1alpha1.SyncPromoted)), stage("prod")), ""},
		"holds behind a copy that stopped following": {chain(dev, stage("test", testCopy, syncing(v1alpha1.SyncNone)), prodCopy), "SourceUnknown"},
		"holds while the first namespace terminates": {chain(stage("dev", unavailable), stage("test", testCopy), prodCopy), "SourceUnknown"},
		"holds when that comes back empty":           {chain(stage("dev", replaced), stage("test", testCopy), prodCopy), "SourceUnknown"},

		"leaves the count to the target's autoscaler": {chain(dev, stage("test", testCopy, autoscaled)), "update x5"},
		"starts at an autoscaled source's count":      {chain(stage("dev", holding(9), autoscaled), stage("test")), "create x9"},
		"and then does not follow it":                 {chain(stage("dev", holding(9), autoscaled), stage("test", testCopy)), "update x5"},
		"nor further down":                            {chain(stage("dev", holding(9), autoscaled), stage("test", testCopy), prodCopy), "update x7"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(summary(mirror.Plan(tc.chain, nil, mirror.All()))).To(Equal(tc.want))
		})
	}
}

func TestACopyLosesToolsMarksAndRolloutState(t *testing.T) {
	g := NewWithT(t)
	dev := stage("dev", holding(2, func(d *appsv1.Deployment) {
		d.UID, d.ResourceVersion, d.Generation = "uid", "7", 3
		d.Finalizers, d.OwnerReferences = []string{"example.com/hold"}, []metav1.OwnerReference{{Name: "app"}}
		d.Labels = map[string]string{
			"team": "shop", "app.kubernetes.io/instance": "x", "app.kubernetes.io/managed-by": "Helm", "kustomize.toolkit.fluxcd.io/name": "x",
		}
		d.Annotations = map[string]string{
			"note": "kept", "argocd.argoproj.io/tracking-id": "x", "meta.helm.sh/release-name": "x",
			"deployment.kubernetes.io/revision": "4", corev1.LastAppliedConfigAnnotation: "{}", v1alpha1.AdoptAnnotation: "true",
		}
		d.Spec.Paused, d.Status.Replicas = true, 2
		d.Spec.Template.Annotations = map[string]string{"kubectl.kubernetes.io/restartedAt": "x"}
	}))
	source := dev.Objects[v1alpha1.KindDeployment][0]
	before := source.DeepCopyObject()

	want := stage("test", holding(2, copyFrom("dev"), annotated("note", "kept"), func(d *appsv1.Deployment) { d.Labels["team"] = "shop" }))
	result := mirror.Plan(chain(dev, stage("test")), nil, mirror.All())
	g.Expect(result.Copies[0].Planned).To(BeComparableTo(want.Objects[v1alpha1.KindDeployment][0]))
	g.Expect(source).To(Equal(before), "the source belongs to the cache")
}

func TestACopyKeepsEveryFieldOfItsPods(t *testing.T) {
	for seed := range int64(20) {
		var pod corev1.PodSpec
		randfill.NewWithSeed(seed).NilChance(0.1).NumElements(1, 1).Fill(&pod)
		dev := stage("dev", holding(1, func(d *appsv1.Deployment) { d.Spec.Template.Spec = pod }))
		result := mirror.Plan(chain(dev, stage("test"), stage("prod")), nil, mirror.All())
		NewWithT(t).Expect(result.Copies[0].Planned.(*appsv1.Deployment).Spec.Template.Spec).To(Equal(pod))
	}
}
