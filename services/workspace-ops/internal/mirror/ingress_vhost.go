package mirror

import (
	"maps"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
)

// VhostAnnotation has ingress-nginx send another Host header to the backend, which a
// service mesh needs in order to route the request.
const VhostAnnotation = "nginx.ingress.kubernetes.io/upstream-vhost"

// WithVhost returns the annotations that an Ingress should have, given its class's
// upstreamVhost. Only a value that our own annotation repeats is ours to change.
func WithVhost(ingress *networkingv1.Ingress, enabled bool) map[string]string {
	annotations := map[string]string{}
	maps.Copy(annotations, ingress.Annotations)
	if value, set := annotations[VhostAnnotation]; set && (value == "" || value != annotations[v1alpha1.UpstreamVhostAnnotation]) {
		delete(annotations, v1alpha1.UpstreamVhostAnnotation)
		return annotations
	}
	vhost := ""
	if enabled {
		vhost = vhostOf(ingress)
	}
	setOrDelete(annotations, VhostAnnotation, vhost)
	setOrDelete(annotations, v1alpha1.UpstreamVhostAnnotation, vhost)
	return annotations
}

// vhostOf returns the DNS name of an Ingress's backend Service, or "" unless there is
// exactly one: the annotation holds for all its paths.
func vhostOf(ingress *networkingv1.Ingress) string {
	services := sets.New[string]()
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			services.Insert(backend.Service.Name)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			add(&path.Backend)
		}
	}
	if services.Len() != 1 {
		return ""
	}
	return services.UnsortedList()[0] + "." + ingress.Namespace + ".svc.cluster.local"
}

func setOrDelete(entries map[string]string, key, value string) {
	if value == "" {
		delete(entries, key)
	} else {
		entries[key] = value
	}
}
