package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
)

// rollback warns if a change takes masters back to an image that they ran before. Tags say
// nothing sure of versions, so it goes by the history that Kubernetes keeps of a StatefulSet.
func (r reviewer) rollback(ctx context.Context, before, after layout.Cluster) []string {
	images := map[string]string{}
	for _, cell := range append(before.LiveSecondaries(), before.Primary()) {
		images[cell.Title()] = cell.Image()
	}
	for _, cell := range append(after.LiveSecondaries(), after.Primary()) {
		if was, ok := images[cell.Title()]; !ok || was == cell.Image() {
			continue
		}
		var history appsv1.ControllerRevisionList
		set, err := read[appsv1.StatefulSet](ctx, r.live, after.Namespace, cell.StatefulSet())
		if set != nil {
			err = r.live.List(ctx, &history, client.InNamespace(after.Namespace), client.MatchingLabels(cell.Selector()))
		}
		if err != nil {
			return []string{"whether the masters go back to an earlier image was not checked: " + err.Error()}
		}
		if set != nil && goesBack(cell.Group, set, history.Items) {
			return []string{fmt.Sprintf(
				"%s goes back to %s after running %s. That is a new update, not an undo: older masters may be unable to read what newer ones have written, so keep a copy of their snapshots",
				cell.ShortName(), cell.Image(), serverImage(set))}
		}
	}
	return nil
}

func goesBack(cell layout.Group, set *appsv1.StatefulSet, history []appsv1.ControllerRevision) bool {
	status := cell.Cluster.Status
	// Until the masters leave read-only, the old ones' snapshot is still the whole state.
	readOnly := status.State == ytv1.ClusterStateUpdating && status.UpdateStatus.State == update.MasterReady && strategy.Pinned(cell).Mode == strategy.Bulk
	if readOnly || status.State == ytv1.ClusterStateInitializing || serverImage(set) == cell.Image() {
		return false
	}
	return slices.ContainsFunc(history, func(revision appsv1.ControllerRevision) bool {
		// A revision is a patch that holds the whole template.
		var earlier appsv1.StatefulSet
		return metav1.IsControlledBy(&revision, set) && json.Unmarshal(revision.Data.Raw, &earlier) == nil && serverImage(&earlier) == cell.Image()
	})
}

func serverImage(set *appsv1.StatefulSet) string {
	containers := set.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == component.ServerContainer }); i >= 0 {
		return containers[i].Image
	}
	return ""
}
