package validate

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

func check(yt *ytv1.Ytsaurus) Findings { return Cluster(layout.Cluster{Ytsaurus: yt, Domain: "d"}) }

func expectErrors(t *testing.T, found Findings, spec, want string) {
	t.Helper()
	if want == "" {
		NewWithT(t).Expect(found.Errors).To(BeEmpty(), spec)
	} else {
		NewWithT(t).Expect(found.Errors.ToAggregate()).To(MatchError(ContainSubstring(want)), spec)
	}
}

func TestCluster(t *testing.T) {
	const (
		delivered = `structuredLoggers: [{name: l, category: c, enableDelivery: true}]`
		secure    = `clusterFeatures: {secureClusterTransports: true, httpProxyHaveHttpsAddress: true, rpcProxyHavePublicAddress: true},
			nativeTransport: {tlsRequired: true, tlsSecret: {name: s}, tlsClientSecret: {name: c}}, httpProxies: [{transport: {disableHttp: true, httpsSecret: {name: h}}}]`
	)
	for spec, want := range map[string]string{
		`{}`:                                 "",
		`requiresOperatorVersion: ">= 0.30"`: "",
		`{ephemeralCluster: true, primaryMasters: {instanceCount: 3, minReadyInstanceCount: 0}}`: "",
		`nativeTransport: {tlsInsecure: true}`:                                                   "",

		`requiresOperatorVersion: ">= 1"`:        "counts as version 0.36.0",
		`requiresOperatorVersion: soon`:          "write a version range",
		`spyt: {}`:                               "spec.spyt: Forbidden",
		`coreImage: ""`:                          "spec.discovery.image: Required",
		`adminCredentials: {}`:                   "spec.adminCredentials.name",
		`podLabels: {"a b": c}`:                  "spec.podLabels",
		`extraPodAnnotations: {"a b": c}`:        "spec.extraPodAnnotations",
		`discovery: {podAnnotations: {"": c}}`:   "spec.discovery.podAnnotations",
		`discovery: {enableAntiAffinity: false}`: "spec.discovery.enableAntiAffinity",
		`discovery: {instanceCount: 2000000000}`: "at most 1000",
		`httpProxies: [{role: control}]`:         `add a group with the role "default"`,
		`httpProxies: [{}, {role: default}]`:     "spec.httpProxies[1].role",
		`httpProxies: [{}, {role: Big_One}]`:     "spec.httpProxies[1]: Invalid value",

		`httpProxies: [{}, {role: ` + strings.Repeat("r", 50) + `}]`: "over 63 characters",
		`httpProxies: [{transport: {disableHttp: true}}]`:            "no port left",
		`clusterFeatures: {httpProxyHaveHttpsAddress: true}`:         "spec.httpProxies[0].transport.httpsSecret",
		`clusterFeatures: {secureClusterTransports: true}`:           "spec.nativeTransport: Required",
		`nativeTransport: {}`: "spec.nativeTransport.tlsSecret",
		`nativeTransport: {tlsSecret: {name: s}, tlsRequired: true}`: "spec.nativeTransport.tlsClientSecret",

		`discovery: {structuredLoggers: [{name: l}]}`:                            "set either category",
		`discovery: {locations: [{path: /x}]}`:                                   "lies in none of volumeMounts",
		`discovery: {locations: [{path: /xy}], volumeMounts: [{mountPath: /x}]}`: "lies in none of volumeMounts",
		`discovery: {locations: [{path: /x/}], volumeMounts: [{mountPath: /x}]}`: "remove the final slash",
		`discovery: {volumeMounts: [{mountPath: /x/y}, {mountPath: /x}]}`:        "hides the earlier mount at /x/y",
		`primaryMasters: {locations: []}`:                                        "add a location of type MasterSnapshots",
		`primaryMasters: {instanceCount: 0}`:                                     "at least one master",
		`primaryMasters: {instanceCount: 4, minReadyInstanceCount: 2}`:           "4 masters need 3",
		`primaryMasters: {hostAddresses: [a]}`:                                   "only with hostNetwork",
		`primaryMasters: {hostAddresses: [a, b], hostNetwork: true}`:             "one host for each",
		`primaryMasters: {roles: [chunk_host, dedicated_chunk_host]}`:            "spec.primaryMasters.roles",
		`primaryMasters: {sidecars: ["{name: a, imagee: b}"]}`:                   `unknown field "imagee"`,
		`primaryMasters: {sidecars: ["{name: ytserver}"]}`:                       "has a container of this name",
		`secondaryMasters: [{cellTag: 1}]`:                                       "spec.secondaryMasters[0].cellTag",

		`primaryMasters: {hydraPersistenceUploader: {}}`:               "spec.primaryMasters.hydraPersistenceUploader.image",
		`primaryMasters: {timbertruck: {image: i}}`:                    "spec.primaryMasters.structuredLoggers: Required",
		`discovery: {` + delivered + `}`:                               "spec.timbertruck.image: Required",
		`{timbertruck: {image: i}, masterCaches: {` + delivered + `}}`: "spec.masterCaches.locations: Required",
		`bundleController: {structuredLoggers: [{name: l}]}`:           "spec.bundleController.structuredLoggers[0]",
		`queueAgents: {instanceCount: 2000000000}`:                     "at most 1000",

		`dataNodes: [{}]`:                      "add a location of type ChunkStore",
		`tabletNodes: [{}, {name: default}]`:   "spec.tabletNodes[1].name",
		`kafkaProxies: [{role: a}, {role: a}]`: "spec.kafkaProxies[1].role",
		`execNodes: [{}]`:                      "add a location of type Slots",
		`execNodes: [{initContainers: ["{name: a}"], sidecars: ["{name: a}"]}]`: "spec.execNodes[0].sidecars[0]",
		`execNodes: [{initContainers: ["[]"]}]`:                                 "spec.execNodes[0].initContainers[0]",

		`ui: {secure: true}`:                                                   "spec.ui.secure needs it",
		`rpcProxies: [{transport: {tlsRequired: true}}]`:                       "spec.rpcProxies[0].transport.tlsSecret",
		`tcpProxies: [{serviceType: ClusterIP, minPort: 65535, portCount: 2}]`: "spec.tcpProxies[0].portCount",
		`{` + secure + `}`:                                                     "",
		`{` + secure + `, rpcProxies: [{}]}`:                                   "spec.rpcProxies[0].transport: Required",
		`{` + secure + `, discovery: {nativeTransport: {tlsInsecure: true}}}`:  "spec.discovery.nativeTransport: Required",

		`updatePlan: [{class: Stateless}, {component: {type: UI}}, {component: {type: YqlAgent}, strategy: {}}]`: "",
		`updatePlan: [{}]`: "set either class or component",
		`updatePlan: [{class: Stateless, component: {name: a}}]`:                                                   "set either class or component",
		`updatePlan: [{class: Stateless}, {class: Nothing}]`:                                                       "spec.updatePlan[1].class",
		`updatePlan: [{class: Stateless, strategy: {}}]`:                                                           "a strategy needs component.type",
		`updatePlan: [{component: {type: Masters}}]`:                                                               "spec.updatePlan[0].component.type",
		`updatePlan: [{component: {type: QueueAgent}, strategy: {onDelete: {}}}]`:                                  "only in bulk",
		`{dataNodes: [{}, {name: b}], updatePlan: [{component: {type: DataNode}, strategy: {rollingUpdate: {}}}]}`: "spec.updatePlan[0].concurrency",

		`{primaryMasters: {hostAddresses: [a]}, secondaryMasters: [{hostAddresses: [a]}]}`: "another master is on this host",
	} {
		expectErrors(t, check(fixture.Edited(spec)), spec, want)
	}
}

