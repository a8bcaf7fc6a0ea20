package service

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
)

// These are the fields whose effect no golden shows.
func TestFieldsReachObjects(t *testing.T) {
	const ms, ds = "*v1.StatefulSet ms", "*v1.StatefulSet ds"
	for _, tc := range []struct{ spec, object, want string }{
		{`useShortNames: false`, "*v1.Service http-proxies-lb-yt", `"type":"NodePort"`},
		{`discovery: {image: own, entrypointWrapper: [tini, --]}`, ds, `"image":"own","command":["tini","--","/usr/bin/ytserver-discovery"`},
		{`discovery: {monitoringPort: 7}`, "*v1.Service yt-discovery-monitoring", `"targetPort":7`},
		{`discovery: {readinessProbeParams: {initialDelaySeconds: 1, timeoutSeconds: 2, periodSeconds: 3, successThreshold: 4, failureThreshold: 5}}`, ds,
			`"initialDelaySeconds":1,"timeoutSeconds":2,"periodSeconds":3,"successThreshold":4,"failureThreshold":5`},
		{`discovery: {hostNetwork: true}`, ds, `"dnsPolicy":"ClusterFirstWithHostNet"`},
		{`discovery: {podLabels: {yt_component: mine}}`, ds, `"yt_component":"yt-yt-discovery","ytsaurus.tech/cluster-name":"yt"},"annotations":{"ytsaurus.tech/config-hash"`},
		{`caBundle: {name: ca, kind: Secret, key: k}`, ds, `"secret":{"secretName":"ca","items":[{"key":"k","path":"ca.crt"}]}`},
		{`primaryMasters: {sidecars: ["{name: side, image: s}"]}`, ms, `{"name":"side","image":"s"`},
		{`primaryMasters: {hostNetwork: true, hostAddresses: [h], hostAddressLabel: l}`, ms, `"matchExpressions":[{"key":"l","operator":"In","values":["h"]}]`},
		{`primaryMasters: {volumeClaimTemplates: [{metadata: {name: data, labels: {a: b}}}]}`, ms, `"name":"data","labels":{"a":"b"}`},
		{`adminCredentials: {name: admin}`, "*v1.Job yt-master-init-job-default", `"secretKeyRef":{"name":"admin","key":"login"}`},
		{`dataNodes: [{locations: [{medium: ssd}]}]`, "*v1.ConfigMap yt-master-init-job-default-config", `make_medium 'ssd'`},
		{`httpProxies: [{serviceType: LoadBalancer, httpsNodePort: 30443, transport: {disableHttp: true, httpsSecret: {name: s}}}]`, "*v1.Service http-proxies-lb",
			`"ports":[{"name":"https","port":443,"targetPort":443,"nodePort":30443}],"selector":{"yt_component":"yt-yt-http-proxy"},"type":"LoadBalancer"`},
		{`{clusterFeatures: {httpProxyHaveChytAddress: true}, httpProxies: [{chytProxy: {httpPort: 1, httpNodePort: 30001}}]}`, "*v1.Service http-proxies-lb",
			`{"name":"chyt-http","port":1,"targetPort":1,"nodePort":30001}`},
	} {
		g := NewWithT(t)
		result, err := Render([]client.Object{fixture.Edited(tc.spec)})
		g.Expect(err).NotTo(HaveOccurred(), tc.spec)
		encoded := map[string]string{}
		for _, object := range result.Objects {
			text, err := json.Marshal(object)
			g.Expect(err).NotTo(HaveOccurred())
			encoded[fmt.Sprintf("%T %s", object, object.GetName())] = string(text)
		}
		g.Expect(encoded[tc.object]).To(ContainSubstring(tc.want), tc.spec)
	}
}

func TestRenderWarnsByName(t *testing.T) {
	g := NewWithT(t)
	yt := fixture.Edited(`{strawberry: {}, schedulers: {instanceCount: 1}, updatePlan: [{class: Everything}],
  primaryMasters: {timbertruck: {image: i}, locations: [{medium: default}, {medium: ssd}]}}`)
	result, err := Render([]client.Object{yt, &ytv1.Chyt{}, &corev1.ConfigMap{}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Objects).To(HaveLen(19))
	g.Expect(result.Warnings).To(ConsistOf(
		ContainSubstring("kind Chyt"), ContainSubstring("spec.strawberry"), ContainSubstring("spec.schedulers"), ContainSubstring("spec.updatePlan"),
		ContainSubstring("spec.primaryMasters.timbertruck"), ContainSubstring("spec.primaryMasters.locations[1].medium"), ContainSubstring("without the token")))
}

func TestRenderMakesNothing(t *testing.T) {
	g := NewWithT(t)
	for spec, want := range map[string]string{`isManaged: false`: "spec.isManaged", `configOverrides: {name: o}`: "spec.configOverrides"} {
		g.Expect(Render([]client.Object{fixture.Edited(spec)})).To(And(HaveField("Objects", BeEmpty()), HaveField("Warnings", ConsistOf(ContainSubstring(want)))))
	}
	second := fixture.Cluster()
	second.Name = "second"
	g.Expect(Render([]client.Object{fixture.Cluster(), second})).Error().To(MatchError(ContainSubstring("ns already holds Ytsaurus yt")))
}
