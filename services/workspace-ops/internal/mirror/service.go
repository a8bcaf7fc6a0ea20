package mirror

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

var (
	// With these, two environments would compete for one DNS record.
	dnsAnnotations = []string{"external-dns.alpha.kubernetes.io", "external-dns.kubernetes.io"}
	// These do the job of loadBalancerIP, or record what the source was given.
	addressAnnotations = []string{
		"metallb.io/loadBalancerIPs", "metallb.universe.tf/loadBalancerIPs",
		"metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool",
		"lbipam.cilium.io/ips", "kube-vip.io/loadbalancerIPs",
		"service.beta.kubernetes.io/aws-load-balancer-eip-allocations",
		"service.beta.kubernetes.io/azure-load-balancer-ipv4", "service.beta.kubernetes.io/azure-load-balancer-ipv6",
		"cloud.google.com/neg-status", "field.cattle.io/publicEndpoints",
	}
)

// Services are the [Rules] for Services.
type Services struct{ Plain }

// Kind implements [Rules].
func (Services) Kind() v1alpha1.MirroredKind { return v1alpha1.KindService }

// New implements [Rules].
func (Services) New() client.Object { return &corev1.Service{} }

// NewList implements [Rules].
func (Services) NewList() client.ObjectList { return &corev1.ServiceList{} }

// Takes skips a Service whose endpoints someone writes by hand: its copy would have none.
func (Services) Takes(source client.Object, _ Hop) (bool, *Objection) {
	spec := source.(*corev1.Service).Spec
	return len(spec.Selector) > 0 || spec.Type == corev1.ServiceTypeExternalName, nil
}

// Clean clears every address and port that only one Service can have.
func (Services) Clean(planned client.Object, from, to *Stage) {
	service := planned.(*corev1.Service)
	service.Status = corev1.ServiceStatus{}
	dropAnnotations(service, slices.Concat(dnsAnnotations, addressAnnotations)...)
	spec := &service.Spec
	if spec.ClusterIP = clusterIP(spec); !headless(spec) {
		spec.ClusterIP = ""
	}
	spec.ClusterIPs, spec.IPFamilies, spec.ExternalIPs = nil, nil, nil
	spec.LoadBalancerIP, spec.HealthCheckNodePort = "", 0
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	spec.ExternalName = inNamespace(spec.ExternalName, from, to)
}

// Settle makes only the ports and the selector wholly the source's: load balancers'
// controllers write to the rest of the spec.
func (Services) Settle(next *Copy, _ client.Object, _ *Stage) *Objection {
	planned := &next.Planned.(*corev1.Service).Spec
	fitType(planned)
	next.Exclusive = []string{"spec.ports", "spec.selector"}
	if next.Adopting {
		next.Exclusive = []string{"spec"}
	}
	if live, exists := next.Live.(*corev1.Service); exists {
		next.Replace = readdressed(planned, &live.Spec) || reclassed(planned, live)
	}
	return nil
}

// fitType drops what the API server refuses for the Service's type. It had filled in
// most of that on the source, so an override of the type alone must be enough.
func fitType(spec *corev1.ServiceSpec) {
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		spec.AllocateLoadBalancerNodePorts, spec.LoadBalancerClass, spec.LoadBalancerSourceRanges = nil, nil, nil
		if spec.Type != corev1.ServiceTypeNodePort && len(spec.ExternalIPs) == 0 {
			spec.ExternalTrafficPolicy = ""
		}
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		spec.ClusterIP, spec.IPFamilyPolicy, spec.InternalTrafficPolicy = "", nil, nil
	}
}

func headless(spec *corev1.ServiceSpec) bool { return clusterIP(spec) == corev1.ClusterIPNone }

func clusterIP(spec *corev1.ServiceSpec) string {
	if spec.ClusterIP == "" && len(spec.ClusterIPs) > 0 {
		return spec.ClusterIPs[0]
	}
	return spec.ClusterIP
}

// readdressed reports whether the plan needs another cluster IP than the Service has.
func readdressed(planned, live *corev1.ServiceSpec) bool {
	switch {
	case planned.Type == corev1.ServiceTypeExternalName || live.Type == corev1.ServiceTypeExternalName:
		return false
	case clusterIP(planned) != "" && clusterIP(planned) != clusterIP(live):
		return true
	case len(planned.IPFamilies) > 0 && len(live.IPFamilies) > 0 && planned.IPFamilies[0] != live.IPFamilies[0]:
		return true
	}
	return headless(planned) != headless(live)
}

// reclassed reports whether the plan needs another class of load balancer.
func reclassed(planned *corev1.ServiceSpec, live *corev1.Service) bool {
	want, have := planned.LoadBalancerClass, live.Spec.LoadBalancerClass
	switch {
	case planned.Type != corev1.ServiceTypeLoadBalancer || live.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return false
	case want != nil:
		return have == nil || *have != *want
	}
	// A class that no manager owns came from a webhook, which would give it to the
	// replacement too, and so on for ever.
	return have != nil && slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		if entry.FieldsV1 == nil {
			return false
		}
		fields, _ := entry.FieldsV1.MarshalJSON()
		return bytes.Contains(fields, []byte(`"f:loadBalancerClass"`))
	})
}

// inNamespace turns the DNS name of a Service in one stage into that of its copy in
// another. It returns any other name as it is.
func inNamespace(name string, from, to *Stage) string {
	before, after, found := strings.Cut(name, "."+from.Namespace+".svc")
	if !found || after != "" && after[0] != '.' && after[0] != ':' {
		return name
	}
	return before + "." + to.Namespace + ".svc" + after
}
