package inject

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

const dirA = "/runtime-mnt/thin/ns/a"

func TestSidecars(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(sidecars, "b", "a"), labelled(serverful))
	g.Expect(names(pod.Spec.Containers)).To(Equal([]string{"fluid-fuse-1", "fluid-fuse-0", "app"}))
	g.Expect(pod.Spec.Affinity).To(BeNil())
	g.Expect(pod.Annotations).To(Equal(map[string]string{"fluid.io/datasets-in-use": "a,b"}))
	g.Expect(pod.Labels).To(And(HaveKeyWithValue(labelDone, "true"), HaveKeyWithValue("fluid.io/managed-by", "fluid"),
		HaveKeyWithValue(prefixMapping+"fluid-fuse-0", "ns_a"), HaveKeyWithValue(prefixMapping+"fluid-fuse-1", "ns_b")))
	g.Expect(hostPaths(pod)).To(And(HaveLen(4), HaveKeyWithValue("a", dirA+"/reader/u1/thin-fuse"), HaveKeyWithValue("thin-fuse-mount-0", dirA+"/reader/u1")))
	g.Expect(pod.Spec.ImagePullSecrets).To(HaveExactElements(HaveField("Name", "pull")))
	g.Expect(pod.Spec.Volumes).To(ContainElement(HaveField("ConfigMap", And(Not(BeNil()), HaveField("Name", "nfs-default-check-mount")))))

	fuse := pod.Spec.Containers[1]
	g.Expect(*fuse.SecurityContext.Privileged).To(BeTrue())
	g.Expect(fuse.Ports).To(Equal([]corev1.ContainerPort{{Name: "health", ContainerPort: 2}}))
	g.Expect(fuse.Lifecycle.PreStop.Exec.Command).To(Equal([]string{"umount", dirA + "/thin-fuse"}))
	g.Expect(fuse.Lifecycle.PostStart.Exec.Command).To(Equal([]string{"sh", "-c", sidecarText, "/check-mount.sh", dirA, "NFS", ""}))
	g.Expect(pod.Spec.Containers[2].VolumeMounts).To(Equal(*parse[[]corev1.VolumeMount](`[
		{name: b, mountPath: /b, mountPropagation: HostToContainer}, {name: a, mountPath: /a, mountPropagation: HostToContainer},
		{name: check-fluid-mount-ready, mountPath: /check-fluid-mount-ready.sh, subPath: check-fluid-mount-ready.sh, readOnly: true}]`)))
	g.Expect(pod.Spec.Containers[2].Lifecycle).To(BeNil())
}

