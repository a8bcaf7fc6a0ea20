package proof

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/owner"
	"quintet.dev/test/kit/proof"
)

func crd(plural string) string {
	return "../../../../deploy/crds/apps.openyurt.io_" + plural + ".yaml"
}

func TestFields(t *testing.T) {
	t.Run("NodePool", proof.Fields[*v1beta1.NodePool]{
		CRD:    crd("nodepools"),
		Bases:  []string{`{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: leeds}, spec: {}}`},
		Values: poolValues,
		Plan:   planPool,
	}.Test)

	daemons := proof.Fields[*v1alpha1.YurtAppDaemon]{CRD: crd("yurtappdaemons"), Values: map[string][]string{
		"spec.selector":         {"{matchLabels: {app: till, team: a}}"},
		"spec.nodepoolSelector": {"{matchLabels: {tier: depot}}"},
	}, Plan: planDaemon}
	for _, name := range []string{"deploymentTemplate", "statefulSetTemplate"} {
		const spec = "template: {metadata: {labels: {app: till, team: a}}, spec: {containers: [{name: main, image: till}]}}"
		daemons.Bases = append(daemons.Bases, fmt.Sprintf(`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppDaemon,
 metadata: {name: till, namespace: shop, uid: u1}, spec: {selector: {matchLabels: {app: till}}, nodepoolSelector: {},
 workloadTemplate: {%s: {metadata: {labels: {app: till, team: a}}, spec: {%s}}}}}`, name, spec))
		daemons.Values["spec.workloadTemplate."+name+".metadata"] = []string{"{labels: {app: till, team: b}}"}
		daemons.Values["spec.workloadTemplate."+name+".spec"] = []string{"{replicas: 2, " + spec + "}"}
	}
	t.Run("YurtAppDaemon", daemons.Test)

	t.Run("YurtAppSet", setFields().Test)
	t.Run("YurtAppSet v1alpha1", alphaSetFields().Test)
	t.Run("YurtAppOverrider", overriderFields().Test)
	t.Run("NodePool v1alpha1", proof.Fields[*v1alpha1.NodePool]{
		CRD:    crd("nodepools"),
		Bases:  []string{`{apiVersion: apps.openyurt.io/v1alpha1, kind: NodePool, metadata: {name: leeds}, spec: {}}`},
		Values: poolValues,
		Plan: func(alpha *v1alpha1.NodePool) (any, []string, error) {
			var p v1beta1.NodePool
			convert.PoolUp(alpha, &p)
			return planPool(&p)
		},
	}.Test)
}

// Made-up values would count only by being refused.
var poolValues = map[string][]string{"spec.type": {"Cloud"}, "spec.taints": {"[{key: store, effect: NoSchedule}]"}}

const (
	cachePod  = "template: {metadata: {labels: {app: cache, team: a}}, spec: {initContainers: [{name: init, image: a}], containers: [{name: main, image: a}]}}"
	cacheSpec = "replicas: 9, selector: {matchLabels: {app: cache}}, " + cachePod
	somePatch = "patches: [{operation: add, path: /spec/minReadySeconds, value: 5}]"
)

// withTemplates adds a base for each kind of workload, which base has in place of %s.
func withTemplates[T client.Object](f proof.Fields[T], path, spec, base string) proof.Fields[T] {
	for _, kind := range workload.Kinds {
		f.Bases = append(f.Bases, fmt.Sprintf(base, "workloadTemplate: {"+kind.Field+": {spec: {"+spec+"}}}"))
		f.Values[path+"."+kind.Field+".metadata"] = []string{"{labels: {team: b}}"}
		f.Values[path+"."+kind.Field+".spec"] = []string{"{revisionHistoryLimit: 2, " + spec + "}"}
	}
	return f
}

func setFields() proof.Fields[*v1beta1.YurtAppSet] {
	const tweak = "spec.workload.workloadTweaks[]."
	f := withTemplates(proof.Fields[*v1beta1.YurtAppSet]{CRD: crd("yurtappsets"), Plan: planSet, Values: map[string][]string{
		"spec.nodepoolSelector":                 {"{}"},
		tweak + "nodepoolSelector":              {"{}"},
		"spec.pools":                            {"[york]"},
		tweak + "tweaks.containerImages[].name": {"init"},
		tweak + "tweaks.patches[].path":         {"/spec/revisionHistoryLimit"},
		tweak + "tweaks.patches[].value":        {"6"},
	}}, "spec.workload.workloadTemplate", cacheSpec, `{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet,
 metadata: {name: cache, namespace: shop, uid: u1}, spec: {pools: [leeds], workload: {%s, workloadTweaks: [
  {pools: [leeds], tweaks: {containerImages: [{name: main, targetImage: b}], `+somePatch+`}}]}}}`)
	// A tweak's own choice of pools shows only where the set has others.
	f.Bases = append(f.Bases, strings.Replace(f.Bases[0], "[leeds]", "[leeds, york]", 1))
	return f
}

