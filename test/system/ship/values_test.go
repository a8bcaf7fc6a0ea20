package ship

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

func chart(service string) string { return "deploy/charts/" + service }

// manifests are objects by KIND/NAMESPACE/NAME.
type manifests map[string]map[string]any

func parse(stream string) manifests {
	GinkgoHelper()
	all := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream)); ; {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		Expect(err).NotTo(HaveOccurred())
		if object != nil {
			all[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()] = object.Object
		}
	}
}

// ofKind decodes the objects of a kind, and fails on a field that T lacks.
func ofKind[T any](all manifests, kind string) []T {
	GinkgoHelper()
	var found []T
	for key, object := range all {
		if strings.HasPrefix(key, kind+"/") {
			var typed T
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, &typed, true)).To(Succeed(), key)
			found = append(found, typed)
		}
	}
	return found
}

// render renders a chart without its CRDs, unless args ask for them.
func render(ctx context.Context, chart string, args ...string) manifests {
	GinkgoHelper()
	return parse(succeed(ctx, nil, "helm", append([]string{"template", chart, "--namespace", kit.Namespace, "--set", "crds.install=false"}, args...)...))
}

var _ = Describe("the chart of", func() {
	for _, service := range programs.Services {
		Describe(service, func() {
			It("is the same as its base", func(ctx context.Context) {
				base := parse(succeed(ctx, nil, "kubectl", "kustomize", "deploy/kustomize/"+service))
				delete(base, "Namespace//"+kit.Namespace)
				Expect(base).To(BeComparableTo(render(ctx, chart(service), "--set", "crds.install=true")))
			})

			It("can leave the CRDs to another operator, as its base can", func(ctx context.Context) {
				rendered := render(ctx, chart(service))
				Expect(rendered).NotTo(HaveKey(HavePrefix("CustomResourceDefinition/")))
				Expect(parse(succeed(ctx, nil, "kubectl", "kustomize", "deploy/kustomize/"+service+"/controller"))).To(BeComparableTo(rendered))
			})

			It("follows the release's namespace everywhere", func(ctx context.Context) {
				stream := succeed(ctx, nil, "helm", "template", chart(service), "--namespace", "elsewhere",
					"--set", "serviceMonitor.enabled=true,networkPolicy.enabled=true,namespaces={a}")
				Expect(stream).To(ContainSubstring("--service-namespace=elsewhere"))
				Expect(strings.Count(stream, kit.Namespace)).To(BeZero())
			})

			It("grants nothing by wildcard", func(ctx context.Context) {
				rendered := render(ctx, chart(service))
				roles := append(ofKind[rbacv1.ClusterRole](rendered, "ClusterRole"), ofKind[rbacv1.ClusterRole](rendered, "Role")...)
				Expect(len(roles)).To(BeNumerically(">=", 2))
				for _, role := range roles {
					for _, rule := range role.Rules {
						Expect(slices.Concat(rule.APIGroups, rule.Resources, rule.ResourceNames, rule.Verbs, rule.NonResourceURLs)).
							NotTo(ContainElement(ContainSubstring("*")))
					}
				}
			})

			It("keeps its webhooks to the namespaces that it serves", func(ctx context.Context) {
				rendered := render(ctx, chart(service), "--set", "namespaces={a,b}")
				hooks := ofKind[admissionv1.ValidatingWebhookConfiguration](rendered, "ValidatingWebhookConfiguration")[0].Webhooks
				Expect(hooks).To(HaveEach(HaveField("NamespaceSelector.MatchExpressions", ContainElement(metav1.LabelSelectorRequirement{
					Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{"a", "b"},
				}))))
			})
		})
	}
})