func TestSidecarChoices(t *testing.T) {
	for name, tc := range map[string]struct {
		edits []edit
		check func(*WithT, *corev1.Pod)
	}{
		"native ones start before init containers": {[]edit{native, withInit, labelled(labelAppWait + "=true")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(names(pod.Spec.InitContainers)).To(Equal([]string{"fluid-fuse-0", "init"}))
			g.Expect(*pod.Spec.InitContainers[0].RestartPolicy).To(Equal(corev1.ContainerRestartPolicyAlways))
			g.Expect(pod.Spec.InitContainers[1].Lifecycle).To(BeNil())
			g.Expect(pod.Spec.Containers[0].Lifecycle.PostStart.Exec.Command).To(Equal([]string{"/check-fluid-mount-ready.sh", "/a", "NFS"}))
		}},
		"an application keeps its own hook": {[]edit{labelled(labelAppWait + "=true"), func(r *Request) { setPostStart(&r.Pod.Spec.Containers[0], "mine") }}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers[1].Lifecycle.PostStart.Exec.Command).To(ConsistOf("mine"))
		}},
		"the wait can be dropped": {[]edit{labelled(labelWait + "=false")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers[0].Lifecycle.PostStart).To(BeNil())
		}},
		"the cache can be kept": {[]edit{labelled(labelCacheDir + "=true")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(hostPaths(pod)).To(HaveKeyWithValue("cache-dir-0", "/cache"))
		}},
		"the built-in cache is private even so": {[]edit{labelled(labelCacheDir + "=true"), func(r *Request) { r.Claims["a"] = dataset("a", true) }}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(hostPaths(pod)).To(HaveLen(2))
			g.Expect(pod.Spec.Volumes).To(ContainElement(And(HaveField("Name", "cache-dir-0"), HaveField("EmptyDir", Not(BeNil())))))
			fuse := pod.Spec.Containers[0]
			g.Expect(fuse.Args).To(ContainElement("--sidecar"))
			g.Expect(fuse).To(And(HaveField("Ports", BeEmpty()), HaveField("ReadinessProbe", BeNil())))
			g.Expect(fuse.Lifecycle.PostStart.Exec.Command).To(Equal([]string{plan.Binary, "mount-check", dirA + "/thin-fuse"}))
		}},
		"a fixed path is the node's": {[]edit{annotated(annotationPathMode + "=fixed")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(hostPaths(pod)).To(Equal(map[string]string{"a": dirA + "/thin-fuse", "thin-fuse-mount-0": dirA}))
		}},
		"an unprivileged one has no rights and no host mount": {[]edit{labelled("unprivileged.sidecar.fluid.io/inject=true"), func(r *Request) {
			r.Claims["a"].Fuse.Spec.Template.Spec.Containers[0].SecurityContext.Capabilities = parse[corev1.Capabilities]("{add: [SYS_ADMIN, CHOWN]}")
		}}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(hostPaths(pod)).To(Equal(map[string]string{"a": dirA + "/thin-fuse"}))
			g.Expect(pod.Spec.Containers[0].SecurityContext).To(Equal(
				parse[corev1.SecurityContext]("{privileged: false, capabilities: {add: [CHOWN]}, runAsUser: 0, runAsGroup: 0, runAsNonRoot: false}")))
		}},
		"a claim that nothing mounts gets none": {[]edit{func(r *Request) { r.Pod.Spec.Containers[0].VolumeMounts = nil }}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Volumes).To(ConsistOf(claimVolume("a")))
			g.Expect(pod.Labels).NotTo(HaveKey(labelDone))
		}},
		"a source's starts before its reader's": {[]edit{reads("a", "z"), reads("a", "m"), reads("z", "m")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(names(pod.Spec.Containers)).To(Equal([]string{"fluid-fuse-1", "fluid-fuse-2", "fluid-fuse-0", "app"}))
			g.Expect(hostPaths(pod)).To(HaveKeyWithValue("z-0", "/runtime-mnt/thin/ns/z/reader/u1/thin-fuse"))
			g.Expect(ClaimNames(pod.Spec.Volumes)).To(BeEmpty())
			g.Expect(pod.Annotations).To(HaveKeyWithValue(plan.AnnotationDatasetsInUse, "a,m,z"))
		}},
		"a read-only claim stays so": {[]edit{func(r *Request) { r.Pod.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly = true }}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers[1].VolumeMounts[0].ReadOnly).To(BeTrue())
		}},
		"a read-only reference to a writable source stays so": {[]edit{refers("a", "source", ""), func(r *Request) {
			r.Claims["a"].Volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
		}}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers[1].VolumeMounts[0].ReadOnly).To(BeTrue())
		}},
		"an unbound Dataset can be insisted on": {[]edit{unbound, annotated(annotationSkipPrecheck + "=true")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers).To(HaveLen(2))
		}},
		"a migration's own pod is not blocked": {[]edit{blocked, labelled("role=datamigrate-pod")}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Spec.Containers).To(HaveLen(2))
		}},
		"a name too long for a label gives way to the UID": {[]edit{func(r *Request) { r.Claims["a"].DatasetName = strings.Repeat("a", 63) }}, func(g *WithT, pod *corev1.Pod) {
			g.Expect(pod.Labels).To(HaveKeyWithValue(prefixMapping+"fluid-fuse-0", "uid-a"))
		}},
	} {
		t.Run(name, func(t *testing.T) { tc.check(NewWithT(t), injected(t, request(sidecars, "a"), tc.edits...)) })
	}
}

