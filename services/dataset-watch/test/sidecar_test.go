package test

import (
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("Pod injection", func() {
	It("gives a sidecar whose real mount is prefetched, read by another user, and ended by its preStop command", func() {
		m := newMachine()
		bucket := m.serveBuckets()
		putFile(filepath.Join(bucket.dir, "photos/cat.txt"), []byte("meow"))
		apply(manifest("ThinRuntime", "photos", "{}"), manifest("Dataset", "photos", fmt.Sprintf(
			"{mounts: [{mountPoint: 's3://photos', path: /, options: {fs.s3.endpoint: %q, aws.accessKeyId: %s, aws.secretKey: %s}}]}", bucket.url, bucketKey, password)))
		awaitBound("photos")
		eventually[corev1.ConfigMap]("check-fluid-mount-ready").ShouldNot(BeNil())
		pod := optedIn(wantsSidecars, "photos")
		pod.Spec.RestartPolicy, pod.Labels["app.poststart.fluid.io/inject"] = corev1.RestartPolicyNever, "true"
		pod.Annotations = map[string]string{"file-prefetcher.fluid.io/inject": "true", "file-prefetcher.fluid.io/async-prefetch": "true"}
		pod.Spec.AutomountServiceAccountToken = new(false)
		pod, err := admitted(pod)
		Expect(err).NotTo(HaveOccurred())
		run := func(container corev1.Container, command ...string) *gexec.Session {
			if len(command) > 0 {
				container.Command, container.Args = command, nil
			}
			return m.runPod(corev1.PodSpec{Volumes: pod.Spec.Volumes, Containers: []corev1.Container{container}}, nil)
		}
		sidecar, prefetcher, app := pod.Spec.InitContainers[0], pod.Spec.Containers[0], pod.Spec.Containers[1]

		fuse := run(sidecar)
		Eventually(run(sidecar, sidecar.Lifecycle.PostStart.Exec.Command...)).Should(gexec.Exit(0))
		Eventually(run(prefetcher)).Should(gexec.Exit(0))
		prefetched := bucket.downloads.Load()
		Expect(prefetched).To(BeNumerically(">", 0))

		// The stand-in for the kubelet gives a ConfigMap's files no mode.
		Eventually(run(app, append([]string{"/bin/sh"}, app.Lifecycle.PostStart.Exec.Command...)...)).Should(gexec.Exit(0))
		reader := run(app, "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "cat", "/data/cat.txt")
		Eventually(reader).Should(gexec.Exit(0))
		Expect(reader.Out.Contents()).To(BeEquivalentTo("meow"))
		Expect(bucket.downloads.Load()).To(Equal(prefetched))

		Eventually(run(sidecar, sidecar.Lifecycle.PreStop.Exec.Command...)).Should(gexec.Exit(0))
		Eventually(fuse).Should(gexec.Exit(0))
	})
})
