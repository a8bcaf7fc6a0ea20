package proof

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/service"
	"quintet.dev/test/kit/proof"
)

func manifest[T client.Object](spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: yt, namespace: ns}, spec: {%s}}", ytv1.GroupVersion, reflect.TypeFor[T]().Elem().Name(), spec)
}

const (
	tls     = `nativeTransport: {tlsSecret: {name: server}, tlsClientSecret: {name: client}},`
	loggers = `loggers: [{name: text, categoriesFilter: {type: include, values: [Bus]}}],
		structuredLoggers: [{name: events, categoriesFilter: {type: include, values: [Access]}}],`
	cri = `jobEnvironment: {cri: {}}, jobProxyLogManager: {mode: per_job_directory},
		jobProxyLoggers: [{name: text, categoriesFilter: {type: include, values: [Bus]}}],`
	twoMounts = "[{name: data, mountPath: /data}, {name: data, mountPath: /more}]"
)

// servers returns a group's fields, with a location of each type given. The check edits the first.
func servers(locationTypes ...string) string {
	locations := ""
	for _, kind := range append(locationTypes, "Logs") {
		locations += fmt.Sprintf("{locationType: %s, path: /data/%[1]s},", kind)
	}
	return `instanceCount: 3, affinity: {podAntiAffinity: {}}, locations: [` + locations + `],
		volumeMounts: [{name: data, mountPath: /data}], volumeClaimTemplates: [{metadata: {name: data}}],`
}

var (
	cell      = servers("MasterChangelogs", "MasterSnapshots")
	dataNodes = servers("ChunkStore")
	execNodes = servers("ChunkCache", "Slots", "ImageCache", "JobProxyLogs")
)

// withParts returns the least cluster, with some fields of its spec set: a name, then its value.
func withParts(parts ...string) string {
	spec := map[string]string{
		"coreImage": `"core:1"`, "httpProxies": "[{}]",
		"primaryMasters": "{cellTag: 1," + cell + "}",
	}
	for i := 0; i < len(parts); i += 2 {
		spec[parts[i]] = parts[i+1]
	}
	text := ""
	for name, value := range spec {
		text += name + ": " + value + ","
	}
	return manifest[*ytv1.Ytsaurus](text)
}

// planOf renders an object with what it names.
func planOf[T client.Object](beside ...client.Object) func(T) (any, []string, error) {
	overrides := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "overrides"}, Data: map[string]string{}}
	for _, server := range []string{"master", "data-node", "exec-node", "tablet-node", "offshore-data-gateway"} {
		overrides.Data["ytserver-"+server+".yson"] = "{a=1}"
	}
	return func(object T) (any, []string, error) {
		made, err := service.Render(append([]client.Object{object, overrides}, beside...))
		return made.Objects, made.Warnings, err
	}
}

// planCluster adds what no object shows: the calls over HTTP, how many pods are awaited, and which
// groups an update would take, and how.
func planCluster(yt *ytv1.Ytsaurus) (any, []string, error) {
	objects, warnings, err := planOf[*ytv1.Ytsaurus]()(yt)
	if err != nil {
		return nil, nil, err
	}
	all := []any{objects}
	var groups []layout.Group
	for _, part := range component.All(layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}) {
		for _, task := range slices.Concat(part.Before, part.Then) {
			if setup, ok := task.(component.Setup); ok {
				all = append(all, setup.Calls.Digest())
			}
		}
		if part.Server != nil {
			_, awaited := plan.PodsReady(part, nil)
			all, groups = append(all, awaited), append(groups, part.Group)
		}
	}
	admitted, _ := strategy.Admit(groups)
	for _, g := range admitted {
		all = append(all, g.Title(), strategy.For(g))
	}
	return all, warnings, nil
}