func unbound(r *Request) { r.Claims["a"].Dataset.Status.Phase = fluid.DatasetNotBound }

func foreign(r *Request) {
	r.Claims["a"].Volume.Spec.CSI.VolumeAttributes["runtime_namespace"] = "other"
}

func blocked(r *Request) { r.Claims["a"].Blocker = "move" }

func TestPodsThatPassUnchanged(t *testing.T) {
	for _, label := range []string{labelEnabled + "=false", labelDone + "=true", "serverless.fluid.io/inject=false"} {
		r := request(sidecars, "a")
		NewWithT(t).Expect(injected(t, r, unbound, labelled(label))).To(Equal(r.Pod))
	}
	r := request(sidecars, "a")
	r.Claims["a"] = &Claim{}
	NewWithT(t).Expect(injected(t, r)).To(Equal(r.Pod))
}

func TestRefusals(t *testing.T) {
	for want, edits := range map[string][]edit{
		`no PersistentVolumeClaim "a"`:      {func(r *Request) { delete(r.Claims, "a") }},
		"Dataset a, which does not exist":   {func(r *Request) { r.Claims["a"].Dataset = nil }},
		"Dataset a is not bound":            {unbound},
		"DataMigrate move blocks Dataset a": {blocked},
		"a is being deleted":                {func(r *Request) { r.Claims["a"].Dataset.DeletionTimestamp = &metav1.Time{} }},
		"no volume and FUSE DaemonSet":      {func(r *Request) { r.Claims["a"].Fuse = nil }},
		"create Secret key in namespace ns": {func(r *Request) { r.Claims["a"].MissingSecrets = []string{"key"} }},
		`platform "other" is unknown`:       {annotated("serverless.fluid.io/platform=other")},
		"names no single platform":          {annotated("serverless.fluid.io/platform=")},
		`"/etc" is unknown`:                 {annotated(annotationPathMode + "=/etc")},
		"init container init mounts":        {withInit},
		"name fluid-fuse-0 is needed":       {func(r *Request) { r.Pod.Spec.Containers[0].Name = "fluid-fuse-0" }},
		"a -> z -> a":                       {reads("a", "z"), reads("z", "a")},
		"outside its source":                {refers("a", "source", "x/../..")},
		"mount over each other":             {refers("a", "b", "x"), annotated(annotationPathMode + "=fixed")},
		"does not mount " + dirA:            {func(r *Request) { r.Claims["a"].Fuse = r.Claims["b"].Fuse }},
		"b of namespace other":              {reads("a", "b"), foreign},
		"pods of namespace other read":      {foreign, annotated(annotationPathMode + "=fixed")},
		"could trace the privileged sidecar": {func(r *Request) {
			r.Pod.Spec.ShareProcessNamespace = new(true)
			r.Pod.Spec.Containers[0].SecurityContext = parse[corev1.SecurityContext]("{capabilities: {add: [cap_sys_ptrace]}}")
		}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := try(request(sidecars, "a", "b"), edits...)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		})
	}
}

func TestAPodsNameChoosesNoHostPath(t *testing.T) {
	for name, folder := range map[string]string{"../../../etc": "etc", "..": "x", "thin-fuse": "thin-fuse-pod", "thin-fuse-": "thin-fuse-pod", "job-": "job", strings.Repeat("n", 253): strings.Repeat("n", 63)} {
		for _, meta := range []metav1.ObjectMeta{{Name: name}, {GenerateName: name}} {
			pod := injected(t, request(sidecars, "a"), func(r *Request) { r.Pod.Name, r.Pod.GenerateName = meta.Name, meta.GenerateName })
			NewWithT(t).Expect(hostPaths(pod)).To(HaveKeyWithValue("thin-fuse-mount-0", dirA+"/"+folder+"/u1"))
		}
	}
}

