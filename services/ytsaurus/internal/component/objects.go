package component

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"quintet.dev/services/ytsaurus/internal/layout"
)

// Annotations that ytsaurus-k8s-operator writes too.
const (
	// AnnotationConfigHash is the [Hash] of a ConfigMap's data, on it and on its pods.
	AnnotationConfigHash = "ytsaurus.tech/config-hash"
	// AnnotationGeneration is the cluster's generation when the object was made.
	AnnotationGeneration = "ytsaurus.tech/observed-generation"
	// AnnotationPhase is on masters' pods until their cells have roles. Dropping it restarts them.
	AnnotationPhase = "ytsaurus.tech/instance-phase"
	// AnnotationReason says which run a Job and its ConfigMap are for.
	AnnotationReason = "ytsaurus.tech/init-job-reason"
	// AnnotationOverridesVersion is the resourceVersion of the overrides that a ConfigMap was made with.
	AnnotationOverridesVersion = "ytsaurus.tech/config-overrides-version"
	// AnnotationInstanceHash is the [Hash] of a workload's templates.
	AnnotationInstanceHash = "ytsaurus.tech/instance-hash"
)

// CellsInitialization is the reason of the masters' first job, and the value of [AnnotationPhase].
const CellsInitialization = "CellsInitialization"

// TokenKey is the key of a token in its Secret.
const TokenKey = "YT_TOKEN"

// Hash returns the SHA-256 of the values' JSON, one after the other.
func Hash(values ...any) string {
	sum := sha256.New()
	for _, value := range values {
		encoded, err := json.Marshal(value)
		if err != nil {
			panic(fmt.Sprintf("hashing a %T: %v", value, err)) // API types and maps of strings always encode
		}
		sum.Write(encoded)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Meta returns the metadata of one of a group's objects.
func Meta(g layout.Group, name string) metav1.ObjectMeta {
	c := g.Cluster
	return metav1.ObjectMeta{
		Name: name, Namespace: c.Namespace,
		Labels:          g.Labels(),
		Annotations:     layout.Merge(c.Spec.ExtraPodAnnotations, map[string]string{AnnotationGeneration: strconv.FormatInt(max(c.Generation, 1), 10)}),
		OwnerReferences: c.Owners(),
	}
}

// ConfigMapName names the ConfigMap of a group's servers.
func ConfigMapName(g layout.Group) string { return g.Stem() + "-config" }

// ConfigMap returns a ConfigMap of a group's, with the hash of its data.
func ConfigMap(g layout.Group, name string, data map[string]string) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: Meta(g, name), Data: data}
	m.Annotations[AnnotationConfigHash] = Hash(data)
	return m
}

// PatchRecordName names the ConfigMap that holds the cluster's Cypress patches.
func PatchRecordName(c layout.Cluster) string { return c.Qualify("yt-cypress-patch") }

// PatchRecord returns that ConfigMap.
func PatchRecord(c layout.Cluster, description string, data map[string]string) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: Meta(Client(c), PatchRecordName(c)), Data: data}
	m.Annotations["kubernetes.io/description"] = description
	return m
}

// SecretName names the Secret that holds a group's token.
func SecretName(g layout.Group) string { return g.Stem() + "-secret" }

// Secret returns one of a component's Secrets.
func (c Component) Secret(s TokenSecret, token []byte) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: Meta(ptr.Deref(s.Group, c.Group), s.Name), Type: corev1.SecretTypeOpaque, Data: map[string][]byte{TokenKey: token}}
	if s.Derived != nil {
		for key, value := range s.Derived(string(token)) {
			secret.Data[key] = []byte(value)
		}
	}
	return secret
}

// Services returns a server's headless Service, then the others.
func (c Component) Services() []*corev1.Service {
	if d := c.Server.Deployment; d != nil {
		plain := &corev1.Service{ObjectMeta: Meta(c.Group, d.Service.Name), Spec: *d.Service.Spec.DeepCopy()}
		plain.Spec.Selector = c.Selector()
		return []*corev1.Service{plain}
	}
	headless := &corev1.Service{
		ObjectMeta: Meta(c.Group, c.Headless()),
		// Masters must find each other before any of them is ready.
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: c.Selector()},
	}
	monitoring := &corev1.Service{
		ObjectMeta: Meta(c.Group, c.Stem()+"-monitoring"),
		Spec: corev1.ServiceSpec{
			Selector: c.Selector(),
			Ports:    []corev1.ServicePort{{Name: "ytsaurus-metrics", Port: 10000, TargetPort: intstr.FromInt32(c.MonitoringPort())}},
		},
	}
	monitoring.Spec.Ports = append(monitoring.Spec.Ports, c.Server.MetricsPorts...)
	monitoring.Labels["yt_metrics"] = "true"
	// Users' annotations often ask for scraping, which would count each pod twice.
	monitoring.Annotations = map[string]string{AnnotationGeneration: monitoring.Annotations[AnnotationGeneration]}

	services := []*corev1.Service{headless, monitoring}
	if spec := c.Server.Balancer; spec != nil {
		balancer := &corev1.Service{ObjectMeta: Meta(c.Group, c.Balancer()), Spec: *spec.DeepCopy()}
		balancer.Spec.Selector = c.Selector()
		services = append(services, balancer)
	}
	return services
}
