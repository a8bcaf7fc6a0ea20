package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

// statsStandIn answers for a FUSE pod, which runs nothing on a simulated node.
type statsStandIn struct {
	mu    sync.Mutex
	stats contract.Stats
}

func (s *statsStandIn) edit(change func(*contract.Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
}

func (s *statsStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.edit(func(stats *contract.Stats) {
		if r.URL.Path == contract.RefreshPath {
			stats.Refreshed, stats.Totals = r.FormValue("token"), &contract.Totals{Bytes: 4 << 20, Files: 9}
		}
		_ = json.NewEncoder(w).Encode(stats)
	})
}

var _ = Describe("The built-in profile", func() {
	It("serves a Dataset by itself, reports its figures, and waits for uploads", func() {
		// Its ten seconds pass during the rest.
		apply(`{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: auto, namespace: `+ns+`}, spec: `+oneMount+`}`,
			manifest("Dataset", "opted-out", oneMount))

		By("keeping the profile")
		eventually[fluid.ThinRuntimeProfile]("quintet-rclone").Should(HaveField("Spec.FileSystemType", "fuse.rclone"))
		profile := get[fluid.ThinRuntimeProfile]("quintet-rclone")
		remove[fluid.ThinRuntimeProfile](profile.Name)
		eventually[fluid.ThinRuntimeProfile](profile.Name).Should(beAnother(profile))

		By("refusing a host path, and waiting for a claim")
		outside := manifest("Dataset", "host", "{mounts: [{name: a, mountPoint: 'local:///etc'}]}")
		apply(outside, manifest("ThinRuntime", "host", "{}"), manifest("ThinRuntime", "claim", "{}"),
			manifest("Dataset", "claim", "{mounts: [{name: a, mountPoint: 'pvc://source/a'}], dataRestoreLocation: {path: 'pvc://source/backup'}}"))
		eventually[fluid.Dataset]("host").Should(beBlocked("InvalidMount", "--local-roots"))
		Eventually(dryRun).WithArguments(manifest("Dataset", "host", "{mounts: [{name: a, mountPoint: 'local:///root'}]}")).Should(ContainSubstring("will not mount this"))
		Expect(exists[appsv1.DaemonSet]("host-fuse")).To(BeFalse())
		eventually[fluid.Dataset]("claim").Should(beBlocked("SourceNotReady", "PersistentVolumeClaim source"))
		apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: source, namespace: ` + ns + `},
			spec: {storageClassName: none, accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}}`)

		By("taking totals from a backup")
		restorers := func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := k8s.List(ctx, &pods, client.InNamespace(ns), client.MatchingLabels{"role": "thin-restore"})
			return pods.Items, err
		}
		eventually[fluid.Dataset]("claim").Should(And(beReady(), haveCondition("Restored", HaveField("Reason", "Restoring"))))
		pods, err := restorers()
		Expect(pods, err).To(HaveLen(1))
		patchStatus[corev1.Pod](pods[0].Name, `{"phase":"Succeeded","containerStatuses":[{"name":"restore","state":{"terminated":{"message":"{\"files\":3,\"bytes\":2048}"}}}]}`)
		eventually[fluid.Dataset]("claim").Should(And(HaveField("Status.UfsTotal", "2.00KiB"), HaveField("Status.FileNum", "3"), Not(haveCondition("Restored"))))
		Eventually(restorers).Should(BeEmpty())

		By("showing a wrong key")
		fuse := &statsStandIn{stats: contract.Stats{Problem: "InvalidAccessKeyId"}}
		server := httptest.NewServer(fuse)
		DeferCleanup(server.Close)
		// On the host's network a pod has its node's address, which is loopback.
		apply(manifest("Dataset", "d", "{accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: 's3://bucket/a'}]}"),
			manifest("ThinRuntime", "d", fmt.Sprintf("{fuse: {networkMode: HostNetwork, ports: [{name: stats, containerPort: %d}]}}", server.Listener.Addr().(*net.TCPAddr).Port)))
		awaitBound("d")
		stage("d", "node-1")
		eventually[fluid.Dataset]("d").Should(And(beBlocked("SourceNotReady", "node-1: InvalidAccessKeyId"), HaveField("Status.Phase", fluid.DatasetBound)))

		By("counting the source for a DataLoad")
		fuse.edit(func(stats *contract.Stats) {
			*stats = contract.Stats{Ready: true, CachedBytes: 1 << 20, CapacityBytes: 1 << 30, Uploads: 1}
		})
		apply(manifest("DataLoad", "load", "{dataset: {name: d}, loadMetadata: true}"))
		eventually[fluid.Dataset]("d").Should(And(beReady(), HaveField("Status", And(HaveField("UfsTotal", "4.00MiB"), HaveField("FileNum", "9"),
			HaveField("CacheStates", Equal(fluid.CacheStates{"cached": "1.00MiB", "cacheCapacity": "1.00GiB", "cachedPercentage": "25.0%", "cacheHitRatio": "N/A"}))))))
		remove[fluid.DataLoad]("load")

		By("keeping the FUSE pods while an upload is queued")
		remove[fluid.ThinRuntime]("d")
		eventually[fluid.ThinRuntime]("d").Should(beBlocked("Uploading", "node-1"))
		Expect(get[appsv1.DaemonSet]("d-fuse").DeletionTimestamp).To(BeNil())
		fuse.edit(func(stats *contract.Stats) { stats.Uploads = 0 })
		awaitGone[fluid.ThinRuntime]("d")

		By("having made the automatic runtime, once")
		awaitBound("auto")
		runtime := get[fluid.ThinRuntime]("auto")
		Expect(metav1.IsControlledBy(runtime, get[fluid.Dataset]("auto"))).To(BeTrue())
		Expect(get[appsv1.DaemonSet]("auto-fuse").Spec.Template.Spec.Containers[0].Args).To(ContainElement("mount"))
		remove[fluid.ThinRuntime]("auto")
		awaitGone[fluid.ThinRuntime]("auto")
		eventually[fluid.Dataset]("auto").Should(beBlocked("NoRuntime", "any more"))
		Expect(exists[fluid.ThinRuntime]("opted-out")).To(BeFalse())
	})
})