func TestAPodAndItsSidecarShareNoVolumeByName(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(sidecars, "a"), func(r *Request) {
		app := &r.Pod.Spec.Containers[0]
		app.VolumeMounts = append(app.VolumeMounts, corev1.VolumeMount{Name: "thin-fuse-mount-0", MountPath: "/host"})
		r.Pod.Spec.Volumes = append(r.Pod.Spec.Volumes, corev1.Volume{Name: "thin-conf-0"}, corev1.Volume{Name: "default-check-mount-0"})
	})
	g.Expect(pod.Spec.Volumes).NotTo(ContainElement(HaveField("Name", "thin-fuse-mount-0")))
	g.Expect(pod.Spec.Containers[0].VolumeMounts).To(HaveEach(HaveField("Name", BeElementOf("thin-fuse-mount-0-1", "thin-conf-0-1", "default-check-mount-0-1"))))
}

func TestAReferencesFolderIsNoPartOfAHostPath(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(sidecars, "a"), refers("a", "source", "$(X) link"), func(r *Request) {
		r.Pod.Spec.Containers[0].VolumeMounts = *parse[[]corev1.VolumeMount](`[
			{name: a, mountPath: /1}, {name: a, mountPath: /2, subPath: ../up}, {name: a, mountPath: /3, subPathExpr: $(POD)}]`)
	})
	g.Expect(hostPaths(pod)).To(HaveKeyWithValue("a", "/runtime-mnt/thin/ns/source/reader/u1/thin-fuse"))
	g.Expect(pod.Spec.Containers[1].VolumeMounts[:3]).To(HaveExactElements(
		HaveField("SubPath", "$(X) link"), HaveField("SubPath", "$(X) link/../up"), HaveField("SubPathExpr", "$$(X) link/$(POD)")))
	g.Expect(pod.Spec.Containers[0].Lifecycle.PostStart.Exec.Command[6]).To(Equal("$(X) link"))
}

func TestFaultSidecarsShareOneHostDirectory(t *testing.T) {
	folders := map[string]bool{}
	for _, uid := range []string{"u1", "u2"} {
		paths := hostPaths(injected(t, request(sidecars, "a", "b"), refers("b", "a", ""), func(r *Request) { r.UID = uid }))
		folders[paths["a"]], folders[paths["b"]] = true, true
	}
	NewWithT(t).Expect(folders).To(HaveLen(4))
}

func TestReport2500TheSidecarOfANonRootPodSetsItsOwnUser(t *testing.T) {
	g := NewWithT(t)
	user := parse[corev1.PodSecurityContext]("{runAsUser: 1000, runAsNonRoot: true}")
	pod := injected(t, request(sidecars, "a"), func(r *Request) { r.Pod.Spec.SecurityContext = user })
	g.Expect(pod.Spec.Containers[0].SecurityContext).To(Equal(parse[corev1.SecurityContext]("{privileged: true, runAsUser: 0, runAsGroup: 0, runAsNonRoot: false}")))
	g.Expect(pod.Spec.SecurityContext).To(Equal(user))
	g.Expect(pod.Spec.Containers[1].SecurityContext).To(BeNil())
}

func TestAShortGracePeriodIsNamedWhereUploadsCouldBeLost(t *testing.T) {
	result, err := try(request(sidecars, "a"), func(r *Request) {
		r.Claims["a"], r.Pod.Spec.TerminationGracePeriodSeconds = dataset("a", true), new(int64(1))
	})
	NewWithT(t).Expect(result.Warnings, err).To(ConsistOf(ContainSubstring("raise spec.terminationGracePeriodSeconds")))
}

func BenchmarkPod(b *testing.B) {
	for name, label := range map[string]string{"sidecars": sidecars, "affinity": serverful} {
		b.Run(name, func(b *testing.B) {
			r := request(label, "a", "b")
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Pod(r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