// remembered plans each spec once. The check asks for a base again with nearly every field.
func remembered[T client.Object](planner func(T) (any, []string, error)) func(T) (any, []string, error) {
	type outcome struct {
		digest   [sha256.Size]byte
		warnings []string
		err      error
	}
	outcomes, calls := map[string]outcome{}, map[string]int{}
	return func(object T) (any, []string, error) {
		key, err := json.Marshal(object)
		if err != nil {
			return nil, nil, err
		}
		// The first two calls are compared with each other.
		if calls[string(key)]++; calls[string(key)] <= 2 {
			made, warnings, err := planner(object)
			encoded, encodingErr := json.Marshal(made)
			outcomes[string(key)] = outcome{sha256.Sum256(encoded), warnings, errors.Join(err, encodingErr)}
		}
		o := outcomes[string(key)]
		return o.digest, o.warnings, o.err
	}
}

func crd(plural string) string {
	return "../../../../deploy/crds/cluster.ytsaurus.tech_" + plural + ".yaml"
}

func TestFieldsOfYtsaurus(t *testing.T) {
	t.Parallel()
	values := map[string][]string{"spec.configOverrides": {"{name: overrides}"}}
	within := map[string][]string{}
	// group gives a group's fields two bases: a plain one, and one with what some fields need beside them.
	group := func(name, shape, plain, rich string, others ...string) {
		within["spec."+name] = []string{
			withParts(append([]string{name, fmt.Sprintf(shape, plain)}, others...)...),
			withParts(append([]string{name, fmt.Sprintf(shape, plain+tls+loggers+rich),
				"timbertruck", "{image: logs}", "clusterFeatures", "{httpProxyHaveChytAddress: true}"}, others...)...),
		}
		if shape == "[{%s}]" {
			name += "[]"
		}
		values["spec."+name+".volumeMounts"] = []string{twoMounts}
	}
	const one, list = "{%s}", "[{%s}]"
	const sidecars = "hydraPersistenceUploader: {image: uploader}, timbertruck: {image: own},"
	group("primaryMasters", one, "cellTag: 1,"+cell, sidecars)
	group("secondaryMasters", list, "cellTag: 2,"+cell, sidecars)
	group("httpProxies", list, servers(), "transport: {httpsSecret: {name: https}},")
	group("rpcProxies", list, servers(), "serviceType: NodePort, transport: {tlsSecret: {name: rpc}},")
	group("tcpProxies", list, servers(), "serviceType: NodePort,")
	group("kafkaProxies", list, servers(), "")
	group("dataNodes", list, dataNodes, "")
	group("execNodes", list, execNodes, cri)
	group("tabletNodes", list, servers(), "")
	group("queryTrackers", one, servers(), "", "tabletNodes", "[{}]", "schedulers", "{}", "controllerAgents", "{}")
	group("queueAgents", one, servers(), "", "tabletNodes", "[{}]")
	for _, name := range []string{"discovery", "masterCaches", "cypressProxies", "schedulers", "controllerAgents", "yqlAgents", "bundleController", "tabletBalancers"} {
		group(name, one, servers(), "")
	}
	// These have no TLS server of the native kind, and a client heeds tlsRequired only if it is insecure.
	for _, name := range []string{"rpcProxies", "tcpProxies", "kafkaProxies"} {
		within["spec."+name+".nativeTransport.tlsRequired"] = []string{withParts(name, "[{nativeTransport: {tlsSecret: {name: server}, tlsInsecure: true}}]")}
	}
	within["spec.updatePlan"] = []string{
		withParts("updatePlan", "[{component: {type: Master}}]"), withParts("updatePlan", "[{class: Everything, concurrency: 0}]"),
	}
	within["spec.ui"] = []string{withParts("ui", "{image: ui, instanceCount: 1}")}
	within["spec.strawberry"] = []string{withParts("strawberry", "{image: strawberry}", "schedulers", "{}", "controllerAgents", "{}")}
	within["spec.bootstrap"] = []string{withParts("tabletNodes", "[{}]")}

	proof.Fields[*ytv1.Ytsaurus]{
		CRD: crd("ytsaurus"), Plan: remembered(planCluster), Values: values, Within: within,
		Bases: []string{
			withParts("nativeTransport", "{tlsSecret: {name: server}, tlsClientSecret: {name: client}}"),
			withParts("useIpv6", "true", "rpcProxies", "[{}]", "ui", "{}", "uiImage", "ui", "timbertruck", "{image: logs}",
				"execNodes", "[{"+execNodes+cri+loggers+"}, {name: plain,"+execNodes+"}]",
				"discovery", "{"+servers()+"structuredLoggers: [{name: events, category: Access, enableDelivery: true}]}"),
		},
	}.Test(t)
}

