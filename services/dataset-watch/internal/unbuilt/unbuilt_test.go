package unbuilt

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func TestWarningsNameEachField(t *testing.T) {
	for name, tc := range map[string]struct {
		object client.Object
		spec   string
		want   []string
	}{
		"a plain Dataset": {&fluid.Dataset{}, "{mounts: [{mountPoint: 's3://b', readOnly: true}]}", nil},
		"a Dataset": {&fluid.Dataset{}, "{owner: {user: u}, dataRestoreLocation: {path: p}, runtimes: [{}], mounts: [{mountPoint: 'dataset://a/b', shared: true}]}",
			[]string{"spec.owner", "spec.dataRestoreLocation", "spec.runtimes", "spec.mounts[0].shared", "spec.mounts[0].mountPoint"}},
		"a plain runtime": {&fluid.ThinRuntime{}, "{profileName: p, fuse: {cleanPolicy: OnRuntimeDeleted}, tieredstore: {levels: [{path: /c}]}}", nil},
		"a runtime": {&fluid.ThinRuntime{}, `{runAs: {uid: 1}, disablePrometheus: true, fuse: {cleanPolicy: OnDemand},
			management: {cleanCachePolicy: {maxRetryAttempts: 3}, metadataSyncPolicy: {autoSync: true}},
			tieredstore: {levels: [{path: /c, quota: 1Gi, high: "1", low: "1", quotaList: "1,1", volumeSource: {nfs: {}}}, {}]}}`,
			[]string{
				"spec.runAs", "spec.disablePrometheus", "spec.fuse.cleanPolicy", "spec.management.cleanCachePolicy", "spec.management.metadataSyncPolicy.autoSync",
				"spec.tieredstore.levels[0].quota ", "spec.tieredstore.levels[0].high", "spec.tieredstore.levels[0].low", "spec.tieredstore.levels[0].quotaList",
				"spec.tieredstore.levels[0].volumeSource", "spec.tieredstore.levels[1]", "spec.profileName",
			}},
		"a profile":    {&fluid.ThinRuntimeProfile{}, "{fuse: {cleanPolicy: OnDemand, resources: {claims: [{name: c}]}}}", []string{"spec.fuse.cleanPolicy", "spec.fuse.resources.claims"}},
		"an operation": {&fluid.DataMigrate{}, "{}", []string{"DataMigrate"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(yaml.UnmarshalStrict([]byte("{spec: "+tc.spec+"}"), tc.object)).To(Succeed())
			var want []OmegaMatcher
			for _, field := range tc.want {
				want = append(want, HavePrefix(field))
			}
			g.Expect(Warnings(tc.object)).To(ConsistOf(want))
		})
	}
}
