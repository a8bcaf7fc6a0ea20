package mirror_test

import (
	"testing"

	"quintet.dev/services/workspace-ops/internal/mirror"
)

func TestServices(t *testing.T) {
	spec := func(fields string) string { return "spec: {selector: {app: cart}, " + fields + "}" }
	live := func(fields string) string { return "metadata: {annotations: {" + ours + "}}, " + spec(fields) }
	alias := func(name string) string { return "spec: {type: ExternalName, externalName: " + name + "}" }
	const balancer = "type: LoadBalancer, externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: true, "
	ruleCases{
		"clears every address and node port": {
			source: `metadata: {annotations: {note: kept, external-dns.alpha.kubernetes.io/hostname: a.io, metallb.io/loadBalancerIPs: 192.0.2.1}},
				status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}, ` +
				spec(balancer+`clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], externalIPs: [192.0.2.2], loadBalancerIP: 192.0.2.1,
				healthCheckNodePort: 30001, sessionAffinity: ClientIP, ports: [{port: 80, nodePort: 30000}]`),
			does: "create", planned: "metadata: {annotations: {note: kept}}, " + spec(balancer+"sessionAffinity: ClientIP, ports: [{port: 80}]"),
		},
		"stays headless":                {source: spec("clusterIP: None, clusterIPs: [None]"), does: "create", planned: spec("clusterIP: None")},
		"also if only the list says so": {source: spec("clusterIPs: [None]"), does: "create", planned: spec("clusterIP: None")},
		"drops the policy with the external IPs": {
			source: spec("externalIPs: [192.0.2.2], externalTrafficPolicy: Cluster"), does: "create", planned: spec(""),
		},
		"takes a node port from an override": {
			source: spec("type: NodePort, ports: [{port: 80, nodePort: 30000}]"), override: "spec: {ports: [{port: 80, nodePort: 30001}]}",
			does: "create", planned: spec("type: NodePort, ports: [{port: 80, nodePort: 30001}]"),
		},
		"needs no more of an override than the type": {
			source: spec(balancer + "loadBalancerClass: a, loadBalancerSourceRanges: [10.0.0.0/8]"), override: "spec: {type: ClusterIP}",
			does: "create", planned: spec("type: ClusterIP"),
		},
		"skips one with no selector": {source: "spec: {ports: [{port: 80}]}"},
		"goes under Once":            {source: spec(""), prod: copyingOnce, does: "create"},

		"points an alias into its own namespace": {
			source: alias("db.shop-dev.svc.cluster.local"), via: asItIs, does: "create", planned: alias("db.shop-prod.svc.cluster.local"),
		},
		"also by its short name":           {source: alias("db.shop-dev.svc"), does: "create", planned: alias("db.shop-prod.svc")},
		"leaves another namespace's alias": {source: alias("db.my-shop-dev.svc"), does: "create", planned: alias("db.my-shop-dev.svc")},
		"leaves a name that only looks so": {source: alias("db.shop-dev.svcs.io"), does: "create", planned: alias("db.shop-dev.svcs.io")},

		"keeps the address that it was given": {source: spec("clusterIP: 10.0.0.1"), live: live("clusterIP: 10.0.0.2"), does: "update"},
		"is replaced to become headless":      {source: spec("clusterIP: None"), live: live("clusterIP: 10.0.0.2"), does: "replace"},
		"and to get an address":               {source: spec(""), live: live("clusterIP: None"), does: "replace"},
		"and for an override's address": {
			source: spec(""), live: live("clusterIP: 10.0.0.2"), override: "spec: {clusterIP: 10.0.0.3}", does: "replace",
		},
		"and for its family":          {source: spec(""), live: live("ipFamilies: [IPv4]"), override: "spec: {ipFamilies: [IPv6]}", does: "replace"},
		"but not to become an alias":  {source: alias("a.io"), live: live("clusterIP: None"), does: "update"},
		"is replaced for a new class": {source: spec(balancer + "loadBalancerClass: a"), live: live(balancer + "loadBalancerClass: b"), does: "replace"},
		"and to lose the source's class": {
			source: spec(balancer), does: "replace",
			live: "metadata: {annotations: {" + ours + "}, managedFields: [{fieldsV1: {'f:spec': {'f:loadBalancerClass': {}}}}]}, " +
				spec(balancer+"loadBalancerClass: b"),
		},
		"but not to lose a webhook's": {source: spec(balancer), live: live(balancer + "loadBalancerClass: b"), does: "update"},
		"never replaces a stranger":   {source: spec("clusterIP: None"), live: spec("clusterIP: 10.0.0.2"), does: "Conflict"},
	}.test(t, mirror.Services{})
}