func remoteFields[T client.Object](t *testing.T, plural, plain, rich string) {
	cluster := &ytv1.RemoteYtsaurus{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "there"}, Spec: ytv1.RemoteYtsaurusSpec{CellTag: 1, HostAddresses: []string{"master"}}}
	plain += `coreImage: "core:1", remoteClusterSpec: {name: there},`
	t.Run(plural, proof.Fields[T]{
		CRD: crd(plural),
		Plan: remembered(func(object T) (any, []string, error) {
			// With a UID it owns what it makes, so a second pass goes on to wait for the pods.
			object.SetUID("uid")
			objects, warnings, err := planOf[T](cluster)(object)
			made, _ := objects.([]client.Object)
			awaited := remote.Group(object, remote.Observed{Cluster: cluster, Objects: made}, layout.DefaultDomain).Blocker
			return []any{objects, fmt.Sprint(awaited)}, warnings, err
		}),
		Bases:  []string{manifest[T](plain), manifest[T](plain + tls + loggers + rich + "useIpv6: true")},
		Values: map[string][]string{"spec.volumeMounts": {twoMounts}, "spec.configOverrides": {"{name: overrides}"}},
	}.Test)
}

func releaseFields[T client.Object](t *testing.T, plural string) {
	t.Run(plural, proof.Fields[T]{
		CRD: crd(plural), Bases: []string{manifest[T](`image: "release:1", ytsaurus: {name: yt}`)},
		Plan: planOf[T](fixture.Edited(`{strawberry: {image: s}, schedulers: {}, controllerAgents: {}}`)),
	}.Test)
}

func TestFieldsOfOtherKinds(t *testing.T) {
	t.Parallel()
	releaseFields[*ytv1.Chyt](t, "chyts")
	releaseFields[*ytv1.Spyt](t, "spyts")
	remoteFields[*ytv1.RemoteDataNodes](t, "remotedatanodes", dataNodes, "")
	remoteFields[*ytv1.RemoteExecNodes](t, "remoteexecnodes", execNodes, cri)
	remoteFields[*ytv1.RemoteTabletNodes](t, "remotetabletnodes", servers(), "")
	remoteFields[*ytv1.OffshoreDataGateways](t, "offshoredatagateways", servers(), "")

	// A RemoteYtsaurus has its effect on the groups that name it.
	nodes := &ytv1.RemoteTabletNodes{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "nodes"}}
	nodes.Spec.CoreImage, nodes.Spec.RemoteClusterSpec = "core:1", &corev1.LocalObjectReference{Name: "yt"}
	t.Run("remoteytsaurus", proof.Fields[*ytv1.RemoteYtsaurus]{
		CRD: crd("remoteytsaurus"), Plan: planOf[*ytv1.RemoteYtsaurus](nodes),
		Bases: []string{
			manifest[*ytv1.RemoteYtsaurus](`cellTag: 1, hostAddresses: [a]`),
			manifest[*ytv1.RemoteYtsaurus](`primaryMaster: {cellTag: 1, hostAddresses: [a]}, secondaryMasters: [{cellTag: 2, hostAddresses: [b]}]`),
		},
	}.Test)
}
