package test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/services/workspace-ops/internal/application"
)

const vhostKey = "nginx.ingress.kubernetes.io/upstream-vhost"

var (
	serviceAt   = fetch[corev1.Service]
	ingressAt   = fetch[networkingv1.Ingress]
	secretAt    = fetch[corev1.Secret]
	configMapAt = fetch[corev1.ConfigMap]
	claimAt     = fetch[corev1.PersistentVolumeClaim]
)

// put applies an object of the core group, given what follows its name.
func put(kind, path, metadata, rest string) {
	GinkgoHelper()
	apply(fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %q, name: %s, %s}, %s}", kind, key(path).Namespace, key(path).Name, metadata, rest))
}

// expose applies an Ingress with a path for each Service.
func expose(path, host string, services ...string) {
	GinkgoHelper()
	var paths []string
	for _, name := range services {
		paths = append(paths, fmt.Sprintf("{path: /%s, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}", name))
	}
	apply(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %s, name: %s},
  spec: {tls: [{hosts: [%s]}], rules: [{host: %[3]s, http: {paths: [%s]}}]}}`, key(path).Namespace, key(path).Name, host, strings.Join(paths, ", ")))
}

// holdData matches a Secret with exactly these keys and values, given in turn.
func holdData(pairs ...string) types.GomegaMatcher {
	want := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		want[pairs[i]] = pairs[i+1]
	}
	return have("Data", WithTransform(func(data map[string][]byte) map[string]string {
		text := map[string]string{}
		for name, value := range data {
			text[name] = string(value)
		}
		return text
	}, Equal(want)))
}

func requestStorage(size string) types.GomegaMatcher {
	return have("Spec.Resources.Requests", WithTransform(func(list corev1.ResourceList) string { return list.Storage().String() }, Equal(size)))
}

func beUnmarked() types.GomegaMatcher {
	return And(stay(), have("Annotations", Not(HaveKey(HavePrefix("quintet.dev/")))), have("Labels", BeEmpty()))
}

var _ = Describe("Each mirrored kind", Ordered, ContinueOnFailure, func() {
	const asksValues = "annotations: {quintet.dev/mirror: values}"

	BeforeAll(func() {
		apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: kinds}, provisioner: example.com/none, allowVolumeExpansion: true}`)
		for i := range 3 {
			put("PersistentVolume", fmt.Sprint("kinds-", i), "",
				"spec: {storageClassName: kinds, capacity: {storage: 9Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /none}}")
		}
		apply(manifest("WorkspaceClass", "kinds", `{upstreamVhost: true, environments: [{name: dev, domain: "dev.{workspace}.example"},
  {name: test, domain: "test.{workspace}.example", secretValues: true}, {name: prod, domain: "{workspace}.example"}]}`))
		provision("kinds", "{className: kinds}")
	})

	It("brings an app to three environments, each with its own hosts, ports and storage", func() {
		patch(environment("kinds-prod/prod"), `{"spec":{"overrides":[
			{"kind":"Service","name":"cart","patch":{"spec":{"type":"NodePort"}}},
			{"kind":"PersistentVolumeClaim","name":"cart","patch":{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}}]}}`)
		// The claim must meet its override when it is made, as it can only grow later.
		Eventually(environment("kinds-prod/prod")).Should(beBlocked("NoMatch"))
		put("Secret", "kinds-dev/cart", asksValues, "stringData: {password: from-dev-only}")
		put("Service", "kinds-dev/cart", "", "spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: cart}, ports: [{port: 80}]}")
		put("PersistentVolumeClaim", "kinds-dev/cart", "",
			"spec: {storageClassName: kinds, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
		expose("kinds-dev/cart", "cart.dev.kinds.example", "cart")
		Eventually(claimAt("kinds-dev/cart")).Should(have("Status.Phase", corev1.ClaimBound))
		Expect(claimAt("kinds-test/cart")()).To(BeNil(), "nothing mounts it yet")
		deploy("kinds-dev/cart", "cart:1", func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "cart"},
			}}}
		})

		addresses, ports, volumes := sets.New[string](), sets.New[int32](), sets.New[string]()
		for _, in := range []struct{ namespace, host, size, password string }{
			{"kinds-dev", "cart.dev.kinds.example", "1Gi", "from-dev-only"},
			{"kinds-test", "cart.test.kinds.example", "1Gi", "from-dev-only"},
			{"kinds-prod", "cart.kinds.example", "5Gi", ""},
		} {
			cart := in.namespace + "/cart"
			Eventually(deployment(cart)).Should(run("cart:1"))
			Eventually(secretAt(cart)).Should(holdData("password", in.password))
			Eventually(ingressAt(cart)).Should(And(
				have("Spec.Rules", ConsistOf(HaveField("Host", in.host))), have("Spec.TLS", ConsistOf(HaveField("Hosts", ConsistOf(in.host)))),
				have("Annotations", HaveKeyWithValue(vhostKey, "cart."+in.namespace+".svc.cluster.local"))))
			Eventually(claimAt(cart)).Should(And(have("Status.Phase", corev1.ClaimBound), requestStorage(in.size)))
			Eventually(serviceAt(cart)).Should(have("Spec.Ports", ConsistOf(HaveField("NodePort", Not(BeZero())))))
			addresses.Insert(must(serviceAt(cart)).Spec.ClusterIP)
			ports.Insert(must(serviceAt(cart)).Spec.Ports[0].NodePort)
			volumes.Insert(must(claimAt(cart)).Spec.VolumeName)
		}
		Expect([]int{addresses.Len(), ports.Len(), volumes.Len()}).To(HaveEach(3))
		Eventually(environment("kinds-prod/prod")).Should(beReady("Mirrored"))

		By("keeping a Service's address and port through a change")
		before := must(serviceAt("kinds-prod/cart")).Spec
		patch(serviceAt("kinds-prod/cart"), `{"spec":{"selector":{"extra":"drift"}}}`)
		patch(serviceAt("kinds-dev/cart"), `{"spec":{"ports":[{"port":80,"targetPort":8080}]}}`)
		Eventually(serviceAt("kinds-prod/cart")).Should(And(have("Spec.ClusterIP", before.ClusterIP), have("Spec.Selector", before.Selector),
			have("Spec.Ports", ConsistOf(And(HaveField("TargetPort.IntVal", int32(8080)), HaveField("NodePort", before.Ports[0].NodePort))))))

		By("growing claims, and keeping them when their source goes")
		patch(claimAt("kinds-dev/cart"), `{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`)
		patch(environment("kinds-prod/prod"), `{"spec":{"overrides":null}}`)
		Eventually(claimAt("kinds-test/cart")).Should(requestStorage("2Gi"))
		Eventually(environment("kinds-prod/prod")).Should(beReady("Mirrored"))
		remove(claimAt("kinds-dev/cart"))
		Eventually(claimAt("kinds-test/cart")).Should(And(beUnmarked(), requestStorage("2Gi")))
		remove(deployment("kinds-dev/cart"))
		Eventually(claimAt("kinds-prod/cart")).Should(And(beUnmarked(), requestStorage("5Gi")))
	})

	It("leaves a Secret's keys for the environment to fill in", func() {
		const asksKeys = "annotations: {quintet.dev/mirror: keys}"
		put("Secret", "kinds-dev/db", asksKeys, "data: {user: ZGV2, old: ZGV2}")
		Eventually(secretAt("kinds-test/db")).Should(holdData("user", "", "old", ""))
		patch(secretAt("kinds-test/db"), `{"stringData":{"user":"own","extra":"own"}}`)
		put("Secret", "kinds-dev/db", asksKeys, "data: {user: ZGV2, new: ZGV2}")
		Eventually(secretAt("kinds-test/db")).Should(holdData("user", "own", "extra", "own", "new", ""))
		Eventually(secretAt("kinds-prod/db")).Should(holdData("user", "", "new", ""))

		remove(secretAt("kinds-dev/db"))
		Eventually(secretAt("kinds-test/db")).Should(And(beUnmarked(), holdData("user", "own", "extra", "own", "new", "")))
		Eventually(secretAt("kinds-prod/db")).Should(BeNil())
	})

	It("replaces a copy for a change that cannot be made in place", func() {
		const selects = "selector: {app: peers}, ports: [{port: 80}]"
		put("Service", "kinds-dev/peers", "", "spec: {"+selects+"}")
		put("ConfigMap", "kinds-dev/peers", "", "data: {a: b}")
		put("Secret", "kinds-dev/peers", asksValues, "data: {a: ZGV2}")
		Eventually(serviceAt("kinds-test/peers")).Should(exist())
		Eventually(configMapAt("kinds-test/peers")).Should(exist())
		Eventually(secretAt("kinds-test/peers")).Should(exist())

		patch(configMapAt("kinds-test/peers"), `{"immutable":true,"data":{"a":"drift"}}`)
		patch(secretAt("kinds-test/peers"), `{"immutable":true,"stringData":{"a":"drift"}}`)
		patch(environment("kinds-test/test"), `{"spec":{"overrides":[{"kind":"Service","name":"peers","patch":{"spec":{"clusterIP":"None"}}}]}}`)
		Eventually(configMapAt("kinds-test/peers")).Should(have("Data", map[string]string{"a": "b"}))
		Eventually(secretAt("kinds-test/peers")).Should(holdData("a", "dev"))
		Eventually(serviceAt("kinds-test/peers")).Should(have("Spec.ClusterIP", corev1.ClusterIPNone))
		patch(environment("kinds-test/test"), `{"spec":{"overrides":null}}`)
		Eventually(serviceAt("kinds-test/peers")).Should(have("Spec.ClusterIP", Not(Equal(corev1.ClusterIPNone))))
	})

	It("does not overwrite a team's own Secret, and copies as soon as that has gone", func() {
		put("Secret", "kinds-test/clash", "", "stringData: {token: the-teams-own}")
		own := must(secretAt("kinds-test/clash"))
		put("Secret", "kinds-dev/clash", asksValues, "stringData: {token: pushed-from-dev}")
		Eventually(environment("kinds-test/test")).Should(block("clash", "Conflict"))
		Expect(secretAt("kinds-test/clash")()).To(Equal(own))

		remove(secretAt("kinds-test/clash"))
		Eventually(secretAt("kinds-test/clash")).Should(holdData("token", "pushed-from-dev"))
		Expect(sandbox.Log(service)).NotTo(MatchRegexp("the-teams-own|pushed-from-dev|cHVzaGVkLWZyb20tZGV2"))
	})

	It("restores a deleted copy, and undoes an edit to one", func() {
		put("Secret", "kinds-dev/back", asksValues, "data: {a: ZGV2}")
		Eventually(secretAt("kinds-test/back")).Should(exist())
		deleted := must(secretAt("kinds-test/back"))
		remove(secretAt("kinds-test/back"))
		Eventually(secretAt("kinds-test/back")).Should(have("UID", Not(Equal(deleted.UID))))
		patch(secretAt("kinds-test/back"), `{"stringData":{"a":"drift","b":"drift"}}`)
		Eventually(secretAt("kinds-test/back")).Should(holdData("a", "dev"))

		By("taking the values back when the source stops sending them")
		patch(secretAt("kinds-dev/back"), `{"metadata":{"annotations":{"quintet.dev/mirror":"keys"}}}`)
		Eventually(secretAt("kinds-test/back")).Should(holdData("a", ""))
	})

	It("copies neither owner references nor Argo CD's tracking marks", func() {
		put("ConfigMap", "kinds-dev/owner", "", "data: {}")
		put("ConfigMap", "kinds-dev/owned", fmt.Sprintf(`ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}],
  labels: {app.kubernetes.io/instance: cart}, annotations: {argocd.argoproj.io/tracking-id: cart}`, must(configMapAt("kinds-dev/owner")).UID), "data: {a: b}")
		Eventually(configMapAt("kinds-prod/owned")).Should(And(have("OwnerReferences", BeEmpty()),
			have("Labels", Not(HaveKey("app.kubernetes.io/instance"))), have("Annotations", Not(HaveKey(HavePrefix("argocd."))))))
	})

	It("copies an Application, and prunes the copy without its components", func() {
		// What the administrator made yields no Repository.
		apply(`{apiVersion: app.k8s.io/v1beta1, kind: Application, spec: {addOwnerRef: true, descriptor: {version: v1}},
  metadata: {namespace: kinds-dev, name: cart, annotations: {kubesphere.io/creator: admin}}}`)
		copied := fetch[application.Application]("kinds-prod/cart")
		Eventually(copied).Should(have("Spec.Descriptor.Version", "v1"))
		put("ConfigMap", "kinds-prod/component",
			fmt.Sprintf("ownerReferences: [{apiVersion: app.k8s.io/v1beta1, kind: Application, name: cart, uid: %s}]", must(copied).UID), "data: {}")
		// The garbage collector can orphan only what it has seen, and it sees ConfigMaps in order.
		put("ConfigMap", "kinds-prod/litter", "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]", "data: {}")
		Eventually(configMapAt("kinds-prod/litter")).WithTimeout(3 * time.Minute).Should(BeNil())

		remove(fetch[application.Application]("kinds-dev/cart"))
		// It learns of a new kind only every 30 seconds, and may pause as long when one is removed.
		Eventually(copied).WithTimeout(3 * time.Minute).Should(BeNil())
		Expect(configMapAt("kinds-prod/component")()).To(And(stay(), have("OwnerReferences", BeEmpty())))
	})

	It("blocks an Ingress for another team's host, and keeps upstream-vhost right", func() {
		put("Namespace", "kinds-mine", "labels: {quintet.dev/workspace: kinds, quintet.dev/environment: dev}", "")
		expose("kinds-mine/web", "bank.example", "web")
		expose("kinds-dev/web", "bank.example", "web")
		Eventually(environment("kinds-test/test")).Should(block("web", "ForeignHost"))
		Expect(ingressAt("kinds-test/web")()).To(BeNil())

		name := func(vhost string) types.GomegaMatcher { return have("Annotations", HaveKeyWithValue(vhostKey, vhost)) }
		expose("kinds-dev/web", "dev.kinds.example", "api")
		Eventually(ingressAt("kinds-dev/web")).Should(name("api.kinds-dev.svc.cluster.local"))
		Eventually(ingressAt("kinds-prod/web")).Should(name("api.kinds-prod.svc.cluster.local"))
		expose("kinds-dev/web", "dev.kinds.example", "api", "web")
		Eventually(ingressAt("kinds-prod/web")).Should(have("Annotations", Not(HaveKey(vhostKey))))
		patch(ingressAt("kinds-dev/web"), `{"metadata":{"annotations":{"`+vhostKey+`":"mine"}}}`)
		expose("kinds-dev/web", "dev.kinds.example", "web")
		Eventually(ingressAt("kinds-prod/web")).Should(And(name("mine"), have("Spec.Rules", ConsistOf(HaveField("HTTP.Paths", HaveLen(1))))))
		Expect(ingressAt("kinds-mine/web")()).To(have("Annotations", BeEmpty()), "a namespace that only looks like the workspace's")
	})
})
