package service

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/render"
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
		{`dataNodes: [{locations: [{locationType: ChunkStore, path: /d, medium: ssd}], volumeMounts: [{mountPath: /d}]}]`, "*v1.ConfigMap yt-master-init-job-default-config", `make_medium 'ssd'`},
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

func named[O any, P interface {
	*O
	client.Object
}](t *testing.T, name, content string) P {
	object := P(new(O))
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(content), object)).To(Succeed())
	object.SetNamespace("ns")
	object.SetName(name)
	return object
}

func configMaps(result render.Result) map[string]map[string]string {
	data := map[string]map[string]string{}
	for _, m := range render.OfType[*corev1.ConfigMap](result.Objects) {
		data[m.Name] = m.Data
	}
	return data
}

const joins = `spec: {coreImage: i, remoteClusterSpec: {name: there}, configOverrides: {name: o}}`

func TestRenderEveryKind(t *testing.T) {
	g := NewWithT(t)
	const release = `spec: {image: i, ytsaurus: {name: yt}}`
	result, err := Render([]client.Object{
		named[ytv1.Chyt](t, "c", release), named[ytv1.Spyt](t, "s", release),
		named[ytv1.RemoteDataNodes](t, "r", joins), named[ytv1.RemoteExecNodes](t, "r", joins),
		named[ytv1.RemoteTabletNodes](t, "r", joins), named[ytv1.OffshoreDataGateways](t, "r", joins),
		named[ytv1.RemoteYtsaurus](t, "there", `spec: {cellTag: 1, hostAddresses: [far]}`),
		fixture.Edited(`configOverrides: {name: o}`),
		named[corev1.ConfigMap](t, "o", `data: {ytserver-master.yson: "{mine=1}", ytserver-tablet-node.yson: "{mine=2}"}`),
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(configMaps(result)).To(And(
		HaveKeyWithValue("yt-master-config", HaveKeyWithValue("ytserver-master.yson", ContainSubstring("mine=1;"))),
		HaveKeyWithValue("yt-tablet-node-config", HaveKeyWithValue("ytserver-tablet-node.yson", And(ContainSubstring("mine=2;"), ContainSubstring("far:9010")))),
		HaveKey("yt-data-node-config"), HaveKey("yt-exec-node-config"), HaveKey("yt-offshore-data-gateway-config"),
		HaveKey("yt-chyt-c-init-job-release-config"), HaveKey("yt-spyt-s-init-job-spyt-environment-config")))
}

func TestRenderSaysWhatItLacks(t *testing.T) {
	elsewhere := named[corev1.ConfigMap](t, "o", `data: {ytserver-master.yson: "{"}`)
	elsewhere.Namespace = "elsewhere"
	for want, tc := range map[string]struct {
		object client.Object
		made   bool
	}{
		"Ytsaurus ns/yt: spec.isManaged is false":      {fixture.Edited(`isManaged: false`), false},
		"ConfigMap o, which is not in the files":       {fixture.Edited(`configOverrides: {name: o}`), true},
		"refuses it as a new cluster: spec.schedulers": {fixture.Edited(`controllerAgents: {}`), true},
		"spec.uiImage has no effect":                   {fixture.Edited(`uiImage: i`), true},
		"without the tokens":                           {fixture.Cluster(), true},
		"Chyt ns/c: spec.ytsaurus names Ytsaurus yt":   {named[ytv1.Chyt](t, "c", `spec: {ytsaurus: {name: yt}}`), false},
		"names RemoteYtsaurus there":                   {named[ytv1.RemoteTabletNodes](t, "r", joins), false},
	} {
		g := NewWithT(t)
		result, err := Render([]client.Object{tc.object, elsewhere})
		g.Expect(result.Warnings, err).To(ContainElement(ContainSubstring(want)))
		made := len(result.Objects) > 0
		g.Expect(made).To(Equal(tc.made), want)
	}
}

func TestRenderRefuses(t *testing.T) {
	second := fixture.Cluster()
	second.Name = "second"
	for want, objects := range map[string][]client.Object{
		"ns already holds Ytsaurus yt":       {fixture.Cluster(), second},
		"RemoteDataNodes a has this name":    {named[ytv1.RemoteDataNodes](t, "a", joins), named[ytv1.RemoteDataNodes](t, "b", joins)},
		"Spyt ns/s: spec.ytsaurus.name":      {named[ytv1.Spyt](t, "s", `{}`)},
		"its Ytsaurus is refused: spec.spyt": {named[ytv1.Spyt](t, "s", `spec: {ytsaurus: {name: yt}}`), fixture.Edited(`spyt: {}`)},
		"key ytserver-master.yson: line 2": {
			fixture.Edited(`configOverrides: {name: o}`), named[corev1.ConfigMap](t, "o", `data: {ytserver-master.yson: "{\n a=;}"}`),
		},
	} {
		NewWithT(t).Expect(Render(objects)).Error().To(MatchError(ContainSubstring(want)))
	}
}
