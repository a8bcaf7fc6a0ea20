package inject

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func TestFaultPathsReachTheShellUnquoted(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Join(dir, "a b;$(false)*")
	point := folder + "/thin-fuse"
	g := NewWithT(t)
	g.Expect(os.MkdirAll(point+"/it's here", 0o755)).To(Succeed())
	// The scripts get a mount table of the test's own, in the kernel's format.
	table := filepath.Join(dir, "mountinfo")
	line := func(point, kind string) string {
		return "40 30 0:50 / " + strings.ReplaceAll(point, " ", `\040`) + " rw shared:1 - " + kind + " source rw\n"
	}
	for name, tc := range map[string]struct {
		script, mounts string
		args           []string
		complaint      string
	}{
		"the sidecar has mounted":           {sidecarText, line(point, "fuse.x"), []string{folder, "x", "it's here"}, ""},
		"its folder is missing":             {sidecarText, line(point, "fuse.x"), []string{folder, "x", "gone"}, "thin-fuse/gone does not exist"},
		"only the host's folder is mounted": {sidecarText, line(folder, "ext4") + line(folder+"2/thin-fuse", "fuse"), []string{folder, "x", ""}, "no x file system is mounted"},
		"the application has both":          {appText, line(point, "ext4") + line(point, "nfs4") + line(dir, "fuse.y"), []string{point + ":" + dir + "/", "nfs:x"}, ""},
		"it has only the bare folder":       {appText, line(dir, "fuse") + line(point, "ext4"), []string{dir + ":" + point, "x:nfs"}, "no nfs file system answers at " + point},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(os.WriteFile(table, []byte(tc.mounts), 0o644)).To(Succeed())
			args := append([]string{"-c", strings.Replace(tc.script, "/proc/self/mountinfo", `"$TABLE"`, 1), "script"}, tc.args...)
			command := exec.Command("sh", append(args, "0")...)
			command.Env = append(os.Environ(), "TABLE="+table)
			out, err := command.CombinedOutput()
			g.Expect(err != nil).To(Equal(tc.complaint != ""), string(out))
			g.Expect(string(out)).To(ContainSubstring(tc.complaint))
		})
	}
}

func TestScriptsBelongToTheRuntimesThatNeedThem(t *testing.T) {
	g := NewWithT(t)
	serve := func(name, mountType string, builtIn bool) Served {
		claim := dataset(name, builtIn)
		claim.Volume.Spec.CSI.VolumeAttributes["mount_type"] = mountType
		return Served{&fluid.ThinRuntime{ObjectMeta: claim.Dataset.ObjectMeta}, claim.Volume, &claim.Fuse.Spec.Template.Spec}
	}
	owners := map[string]string{}
	for _, made := range Scripts([]Served{serve("d", "fuse.rclone", true), serve("b", "NFS", false), serve("a", "nfs", false), serve("c", "my_fs", false)}) {
		g.Expect(IsScript(made)).To(BeTrue())
		for _, owner := range made.OwnerReferences {
			owners[made.Name] += owner.Name
		}
	}
	g.Expect(owners).To(Equal(map[string]string{"check-fluid-mount-ready": "abcd", "nfs-default-check-mount": "ab", "my-fs-default-check-mount": "c"}))

	var crowd []Served
	for age, name := range strings.Split("abcdefg", "") {
		crowd = append(crowd, serve(name, "nfs", false))
		crowd[age].Runtime.CreationTimestamp = metav1.Unix(int64(100-age), 0)
	}
	g.Expect(Scripts(crowd)).To(Equal(Scripts(crowd[2:])), "a newcomer to a large namespace changes nothing")
	g.Expect(Scripts(crowd[:6])[0].OwnerReferences).To(HaveLen(maxOwners), "the next takes the place of one that goes")

	g.Expect(IsScript(parse[corev1.ConfigMap]("{data: {check-mount.sh: Fluid's}}"))).To(BeTrue())
	g.Expect(IsScript(parse[corev1.ConfigMap]("{data: {mine: text}}"))).To(BeFalse())
}