func TestMissing(t *testing.T) {
	const scheduling = "schedulers: {}, controllerAgents: {}, "
	for spec, want := range map[string]string{
		scheduling + `execNodes: [{}], tabletNodes: [{}], strawberry: {}, queryTrackers: {}, queueAgents: {}, yqlAgents: {}`: "",

		`execNodes: [{}]`:                      "spec.schedulers: Required value: the cluster's execNodes cannot work",
		`strawberry: {}`:                       "spec.schedulers",
		`schedulers: {}`:                       "spec.controllerAgents",
		`controllerAgents: {}`:                 "spec.schedulers",
		`queryTrackers: {}, tabletNodes: [{}]`: "spec.schedulers",
		scheduling + `queryTrackers: {}`:       "spec.tabletNodes",
		`queueAgents: {}`:                      "spec.tabletNodes",
		`yqlAgents: {}`:                        "spec.queryTrackers",
	} {
		expectErrors(t, Findings{Errors: Missing(&fixture.Edited("{" + spec + "}").Spec)}, spec, want)
	}
}

func TestWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		`primaryMasters: {instanceCount: 3}`:                    "spec.primaryMasters.affinity.podAntiAffinity is not set",
		`primaryMasters: {hostAddressLabel: l}`:                 "spec.primaryMasters.hostAddressLabel has no effect",
		`discovery: {volumeMounts: [{name: v, mountPath: /v}]}`: "in neither volumes nor volumeClaimTemplates",
		`masterCaches: {locations: [{path: /x}]}`:               "spec.masterCaches.locations[0].path: Invalid value",
		`podLabels: {yt_component: mine}`:                       "spec.podLabels[yt_component] has no effect",
		`ui: {}`:                                                "spec.ui.image: Required",

		`{setHostnameAsFqdn: false, discovery: {setHostnameAsFqdn: true}}`: "spec.setHostnameAsFqdn has no effect on spec.discovery",
	} {
		NewWithT(t).Expect(check(fixture.Edited(spec))).To(And(HaveField("Errors", BeEmpty()), HaveField("Warnings", ConsistOf(ContainSubstring(want)))))
	}
}

