package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/shared/condition"
)

const (
	applications = "ui: {image: ui, instanceCount: 1}\nstrawberry: {image: strawberry}"
	onlyMasters  = `updatePlan: [{component: {type: Master}}]`
	emptyCell    = "primaryMasters: {roles: [cypress_node_host, transaction_coordinator, chunk_host]}\nsecondaryMasters: [{cellTag: 2, instanceCount: 0, " +
		"locations: [{locationType: MasterChangelogs, path: /d/a}, {locationType: MasterSnapshots, path: /d/b}], " + disk + "}]"
	raisedCell = `secondaryMasters: [{cellTag: 2, instanceCount: 1}]`
)

// threePasses are the masters' jobs that new cells or roles take.
var threePasses = []string{
	"Preparation", "EnterReadOnly", "ExitReadOnly",
	"Registration", "EnterReadOnly", "ExitReadOnly", "Settlement",
	"EnterReadOnly", "ExitReadOnly", "Completion",
}

func (s *sim) cellJobs() []string {
	jobs := s.logged("ran")
	for i := range jobs {
		jobs[i] = strings.TrimPrefix(jobs[i], "master default WaitingForMasterCells")
	}
	return jobs
}

// podless returns the workloads that have no pods.
func (s *sim) podless() []string {
	var names []string
	for _, set := range list[*appsv1.StatefulSet](s.objects) {
		if len(s.podsOf(set)) == 0 {
			names = append(names, set.Name)
		}
	}
	for _, d := range list[*appsv1.Deployment](s.objects) {
		if len(s.podsOf(d)) == 0 {
			names = append(names, d.Name)
		}
	}
	return names
}

func (s *sim) restInMaintenance() {
	s.t.Helper()
	s.rest()
	s.Expect(s.state()).To(Equal("Maintenance"))
	s.Expect(condition.IsTrue(s.yt(), condition.Ready)).To(BeTrue(), "it is Ready")
	s.Expect(condition.IsTrue(s.yt(), "ReadyToWork")).To(BeFalse())
	s.Expect(s.yt().Status.ObservedGeneration).To(Equal(s.yt().Generation))
}

// mastersAlone is [running], with all but the masters then shut down.
func mastersAlone(t *testing.T, specs ...string) *sim {
	t.Helper()
	s := running(t, specs...)
	s.edit(shutdown("ExceptMasters"))
	s.restInMaintenance()
	s.forget()
	return s
}

func (s *sim) lift() {
	s.t.Helper()
	s.edit(shutdown(""))
	s.finish()
	s.Expect(condition.Get(s.yt(), "ClusterMaintenance")).To(BeNil())
}

func TestEachShutdownStopsItsGroupsAndNothingElse(t *testing.T) {
	others := []string{"hp", "ds", "dnd", "end", "tnd", "sch", "ca", "qt", "qa", "yqla", "ytsaurus-ui-deployment", "strawberry-controller"}
	s := running(t, storage, compute, queries, applications)
	for level, stopped := range map[string][]string{
		"Compute":       {"end", "yqla", "strawberry-controller"},
		"Tablets":       {"tnd", "strawberry-controller"},
		"ExceptMasters": others,
		"Everything":    append(slices.Clone(others), "ms"),
	} {
		s.forget()
		s.edit(shutdown(level))
		s.restInMaintenance()
		s.Expect(s.podless()).To(ConsistOf(stopped), level)
		s.Expect(condition.Get(s.yt(), "ClusterMaintenance")).To(HaveField("Reason", level))
		s.Expect(s.logged("start")).To(BeEmpty())
		s.lift()
		s.Expect(s.logged("ran")).To(BeEmpty(), level)
	}
}

func TestAClusterThatStartsShutDownMakesUpForItLater(t *testing.T) {
	for _, level := range []string{"Compute", "Tablets", "ExceptMasters", "Everything"} {
		t.Run(level, func(t *testing.T) {
			s := newSim(t, storage, compute, queries, applications, shutdown(level))
			if level == "Everything" {
				s.rest()
				s.Expect(s.message(condition.Ready)).To(ContainSubstring("lift spec.clusterMaintenance.shutdown"))
			} else {
				s.restInMaintenance()
			}
			s.lift()
			s.Expect(s.logged("ran")).To(ContainElements("scheduler op-archive InitOperationsArchive", "query-tracker qt-state InitJob", "queue-agent qa-state InitJob"))
			s.Expect(s.logged("failed")).To(BeEmpty())
		})
	}
}

func TestMastersThatAreShutDownTakeNoNewImage(t *testing.T) {
	s := running(t, everything)
	s.edit(shutdown("Everything"))
	s.restInMaintenance()
	s.edit(newImage)
	s.rest()
	s.Expect(s.yt().Status.UpdateStatus.BlockedComponentsSummary).To(Equal("{ms}"))
	s.lift()
	s.Expect(s.logged("ran")).To(ContainElement("master default WaitingForSnapshots"))
}

func (s *sim) expectSecondCell() {
	s.t.Helper()
	s.restInMaintenance()
	s.Expect(s.cellJobs()).To(Equal(threePasses))
	s.Expect(s.yt().Status.UpdateStatus).To(BeZero())
	s.Expect(s.cypress("//sys/@config")).To(ContainSubstring(`"enable_chunk_refresh"=%true`))
	s.Expect(s.cypress("//sys/@provision_lock")).To(BeEmpty())
	s.lift()
	s.Expect(condition.IsTrue(s.yt(), "CypressPatchApplied")).To(BeTrue(), "the patch finds the cell in the connection")
}

