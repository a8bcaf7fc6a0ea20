package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/prefetch"
)

const (
	prefixPrefetch = "file-prefetcher.fluid.io/"
	prefetcherName = "fluid-file-prefetcher"

	// foreignWait is the hook for an image that does not have our program.
	foreignWait = `left=$1; until [ -e "$2" ] || [ "$left" -le 0 ]; do left=$((left - 1)); sleep 1; done`
)

func (in *injection) prefetchOption(name string) string {
	return in.pod.Annotations[prefixPrefetch+name]
}

// addPrefetcher adds a container that reads files into the cache. The pod's author
// chooses its image and environment, so it has no more rights than their own containers.
func (in *injection) addPrefetcher() error {
	if in.prefetchOption("inject") != "true" || in.prefetchOption("inject-done") == "true" {
		return nil
	}
	async, err := strconv.ParseBool(cmp.Or(in.prefetchOption("async-prefetch"), "false"))
	if err != nil {
		return fmt.Errorf("annotation %sasync-prefetch: %q is neither true nor false", prefixPrefetch, in.prefetchOption("async-prefetch"))
	}
	seconds, err := strconv.ParseUint(cmp.Or(in.prefetchOption("prefetch-timeout-seconds"), "120"), 10, 31)
	if err != nil {
		return fmt.Errorf("annotation %sprefetch-timeout-seconds: %q is not a number of seconds", prefixPrefetch, in.prefetchOption("prefetch-timeout-seconds"))
	}
	patterns, mounts, err := in.prefetchTargets()
	if err != nil || len(patterns) == 0 {
		return err
	}
	if err := in.checkContainerName(prefetcherName); err != nil {
		return err
	}
	timeout := strconv.FormatUint(seconds, 10)
	container := corev1.Container{
		Name: prefetcherName, Image: cmp.Or(in.prefetchOption("image"), in.Image), SecurityContext: in.prefetcherRights(),
		Env: []corev1.EnvVar{
			{Name: prefetch.EnvFiles, Value: literal(strings.Join(patterns, ";"))},
			{Name: prefetch.EnvAsync, Value: strconv.FormatBool(async)},
			{Name: prefetch.EnvTimeout, Value: timeout},
		},
	}
	for _, pair := range strings.Fields(in.prefetchOption("extra-envs")) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("annotation %sextra-envs: write NAME=VALUE pairs, with spaces between them", prefixPrefetch)
		}
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}

	wait := []string{"sh", "-c", foreignWait, "wait", timeout, path.Join(prefetch.StatusDir, prefetch.StatusFile)}
	if container.Image == in.Image {
		container.Command, wait = []string{plan.Binary, "prefetch"}, []string{plan.Binary, "prefetch", "--wait"}
		for _, name := range in.PullSecrets {
			in.pod.Spec.ImagePullSecrets = appendNew(in.pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
		if cmp.Or(in.pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) != corev1.RestartPolicyAlways {
			container.Args = []string{"--exit"}
		}
	}
	status := corev1.VolumeMount{
		Name: in.addVolume(prefetcherName+"-status-vol", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}), MountPath: prefetch.StatusDir,
	}
	container.VolumeMounts = append(container.VolumeMounts, mounts...)
	container.VolumeMounts = append(container.VolumeMounts, status)
	if async {
		for i := range in.pod.Spec.Containers {
			app := &in.pod.Spec.Containers[i]
			app.VolumeMounts = append(app.VolumeMounts, status)
		}
	} else {
		setPostStart(&container, wait...)
	}
	in.pod.Spec.Containers = slices.Insert(in.pod.Spec.Containers, 0, container)
	in.pod.Annotations[prefixPrefetch+"inject-done"] = "true"
	return nil
}

// prefetchTargets returns the patterns to read, as the prefetcher sees them through the mounts.
func (in *injection) prefetchTargets() (patterns []string, mounts []corev1.VolumeMount, err error) {
	volumes := slices.DeleteFunc(slices.Clone(in.pod.Spec.Volumes), func(v corev1.Volume) bool { return in.datasetBehind(v) == nil })
	list := in.prefetchOption("file-list")
	if list == "" || list == "<ALL>" {
		list = "pvc://" + strings.Join(ClaimNames(volumes), ";pvc://")
	}
	for entry := range strings.SplitSeq(list, ";") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		rest, ok := strings.CutPrefix(entry, "pvc://")
		claim, pattern, _ := strings.Cut(rest, "/")
		i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim.ClaimName == claim })
		if !ok || i < 0 {
			in.warn("annotation %sfile-list: %q is skipped; write pvc://CLAIM/PATTERN, with the claim of a Dataset among the pod's volumes", prefixPrefetch, entry)
			continue
		}
		if !prefetch.ValidPattern(pattern) {
			return nil, nil, fmt.Errorf("annotation %sfile-list: %q is not a valid pattern; close its brackets, or escape them with \\", prefixPrefetch, entry)
		}
		mount := corev1.VolumeMount{Name: volumes[i].Name, MountPath: path.Join("/data", volumes[i].Name), ReadOnly: true}
		mounts = appendNew(mounts, mount)
		patterns = appendNew(patterns, mount.MountPath+path.Join("/", cmp.Or(pattern, "**")))
	}
	return patterns, mounts, nil
}

// prefetcherRights reads as the application's user, and passes any Pod Security level that it passes.
func (in *injection) prefetcherRights() *corev1.SecurityContext {
	rights := &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	if apps := in.pod.Spec.Containers; len(apps) > 0 && apps[0].SecurityContext != nil {
		app := apps[0].SecurityContext
		rights.RunAsUser, rights.RunAsGroup, rights.RunAsNonRoot, rights.SeccompProfile = app.RunAsUser, app.RunAsGroup, app.RunAsNonRoot, app.SeccompProfile
	}
	// The application may rely on its image's user, and the mount image's is root.
	pod := cmp.Or(in.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if nonRoot := cmp.Or(rights.RunAsNonRoot, pod.RunAsNonRoot); nonRoot != nil && *nonRoot && cmp.Or(rights.RunAsUser, pod.RunAsUser) == nil {
		const nobody = 65534
		rights.RunAsUser = new(int64(nobody))
	}
	return rights
}