// The five charts have one source, so one stands for all.
var _ = Describe("a chart's values", func() {
	It("give two probed replicas that elect a leader, and a disruption budget, by default", func(ctx context.Context) {
		rendered := render(ctx, chart("edge-apps"))
		deployment := ofKind[appsv1.Deployment](rendered, "Deployment")[0]
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(deployment.Spec.Template.Spec.Containers).To(ConsistOf(And(
			HaveField("Args", ContainElement("--leader-elect")), HaveField("Resources.Requests", HaveLen(2)),
			HaveField("LivenessProbe.HTTPGet.Path", "/healthz"), HaveField("ReadinessProbe.HTTPGet.Path", "/readyz"),
		)))
		Expect(rendered).To(HaveKey(HavePrefix("PodDisruptionBudget/")))
		Expect(rendered).NotTo(HaveKey(MatchRegexp("^(NetworkPolicy|ServiceMonitor)/")))
	})

	It("all reach the manifests", func(ctx context.Context) {
		rendered := render(ctx, chart("edge-apps"), "--values", "test/system/ship/testdata/values.yaml")
		deployment := ofKind[appsv1.Deployment](rendered, "Deployment")[0]
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		Expect(deployment.Spec.Template).To(And(
			HaveField("Labels", HaveKeyWithValue("team", "edge")), HaveField("Annotations", HaveKeyWithValue("note", "a: b")),
			HaveField("Spec.ImagePullSecrets", HaveLen(1)), HaveField("Spec.Volumes", HaveLen(1)), HaveField("Spec.Tolerations", HaveLen(1)),
			HaveField("Spec.NodeSelector", HaveLen(1)), HaveField("Spec.Affinity.NodeAffinity", Not(BeNil())),
			HaveField("Spec.PriorityClassName", "system-cluster-critical"),
		))
		Expect(deployment.Spec.Template.Spec.Containers[0]).To(And(
			HaveField("Image", "registry.example/edge-apps@sha256:"+strings.Repeat("a", 64)), HaveField("ImagePullPolicy", corev1.PullAlways),
			HaveField("Args", ContainElements("--concurrency=4", "--log-level=debug", "--log-format=text", "--watch-filter=a")),
			HaveField("Env", HaveLen(1)), HaveField("EnvFrom", HaveLen(1)), HaveField("VolumeMounts", HaveLen(1)), HaveField("Resources.Limits", HaveLen(1)),
		))
		Expect(ofKind[corev1.ServiceAccount](rendered, "ServiceAccount")).To(ConsistOf(HaveField("Annotations", HaveKey("role"))))
		Expect(rendered).NotTo(HaveKey(HavePrefix("PodDisruptionBudget/")))

		By("admitting scrapes only from the named peers")
		Expect(ofKind[networkingv1.NetworkPolicy](rendered, "NetworkPolicy")[0].Spec.Ingress).To(ConsistOf(
			And(HaveField("From", BeEmpty()), HaveField("Ports", ConsistOf(HaveField("Port.StrVal", "webhook"), HaveField("Port.StrVal", "health")))),
			And(HaveField("From", HaveLen(1)), HaveField("Ports", ConsistOf(HaveField("Port.StrVal", "metrics")))),
		))

		By("scraping a port that a Service has")
		monitor := ofKind[serviceMonitor](rendered, "ServiceMonitor")[0]
		Expect(monitor.Labels).To(HaveKeyWithValue("release", "prometheus"))
		Expect(monitor.Spec.Endpoints).To(ConsistOf(HaveField("Interval", "1m")))
		Expect(ofKind[corev1.Service](rendered, "Service")).To(ContainElement(And(
			HaveField("Labels", Satisfy(func(own map[string]string) bool {
				return labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(own))
			})),
			HaveField("Spec.Ports", ContainElement(HaveField("Name", monitor.Spec.Endpoints[0].Port))),
		)))
	})

	It("leave out the CRDs and the webhooks that are named", func(ctx context.Context) {
		rendered := render(ctx, chart("edge-apps"), "--set", "crds.install=true,crds.skip={nodepools,yurtappsets},webhooks.skip={nodes,nodepools,yurtappsets}")
		Expect(rendered).To(And(HaveKey(HaveSuffix("/yurtappdaemons.apps.openyurt.io")), Not(HaveKey(MatchRegexp("/(nodepools|yurtappsets)")))))
		for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
			Expect(ofKind[admissionv1.MutatingWebhookConfiguration](rendered, kind)[0].Webhooks).
				To(HaveEach(HaveField("Name", MatchRegexp(`\.yurtapp(daemon|overrider)\.`))))
		}
		for _, value := range []string{"crds.skip", "webhooks.skip"} {
			Expect(execute(ctx, nil, "helm", "template", chart("edge-apps"), "--set", value+"={nodepool}")).Error().
				To(MatchError(ContainSubstring(value + `: there is no "nodepool"; choose from nodepools`)))
		}
	})

	DescribeTable("are checked by the schema", func(ctx context.Context, value, named string) {
		Expect(execute(ctx, nil, "helm", "template", chart("edge-apps"), "--set", value)).Error().
			To(MatchError(And(ContainSubstring("schema"), ContainSubstring(named))))
	},
		Entry(nil, "replica=3", "replica"),
		Entry(nil, "crds.instal=false", "instal"),
		Entry(nil, "logLevel=loud", "logLevel"),
		Entry(nil, "namespaces={Shop}", "namespaces"),
	)
})

// serviceMonitor is the part of the Prometheus operator's kind that the charts use.
type serviceMonitor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector  metav1.LabelSelector `json:"selector"`
		Endpoints []struct {
			Port            string            `json:"port"`
			Interval        string            `json:"interval"`
			Scheme          string            `json:"scheme"`
			BearerTokenFile string            `json:"bearerTokenFile"`
			TLSConfig       serviceMonitorTLS `json:"tlsConfig"`
		} `json:"endpoints"`
	} `json:"spec"`
}