func alphaSetFields() proof.Fields[*v1alpha1.YurtAppSet] {
	const entry = "spec.topology.pools[]."
	return withTemplates(proof.Fields[*v1alpha1.YurtAppSet]{CRD: crd("yurtappsets"), Values: map[string][]string{
		"spec.selector": {"{matchLabels: {team: a}}"},
		entry + "name":  {"york"},
		entry + "patch": {"{spec: {minReadySeconds: 5}}"},
	}, Plan: func(alpha *v1alpha1.YurtAppSet) (any, []string, error) {
		var set v1beta1.YurtAppSet
		convert.SetUp(alpha, &set)
		return planSet(&set)
	}}, "spec.workloadTemplate", cachePod, `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppSet,
 metadata: {name: cache, namespace: shop, uid: u1}, spec: {selector: {matchLabels: {app: cache}}, %s, topology: {pools: [{name: leeds, replicas: 9}]}}}`)
}

func overriderFields() proof.Fields[*v1alpha1.YurtAppOverrider] {
	subject := &v1beta1.YurtAppSet{}
	err := yaml.UnmarshalStrict([]byte(`{metadata: {name: cache, namespace: shop, uid: u1},
 spec: {pools: [leeds], workload: {workloadTemplate: {deploymentTemplate: {spec: {`+cacheSpec+`}}}}}}`), subject)
	return proof.Fields[*v1alpha1.YurtAppOverrider]{
		CRD: crd("yurtappoverriders"),
		Bases: []string{`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: big, namespace: shop},
 subject: {kind: YurtAppSet, name: cache}, entries: [{pools: [leeds], items: [{image: {containerName: main, imageClaim: b}}], ` + somePatch + `}]}`},
		Values: map[string][]string{
			"subject.kind":                          {"YurtAppDaemon"},
			"entries[].items[].image.containerName": {"init"},
			"entries[].patches[].path":              {"/spec/revisionHistoryLimit"},
			"entries[].patches[].value":             {"6"},
		},
		Plan: func(o *v1alpha1.YurtAppOverrider) (any, []string, error) {
			app, errs := admit.Set(subject, nil)
			if err := errors.Join(err, append(errs, admit.Overrider(o, nil, nil)...).ToAggregate()); err != nil {
				return nil, nil, err
			}
			effects, err := planApp(app, *o)
			return effects, admit.OverriderWarnings(o, app), err
		},
	}
}

// planPool returns the labels that apps select on, and what becomes of a member.
func planPool(p *v1beta1.NodePool) (any, []string, error) {
	admit.DefaultPool(p)
	if errs := admit.Pool(p, nil); len(errs) > 0 {
		return nil, nil, errs.ToAggregate()
	}
	member := pool.Node(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1beta1.NodePoolLabel: p.Name}}}, p, true)
	// This is a copy of the spec, which would make its fields count by itself.
	delete(member.Annotations, v1beta1.PreviousAttributesAnnotation)
	return []any{pool.Labels(p), member}, admit.PoolWarnings(p), nil
}

func planDaemon(daemon *v1alpha1.YurtAppDaemon) (any, []string, error) {
	admit.DefaultDaemon(daemon, nil)
	return planAdmitted(admit.Daemon(daemon, nil))
}

func planSet(set *v1beta1.YurtAppSet) (any, []string, error) {
	admit.DefaultSet(set)
	return planAdmitted(admit.Set(set, nil))
}

func planAdmitted(app *plan.App, errs field.ErrorList) (any, []string, error) {
	if len(errs) > 0 {
		return nil, nil, errs.ToAggregate()
	}
	effects, err := planApp(app)
	return effects, admit.Warnings(app), err
}

// planApp returns the workloads for three pools, and which of two old revisions go.
func planApp(app *plan.App, overriders ...v1alpha1.YurtAppOverrider) (any, error) {
	seen := plan.Seen{Overriders: overriders}
	for _, name := range []string{"bath", "leeds", "york"} {
		seen.Pools = append(seen.Pools, v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for i, name := range []string{"older", "old"} {
		seen.Revisions = append(seen.Revisions, appsv1.ControllerRevision{Revision: int64(i + 1), ObjectMeta: metav1.ObjectMeta{
			Name: name, OwnerReferences: owner.Reference(app.Object, v1alpha1.GroupVersion.WithKind(app.Kind())),
		}})
	}
	next := app.Plan(seen)
	effects := []any{next.Expired}
	for _, step := range next.Steps {
		if step.Err != nil {
			return nil, step.Err
		}
		// These hash the template, which would make its fields count by themselves.
		delete(step.Want.GetLabels(), v1beta1.RevisionLabel)
		delete(step.Want.Pod().Labels, v1beta1.RevisionLabel)
		maps.DeleteFunc(step.Want.GetAnnotations(), func(key, _ string) bool { return strings.HasPrefix(key, "quintet.dev/") })
		effects = append(effects, step.Want.Manifest())
	}
	return effects, nil
}
