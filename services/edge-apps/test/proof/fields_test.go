package proof

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/services/edge-apps/service"
	"quintet.dev/shared/owner"
	"quintet.dev/test/kit/proof"
)

func crd(plural string) string {
	return "../../../../deploy/crds/apps.openyurt.io_" + plural + ".yaml"
}

func TestFields(t *testing.T) {
	t.Run("NodePool", proof.Fields[*v1beta1.NodePool]{
		CRD:   crd("nodepools"),
		Bases: []string{`{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: leeds}, spec: {}}`},
		// Made-up values would count only by being refused.
		Values: map[string][]string{"spec.type": {"Cloud"}, "spec.taints": {"[{key: store, effect: NoSchedule}]"}},
		Plan:   planPool,
	}.Test)

	daemons := proof.Fields[*v1alpha1.YurtAppDaemon]{CRD: crd("yurtappdaemons"), Values: map[string][]string{
		"spec.selector":         {"{matchLabels: {app: till, team: a}}"},
		"spec.nodepoolSelector": {"{matchLabels: {tier: depot}}"},
	}, Plan: planDaemon}
	for _, field := range []string{"deploymentTemplate", "statefulSetTemplate"} {
		const spec = "template: {metadata: {labels: {app: till, team: a}}, spec: {containers: [{name: main, image: till}]}}"
		daemons.Bases = append(daemons.Bases, fmt.Sprintf(`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppDaemon,
 metadata: {name: till, namespace: shop, uid: u1}, spec: {selector: {matchLabels: {app: till}}, nodepoolSelector: {},
 workloadTemplate: {%s: {metadata: {labels: {app: till, team: a}}, spec: {%s}}}}}`, field, spec))
		daemons.Values["spec.workloadTemplate."+field+".metadata"] = []string{"{labels: {app: till, team: b}}"}
		daemons.Values["spec.workloadTemplate."+field+".spec"] = []string{"{replicas: 2, " + spec + "}"}
	}
	t.Run("YurtAppDaemon", daemons.Test)

	t.Run("YurtAppSet", proof.Fields[*v1beta1.YurtAppSet]{
		CRD:   crd("yurtappsets"),
		Bases: []string{`{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: cache}, spec: {workload: {workloadTemplate: {}}}}`},
		Plan:  rendered[*v1beta1.YurtAppSet],
	}.Test)

	t.Run("YurtAppOverrider", proof.Fields[*v1alpha1.YurtAppOverrider]{
		CRD: crd("yurtappoverriders"),
		Bases: []string{`{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: big},
 subject: {kind: YurtAppDaemon, name: till}, entries: []}`},
		Plan: rendered[*v1alpha1.YurtAppOverrider],
	}.Test)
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

// planDaemon returns the workloads for one pool, and which of two old revisions go.
func planDaemon(daemon *v1alpha1.YurtAppDaemon) (any, []string, error) {
	admit.DefaultDaemon(daemon, nil)
	app, errs := admit.Daemon(daemon, nil)
	if len(errs) > 0 {
		return nil, nil, errs.ToAggregate()
	}
	seen := plan.Seen{Pools: []v1beta1.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "leeds"}}}}
	for i, name := range []string{"older", "old"} {
		seen.Revisions = append(seen.Revisions, appsv1.ControllerRevision{Revision: int64(i + 1), ObjectMeta: metav1.ObjectMeta{
			Name: name, OwnerReferences: owner.Reference(daemon, daemon.GroupVersionKind()),
		}})
	}
	next := app.Plan(seen)
	effects := []any{next.Expired}
	for _, step := range next.Steps {
		if step.Err != nil {
			return nil, nil, step.Err
		}
		// These hash the template, which would make its fields count by themselves.
		delete(step.Want.GetLabels(), v1beta1.RevisionLabel)
		delete(step.Want.Pod().Labels, v1beta1.RevisionLabel)
		delete(step.Want.GetAnnotations(), plan.RenderedAnnotation)
		delete(step.Want.GetAnnotations(), plan.StampAnnotation)
		effects = append(effects, step.Want.Manifest())
	}
	return effects, slices.Concat(admit.Dropped(app), unbuilt.Daemon(daemon, nil)), nil
}

func rendered[T client.Object](object T) (any, []string, error) {
	result, err := service.Render([]client.Object{object})
	return result.Objects, result.Warnings, err
}
