package proof

import (
	"context"
	"fmt"
	"strings"

	"quintet.dev/services/ytsaurus/test/standin/ytproof"
	"quintet.dev/test/kit/proof"
)

// updateScenarios update the least cluster that takes safe mode, a snapshot and the removal of cells.
func updateScenarios(e env) []proof.Scenario {
	running := func(image string) string {
		return strings.Replace(cluster("{instanceCount: 1, serviceType: ClusterIP}"), "core:1", image, 1) + `
  tabletNodes: [{instanceCount: 1}]
  bootstrap: {tabletCellBundles: {default: {tabletCellCount: 2}}}
  updatePlan: [{class: Everything}]`
	}
	serving := func(image string) []string {
		lines := []string{
			`^Ytsaurus .* status.state=Running`, `!^Ytsaurus .* status.updateStatus.`,
			`^ytsaurus //sys/tablet_cell_bundles/default/@tablet_cell_count is=2`, `^ytsaurus //sys/tablet_cell_bundles/sys/@tablet_cell_count is=1`,
			`^ytsaurus //sys/@enable_safe_mode is=%false`, `^ytsaurus //sys/@hydra_read_only is=%false`, `!^ytsaurus //sys/@disable_bundle_controller `,
		}
		for _, set := range []string{masters, "hp", "tnd"} {
			lines = append(lines, fmt.Sprintf(`^StatefulSet \S+/%s spec.template.spec.containers\[0\].image=%s`, set, image))
		}
		return lines
	}
	return []proof.Scenario{{
		Name: "update", Spacing: 16,
		Steps: []proof.Step{
			proof.Apply(namespace+running("core:1"), serving("core:1")...).Given(),
			proof.Apply(running("core:2"), serving("core:2")...),
			proof.Delete(running(""), `!^(Ytsaurus|StatefulSet|ControllerRevision|Job|ConfigMap|Service|Secret) `),
		},
		// The stand-in's rules include that masters stop only after their snapshot, that cell counts
		// stay stored while cells are missing, and that no update ends in safe mode or read-only.
		Invariants: []func(context.Context, *proof.Run) error{ytproof.NoBreach(e.sandbox.YTsaurusURL)},
		History: []string{
			statefulSetsRevision,
			// A record's name counts the group's updates.
			`^ControllerRevision \S+-applied(-2)? `,
			// A finished job stays as it last ran.
			`^(Job|ConfigMap) \S+/yt-master-init-job-default\S* \S*(init-job-reason|observed-generation|cluster-initialization\.sh)=`,
			`^Job \S+/yt-client-init-job-user \S*image=`, `^Ytsaurus .*\[defaultMasterInitJobCompleted\]\.reason=`,
			// The cells are new ones. Their bundles' counts are still compared.
			`^ytsaurus //sys/(tablet_cells/|\S+/@cells_ever_made )`,
		},
		Kept: clusterScenarios(e)[0].Kept,
		// A lost record is made again from the group's objects, under the name of a first one.
		Consequential: []string{`^ControllerRevision \S+-applied-2 deleted$`},
	}}
}
