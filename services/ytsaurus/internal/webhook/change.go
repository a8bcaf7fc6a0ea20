package webhook

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/render"
)

const costUnknown = "what this change would restart was not checked: "

// clusterChange adds what rests on a cluster's earlier spec, which is nil for a new one.
func (r reviewer) clusterChange(ctx context.Context, found *validate.Findings, before, yt *ytv1.Ytsaurus, around validate.Surroundings) {
	if before == nil {
		found.Errors = append(found.Errors, validate.Missing(&yt.Spec)...)
		return
	}
	if found.Join(validate.Change(before, yt)); len(found.Errors) > 0 {
		return
	}
	cluster := layout.Cluster{Ytsaurus: yt, Domain: r.domain}
	edited := validate.EditedClaims(before, yt)
	for _, part := range component.All(cluster) {
		if templates, ok := edited[part.Field]; ok && part.Server != nil {
			r.claims(ctx, found, field.NewPath(part.Field), templates, client.ObjectKey{Namespace: yt.Namespace, Name: part.StatefulSet()})
		}
	}
	if len(found.Errors) > 0 {
		return
	}

	var cost []string
	records, err := controller.Records(ctx, r.live, yt)
	if err == nil {
		cost, err = plan.Preview(cluster, records, around.Overrides)
	}
	if err != nil {
		cost = []string{costUnknown + err.Error()}
	}
	found.Warnings = slices.Concat(found.Warnings, cost, r.rollback(ctx, layout.Cluster{Ytsaurus: before, Domain: r.domain}, cluster))
}

// remoteChange adds what rests on a remote group's earlier spec.
func (r reviewer) remoteChange(ctx context.Context, found *validate.Findings, before, object client.Object, around validate.Surroundings) {
	if around.RemoteYtsaurus == nil || len(validate.Remote(before)) > 0 {
		return
	}
	var sets []*appsv1.StatefulSet
	for _, version := range []client.Object{before, object} {
		objects, err := remote.Render(version, around.RemoteYtsaurus, around.Overrides, r.domain)
		if err != nil {
			found.Warnings = append(found.Warnings, costUnknown+err.Error())
			return
		}
		sets = append(sets, render.OfType[*appsv1.StatefulSet](objects)...)
	}
	old, set := sets[0], sets[1]
	if templates, ok := validate.EditedClaims(before, object)["spec"]; ok {
		r.claims(ctx, found, field.NewPath("spec"), templates, client.ObjectKeyFromObject(set))
	}
	if pods := min(*old.Spec.Replicas, *set.Spec.Replicas); pods > 0 && old.Name == set.Name && !equality.Semantic.DeepEqual(old.Spec.Template, set.Spec.Template) {
		found.Warnings = append(found.Warnings, fmt.Sprintf("this restarts the pods of StatefulSet %s, %d in all, one at a time and with no health checks", set.Name, pods))
	}
}

func (r reviewer) claims(ctx context.Context, found *validate.Findings, group *field.Path, templates []ytv1.ClaimTemplate, key client.ObjectKey) {
	live, err := read[appsv1.StatefulSet](ctx, r.live, key.Namespace, key.Name)
	if err != nil {
		found.Warnings = append(found.Warnings, fmt.Sprintf("%s was not compared with its StatefulSet: %v", group.Child("volumeClaimTemplates"), err))
	} else if live != nil {
		if refusal := validate.Claims(group, templates, live); refusal != nil {
			found.Errors = append(found.Errors, refusal)
		}
	}
}
