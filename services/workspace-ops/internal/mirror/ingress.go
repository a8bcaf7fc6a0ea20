package mirror

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// aliasAnnotation lists further hosts that ingress-nginx serves an Ingress under.
const aliasAnnotation = "nginx.ingress.kubernetes.io/server-alias"

// Ingress controllers record in these what they made for the source.
var balancerAnnotations = []string{
	"ingress.kubernetes.io/backends", "ingress.kubernetes.io/url-map", "ingress.kubernetes.io/ssl-cert",
	"ingress.kubernetes.io/forwarding-rule", "ingress.kubernetes.io/https-forwarding-rule",
	"ingress.kubernetes.io/target-proxy", "ingress.kubernetes.io/https-target-proxy",
	"field.cattle.io/publicEndpoints",
}

// Ingresses are the [Rules] for Ingresses.
type Ingresses struct{ Plain }

// Kind implements [Rules].
func (Ingresses) Kind() v1alpha1.MirroredKind { return v1alpha1.KindIngress }

// New implements [Rules].
func (Ingresses) New() client.Object { return &networkingv1.Ingress{} }

// NewList implements [Rules].
func (Ingresses) NewList() client.ObjectList { return &networkingv1.IngressList{} }

// Takes takes none under Once, as iceberg copied none.
func (Ingresses) Takes(_ client.Object, hop Hop) (bool, *Objection) {
	return hop.To.Sync != v1alpha1.SyncOnce, nil
}

// Clean moves the hosts from one stage's domain to the other's.
func (Ingresses) Clean(planned client.Object, from, to *Stage) {
	ingress := planned.(*networkingv1.Ingress)
	ingress.Status = networkingv1.IngressStatus{}
	dropAnnotations(ingress, slices.Concat(dnsAnnotations, balancerAnnotations)...)
	for i, rule := range ingress.Spec.Rules {
		ingress.Spec.Rules[i].Host = inDomain(rule.Host, from, to)
	}
	for _, tls := range ingress.Spec.TLS {
		for i, host := range tls.Hosts {
			tls.Hosts[i] = inDomain(host, from, to)
		}
	}
	if hosts := aliases(ingress); len(hosts) > 0 {
		for i, host := range hosts {
			hosts[i] = inDomain(host, from, to)
		}
		ingress.Annotations[aliasAnnotation] = strings.Join(hosts, ",")
	}
	if vhost, set := ingress.Annotations[VhostAnnotation]; set {
		ingress.Annotations[VhostAnnotation] = inDomain(inNamespace(vhost, from, to), from, to)
	}
}

// Settle stops a copy that could take traffic meant for anyone else: hosts are shared
// by the whole cluster, and the ingress controller picks one of the claimants.
func (Ingresses) Settle(next *Copy, _ client.Object, to *Stage) *Objection {
	planned := next.Planned.(*networkingv1.Ingress)
	if why := checkHosts(planned, to); why != nil {
		return why
	}
	next.Exclusive = []string{"spec"}
	// An upstream-vhost that named the one backend follows an override of the backend.
	if was := vhostOf(next.Base.(*networkingv1.Ingress)); was != "" && planned.Annotations[VhostAnnotation] == was {
		setOrDelete(planned.Annotations, VhostAnnotation, vhostOf(planned))
	}
	return nil
}

func checkHosts(ingress *networkingv1.Ingress, to *Stage) *Objection {
	const optOut = "annotate the source " + v1alpha1.MirrorAnnotation + "=false"
	if to.Domain == "" {
		return objection("NoDomain", "environment %s has no domain for its hosts; give it one in the Workspace or its class, or %s", to.Name, optOut)
	}
	if ingress.Spec.DefaultBackend != nil {
		return objection("DefaultBackend", "spec.defaultBackend would answer for every host; remove it from the source or by an override, or %s", optOut)
	}
	hosts := aliases(ingress)
	for i, rule := range ingress.Spec.Rules {
		if rule.Host == "" {
			return objection("NoHost", "spec.rules[%d] has no host, so it would answer for every host; give it one in the source or by an override, or %s", i, optOut)
		}
		hosts = append(hosts, rule.Host)
	}
	for _, tls := range ingress.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	for _, host := range hosts {
		if !atOrUnder(host, to.Domain) {
			return objection("ForeignHost",
				"host %.253q is not at or under %s; put it under the domain of the source's environment, or replace it by an override", host, to.Domain)
		}
	}
	return nil
}

// aliases splits at spaces too, as nginx would.
func aliases(ingress *networkingv1.Ingress) []string {
	return strings.Fields(strings.ReplaceAll(ingress.Annotations[aliasAnnotation], ",", " "))
}

// atOrUnder goes by whole labels. A host that starts with a tilde is a pattern to
// nginx, and may match anything.
func atOrUnder(host, domain string) bool {
	return !strings.HasPrefix(host, "~") && (host == domain || strings.HasSuffix(host, "."+domain))
}

// inDomain turns a host of one stage into another's. It returns any other as it is.
func inDomain(host string, from, to *Stage) string {
	if from.Domain == "" || to.Domain == "" || !atOrUnder(host, from.Domain) {
		return host
	}
	return strings.TrimSuffix(host, from.Domain) + to.Domain
}
