package test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/plan"
)

// containerScript makes a root in a mount namespace of its own, and runs a command in it.
// Its arguments: the root; FROM, TO and READONLY for each bind; "--"; the command.
const containerScript = `
root=$1; shift
mount --make-private "$(findmnt --noheadings --first-only --output TARGET --target "$root")"
mount -t tmpfs root "$root"
mkdir "$root/proc" "$root/etc" "$root/tmp"
mount -t proc proc "$root/proc"
ln -s /proc/mounts "$root/etc/mtab"
while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$root${2%/*}"; [ -e "$root$2" ] || : >"$root$2"; fi
  mount --rbind "$1" "$root$2"
  if [ "$3" = true ]; then mount -o remount,bind,ro "$root$2"; fi
  shift 3
done
shift
exec chroot "$root" "$@"
`

// bound is a file or folder of the machine, and where a container has it.
type bound struct {
	from, to string
	readOnly bool
}

// onHost returns the folder that stands for a path of the node, and makes it.
func (m *machine) onHost(path string) string {
	GinkgoHelper()
	host := filepath.Join(m.dir, "fs")
	if err := os.Mkdir(host, 0o755); err == nil {
		// A mount of its own, so that it stays shared when a container makes its surroundings private.
		m.run("mount", "--bind", "--make-private", host, host)
		m.run("mount", "--make-shared", host)
	}
	Expect(os.MkdirAll(filepath.Join(host, path), 0o755)).To(Succeed())
	return filepath.Join(host, path)
}

// runCommand runs a command in a stand-in for the mount image: our binary, rclone,
// fusermount3 and the system's libraries.
func (m *machine) runCommand(command, env []string, volumes ...bound) *gexec.Session {
	GinkgoHelper()
	binds := []bound{{from: "/dev/fuse", to: "/dev/fuse"}, {from: "/dev/null", to: "/dev/null"}, {m.programs[service], plan.Binary, true}}
	for _, folder := range []string{"/usr", "/bin", "/lib", "/lib64", filepath.Join(m.programs["rclone"], "../.."), filepath.Join(m.programs["fusermount3"], "../..")} {
		if _, err := os.Stat(folder); err == nil && folder != "/" && !slices.Contains(binds, bound{folder, folder, true}) {
			binds = append(binds, bound{folder, folder, true})
		}
	}
	root, err := os.MkdirTemp(m.dir, "root")
	Expect(err).NotTo(HaveOccurred())
	args := []string{"--mount", "--propagation", "unchanged", "sh", "-ec", containerScript, "container", root}
	for _, b := range append(binds, volumes...) {
		args = append(args, b.from, b.to, strconv.FormatBool(b.readOnly))
	}
	container := m.command("unshare", slices.Concat(args, []string{"--"}, command)...)
	container.Env = append(container.Env, env...)
	return m.start(container)
}

// runPod does the kubelet's part for a pod's first container. claims has the folder at
// which each claim is published.
func (m *machine) runPod(pod corev1.PodSpec, claims map[string]string, more ...bound) *gexec.Session {
	GinkgoHelper()
	container := pod.Containers[0]
	var env, references []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = map[string]string{"spec.nodeName": pod.NodeName, "status.podIP": "127.0.0.1"}[from.FieldRef.FieldPath]
		}
		env, references = append(env, variable.Name+"="+variable.Value), append(references, "$("+variable.Name+")", variable.Value)
	}
	command := container.Command
	if len(command) == 0 {
		command = []string{plan.Binary}
	}
	command = slices.Concat(command, container.Args)
	for i := range command {
		command[i] = strings.NewReplacer(references...).Replace(command[i])
	}

	folders := map[string]string{}
	for _, volume := range pod.Volumes {
		folders[volume.Name] = m.volumeFolder(volume.VolumeSource, claims)
	}
	var binds []bound
	for _, mount := range container.VolumeMounts {
		binds = append(binds, bound{filepath.Join(folders[mount.Name], mount.SubPath), mount.MountPath, mount.ReadOnly})
	}
	return m.runCommand(command, env, append(binds, more...)...)
}

func (m *machine) volumeFolder(volume corev1.VolumeSource, claims map[string]string) string {
	GinkgoHelper()
	if volume.HostPath != nil {
		return m.onHost(volume.HostPath.Path)
	}
	if claim := volume.PersistentVolumeClaim; claim != nil {
		Expect(claims).To(HaveKey(claim.ClaimName))
		return claims[claim.ClaimName]
	}
	folder, err := os.MkdirTemp(m.dir, "volume")
	Expect(err).NotTo(HaveOccurred())
	switch {
	case volume.ConfigMap != nil:
		for key, value := range get[corev1.ConfigMap](volume.ConfigMap.Name).Data {
			putFile(filepath.Join(folder, key), []byte(value))
		}
	case volume.Secret != nil:
		for key, value := range get[corev1.Secret](volume.Secret.SecretName).Data {
			putFile(filepath.Join(folder, key), value)
		}
	default:
		Expect(volume.EmptyDir).NotTo(BeNil(), "this stand-in for the kubelet lacks %v", volume)
	}
	return folder
}
