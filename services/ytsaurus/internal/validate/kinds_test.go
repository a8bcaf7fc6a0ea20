package validate

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
)

func decode[O any](t *testing.T, text string) *O {
	t.Helper()
	object := new(O)
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), object)).To(Succeed())
	return object
}

func TestReleases(t *testing.T) {
	long := `{spec: {ytsaurus: {name: yt}}, metadata: {name: ` + strings.Repeat("n", 30) + `}}`
	expectErrors(t, Findings{Errors: Chyt(decode[ytv1.Chyt](t, long))}, long, "")
	expectErrors(t, Findings{Errors: Spyt(decode[ytv1.Spyt](t, long))}, long, "use at most 29 characters")
	expectErrors(t, Findings{Errors: Chyt(&ytv1.Chyt{})}, "Chyt", "spec.ytsaurus.name: Required")
	expectErrors(t, Findings{Errors: Spyt(&ytv1.Spyt{})}, "Spyt", "spec.ytsaurus.name: Required")
}

func TestRemoteGroups(t *testing.T) {
	const sound = "remoteClusterSpec: {name: r}, coreImage: i, "
	for spec, want := range map[string]string{
		sound:                              "",
		sound + "enableAntiAffinity: true": "",
		"coreImage: i":                     "spec.remoteClusterSpec.name: Required",
		"remoteClusterSpec: {name: r}":     "spec.image: Required",
		sound + "timbertruck: {}":          "spec.timbertruck: Invalid",
		sound + "structuredLoggers: [{}]":  "set either category",
		sound + "structuredLoggers: [{category: c, enableDelivery: true}]": "spec.structuredLoggers[0].enableDelivery: Forbidden",
	} {
		text := "spec: {" + spec + "}"
		for _, object := range []client.Object{
			decode[ytv1.RemoteDataNodes](t, text), decode[ytv1.RemoteExecNodes](t, text), decode[ytv1.RemoteTabletNodes](t, text), decode[ytv1.OffshoreDataGateways](t, text),
		} {
			expectErrors(t, Findings{Errors: Remote(object)}, text, want)
		}
	}
	NewWithT(t).Expect(RemoteDoubts(&ytv1.RemoteDataNodes{})).To(ConsistOf(ContainSubstring("add a location of type ChunkStore")))
}

func TestTwins(t *testing.T) {
	g := NewWithT(t)
	nodes := func(text string) client.Object { return decode[ytv1.RemoteExecNodes](t, text) }
	first := nodes(`{metadata: {name: first}, spec: {name: default}}`)
	g.Expect(Twin(nodes(`{metadata: {name: second}}`), first)).To(MatchError(ContainSubstring(`spec.name: Invalid value: "default": RemoteExecNodes first has this name`)))
	for _, other := range []client.Object{
		first, nodes(`{metadata: {name: second}, spec: {name: gpu}}`), nodes(`{metadata: {name: second, namespace: other}}`), &ytv1.RemoteDataNodes{}, &ytv1.Chyt{},
	} {
		g.Expect(Twin(other, first)).To(Succeed())
	}
	g.Expect(Twin(&ytv1.OffshoreDataGateways{}, decode[ytv1.OffshoreDataGateways](t, `metadata: {name: a}`))).To(MatchError(ContainSubstring("use another namespace")))
}

func TestIdle(t *testing.T) {
	const exec = "spec.execNodes[0]."
	for spec, want := range map[string]string{
		`{}`: "",
		`dataNodes: [{locations: [{locationType: ChunkStore, medium: ssd, quota: 1}]}]`: "",
		`{jobImage: i, execNodes: [{jobEnvironment: {cri: {}, isolated: false}}]}`:      "",
		`{usePorto: true, execNodes: [{}]}`:                                             "",
		`tcpProxies: [{minPort: 32000, portCount: 20}]`:                                 "",

		`dataNodes: [{locations: [{locationType: Logs, medium: default, quota: 1}]}]`:          "spec.dataNodes[0].locations[0].quota",
		`discovery: {volumeClaimTemplates: [{apiVersion: v1, kind: Pod}]}`:                     "spec.discovery.volumeClaimTemplates[0].kind",
		`{jobImage: i, execNodes: [{}]}`:                                                       "spec.jobImage",
		`{usePorto: true, execNodes: [{jobEnvironment: {cri: {}}}]}`:                           "spec.usePorto",
		`execNodes: [{jobEnvironment: {isolated: false}}]`:                                     exec + "jobEnvironment.isolated",
		`execNodes: [{jobEnvironment: {cri: {imageSizeEstimation: 1}}}]`:                       exec + "jobEnvironment.cri.imageSizeEstimation",
		`execNodes: [{jobEnvironment: {cri: {criService: crio, registryConfigPath: /r}}}]`:     exec + "jobEnvironment.cri.registryConfigPath",
		`execNodes: [{jobProxyLogManager: {jobProxyLogSymlinksPath: /l}}]`:                     exec + "jobProxyLogManager.jobProxyLogSymlinksPath",
		`httpProxies: [{chytProxy: {}}]`:                                                       "spec.httpProxies[0].chytProxy",
		`rpcProxies: [{nodePort: 1}]`:                                                          "spec.rpcProxies[0].nodePort",
		`tcpProxies: [{minPort: 1, portCount: 20}]`:                                            "spec.tcpProxies[0].minPort",
		`masterCaches: {cellTagMasterCaches: 1}`:                                               "spec.masterCaches.cellTagMasterCaches",
		`timbertruck: {image: i}`:                                                              "spec.timbertruck",
		`strawberry: {externalProxy: p, defaultRouteFamily: livy}`:                             "spec.strawberry.defaultRouteFamily",
		`strawberry: {externalProxy: p, defaultRouteFamily: chyt, controllerFamilies: [livy]}`: "spec.strawberry.defaultRouteFamily",
		`strawberry: {externalProxy: p, defaultRouteFamily: jupyt}`:                            "",
		`strawberry: {defaultRouteFamily: livy}`:                                               "",
		`bootstrap: {}`:                                                                        "spec.bootstrap",
		`uiImage: i`:                                                                           "spec.uiImage",
	} {
		if warnings := Idle(fixture.Edited(spec)); want == "" {
			NewWithT(t).Expect(warnings).To(BeEmpty(), spec)
		} else {
			NewWithT(t).Expect(warnings).To(ConsistOf(HavePrefix(want+" has no effect")), spec)
		}
	}
}
