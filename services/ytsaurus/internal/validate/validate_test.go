package validate

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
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

		`discovery: {structuredLoggers: [{name: l}]}`:                                      "set either category",
		`discovery: {locations: [{path: /x}]}`:                                             "lies in none of volumeMounts",
		`discovery: {locations: [{path: /xy}], volumeMounts: [{mountPath: /x}]}`:           "lies in none of volumeMounts",
		`discovery: {locations: [{path: /x/}], volumeMounts: [{mountPath: /x}]}`:           "remove the final slash",
		`discovery: {volumeMounts: [{mountPath: /x/y}, {mountPath: /x}]}`:                  "hides the earlier mount at /x/y",
		`primaryMasters: {locations: []}`:                                                  "add a location of type MasterSnapshots",
		`primaryMasters: {instanceCount: 0}`:                                               "at least one master",
		`primaryMasters: {instanceCount: 4, minReadyInstanceCount: 2}`:                     "4 masters need 3",
		`primaryMasters: {hostAddresses: [a]}`:                                             "only with hostNetwork",
		`primaryMasters: {hostAddresses: [a, b], hostNetwork: true}`:                       "one host for each",
		`primaryMasters: {roles: [chunk_host, dedicated_chunk_host]}`:                      "spec.primaryMasters.roles",
		`primaryMasters: {sidecars: ["{name: a, imagee: b}"]}`:                             `unknown field "imagee"`,
		`primaryMasters: {sidecars: ["{name: ytserver}"]}`:                                 "has a container of this name",
		`secondaryMasters: [{cellTag: 1}]`:                                                 "spec.secondaryMasters[0].cellTag",
		`{primaryMasters: {hostAddresses: [a]}, secondaryMasters: [{hostAddresses: [a]}]}`: "another master is on this host",
	} {
		expectErrors(t, check(fixture.Edited(spec)), spec, want)
	}
}

func TestWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		`primaryMasters: {instanceCount: 3}`:                    "spec.primaryMasters.affinity.podAntiAffinity is not set",
		`primaryMasters: {hostAddressLabel: l}`:                 "spec.primaryMasters.hostAddressLabel has no effect",
		`discovery: {volumeMounts: [{name: v, mountPath: /v}]}`: "in neither volumes nor volumeClaimTemplates",

		`{setHostnameAsFqdn: false, discovery: {setHostnameAsFqdn: true}}`: "spec.setHostnameAsFqdn has no effect on spec.discovery",
	} {
		NewWithT(t).Expect(check(fixture.Edited(spec)).Warnings).To(ConsistOf(ContainSubstring(want)))
	}
}

func TestChange(t *testing.T) {
	const stopped = `clusterMaintenance: {shutdown: ExceptMasters}`
	for _, tc := range []struct{ before, after, want string }{
		{`{}`, `coreImage: new`, ""},
		{`{}`, `useShortNames: false`, "spec.useShortNames"},
		{`{}`, `primaryMasters: {cellTag: 2}`, "change it back to 1"},
		{`{}`, `primaryMasters: {instanceCount: 3}`, "spec.primaryMasters.instanceCount"},
		{`{}`, `primaryMasters: {roles: []}`, "spec.primaryMasters.roles"},
		{stopped, `{` + stopped + `, primaryMasters: {instanceCount: 3}}`, ""},
		{`{}`, `secondaryMasters: [{cellTag: 2}]`, ""},
		{`{}`, `secondaryMasters: [{cellTag: 2, instanceCount: 1}]`, "with 0 instances"},
		{`secondaryMasters: [{cellTag: 2}]`, `{}`, ""},
		{`secondaryMasters: [{cellTag: 2, instanceCount: 1}]`, `{}`, "cannot be removed"},
	} {
		expectErrors(t, Change(fixture.Edited(tc.before), fixture.Edited(tc.after)), tc.after, tc.want)
	}
}

func TestCorpusIsAdmitted(t *testing.T) {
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
