package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func TestFelt(t *testing.T) {
	const mounts = "{mounts: [{name: a, mountPoint: 's3://a'}, {path: /deep/b, mountPoint: 's3://b'}]}"
	for name, tc := range map[string]struct {
		next                          specs
		config                        string
		told, replaced, retired, kept int
		selectorWaits                 bool
	}{
		"no edit is felt by nobody": {next: specs{dataset: mounts}},
		"mounts reach every pod": {
			next:   specs{dataset: "{mounts: [{name: a, mountPoint: 's3://new'}, {name: c, mountPoint: 's3://c'}, {name: d, mountPoint: 's3://d'}]}"},
			config: "adds the mounts /c, /d; changes the mount /a; removes the mount /deep/b", told: 2,
		},
		"an image replaces only the idle pod": {next: specs{dataset: mounts, profile: "{fuse: {imageTag: v2}}"}, replaced: 1, kept: 1},
		"OnFuseChanged retires it":            {next: specs{dataset: mounts, profile: "{fuse: {imageTag: v2, cleanPolicy: OnFuseChanged}}"}, retired: 1, kept: 1},
		"a selector waits":                    {next: specs{dataset: mounts, runtime: "{fuse: {nodeSelector: {a: b}}}"}, replaced: 1, kept: 1, selectorWaits: true},
		"an option is no mount's": {
			next:   specs{dataset: mounts, runtime: "{fuse: {options: {a: b}}}"},
			config: "changes what all mounts share", told: 2, replaced: 1, kept: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			seen, next := settle(t, specs{dataset: mounts}.observed()), tc.next.observed()
			seen.Pods = []corev1.Pod{fusePodOn(seen, "busy"), fusePodOn(seen, "idle"), appPod("ns", "d", "busy")}
			seen.Dataset, seen.Runtime, seen.Profile = next.Dataset, next.Runtime, next.Profile
			NewWithT(t).Expect(mustPlan(t, seen).Felt).To(And(
				HaveField("Config", tc.config), HaveField("SelectorWaits", tc.selectorWaits), HaveField("Told", HaveLen(tc.told)),
				HaveField("Replaced", HaveLen(tc.replaced)), HaveField("Retired", HaveLen(tc.retired)), HaveField("Kept", HaveLen(tc.kept))))
		})
	}
}

func TestRecordedSettings(t *testing.T) {
	g := NewWithT(t)
	profile := &fluid.ThinRuntimeProfile{}
	got, recorded := RecordedSettings(profile)
	g.Expect(got).To(Equal(DefaultSettings()))
	g.Expect(recorded).To(BeFalse())

	want := DefaultSettings()
	want.MountRoot, want.MountImage, want.ConfigInSecret, want.AllowEnvAuth = "/m", "image:1", true, true
	want.LocalRoots, want.MountPullSecrets = []string{}, []string{"pull"}
	want.Record(profile)
	got, recorded = RecordedSettings(profile)
	g.Expect(got).To(Equal(want))
	g.Expect(recorded).To(BeTrue())
}
