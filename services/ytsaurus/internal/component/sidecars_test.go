package component

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

const logsOnAVolume = `volumeMounts: [{name: data, mountPath: /data}],
	locations: [{locationType: Logs, path: /data/logs}, {locationType: MasterSnapshots, path: /data/snapshots}]`

func namesOfContainers(pod corev1.PodSpec) (names []string) {
	for _, c := range pod.Containers {
		names = append(names, c.Name)
	}
	return names
}

func TestWhichLogsAreDelivered(t *testing.T) {
	for name, tc := range map[string]struct {
		masters          string
		logs             []string
		image, directory string
	}{
		"none that did not ask": {masters: `structuredLoggers: [{name: a}]`},
		"those that ask":        {`structuredLoggers: [{name: a}, {name: b, enableDelivery: true}]`, []string{"b"}, "common", "//common"},
		"all, with the cell's own timbertruck": {
			`timbertruck: {image: own}, structuredLoggers: [{name: a}, {name: b}]`, []string{"a", "b"}, "own", "//common",
		},
		"until one has the flag": {masters: `timbertruck: {}, structuredLoggers: [{name: a}, {name: b, enableDelivery: false}]`},
		"to the cell's own directory": {
			`timbertruck: {directoryPath: //own}, structuredLoggers: [{name: a, enableDelivery: true}, {name: b}]`, []string{"a"}, "common", "//own",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			spec := `{timbertruck: {image: common, directoryPath: //common}, tabletNodes: [{}], primaryMasters: {` + logsOnAVolume + `, ` + tc.masters + `}}`
			pod := titledPod(t, spec, "Master")
			if tc.logs == nil {
				g.Expect(pod.Containers).To(HaveLen(1))
				g.Expect(All(layout.Cluster{Ytsaurus: fixture.Edited(spec)})).NotTo(ContainElement(HaveField("Kind", timbertruckKind)))
				return
			}
			g.Expect(pod.Containers[1].Image).To(Equal(tc.image))
			var logs []cypress.Log
			for _, log := range tc.logs {
				logs = append(logs, cypress.Log{Directory: tc.directory, Name: "master-" + log})
			}
			g.Expect(titled(t, spec, "Timbertruck").Then).To(HaveExactElements(
				HaveField("Calls", cypress.TimbertruckUser([]string{tc.directory})),
				// Report 7: queues are tables, so they wait for a healthy bundle.
				And(HaveField("Calls", cypress.TimbertruckQueues(logs)), HaveField("HealthyBundle", true))))
		})
	}
}

func TestAnyServerDeliversLogs(t *testing.T) {
	g := NewWithT(t)
	const spec = `{timbertruck: {image: truck}, httpProxies: [{role: default}, {role: edge,
		locations: [{locationType: Logs, path: /v/logs}], volumeMounts: [{name: v, mountPath: /v, subPathExpr: "$(K8S_POD_NAME)"}],
		structuredLoggers: [{name: a, format: yson, compression: zstd, enableDelivery: true}]}]}`
	part, pod := titled(t, spec, "HttpProxy-edge"), titledPod(t, spec, "HttpProxy-edge")
	g.Expect(writtenFile(t, part, "yt-http-proxy-edge-timbertruck.yaml", nil)).To(MatchYAML(`
work_dir: /v/logs/timbertruck
yson_logs:
- name: http-proxy-a
  log_file: /v/logs/http-proxy.a.log.yson.zstd
  queue_batch_size: 8388608
  yt_queue:
  - {cluster: http-proxies-lb.ns.svc.d, queue_path: //sys/admin/logs/http-proxy-a/queue, producer_path: //sys/admin/logs/http-proxy-a/producer}`))
	g.Expect(part.Server.Config).To(ContainSubstring(`"/v/logs/http-proxy.a.log.yson.zstd"`), "the server writes the file that the sidecar reads")
	g.Expect(part.ConfigMaps()[1].Live).To(BeTrue())
	g.Expect(pod.Containers[1].VolumeMounts[0]).To(Equal(corev1.VolumeMount{Name: "v", MountPath: "/v/logs", SubPathExpr: "$(K8S_POD_NAME)/logs"}))
	g.Expect(pod.InitContainers[1].Command[2]).To(ContainSubstring("/etc/timbertruck/yt-http-proxy-edge-timbertruck.yaml"))
	g.Expect(titledPod(t, spec, "HttpProxy").Containers).To(HaveLen(1))
	g.Expect(titled(t, spec, "Timbertruck").Then).To(BeEmpty(), "no tablet node could serve a queue")
}

func TestOurSidecarsComeBeforeTheUsers(t *testing.T) {
	pod := titledPod(t, `primaryMasters: {`+logsOnAVolume+`, timbertruck: {image: truck}, structuredLoggers: [{name: a}],
		hydraPersistenceUploader: {image: up}, sidecars: ["name: mine"]}`, "Master")
	NewWithT(t).Expect(namesOfContainers(pod)).To(Equal([]string{ServerContainer, TimbertruckContainer, UploaderContainer, "mine"}))
}

func TestAnUploaderOfASecondaryCellGetsItsUser(t *testing.T) {
	g := NewWithT(t)
	const spec = `secondaryMasters: [{cellTag: 2, hydraPersistenceUploader: {image: up}, ` + logsOnAVolume + `}]`
	primary := titled(t, spec, "Master")
	g.Expect(primary.TokenSecrets()).To(ConsistOf(HaveField("Name", uploaderSecret)))
	initialization := primary.Jobs()[1]
	g.Expect(initialization.Scripts[initialization.Run]).To(ContainSubstring(uploaderUser))
	g.Expect(initialization.Env).To(ContainElement(HaveField("ValueFrom.SecretKeyRef.Name", uploaderSecret)))
	g.Expect(titledPod(t, spec, "Master").Containers).To(HaveLen(1))
	g.Expect(titledPod(t, spec, "Master-2").Containers[1].VolumeMounts).To(ContainElement(
		corev1.VolumeMount{Name: "data", MountPath: "/data/snapshots", SubPath: "snapshots", ReadOnly: true}))
}

func TestASidecarNeedsItsLocationOnAVolume(t *testing.T) {
	part := titled(t, `primaryMasters: {hydraPersistenceUploader: {image: up}, volumeMounts: [{name: data, mountPath: /dat}]}`, "Master")
	NewWithT(t).Expect(part.Workload()).Error().To(MatchError(HavePrefix("spec.primaryMasters.locations[0]: ")))
}
