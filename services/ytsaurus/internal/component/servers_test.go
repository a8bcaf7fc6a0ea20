package component

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// titled returns one component of the fixture with some YAML laid over its spec.
func titled(t *testing.T, spec, title string) Component {
	t.Helper()
	all := All(layout.Cluster{Ytsaurus: fixture.Edited(spec), Domain: "d"})
	i := slices.IndexFunc(all, func(part Component) bool { return part.Title() == title })
	if i < 0 {
		t.Fatalf("%s has no %s", spec, title)
	}
	return all[i]
}

func titledPod(t *testing.T, spec, title string) corev1.PodSpec {
	t.Helper()
	workload, err := titled(t, spec, title).Workload()
	if err != nil {
		t.Fatal(err)
	}
	return workload.Template.Spec
}

func TestStatelessServers(t *testing.T) {
	for _, tc := range []struct{ title, spec, names, binary, ports, after string }{
		{"RpcProxy", `rpcProxies: [{role: default}]`, "rp rpc-proxies", "proxy", "[metrics:10013 rpc:9013]", "[Master]"},
		{"RpcProxy-a", `{rpcProxies: [{role: a}], clusterFeatures: {rpcProxyHavePublicAddress: true}}`, "rp-a rpc-proxies-a", "proxy", "[metrics:10013 rpc:9023 public-rpc:9013]", "[Master]"},
		{"TcpProxy", `tcpProxies: [{}]`, "tp tcp-proxies", "tcp-proxy", "[metrics:10017]", "[Master]"},
		{"KafkaProxy", `kafkaProxies: [{}]`, "kp kafka-proxies", "kafka-proxy", "[metrics:10033 rpc:9033 kafka:9034]", "[Master]"},
		{"Scheduler", `schedulers: {}`, "sch schedulers", "scheduler", "[metrics:10011 rpc:9011]", "[Master]"},
		{"ControllerAgent", `controllerAgents: {}`, "ca controller-agents", "controller-agent", "[metrics:10014 rpc:9014]", "[Master]"},
		{"QueryTracker", `{queryTrackers: {}, schedulers: {}, tabletNodes: [{}]}`, "qt query-trackers", "query-tracker", "[metrics:10028 rpc:9028]", "[Master TabletNode-*]"},
		{"QueueAgent", `{queueAgents: {}, tabletNodes: [{}]}`, "qa queue-agents", "queue-agent", "[metrics:10030 rpc:9030]", "[Master TabletNode-*]"},
		{"YqlAgent", `yqlAgents: {}`, "yqla yql-agents", "yql-agent", "[metrics:10019 rpc:9019]", "[Master]"},
		{"MasterCache", `{masterCaches: {}, useShortNames: false}`, "msc-yt master-caches-yt", "master-cache", "[metrics:10018 rpc:9018]", "[Master]"},
		{"CypressProxy", `cypressProxies: {disable: true}`, "cyp cypress-proxies", "cypress-proxy", "[metrics:10031 rpc:9031]", "[]"},
		{"BundleController", `bundleController: {}`, "bc bundle-controllers", "bundle-controller", "[metrics:10025 rpc:9025]", "[]"},
		{"TabletBalancer", `tabletBalancers: {}`, "tb tablet-balancers", "tablet-balancer", "[metrics:10024 rpc:9024]", "[]"},
	} {
		t.Run(tc.title, func(t *testing.T) {
			g := NewWithT(t)
			part, server := titled(t, tc.spec, tc.title), titledPod(t, tc.spec, tc.title).Containers[0]
			var ports []string
			for _, port := range server.Ports {
				ports = append(ports, fmt.Sprint(port.Name, ":", port.ContainerPort))
			}
			g.Expect(part.StatefulSet() + " " + part.Headless()).To(Equal(tc.names))
			g.Expect(server.Command[0]).To(Equal("/usr/bin/ytserver-" + tc.binary))
			g.Expect(fmt.Sprint(ports)).To(Equal(tc.ports))
			g.Expect(fmt.Sprint(part.After)).To(Equal(tc.after))
			g.Expect(part.Server.Stateless).To(BeTrue())
			g.Expect(part.Server.Balancer).To(BeNil())
		})
	}
}

