package proof

import (
	"fmt"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/unbuilt"
	"quintet.dev/services/ytsaurus/service"
	"quintet.dev/shared/render"
	"quintet.dev/test/kit/proof"
)

func crd(plural string) string {
	return "../../../../deploy/crds/cluster.ytsaurus.tech_" + plural + ".yaml"
}

func manifest(kind, spec string) string {
	return fmt.Sprintf("{apiVersion: cluster.ytsaurus.tech/v1, kind: %s, metadata: {name: yt, namespace: ns}, spec: {%s}}", kind, spec)
}

// base has every group that is built, each with the given fields.
func base(common, group, proxy string) string {
	group += `instanceCount: 3, affinity: {podAntiAffinity: {}},
		locations: [{locationType: Logs, path: /data/logs}, {locationType: MasterChangelogs, path: /data/c}, {locationType: MasterSnapshots, path: /data/s}],
		volumeMounts: [{name: data, mountPath: /data}], volumeClaimTemplates: [{metadata: {name: data}}]`
	return manifest("Ytsaurus", fmt.Sprintf(`coreImage: "core:1", %[1]s
		primaryMasters: {cellTag: 1, %[2]s}, secondaryMasters: [{cellTag: 2, %[2]s}], discovery: {%[2]s}, httpProxies: [{%[3]s %[2]s}]`,
		common, group, proxy))
}

const (
	tls     = `nativeTransport: {tlsSecret: {name: server}, tlsClientSecret: {name: client}},`
	loggers = `loggers: [{name: text, categoriesFilter: {type: include, values: [Bus]}}],
		structuredLoggers: [{name: events, categoriesFilter: {type: include, values: [Access]}}],`
)

// planCluster returns a cluster's objects, and what is reported while they have no pods.
func planCluster(yt *ytv1.Ytsaurus) (any, []string, error) {
	// Most fields end here, and rendering a cluster for each would take a minute.
	if warnings := unbuilt.Warnings(yt); len(warnings) > 0 {
		return nil, warnings, nil
	}
	made, err := service.Render([]client.Object{yt})
	if err != nil || len(made.Objects) == 0 {
		return nil, made.Warnings, err
	}
	seen := plan.Observed{StatefulSets: map[string]*appsv1.StatefulSet{}}
	for _, set := range render.OfType[*appsv1.StatefulSet](made.Objects) {
		seen.StatefulSets[set.Name] = set
	}
	next, err := plan.Cluster(layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}, seen)
	var reported []metav1.Condition
	for _, step := range next.Steps {
		reported = append(reported, step.Conditions...)
	}
	return []any{made.Objects, reported}, made.Warnings, err
}

func unbuiltKind[T client.Object](t *testing.T, plural string) {
	kind := reflect.TypeFor[T]().Elem().Name()
	t.Run(kind, proof.Fields[T]{
		CRD: crd(plural), Bases: []string{manifest(kind, "")},
		Plan: func(object T) (any, []string, error) {
			made, err := service.Render([]client.Object{object})
			return made.Objects, made.Warnings, err
		},
	}.Test)
}

func TestFields(t *testing.T) {
	values := map[string][]string{}
	for _, group := range []string{"primaryMasters", "secondaryMasters[]", "discovery", "httpProxies[]"} {
		values["spec."+group+".volumeMounts"] = []string{"[{name: data, mountPath: /data}, {name: data, mountPath: /more}]"}
	}
	t.Run("Ytsaurus", proof.Fields[*ytv1.Ytsaurus]{
		CRD: crd("ytsaurus"), Plan: planCluster, Values: values,
		Bases: []string{
			base(tls, "", ""),
			base("useIpv6: true, clusterFeatures: {httpProxyHaveChytAddress: true},", tls+loggers, "transport: {httpsSecret: {name: https}},"),
		},
	}.Test)
	unbuiltKind[*ytv1.Chyt](t, "chyts")
	unbuiltKind[*ytv1.Spyt](t, "spyts")
	unbuiltKind[*ytv1.RemoteYtsaurus](t, "remoteytsaurus")
	unbuiltKind[*ytv1.RemoteDataNodes](t, "remotedatanodes")
	unbuiltKind[*ytv1.RemoteExecNodes](t, "remoteexecnodes")
	unbuiltKind[*ytv1.RemoteTabletNodes](t, "remotetabletnodes")
	unbuiltKind[*ytv1.OffshoreDataGateways](t, "offshoredatagateways")
}
