package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func eachContaining(parts []string) OmegaMatcher {
	var want []OmegaMatcher
	for _, part := range parts {
		want = append(want, ContainSubstring(part))
	}
	return ConsistOf(want)
}

func TestWarningsNameEachField(t *testing.T) {
	const tuned = `runAs: {uid: 1}, disablePrometheus: true, fuse: {cleanPolicy: OnDemand},
		management: {cleanCachePolicy: {maxRetryAttempts: 3}, metadataSyncPolicy: {autoSync: true}}, tieredstore: {levels: [{quota: 1Gi, high: "1"}]}`
	for name, tc := range map[string]struct {
		object client.Object
		spec   string
		want   []string
	}{
		"a Dataset":          {&fluid.Dataset{}, "runtimes: [{}], mounts: [{mountPoint: 's3://b', shared: true}]", []string{"spec.runtimes", "spec.mounts[0].shared"}},
		"a built-in runtime": {&fluid.ThinRuntime{}, tuned, nil},
		"another runtime": {&fluid.ThinRuntime{}, "profileName: p, " + tuned,
			[]string{"runAs", "disablePrometheus", "cleanCachePolicy", "autoSync", "[0].quota", "[0].high", "[0] has no effect without a path"}},
		"any runtime": {&fluid.ThinRuntime{}, `tieredstore: {levels: [{low: "1", quotaList: "1,1", volumeSource: {nfs: {}}}, {}]}`,
			[]string{"[0].low", "[0].quotaList", "[0].volumeSource", "levels[1]"}},
		"a profile": {&fluid.ThinRuntimeProfile{}, "fuse: {cleanPolicy: Never, resources: {claims: [{name: c}]}}", []string{"spec.fuse.cleanPolicy", "spec.fuse.resources.claims"}},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Warnings(parse("{spec: {"+tc.spec+"}}", tc.object))).To(eachContaining(tc.want))
		})
	}
}

func TestDatasetWarningsDependOnTheRuntime(t *testing.T) {
	seen := specs{dataset: "{owner: {uid: 1}, placement: Shared, mounts: [{mountPoint: 'local:///etc'}]}"}.observed()
	g, builtIn := NewWithT(t), []string{"--local-roots", "spec.placement"}
	g.Expect(DatasetWarnings(seen.Dataset, seen.Runtime, DefaultSettings())).To(eachContaining([]string{"spec.owner"}))
	g.Expect(DatasetWarnings(seen.Dataset, &fluid.ThinRuntime{}, DefaultSettings())).To(eachContaining(builtIn))
	g.Expect(DatasetWarnings(seen.Dataset, nil, DefaultSettings())).To(eachContaining(builtIn))
}
