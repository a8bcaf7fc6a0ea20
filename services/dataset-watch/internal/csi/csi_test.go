package csi

import (
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
)

func TestBadFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--node-name=": "--node-name", "--kubelet-root=k": "--kubelet-root", "--mount-root=/a,b": "--mount-root",
		"--host-root=": "--host-root", "--mount-timeout=0": "--mount-timeout", "extra": `"extra"`,
	} {
		_, err := parse([]string{"--node-name=n", arg})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestRefusedVolumes(t *testing.T) {
	root := t.TempDir()
	p := &plugin{options: options{mountRoots: []string{root}}}
	folder := &spec.VolumeCapability{AccessType: &spec.VolumeCapability_Mount{}}
	block := &spec.VolumeCapability{AccessType: &spec.VolumeCapability_Block{Block: &spec.VolumeCapability_BlockVolume{}}}
	for name, tc := range map[string]struct {
		capability *spec.VolumeCapability
		attributes map[string]string
		want       string
	}{
		"no path":                 {folder, nil, "no attribute fluid_path"},
		"a path beside the root":  {folder, map[string]string{"fluid_path": root + "-2/a"}, "--mount-root"},
		"a path that climbs out":  {folder, map[string]string{"fluid_path": root + "/../a"}, "--mount-root"},
		"the whole root":          {folder, map[string]string{"fluid_path": root}, "--mount-root"},
		"a sub-path that climbs":  {folder, map[string]string{"fluid_path": root + "/a", "fluid_sub_path": "/b/../../c"}, "leaves the dataset"},
		"a volume that is inline": {folder, map[string]string{"fluid_path": root + "/a", "csi.storage.k8s.io/ephemeral": "true"}, "inline"},
		"a block device":          {block, map[string]string{"fluid_path": root + "/a"}, "Filesystem"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := p.requested(tc.capability, tc.attributes)
			NewWithT(t).Expect(err).To(And(MatchError(ContainSubstring(tc.want)), WithTransform(status.Code, Equal(codes.InvalidArgument))))
		})
	}
}

func TestMountTableFollowsParents(t *testing.T) {
	g := NewWithT(t)
	root := mounts.Mount{ID: 1, Parent: 99, Point: "/"}
	top := mounts.Mount{ID: 2, Parent: 4, Point: "/a"}
	hidden := mounts.Mount{ID: 3, Parent: 4, Point: "/a/b"}
	bottom := mounts.Mount{ID: 4, Parent: 1, Point: "/a"}
	beside := mounts.Mount{ID: 5, Parent: 1, Point: "/ab"}
	table := mounts.NewTable(root, top, hidden, bottom, beside)
	g.Expect(table.Layers("/a")).To(Equal([]mounts.Mount{bottom, top}))
	g.Expect(table.Layers("/a/b")).To(BeEmpty())
	g.Expect(table.Holding("/a/b/c")).To(Equal(top))
	g.Expect(table.Holding("/abc")).To(Equal(root))
	g.Expect(table.Under("/a")).To(Equal([]mounts.Mount{top}))
}