func TestProxyBalancers(t *testing.T) {
	for name, tc := range map[string]struct{ spec, title, want string }{
		"RPC has the given node port":           {`rpcProxies: [{serviceType: NodePort, nodePort: 30001}]`, "RpcProxy", "NodePort rpc:9013:30001"},
		"RPC never exposes its internal port":   {`{rpcProxies: [{serviceType: ClusterIP}], clusterFeatures: {rpcProxyHavePublicAddress: true}}`, "RpcProxy", "ClusterIP rpc:9013:0"},
		"Kafka has the given type":              {`kafkaProxies: [{serviceType: LoadBalancer}]`, "KafkaProxy", "LoadBalancer kafka:9034:0"},
		"TCP keeps its numbers on nodes":        {`tcpProxies: [{serviceType: NodePort, minPort: 32000, portCount: 2}]`, "TcpProxy", "NodePort tcp-32000:32000:32000 tcp-32001:32001:32001"},
		"TCP asks other types for no node port": {`tcpProxies: [{serviceType: LoadBalancer, minPort: 7, portCount: 1}]`, "TcpProxy", "LoadBalancer tcp-7:7:0"},
		"ClickHouse keeps its plain port":       {`{clusterFeatures: {httpProxyHaveChytAddress: true}, httpProxies: [{transport: {disableHttp: true, httpsSecret: {name: s}}}]}`, "HttpProxy", "NodePort chyt-http:8123:0 https:443:0 chyt-https:8443:0"},
		"HTTPS alone":                           {`httpProxies: [{httpsPort: 444, transport: {disableHttp: true, httpsSecret: {name: s}}}]`, "HttpProxy", "NodePort https:444:0"},
	} {
		t.Run(name, func(t *testing.T) {
			balancer := titled(t, tc.spec, tc.title).Server.Balancer
			got := string(balancer.Type)
			for _, port := range balancer.Ports {
				got += fmt.Sprintf(" %s:%d:%d", port.Name, port.TargetPort.IntVal, port.NodePort)
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}

func TestServerTasks(t *testing.T) {
	// A star marks the wait for bundle sys.
	names := func(tasks []Task) []string {
		var all []string
		for _, task := range tasks {
			var name string
			switch task := task.(type) {
			case Job:
				name = task.Name
			case Setup:
				name = task.Condition
			}
			if _, healthy := task.Needs(); healthy {
				name += "*"
			}
			all = append(all, name)
		}
		return all
	}
	for name, tc := range map[string]struct{ spec, title, want string }{
		"no archive without tablet nodes":             {`schedulers: {}`, "Scheduler", "[] pods []"},
		"report 7: the archive waits for its bundle":  {`{schedulers: {}, tabletNodes: [{}]}`, "Scheduler", "[] pods [user op-archive*]"},
		"report 7: so does the query tracker's state": {`{queryTrackers: {instanceCount: 1}, schedulers: {}, tabletNodes: [{}]}`, "QueryTracker", "[queryTrackerInitCompleted qt-state*] pods []"},
		"report 7: so does the queue agent's":         {`{queueAgents: {instanceCount: 1}, tabletNodes: [{}]}`, "QueueAgent", "[] pods [queueAgentUserInitCompleted qa-state* queueAgentInitCompleted]"},
		"no query trackers, no set-up":                {`{queryTrackers: {instanceCount: 0}, schedulers: {}, tabletNodes: [{}]}`, "QueryTracker", "[] pods []"},
		"YQL agents start once they can log in":       {`yqlAgents: {}`, "YqlAgent", "[yql-agent-environment] pods []"},
	} {
		t.Run(name, func(t *testing.T) {
			part := titled(t, tc.spec, tc.title)
			NewWithT(t).Expect(fmt.Sprint(names(part.Before), " pods ", names(part.Then))).To(Equal(tc.want))
		})
	}
}

func TestUsersLabelsWinUnlessPodsAreFoundByThem(t *testing.T) {
	g := NewWithT(t)
	workload, err := titled(t, `podLabels: {app.kubernetes.io/part-of: shop, ytsaurus.tech/cluster-name: other, ytsaurus.tech/cell-tag: "9"}`, "Master").Workload()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(workload.Template.Labels).To(And(
		HaveKeyWithValue("app.kubernetes.io/part-of", "shop"), HaveKeyWithValue(layout.LabelCluster, "yt"), HaveKeyWithValue("ytsaurus.tech/cell-tag", "1")))
}

func TestAJobSeesOnlyTheDirectoriesOfItsLog(t *testing.T) {
	g := NewWithT(t)
	part := titled(t, `yqlAgents: {volumeMounts: [{name: data, mountPath: /d}], volumeClaimTemplates: [{metadata: {name: data}}],
  locations: [{locationType: InitJobLogs, path: /d/jobs}, {locationType: InitJobLogs, path: /d/more}]}`, "YqlAgent")
	pod := part.Job(part.Jobs()[0], Target{}).Spec.Template.Spec
	g.Expect(pod.Containers[0].VolumeMounts[1:]).To(Equal([]corev1.VolumeMount{
		{Name: "data", MountPath: "/d/jobs", SubPath: "jobs"}, {Name: "data", MountPath: "/d/more", SubPath: "more"},
	}))
	g.Expect(pod.Volumes[1:]).To(ConsistOf(HaveField("VolumeSource.PersistentVolumeClaim.ClaimName", "data-yqla-0")))
	g.Expect(pod.Containers[0].Command[2]).To(ContainSubstring("/d/jobs/yt-yql-agent-init-job-yql-agent-environment.log"))
}

func TestScaledQueueAgentsArePublishedAgain(t *testing.T) {
	digest := func(spec string) string { return titled(t, spec, "QueueAgent").Then[2].(Setup).Calls.Digest() }
	NewWithT(t).Expect(digest(`{queueAgents: {instanceCount: 1}, tabletNodes: [{}]}`)).NotTo(Equal(digest(`{queueAgents: {instanceCount: 2}, tabletNodes: [{}]}`)))
}

// Each file that a config names must be in a volume of the server's container.
func TestServersMountTheirSecrets(t *testing.T) {
	for _, tc := range []struct{ spec, title, file, secret string }{
		{`rpcProxies: [{transport: {tlsSecret: {name: public}}}]`, "RpcProxy", "/tls/rpc_secret/tls.key", "public"},
		{`yqlAgents: {}`, "YqlAgent", "/var/run/secrets/yql-agent-secret/token", "yt-yql-agent-secret"},
		{`yqlAgents: {dqEngine: {}}`, "YqlAgent", "/var/run/secrets/yql-agent-exec-secret/token", "yt-yql-agent-exec-secret"},
	} {
		t.Run(tc.secret, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(titled(t, tc.spec, tc.title).Server.Config).To(ContainSubstring(tc.file))
			pod := titledPod(t, tc.spec, tc.title)
			mount := layout.MountOf(pod.Containers[0].VolumeMounts, tc.file)
			g.Expect(mount).NotTo(BeNil())
			g.Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", mount.Name), HaveField("VolumeSource.Secret.SecretName", tc.secret))))
		})
	}
}

func TestYQLAgentsForceALoneAddressFamily(t *testing.T) {
	for flags, want := range map[string][2]string{
		`useIpv4: true`: {"1", "0"}, `useIpv6: true`: {"0", "1"}, `useIpv4: true, useIpv6: true`: {"0", "0"},
	} {
		env := titledPod(t, `{yqlAgents: {}, `+flags+`}`, "YqlAgent").Containers[0].Env
		NewWithT(t).Expect(env).To(ContainElements(corev1.EnvVar{Name: "YT_FORCE_IPV4", Value: want[0]}, corev1.EnvVar{Name: "YT_FORCE_IPV6", Value: want[1]}), flags)
	}
}

func TestMasterCachesArePinnedToTheirHosts(t *testing.T) {
	affinity := titledPod(t, `masterCaches: {hostAddresses: [a], hostAddressesLabel: l}`, "MasterCache").Affinity
	NewWithT(t).Expect(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).To(Equal([]corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "l", Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}},
	}}))
}

func TestAgentsAreLeftOutWithoutWhatTheyNeed(t *testing.T) {
	for spec, title := range map[string]string{
		`{queryTrackers: {}, schedulers: {}}`:    "QueryTracker",
		`{queryTrackers: {}, tabletNodes: [{}]}`: "QueryTracker",
		`queueAgents: {}`:                        "QueueAgent",
	} {
		all := All(layout.Cluster{Ytsaurus: fixture.Edited(spec)})
		NewWithT(t).Expect(slices.ContainsFunc(all, func(part Component) bool { return part.Title() == title })).To(BeFalse(), spec)
	}
}
