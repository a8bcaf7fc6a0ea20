package simulation

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Parts of specs.
const (
	disk    = `volumeMounts: [{name: d, mountPath: /d}], volumes: [{name: d, emptyDir: {}}]`
	chunks  = `locations: [{locationType: ChunkStore, path: /d/chunks}], ` + disk
	storage = `
dataNodes: [{instanceCount: 1, ` + chunks + `}]
tabletNodes: [{instanceCount: 1}]
bootstrap: {tabletCellBundles: {default: {tabletCellCount: 2}}}`
	compute = `
schedulers: {instanceCount: 1}
controllerAgents: {instanceCount: 1}
execNodes: [{instanceCount: 2, locations: [{locationType: ChunkCache, path: /d/a}, {locationType: Slots, path: /d/b}], ` + disk + `}]`
	queries = `
queryTrackers: {instanceCount: 1}
queueAgents: {instanceCount: 1}
yqlAgents: {instanceCount: 1}`
	secondCell = `
secondaryMasters:
- {cellTag: 2, instanceCount: 1, locations: [{locationType: MasterChangelogs, path: /d/a}, {locationType: MasterSnapshots, path: /d/b}], ` + disk + `}`
	controller = `bundleController: {instanceCount: 1}`
	heating    = `clusterFeatures: {enableImageHeater: true}`

	everything = `updatePlan: [{class: Everything}]`
	stateless  = `updatePlan: [{class: Stateless}]`
	nothing    = `updatePlan: []`

	oldImage, newImage = `coreImage: "core:1"`, `coreImage: "core:2"`
)

// coldSteps are those of an update of all of a cluster with [storage].
var coldSteps = []string{
	"PossibilityCheck", "WaitingForSafeModeEnabled", "WaitingForTabletCellsSaving", "WaitingForTabletCellsRemovingStart",
	"WaitingForTabletCellsRemoved", "WaitingForImaginaryChunksAbsence", "WaitingForSnapshots", "WaitingForPodsRemoval",
	"WaitingForMasterReady", "WaitingForMasterExitReadOnly", "WaitingForPodsCreation", "WaitingForSidecarsInitialize",
	"WaitingForCypressPatch", "WaitingForTabletCellsRecovery", "WaitingForSafeModeDisabled", "WaitingForTimbertruckPrepared",
}

// sample returns every third step, or all if the long run is asked for.
func sample(steps []string) []string {
	if os.Getenv(seedsVariable) != "" {
		return steps
	}
	var some []string
	for three := range slices.Chunk(steps, 3) {
		some = append(some, three[0])
	}
	return some
}

const (
	safeMode       = "//sys/@enable_safe_mode"
	controllerFlag = "//sys/@disable_bundle_controller"
)

// admin calls the cluster as a superuser would.
func (s *sim) admin() *ytclient.Client {
	return s.server.Client(string(get[*corev1.Secret](s.objects, "yt-client-secret").Data[component.TokenKey]))
}

func (s *sim) set(path string, value yson.Value) {
	s.t.Helper()
	s.Expect(s.admin().Set(context.Background(), path, value)).To(Succeed())
}

// settings are what an update changes in Cypress for a while, and must put back.
func (s *sim) settings() map[string]string {
	found := map[string]string{}
	for path, value := range s.cluster.Tree() {
		fenced := strings.HasSuffix(path, "/@disable_scheduler_jobs") && value == "%true"
		if fenced || path == safeMode || path == controllerFlag || strings.HasSuffix(path, "/@tablet_cell_count") {
			found[path] = value
		}
	}
	return found
}

// finishAsBefore is [sim.finish], with the settings as they were.
func (s *sim) finishAsBefore(before map[string]string) {
	s.t.Helper()
	s.finish()
	s.Expect(s.settings()).To(Equal(before))
}

func shutdown(level string) string {
	if level == "" {
		return "clusterMaintenance: null"
	}
	return fmt.Sprintf("clusterMaintenance: {shutdown: %s}", level)
}

// updating is a plan with one strategy, such as "rollingUpdate: {}", for some types.
func updating(strategy string, types ...string) string {
	var entries []string
	for _, name := range types {
		entries = append(entries, fmt.Sprintf("{component: {type: %s}, strategy: {%s}}", name, strategy))
	}
	return "updatePlan: [" + strings.Join(entries, ", ") + "]"
}
