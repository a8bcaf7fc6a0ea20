package mirror_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

func routes(host string, services ...string) string {
	var paths []string
	for _, service := range services {
		paths = append(paths, "{backend: {service: {name: "+service+"}}}")
	}
	return "spec: {rules: [{host: '" + host + "', http: {paths: [" + strings.Join(paths, ", ") + "]}}]}"
}

func nginx(key, value string) string {
	return "metadata: {annotations: {nginx.ingress.kubernetes.io/" + key + ": '" + value + "'}}, "
}

func inDomain(domain string) func(*mirror.Stage) { return func(s *mirror.Stage) { s.Domain = domain } }

func TestIngresses(t *testing.T) {
	dev, prod := routes("dev.shop.io", "cart"), routes("prod.shop.io", "cart")
	devVhost := nginx("upstream-vhost", "cart.shop-dev.svc.cluster.local")
	ruleCases{
		"moves the hosts of rules and certificates": {
			source: `metadata: {annotations: {external-dns.alpha.kubernetes.io/target: a.io}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}},
				spec: {ingressClassName: a, rules: [{host: dev.shop.io}, {host: a.b.dev.shop.io}], tls: [{hosts: ['*.dev.shop.io'], secretName: tls}]}`,
			via: asItIs, does: "create",
			planned: "spec: {ingressClassName: a, rules: [{host: prod.shop.io}, {host: a.b.prod.shop.io}], tls: [{hosts: ['*.prod.shop.io'], secretName: tls}]}",
		},
		"moves them up to a domain above": {
			source: routes("cart.dev.shop.io", "cart"), prod: inDomain("shop.io"), does: "create", planned: routes("cart.shop.io", "cart"),
		},
		"moves aliases": {
			source: nginx("server-alias", "a.dev.shop.io, b.dev.shop.io") + dev,
			does:   "create", planned: nginx("server-alias", "a.prod.shop.io,b.prod.shop.io") + prod,
		},
		"takes a host from an override": {source: routes("localhost", "cart"), override: prod, does: "create", planned: prod},
		"needs a domain":                {source: dev, prod: inDomain(""), does: "NoDomain"},
		"needs one upstream too":        {source: dev, dev: inDomain(""), does: "ForeignHost"},
		"does not go under Once":        {source: dev, prod: copyingOnce},

		"points upstream-vhost at its own Service": {
			source: devVhost + dev, via: asItIs, does: "create", planned: nginx("upstream-vhost", "cart.shop-prod.svc.cluster.local") + prod,
		},
		"and at an override's": {
			source: devVhost + dev, override: routes("prod.shop.io", "web"),
			does: "create", planned: nginx("upstream-vhost", "web.shop-prod.svc.cluster.local") + routes("prod.shop.io", "web"),
		},
		"and at none of two": {
			source: devVhost + dev, override: routes("prod.shop.io", "cart", "web"), does: "create", planned: routes("prod.shop.io", "cart", "web"),
		},
		"takes an override's upstream-vhost": {
			source: devVhost + dev, override: nginx("upstream-vhost", "a.io"), does: "create", planned: nginx("upstream-vhost", "a.io") + prod,
		},
		"keeps a user's": {source: nginx("upstream-vhost", "a.io") + dev, does: "create", planned: nginx("upstream-vhost", "a.io") + prod},
	}.test(t, mirror.Ingresses{})
}

func TestACopiedIngressTakesNobodyElsesTraffic(t *testing.T) {
	dev := routes("dev.shop.io", "cart")
	ruleCases{
		"by another team's host":       {source: routes("prod.bank.io", "cart"), does: "ForeignHost"},
		"by a part of a label":         {source: routes("mydev.shop.io", "cart"), does: "ForeignHost"},
		"by one of its own domain":     {source: routes("myprod.shop.io", "cart"), does: "ForeignHost"},
		"by its domain as a prefix":    {source: routes("dev.shop.io.bank.io", "cart"), does: "ForeignHost"},
		"by a wildcard above it":       {source: routes("*.shop.io", "cart"), does: "ForeignHost"},
		"by a certificate's host":      {source: "spec: {rules: [{host: dev.shop.io}], tls: [{hosts: [bank.io]}]}", does: "ForeignHost"},
		"by an alias":                  {source: nginx("server-alias", "bank.io a.dev.shop.io") + dev, does: "ForeignHost"},
		"by a pattern":                 {source: nginx("server-alias", "~.*|.dev.shop.io") + dev, does: "ForeignHost"},
		"by an override":               {source: dev, override: dev, does: "ForeignHost"},
		"by no host":                   {source: routes("", "cart"), does: "NoHost"},
		"by a default backend":         {source: "spec: {defaultBackend: {service: {name: cart}}}", does: "DefaultBackend"},
		"and the old copy stays as is": {source: routes("bank.io", "cart"), live: "metadata: {annotations: {" + ours + "}}", does: "ForeignHost"},
	}.test(t, mirror.Ingresses{})
}

func TestWithVhost(t *testing.T) {
	const cart = "cart.shop-dev.svc.cluster.local"
	given := func(value string) map[string]string {
		return map[string]string{mirror.VhostAnnotation: value, v1alpha1.UpstreamVhostAnnotation: value}
	}
	users := func(value string) map[string]string { return map[string]string{mirror.VhostAnnotation: value} }
	edited := map[string]string{mirror.VhostAnnotation: "a.io", v1alpha1.UpstreamVhostAnnotation: cart}
	none := map[string]string{}
	for name, tc := range map[string]struct {
		spec      string
		off       bool
		has, want map[string]string
	}{
		"names the one Service":            {spec: routes("a.io", "cart", "cart"), want: given(cart)},
		"or the default backend":           {spec: "spec: {defaultBackend: {service: {name: cart}}}", want: given(cart)},
		"follows a change of backend":      {spec: routes("a.io", "cart"), has: given("old"), want: given(cart)},
		"goes when there are two":          {spec: routes("a.io", "cart", "web"), has: given(cart), want: none},
		"goes when the class stops asking": {spec: routes("a.io", "cart"), off: true, has: given(cart), want: none},
		"leaves a user's value":            {spec: routes("a.io", "cart"), has: users("a.io"), want: users("a.io")},
		"even an empty one":                {spec: routes("a.io", "cart"), has: users(""), want: users("")},
		"even one that looks like ours":    {spec: routes("a.io", "web"), off: true, has: users(cart), want: users(cart)},
		"gives way to an edit":             {spec: routes("a.io", "cart"), has: edited, want: users("a.io")},
		"takes an Ingress with no rules":   {spec: "spec: {}", want: none},
		"or no paths, or no Service":       {spec: "spec: {rules: [{host: a.io}], defaultBackend: {resource: {name: a}}}", want: none},
	} {
		t.Run(name, func(t *testing.T) {
			ingress := parse(mirror.Ingresses{}, "shop-dev", tc.spec).(*networkingv1.Ingress)
			ingress.Annotations = tc.has
			NewWithT(t).Expect(mirror.WithVhost(ingress, !tc.off)).To(Equal(tc.want))
		})
	}
}
