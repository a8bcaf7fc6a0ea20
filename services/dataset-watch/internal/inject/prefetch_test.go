package inject

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/prefetch"
)

func option(pair string) edit { return annotated(prefixPrefetch + pair) }

var prefetching = option("inject=true")

func TestThePrefetcherComesAfterTheSidecarsAndHoldsTheApplicationBack(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(sidecars, "b", "a"), prefetching, func(r *Request) {
		r.Pod.Spec.RestartPolicy, r.PullSecrets = corev1.RestartPolicyNever, []string{"ours"}
	})
	g.Expect(names(pod.Spec.Containers)).To(Equal([]string{"fluid-fuse-1", "fluid-fuse-0", prefetcherName, "app"}))
	g.Expect(pod.Spec.ImagePullSecrets).To(ContainElement(HaveField("Name", "ours")))
	g.Expect(pod.Spec.Containers[2]).To(Equal(*parse[corev1.Container](`{name: fluid-file-prefetcher, image: ours, command: [` + plan.Binary + `, prefetch], args: [--exit],
		env: [{name: FILE_PREFETCHER_FILE_LIST, value: "/data/a/**;/data/b/**"}, {name: FILE_PREFETCHER_ASYNC_PREFETCH, value: "false"}, {name: FILE_PREFETCHER_TIMEOUT_SECONDS, value: "120"}],
		lifecycle: {postStart: {exec: {command: [` + plan.Binary + `, prefetch, --wait]}}},
		securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}},
		volumeMounts: [{name: a, mountPath: /data/a, readOnly: true, mountPropagation: HostToContainer}, {name: b, mountPath: /data/b, readOnly: true, mountPropagation: HostToContainer},
			{name: fluid-file-prefetcher-status-vol, mountPath: /tmp/fluid-file-prefetcher/status}]}`)))
}

func TestAnAsynchronousPrefetcherReportsToTheApplication(t *testing.T) {
	g := NewWithT(t)
	r := request(serverful, "a", "b")
	pod := injected(t, r, prefetching, option("async-prefetch=true"), option("extra-envs=A=b=c  D="),
		option("file-list=pvc://a/../x/*.bin; pvc://a/$(Y);pvc://other;/b"))
	container := pod.Spec.Containers[0]
	g.Expect(container).To(And(HaveField("Lifecycle", BeNil()), HaveField("Args", BeEmpty()), HaveField("VolumeMounts", HaveLen(2))))
	g.Expect(container.Env).To(ContainElements(corev1.EnvVar{Name: prefetch.EnvFiles, Value: "/data/a/x/*.bin;/data/a/$$(Y)"},
		corev1.EnvVar{Name: "A", Value: "b=c"}, corev1.EnvVar{Name: "D"}))
	g.Expect(pod.Spec.Containers[1].VolumeMounts).To(ContainElement(HaveField("MountPath", prefetch.StatusDir)))
	g.Expect(Pod(r)).To(HaveField("Warnings", ConsistOf(ContainSubstring(`"pvc://other" is skipped`), ContainSubstring(`"/b" is skipped`))))
}

func TestAnAuthorsPrefetcherImageGetsNoPrivilege(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(sidecars, "a"), native, prefetching, option("image=theirs"), option("prefetch-timeout-seconds=7"), func(r *Request) {
		r.Pod.Spec.Containers[0].SecurityContext = parse[corev1.SecurityContext]("{privileged: true, runAsNonRoot: true}")
	})
	container := pod.Spec.Containers[0]
	g.Expect(container).To(And(HaveField("Image", "theirs"), HaveField("Command", BeEmpty())))
	g.Expect(container.Lifecycle.PostStart.Exec.Command).To(ContainElements(foreignWait, "7"))
	g.Expect(container.SecurityContext).To(Equal(parse[corev1.SecurityContext]("{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsNonRoot: true, runAsUser: 65534}")))
	g.Expect(container.VolumeMounts).To(ConsistOf(HaveField("Name", "a"), HaveField("MountPath", prefetch.StatusDir)))
}

func TestBadPrefetchOptionsAreNamed(t *testing.T) {
	for name, value := range map[string]string{"async-prefetch": "later", "prefetch-timeout-seconds": "-1", "extra-envs": "A", "file-list": "pvc://a/["} {
		_, err := try(request(serverful, "a"), prefetching, option(name+"="+value))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(prefixPrefetch + name)))
	}
}