func TestChange(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{`{}`, `coreImage: new`, ""},
		{`{}`, `schedulers: {}`, "spec.controllerAgents"},
		{`schedulers: {}`, `{schedulers: {}, coreImage: new}`, ""},
		{`{}`, `useShortNames: false`, "spec.useShortNames"},
	} {
		expectErrors(t, Change(fixture.Edited(tc.before), fixture.Edited(tc.after)), tc.after, tc.want)
	}
}

// Report 2: a group that holds data does not leave the spec unnoticed.
func TestRemovedGroups(t *testing.T) {
	before := fixture.Edited(`{dataNodes: [{name: kept, instanceCount: 1}, {name: gone, instanceCount: 1}, {name: empty}],
		tabletNodes: [{instanceCount: 1}], execNodes: [{instanceCount: 1}]}`)
	after := fixture.Edited(`{dataNodes: [{name: new}, {name: kept}], tabletNodes: [{name: renamed}]}`)
	NewWithT(t).Expect(Change(before, after).Warnings).To(ConsistOf(
		HavePrefix(`spec.dataNodes[1] was the group "gone"`), HavePrefix(`spec.tabletNodes[0] was the group "default"`)))
}

// Report 2: an edit that a StatefulSet cannot take is refused by name.
func TestClaims(t *testing.T) {
	g := NewWithT(t)
	live := &appsv1.StatefulSet{}
	g.Expect(yaml.Unmarshal([]byte(`{metadata: {name: dnd}, spec: {volumeClaimTemplates: [{metadata: {name: a},
		spec: {volumeMode: Filesystem, storageClassName: fast, resources: {requests: {storage: 1Gi}}}}]}}`), live)).To(Succeed())
	for templates, want := range map[string]string{
		`[{metadata: {name: a}, spec: {storageClassName: fast, resources: {requests: {storage: 1024Mi}}}}]`:              "",
		`[{metadata: {name: a}, spec: {storageClassName: fast, resources: {requests: {storage: 2Gi}}}}]`:                 "spec.volumeClaimTemplates[0]: Forbidden",
		`[{metadata: {name: a}, spec: {resources: {requests: {storage: 1Gi}}}}]`:                                         "spec.volumeClaimTemplates[0]: Forbidden",
		`[{metadata: {name: a, labels: {a: b}}, spec: {storageClassName: fast, resources: {requests: {storage: 1Gi}}}}]`: "StatefulSet dnd",
		`[]`: "spec.volumeClaimTemplates: Forbidden",
	} {
		var found Findings
		if err := Claims(specPath, *decode[[]ytv1.ClaimTemplate](t, templates), live); err != nil {
			found.add(err)
		}
		expectErrors(t, found, templates, want)
	}
}

func TestEditedClaimsFollowGroupsByName(t *testing.T) {
	const a, b = `volumeClaimTemplates: [{metadata: {name: a}}]`, `volumeClaimTemplates: [{metadata: {name: b}}]`
	before := fixture.Edited(`dataNodes: [{name: edited, ` + a + `}, {name: moved, ` + b + `}]`)
	after := fixture.Edited(`dataNodes: [{name: moved, ` + b + `}, {name: edited, ` + b + `}, {name: new}]`)
	NewWithT(t).Expect(EditedClaims(before, after)).To(And(HaveLen(2), HaveKey("spec.dataNodes[1]"), HaveKey("spec.dataNodes[2]")))
}

func TestCorpusIsServed(t *testing.T) {
	for _, file := range append(fixture.Corpus(t, "manifests/*.yaml"), fixture.Corpus(t, "expected/*/Ytsaurus.yaml")...) {
		content, err := os.ReadFile(file)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		for document := range strings.SplitSeq(string(content), "\n---") {
			var yt ytv1.Ytsaurus
			if strings.Contains(document, "\nkind: Ytsaurus\n") || strings.HasSuffix(file, "Ytsaurus.yaml") {
				NewWithT(t).Expect(yaml.Unmarshal([]byte(document), &yt)).To(Succeed(), file)
				expectErrors(t, check(&yt), file, "")
			}
		}
	}
}
