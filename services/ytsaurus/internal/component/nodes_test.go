package component

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/cypress"
)

func TestOnlyTheFirstTabletGroupSetsUpBundles(t *testing.T) {
	g := NewWithT(t)
	const spec = `{tabletNodes: [{name: a}, {name: b}], dataNodes: [{instanceCount: 2}, {name: x, instanceCount: 1}], bootstrap: {tabletCellBundles: {sys: {tabletCellCount: 2}}}}`
	first := titled(t, spec, "TabletNode-a")
	g.Expect(first.Then).To(HaveExactElements(And(
		HaveField("Condition", "bundlesTabletNodeInitCompleted"), HaveField("Calls", cypress.Bundles(first.Cluster.Spec.Bootstrap, 3)))))
	g.Expect(titled(t, spec, "TabletNode-b").Then).To(BeEmpty())
}

func TestOnlyExecNodesMayBePruned(t *testing.T) {
	for title, stateless := range map[string]bool{"DataNode": false, "TabletNode": false, "ExecNode": true} {
		part := titled(t, `{dataNodes: [{}], execNodes: [{}], tabletNodes: [{}]}`, title)
		NewWithT(t).Expect(part).To(And(HaveField("Server.Stateless", stateless), HaveField("After", ConsistOf("Master"))), title)
	}
}

func TestExecNodePods(t *testing.T) {
	each := func(describe func(corev1.Container) any) func(corev1.PodSpec) string {
		return func(pod corev1.PodSpec) string {
			var lines []string
			for _, c := range append(pod.InitContainers, pod.Containers...) {
				lines = append(lines, fmt.Sprint(c.Name, "=", describe(c)))
			}
			return strings.Join(lines, " ")
		}
	}
	privileged := each(func(c corev1.Container) any { return *c.SecurityContext.Privileged })
	cpu := each(func(c corev1.Container) any {
		return fmt.Sprint(c.Resources.Requests.Cpu(), "/", c.Resources.Limits.Cpu())
	})
	command := each(func(c corev1.Container) any { return append(c.Command, c.Args...) })
	ports := each(func(c corev1.Container) any { return len(c.Ports) })
	env := each(func(c corev1.Container) any {
		var names []string
		for _, v := range c.Env {
			if v.ValueFrom == nil {
				names = append(names, v.Name)
			}
		}
		return names
	})
	mounts := each(func(c corev1.Container) any {
		var names []string
		for _, m := range c.VolumeMounts {
			if names = append(names, m.Name); m.MountPropagation != nil {
				names = append(names, string(*m.MountPropagation))
			}
		}
		return names
	})
	const sized = `resources: {limits: {cpu: 1}}, jobResources: {requests: {cpu: 2}, limits: {cpu: 3}}`
	for name, tc := range map[string]struct {
		group string
		view  func(corev1.PodSpec) string
		want  string
	}{
		"users' init containers go first, and privileged fills the gaps": {
			`initContainers: ["name: a", "{name: b, securityContext: {privileged: false}}"], sidecars: ["name: s"]`, privileged,
			"a=true b=false prepare-locations=true postprocess-config=true ytserver=true s=true"},
		"the runtime is always privileged":          {`privileged: false, jobEnvironment: {cri: {}}`, privileged, "ytserver=false jobs=true"},
		"plain jobs add to the server's share":      {sized, cpu, "postprocess-config=0/1 ytserver=2/4"},
		"so do containers that are not isolated":    {sized + `, jobEnvironment: {cri: {}, isolated: false}`, cpu, "ytserver=2/4"},
		"isolated jobs have their own":              {sized + `, jobEnvironment: {cri: {}}`, cpu, "ytserver=0/1 jobs=2/3"},
		"or the node's limits, with no request":     {`resources: {requests: {cpu: 1}, limits: {cpu: 2}}, jobEnvironment: {cri: {}}`, cpu, "ytserver=1/2 jobs=0/2"},
		"a wrapper replaces tini":                   {`jobEnvironment: {cri: {criService: crio, entrypointWrapper: [w]}}`, command, "jobs=[w crio --config /config/crio/crio.conf --config-dir ]"},
		"port 0 turns metrics off":                  {`jobEnvironment: {cri: {monitoringPort: 0}}`, ports, "ytserver=2 jobs=0"},
		"a runtime in the server has its port":      {`jobEnvironment: {cri: {}, isolated: false}`, ports, "ytserver=3"},
		"and its files":                             {`jobEnvironment: {cri: {imagePullSecret: {name: p}}, isolated: false}`, mounts, "ytserver=[config-template config ca-root-bundle image-pull-secret config-containerd]"},
		"service none leaves the runtime to others": {`jobEnvironment: {cri: {criService: none}}`, mounts, "ytserver=[config-template config ca-root-bundle]"},
		"jobs get mounts one way, and no keys": {`volumeMounts: [{name: v, mountPath: /d, mountPropagation: Bidirectional}], nativeTransport: {tlsSecret: {name: s}}, jobEnvironment: {cri: {}}`, mounts,
			"ytserver=[v Bidirectional config-template config ca-root-bundle bus-secret] jobs=[v HostToContainer config-template config config-containerd ca-root-bundle]"},
		"sidecars find the runtime, and jobs the GPUs": {`sidecars: ["name: s"], jobEnvironment: {cri: {criService: crio}, runtime: {nvidia: {}}}`, env,
			"s=[CONTAINER_RUNTIME_ENDPOINT] jobs=[YT_GPU_PROVIDER SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CONTAINER_RUNTIME_ENDPOINT]"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := titledPod(t, `{caRootBundle: {name: ca}, execNodes: [{`+tc.group+`}]}`, "ExecNode")
			NewWithT(t).Expect(tc.view(pod)).To(HaveSuffix(tc.want))
		})
	}
}

func TestExecNodeLeavesItsSpecAlone(t *testing.T) {
	part := titled(t, `execNodes: [{resources: {limits: {cpu: 1}}, jobResources: {limits: {cpu: 1}}}]`, "ExecNode")
	_, err := part.Workload()
	NewWithT(t).Expect(part.Spec.Resources.Limits.Cpu().String(), err).To(Equal("1"))
}

func TestBadInitContainerIsNamed(t *testing.T) {
	_, err := titled(t, `execNodes: [{initContainers: ["name: a", "title: b"]}]`, "ExecNode").Workload()
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("spec.execNodes[0].initContainers[1]")))
}
