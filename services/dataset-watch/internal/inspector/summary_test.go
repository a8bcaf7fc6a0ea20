package inspector

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/inspect"
)

func TestSummary(t *testing.T) {
	for name, tc := range map[string]struct {
		object   client.Object
		text     string
		state    inspect.State
		progress *inspect.Progress
	}{
		"a profile has no status to wait for": {&fluid.ThinRuntimeProfile{}, "{spec: {fileSystemType: nfs}}", inspect.Ready, nil},
		"another engine's Dataset":            {&fluid.Dataset{}, "{status: {runtimes: [{type: alluxio}]}}", inspect.Failed, nil},
		"a runtime counts both kinds of pod": {
			&fluid.ThinRuntime{}, "{status: {desiredFuseNumberScheduled: 2, fuseNumberReady: 1, desiredWorkerNumberScheduled: 1, workerNumberReady: 1}}",
			inspect.Waiting, &inspect.Progress{Done: 2, Total: 3, Unit: "pods"},
		},
		"a load that Fluid finished": {&fluid.DataLoad{}, "{status: {phase: Complete}}", inspect.Ready, nil},
		"one that failed under it":   {&fluid.DataLoad{}, "{status: {phase: Failed}}", inspect.Failed, nil},
		"a running load": {
			&fluid.DataLoad{}, "{status: {phase: Executing, infos: {Jobs: 'a,b'}}}", inspect.Waiting, &inspect.Progress{Total: 2, Unit: "jobs"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(yaml.Unmarshal([]byte(tc.text), tc.object)).To(Succeed())
			g.Expect(Summary(tc.object)).To(And(HaveField("State", tc.state), HaveField("Progress", Equal(tc.progress))))
		})
	}
}

func TestSourceNode(t *testing.T) {
	const second = "on node n: spec.mounts[1] cannot be listed (403): check its address"
	for name, tc := range map[string]struct {
		index             int
		address, reported string
		listed            bool
		name              string
		state             inspect.State
	}{
		"the mount that a FUSE pod blames": {1, "s3://b/p", second, false, "s3://b/p", inspect.Failed},
		"its neighbour":                    {0, "s3://b/p", second, false, "s3://b/p", inspect.Unknown},
		"one that has been listed":         {0, "s3://b/p", "", true, "s3://b/p", inspect.Ready},
		"credentials in the address":       {0, "https://me:p/w@host/p?token=t", "", false, "https://host/p", inspect.Unknown},
		"an address with no scheme":        {0, "me:pw@host:/export", "", false, "host:/export", inspect.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(sourceNode(tc.index, fluid.Mount{Name: "a", MountPoint: tc.address}, tc.reported, tc.listed)).To(
				And(HaveField("Name", tc.name), HaveField("State", tc.state)))
		})
	}
}