func TestACellJoinsInThreePasses(t *testing.T) {
	for _, plan := range []string{onlyMasters, everything} {
		s := mastersAlone(t, storage, emptyCell, plan)
		s.edit(raisedCell)
		s.reach("WaitingForMasterCellsRegistration")
		s.Expect(s.podless()).To(ContainElement("ms-2"))
		s.reach("WaitingForPodsRemoval")
		s.Expect(get[*corev1.ConfigMap](s.objects, "yt-master-init-job-default-config").Data).To(
			HaveKeyWithValue("client.yson", ContainSubstring("ms-2-0")), "the snapshot includes the new cell")
		s.expectSecondCell()
	}
}

func TestACrashAfterAnyWriteDoesNotKeepACellOut(t *testing.T) {
	const runs = 3
	for run := range runs {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			s, writes := mastersAlone(t, emptyCell, onlyMasters), run
			s.crashAfter = func(string) bool { writes++; return writes%runs == 0 }
			s.edit(raisedCell)
			s.expectSecondCell()
		})
	}
}

func TestAShutdownOutlastsAChangeOfCells(t *testing.T) {
	s := mastersAlone(t, storage, emptyCell, onlyMasters)
	s.edit(raisedCell)
	s.edit(shutdown(""))
	s.reach("WaitingForMasterCellsCompletion")
	s.Expect(s.logged("start")).To(HaveEach(HavePrefix("ms-")))
	s.finish()
	s.Expect(s.cellJobs()).To(Equal(threePasses))
}

func TestACellWaitsForAPlanThatAllowsEveryCell(t *testing.T) {
	s := mastersAlone(t, emptyCell, `updatePlan: [{component: {type: Master}, concurrency: 1}]`)
	s.edit(raisedCell)
	s.rest()
	s.Expect(s.state()).To(Equal("UpdateBlocked"))
	s.Expect(s.message(condition.Ready)).To(ContainSubstring("all masters to restart together"))
	s.edit(onlyMasters)
	s.expectSecondCell()
}

func TestACellThatIsRaisedMidwayHasItsOwnPasses(t *testing.T) {
	_, rest, _ := strings.Cut(emptyCell, "{cellTag: 2")
	second := "{cellTag: 3" + rest
	s := mastersAlone(t, strings.TrimSuffix(emptyCell, "]")+", "+second, onlyMasters)
	const both, first = `secondaryMasters: [{cellTag: 2, instanceCount: 1}, {cellTag: 3, instanceCount: 1}]`, `secondaryMasters: [{cellTag: 2, instanceCount: 1}, {cellTag: 3}]`
	s.edit(first)
	s.reach("WaitingForMasterCellsAcception")
	s.edit(both)
	s.held["WaitingForMasterCellsRegistration"] = true
	s.settle()
	s.Expect(s.podless()).To(And(ContainElement("ms-3"), Not(ContainElement("ms-2"))))
	s.Expect(get[*corev1.ConfigMap](s.objects, "yt-master-init-job-default-config").Data).To(ContainElement(HaveSuffix("await_cells '2'\n")))

	// The stand-in reads no scripts, and would wait for every cell of the spec.
	s.edit(`secondaryMasters: [{cellTag: 2}, {cellTag: 3, instanceCount: 0}]`)
	clear(s.held)
	s.reach("WaitingForMasterCellsEnterReadOnly")
	s.edit(both)
	s.restInMaintenance()
	s.Expect(s.cellJobs()).To(Equal(slices.Repeat(threePasses, 2)))
	s.lift()
}

func TestRolesAreAssignedOnceForEachTurnOfTheSwitch(t *testing.T) {
	s := mastersAlone(t, secondCell, onlyMasters)
	for _, role := range []string{"dedicated_chunk_host", "chunk_host"} {
		s.forget()
		s.edit("clusterMaintenance: {shutdown: ExceptMasters, assignMasterCellsRoles: true}\nsecondaryMasters: [{cellTag: 2, roles: [cypress_node_host, " + role + "]}]")
		s.restInMaintenance()
		s.Expect(s.cellJobs()).To(Equal(threePasses))
		s.Expect(s.cypress("//sys/@config")).To(MatchRegexp(`cypress_node_host"?;"?` + role))
		s.edit("clusterMaintenance: {shutdown: ExceptMasters, assignMasterCellsRoles: false}")
		s.restInMaintenance()
		s.Expect(condition.Get(s.yt(), "MasterCellsInitialized")).To(HaveField("Reason", "CellsRolesAssigned"))
	}
}

func TestANewCountIsOnePassAndStoppedGroupsFollowIt(t *testing.T) {
	s := mastersAlone(t, storage, onlyMasters)
	s.edit("primaryMasters: {instanceCount: 3}\ndiscovery: {image: held}")
	s.rest()
	s.Expect(s.cellJobs()).To(Equal([]string{"EnterReadOnly", "ExitReadOnly"}))
	s.edit(shutdown(""))
	s.rest()
	s.Expect(s.yt().Status.UpdateStatus.BlockedComponentsSummary).To(Equal("{ds}"))
	s.Expect(s.image("ds-0")).NotTo(Equal("held"))
	s.Expect(get[*corev1.ConfigMap](s.objects, "yt-discovery-config").Data).To(ContainElement(ContainSubstring("ms-2.masters")))
	s.Expect(s.cypress("//sys/@cluster_connection")).To(ContainSubstring("ms-2.masters"))
}

func TestMastersThatWereShutDownBeforeTheirAdoptionComeBack(t *testing.T) {
	s := running(t, secondCell, `primaryMasters: {instanceCount: 3}`)
	s.edit(shutdown("Everything"))
	s.restInMaintenance()
	for _, record := range list[*appsv1.ControllerRevision](s.objects) {
		delete(s.objects, keyOf(record))
	}
	s.restart()
	s.restInMaintenance()
	s.lift()
}
