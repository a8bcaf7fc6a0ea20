package component

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"quintet.dev/services/ytsaurus/internal/yson"
)

// writtenFile returns one of a component's generated files.
func writtenFile(t *testing.T, part Component, name string, overrides map[string]string) string {
	t.Helper()
	for _, files := range part.ConfigMaps() {
		data, err := files.Data(overrides)
		if err != nil {
			t.Fatal(err)
		}
		if text, ok := data[name]; ok {
			return text
		}
	}
	t.Fatalf("%s has no file %s", part.Title(), name)
	return ""
}

func TestUIFiles(t *testing.T) {
	g := NewWithT(t)
	ui := titled(t, `ui: {directDownload: false, group: g, theme: mint, urls: {icon: a, icon2x: b, iconbig: c}}`, "UI")
	g.Expect(writtenFile(t, ui, "clusters-config.json", nil)).To(And(
		ContainSubstring(`"group":"g"`), ContainSubstring(`"theme":"mint"`), ContainSubstring(`"urls":{"icon":"a","icon2x":"b","iconbig":"c"}`)))
	g.Expect(writtenFile(t, ui, "common.js", map[string]string{"common.js": `{uiSettings={docs=%true}}`})).To(
		Equal(`module.exports = {"uiSettings":{"directDownload":false,"docs":true}}`))
	g.Expect(ui.Secret(ui.TokenSecrets()[0], []byte("t")).Data["yt-interface-secret.json"]).To(MatchJSON(`{"oauthToken": "t"}`))
}

func TestUIPodAndService(t *testing.T) {
	g := NewWithT(t)
	pod := titledPod(t, `{uiImage: "ui:1", caBundle: {name: ca}, ui: {useInsecureCookies: true,
		extraEnvVariables: [{name: X, valueFrom: {secretKeyRef: {name: s, key: k}}}]}}`, "UI")
	g.Expect(pod.Containers[0].Image).To(Equal("ui:1"))
	g.Expect(pod.Containers[0].Env).To(ContainElements(secretEnv("X", "s", "k", false),
		corev1.EnvVar{Name: "YT_AUTH_ALLOW_INSECURE", Value: "1"}, corev1.EnvVar{Name: "NODE_EXTRA_CA_CERTS", Value: "/tls/ca_bundle/ca.crt"}))
	g.Expect(pod.Volumes).To(ContainElement(HaveField("Name", "ca-bundle")))
	for serviceType, port := range map[string]int32{"NodePort": 30080, "ClusterIP": 0} {
		service := titled(t, `ui: {httpNodePort: 30080, serviceType: `+serviceType+`}`, "UI").Services()[0]
		g.Expect(service.Spec.Ports[0].NodePort).To(Equal(port))
	}
}

func TestApplicationsTakeOnlyTheirOwnPodSettings(t *testing.T) {
	const settings = `hostNetwork: true, runtimeClassName: rc, nodeSelector: {a: b}, terminationGracePeriodSeconds: 7, podLabels: {l: v}, podAnnotations: {k: v}`
	for field, title := range map[string]string{"ui": "UI", "strawberry": "StrawberryController"} {
		g := NewWithT(t)
		own, err := titled(t, field+`: {resources: {limits: {cpu: 2}}, `+settings+`}`, title).Workload()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(own.Template.Labels).To(HaveKey("l"))
		g.Expect(own.Template.Annotations).To(HaveKey("k"))
		g.Expect(own.Template.Spec).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", corev1.DNSClusterFirstWithHostNet),
			HaveField("RuntimeClassName", new("rc")), HaveField("NodeSelector", HaveKey("a")), HaveField("TerminationGracePeriodSeconds", new(int64(7)))))
		g.Expect(own.Template.Spec.Containers[0].Resources.Limits).To(HaveKeyWithValue(corev1.ResourceCPU, resource.MustParse("2")))
		g.Expect(titledPod(t, `{`+field+`: {}, `+settings+`}`, title)).To(Equal(titledPod(t, field+`: {}`, title)))
	}
}

func TestStrawberryConfig(t *testing.T) {
	for spec, want := range map[string]string{
		`strawberry: {}`: `http_controller_mappings={"*"=chyt}`,
		`strawberry: {externalProxy: x, controllerFamilies: [livy], defaultRouteFamily: chyt}`: `http_controller_mappings={"livy.x"=livy}`,
		`strawberry: {externalProxy: x, controllerFamilies: [livy, a], defaultRouteFamily: a}`: `http_controller_mappings={"*"=a;"livy.x"=livy}`,
		`strawberry: {controllerFamilies: [livy]}`:                                             `controllers={livy={}}`,
		`{strawberry: {controllerFamilies: [chyt]}, nativeTransport: {tlsInsecure: true}}`: `controllers={chyt={
			address_resolver={enable_ipv4=%true;enable_ipv6=%false;retries=1000};bus_server={encryption_mode=optional;verification_mode=none}}}`,
	} {
		g := NewWithT(t)
		ours, err := yson.Parse(writtenFile(t, titled(t, spec, "StrawberryController"), "strawberry-controller.yson", nil))
		g.Expect(err).NotTo(HaveOccurred())
		wanted, err := yson.Parse("{" + want + "}")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(ours).To(ContainElements(wanted), spec)
	}
}

func TestStrawberryLogsToStderr(t *testing.T) {
	g := NewWithT(t)
	part := titled(t, `strawberry: {logToStderr: true}`, "StrawberryController")
	g.Expect(part.Server.Deployment.Pod.Containers[0].Command).To(ContainElement("--log-to-stderr"))
	g.Expect(part.Jobs()[1].Scripts[defaultScript]).To(ContainSubstring("--log-to-stderr"))
}
