package kit

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestSandbox(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	g.SetDefaultEventuallyTimeout(time.Minute)
	s, err := Start(ctx, Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(s.Stop()).To(Succeed()) })
	pod := func(name string) (corev1.Pod, error) {
		var pod corev1.Pod
		err := s.client.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, &pod)
		return pod, err
	}

	t.Log("pods run, unless they are held or their image is missing")
	g.Expect(s.ApplyYAML(ctx, `
{apiVersion: v1, kind: Pod, metadata: {name: held, annotations: {`+HoldAnnotation+`: "true"}}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {containers: [{name: a, image: "a:`+MissingTag+`"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: free}, spec: {containers: [{name: a, image: a}]}}`)).To(Succeed())
	g.Eventually(pod).WithArguments("free").Should(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Started", HaveValue(BeTrue())))))
	g.Consistently(pod, time.Second).WithArguments("held").Should(HaveField("Status.Phase", corev1.PodPending))
	g.Expect(s.Kubectl(ctx, "", "annotate", "pod", "held", HoldAnnotation+"-")).To(ContainSubstring("annotated"))
	g.Eventually(pod).WithArguments("held").Should(HaveField("Status.Phase", corev1.PodRunning))
	g.Eventually(pod).WithArguments("bad").Should(And(HaveField("Status.Phase", corev1.PodPending),
		HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting", HaveValue(HaveField("Reason", "ImagePullBackOff")))))))

	t.Log("Gitea runs, whoever we are, and takes its token")
	paths, err := s.installer.Ensure(ctx, "gitea")
	g.Expect(err).NotTo(HaveOccurred())
	s.paths["gitea"] = paths["gitea"]
	g.Expect(s.StartGitea(ctx)).To(Succeed())
	g.Expect(answers(http.DefaultClient, s.Gitea.URL+"/api/v1/user")(ctx)).To(MatchError(ContainSubstring("401")))
	g.Expect(answers(http.DefaultClient, s.Gitea.URL+"/api/v1/user?token="+s.Gitea.Token)(ctx)).To(Succeed())

	t.Log("stopping leaves no process and no data")
	giteaHome, err := filepath.EvalSymlinks(s.state(giteaFolder))
	g.Expect(err).NotTo(HaveOccurred())
	var locks []*os.File
	for _, name := range s.processes.Names() {
		lock, err := os.Open(filepath.Join(s.Dir, "run", name+".lock"))
		g.Expect(err).NotTo(HaveOccurred())
		defer lock.Close()
		locks = append(locks, lock)
	}
	g.Expect(locks).To(HaveLen(6))
	g.Expect(Stop(s.Dir)).To(Succeed())
	for _, lock := range locks {
		g.Expect(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)).To(Succeed(), lock.Name())
	}
	g.Expect(giteaHome).NotTo(BeAnExistingFile())
}
