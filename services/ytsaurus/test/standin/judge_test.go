package standin_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/test/standin"
)

// Parts of the scripts below, which keep every invariant.
const (
	safeOn      = "set //sys/@enable_safe_mode %true; "
	safeOff     = "set //sys/@enable_safe_mode %false; "
	disable     = "set //sys/@disable_bundle_controller %true; "
	enable      = "remove //sys/@disable_bundle_controller; "
	snapshot    = "job WaitingForSnapshots; "
	stopMasters = "scale ms 0; pods; "
	newMasters  = "image ms; scale ms 3; pods; "
	writable    = "job WaitingForMasterExitReadOnly; "
	newOthers   = "image tnd; scale tnd 1; image sch; scale sch 1; pods; "
	newCells    = "make-cells; wait; "
	finish      = "state UpdateFinished; state Running"
	cure        = "set //sys/@config/node_tracker/enable_real_chunk_locations %true; scale dnd 0; pods; "
	prepare     = "job WaitingForMasterCellsPreparation; "
	settle      = "job WaitingForMasterCellsSettlement; "
	nameTheCell = `config ms cell_id="65726e65-ad6b7562-20259-79747361"; `
	stopNodes   = "scale dnd 0; scale end 0; scale tnd 0; "
	restart     = "job WaitingForMasterCellsEnterReadOnly; " + stopMasters + "rehash ms; scale ms 3; pods; job WaitingForMasterCellsExitReadOnly; "
)

const (
	full = "spec {updatePlan: [{class: Everything}]}; state Updating; health; " + safeOn + "save 1; " + disable + "remove-cells; wait; " + snapshot +
		"scale tnd 0; scale sch 0; " + stopMasters + newMasters + writable + newOthers + newCells + enable + "migrate; " + safeOff + finish
	imaginary = "faults imaginary-chunks; spec {updatePlan: [{component: {type: Master}}]}; state Updating; health; " + safeOn + cure + snapshot +
		stopMasters + newMasters + writable + "scale dnd 3; pods; " + safeOff + finish
	hot = "spec {updatePlan: [{component: {type: Master}, strategy: {onDelete: {}}}]}; state Updating; health; on-delete ms; image ms; " +
		"pods ms-0; pods ms-1; pods ms-2; " + finish
	stateless = "spec {updatePlan: [{class: Stateless}]}; state Updating; scale end 0; pods; config end a=1; image end; scale end 2; pods; " + finish
	shutdown  = "spec {clusterMaintenance: {shutdown: Everything}}; " + stopNodes + stopMasters + "state Maintenance; " +
		"spec {clusterMaintenance: null}; scale ms 3; pods; state Running"
	dataRoll = "spec {updatePlan: [{component: {type: DataNode}, strategy: {rollingUpdate: {}}}]}; state Updating; partition dnd 3; image dnd; " +
		"counters; partition dnd 2; pods; counters; partition dnd 1; pods; counters; partition dnd 0; pods; " + finish
	execRoll = "faults busy-exec-nodes; spec {updatePlan: [{component: {type: ExecNode}, strategy: {rollingUpdate: {}}}]}; state Updating; partition end 2; image end; " +
		"fence 1 %true; wait; slots 1; partition end 1; pods; fence 1 %false; fence 0 %true; wait; slots 0; partition end 0; pods; fence 0 %false; " + finish
	newCell = "spec {clusterMaintenance: {shutdown: ExceptMasters}, updatePlan: [{class: Everything}]}; " + stopNodes + "pods; state Maintenance; " +
		"spec {secondaryMasters: [{cellTag: 2, instanceCount: 1}]}; state Updating; " + prepare + nameTheCell + restart +
		"try WaitingForMasterCellsRegistration; scale ms-2 1; pods; job WaitingForMasterCellsRegistration; " + restart + settle +
		"job WaitingForMasterCellsCompletion; state Maintenance"
)

func TestARightOrderIsNoBreach(t *testing.T) {
	for name, script := range map[string]string{
		"a full update": full, "imaginary chunks": imaginary, "masters on delete": hot, "a stateless update": stateless, "a shutdown": shutdown,
		"a roll of data nodes": dataRoll, "a roll of exec nodes": execRoll, "a new cell": newCell,
		"a plan emptied midway":          strings.Replace(full, snapshot, snapshot+"spec {updatePlan: []}; ", 1),
		"chunks lost after the check":    strings.Replace(full, safeOn, safeOn+"faults missing-chunks; ", 1),
		"safe mode that was on":          safeOn + strings.Replace(full, safeOff, "", 1),
		"an edit by hand":                "by-hand ms; image ms; pods",
		"a repair of that edit":          "by-hand ms; image ms; pods; wait; restore ms; wait; pods ms-2; pods",
		"a pod that a user deletes":      "pods ms-0 tnd-0",
		"a group that is scaled down":    "spec {dataNodes: [{instanceCount: 1}]}; scale dnd 1; pods",
		"cells that a user removes":      "remove-cells; wait",
		"an update that is taken back":   strings.Split(full, "scale tnd 0")[0] + writable + newCells + enable + safeOff + "state UpdateCanceled",
		"a plan that was hardly in view": "spec {updatePlan: [{class: Everything}]}; spec {updatePlan: []}; image hp; pods",
	} {
		// A slow reader sees only the instants before calls.
		for suffix, blind := range map[string]bool{"": false, ", with instants skipped": true} {
			t.Run(name+suffix, func(t *testing.T) {
				s := newStage(t)
				s.blind = blind
				s.play(script)
				s.Expect(s.Err()).To(Succeed())
			})
		}
	}
}

func TestAWrongOrderIsABreach(t *testing.T) {
	const ace = "set //home/@acl/end {action=allow;subjects=[users];permissions=[read]}; "
	for _, tc := range []struct {
		invariant int
		message   string
		// script has the first instance of right replaced by wrong.
		script, right, wrong string
	}{
		{1, "ms-0 was stopped with no read-only snapshot", full, snapshot, ""},
		{1, "ms-0 was stopped with no read-only snapshot", full, snapshot, snapshot + writable},
		{1, "ms-0 was stopped with no read-only snapshot", full, snapshot, "faults failing-snapshot; try WaitingForSnapshots; "},
		{1, "ms-0 was stopped with no read-only snapshot", hot, "on-delete ms; ", ""},
		{1, "got the image core:2", shutdown, "scale ms 3", "image ms; scale ms 3"},
		{2, "snapshotted outside safe mode", full, safeOn, ""},
		{2, "before yt-scheduler was back", full, newOthers, safeOff + newOthers},
		{2, "before the cells of bundle sys were back", full, newCells, safeOff + newCells},
		{2, "before the state of yt-scheduler was migrated", full, "migrate; ", ""},
		{3, "ms-2 started beside ms-0", full, stopMasters + newMasters, "image ms; pods ms-2; pods; "},
		{4, "before yt-master had a quorum on its new revision", full, stopMasters + newMasters + writable, "scale ms 0; " + writable + "pods; " + newMasters},
		{4, "yt-tablet-node started while the masters were read-only", full, writable + newOthers, newOthers + writable},
		{5, "ms-0 was stopped with no good answer about primary_masters", full, "state Updating; health", "health; state Updating"},
		{5, "ms-0 was stopped with no good answer about primary_masters", full, "health; ", "faults no-quorum; health; faults; "},
		{5, "tnd-0 was stopped with no good answer about lost_vital_chunks", full, "health; ", "faults missing-chunks; health; "},
		{6, "bundle controller was not disabled", full, disable + "remove-cells; ", "remove-cells; " + disable},
		{6, "the saved counts are []", full, "save 1; ", ""},
		{6, "the saved counts are [{default 0} {sys 0}]", full, snapshot, snapshot + "save 0; "},
		{6, "the saved counts are []", full, snapshot, snapshot + "lose; "},
		{6, "tnd-0 was stopped while 2 cells existed", full, "remove-cells; wait; ", "remove-cells; "},
		{7, "ended with the masters read-only", imaginary, writable + "scale dnd 3; pods; " + safeOff, ""},
		{7, "safe mode was false before the update, and is true", full, safeOff, ""},
		{7, "safe mode was true before the update, and is false", full, "state Updating", safeOn + "state Updating"},
		{7, "was absent before the update, and is %false", full, enable, "set //sys/@disable_bundle_controller %false; "},
		{7, "sys had 1 cells before the update, and has 2", full, newCells, newCells + newCells},
		{7, "end-0.exec-nodes.ns.svc.cluster.local:9029 closed to jobs", execRoll, "fence 0 %false; ", ""},
		{8, "had imaginary chunks", imaginary, cure, ""},
		{8, "had imaginary chunks", imaginary, cure, "scale dnd 0; pods; scale dnd 3; pods; "},
		{9, "has 2 pods down", dataRoll, "partition dnd 2; pods; ", "partition dnd 2; "},
		{9, "has 3 pods down", dataRoll, "partition dnd 3; ", "counters; "},
		{9, "dnd-1 was stopped with no good answer", dataRoll, "counters; partition dnd 1", "partition dnd 1"},
		{9, "dnd-0 was stopped with no good answer", dataRoll, "counters; partition dnd 0", "faults missing-chunks; counters; partition dnd 0"},
		{9, "end-0 was stopped with no good answer", execRoll, "wait; slots 0", "slots 0"},
		{10, "pod dnd-0 was stopped", stateless, "scale end 0", "scale dnd 0"},
		{10, "yt-data-node got a new template", stateless, "image end", "image dnd"},
		{10, "yt-tablet-node got a new config", stateless, "config end", "config tnd"},
		{10, "yt-data-node got a new template", imaginary, "scale dnd 3", "image dnd; scale dnd 3"},
		{11, "with chunk refresh on", newCell, prepare, "set //sys/@provision_lock %true; "},
		{11, "ran a config that does not name it", newCell, nameTheCell, "config ms a=1; "},
		{11, "ran a config that does not name it", newCell, nameTheCell + restart, nameTheCell},
		{11, "while node dnd-0 was online", newCell, stopNodes, ""},
		{11, "are propagated dynamically", newCell, restart + settle, "try WaitingForMasterCellsSettlement; "},
		{11, "without the provision lock", newCell, settle, "remove //sys/@provision_lock; try WaitingForMasterCellsSettlement; "},
		{11, "with chunk refresh off", newCell, "job WaitingForMasterCellsCompletion; ", ""},
		{12, "replaced whole", full, safeOff, `set //sys/@cluster_connection {primary_master={cell_id="1-2-3-4"}}; ` + safeOff},
		{12, "changed the published cell ids", full, safeOff, "set //sys/@cluster_connection/primary_master/cell_id other; " + safeOff},
		{12, "//sys/clusters/yt differs", full, safeOff, "set //sys/@cluster_connection/note 1; " + safeOff},
		{13, "2 jobs of the masters run at once", full, snapshot, "start-job a; start-job b; " + snapshot},
		{13, "ran before bundle sys was healthy", full, newCells, "make-cells; migrate; wait; "},
		{13, "doubled an ACL entry", full, safeOff, ace + ace + safeOff},
		{13, "data-ms-0", full, newMasters, "unclaim; " + newMasters},
	} {
		t.Run(tc.message, func(t *testing.T) {
			s := newStage(t)
			s.Expect(tc.script).To(ContainSubstring(tc.right))
			s.play(strings.Replace(tc.script, tc.right, tc.wrong, 1))
			s.Expect(s.Breaches()).To(ContainElement(And(HaveField("Invariant", tc.invariant), HaveField("Message", ContainSubstring(tc.message)))))
		})
	}
}

func TestFaults(t *testing.T) {
	s := newStage(t)
	for fault, message := range map[standin.Fault]string{standin.NoQuorum: "0 masters lead", standin.MissingChunks: "lists 1 chunks", "": "nothing is wrong"} {
		s.play("faults " + fault)
		s.Expect(s.health().Message).To(ContainSubstring(message))
	}
	s.play("faults " + standin.NoQuorum)
	s.Expect(s.client.Remove(t.Context(), "//home")).To(MatchError(ContainSubstring("no leader")))
	s.Expect(s.masters("WaitingForSidecarsInitialize")).To(MatchError(standin.ErrWaiting))

	s.play("faults slow, failing-snapshot; remove-cells; wait")
	s.Expect(s.list("//sys/tablet_cells")).To(HaveLen(2))
	s.Expect(s.masters("WaitingForSnapshots")).To(MatchError(standin.ErrWaiting))
	s.now = s.now.Add(standin.SlowDelay)
	s.Expect(s.list("//sys/tablet_cells")).To(BeEmpty())
	s.Expect(s.masters("WaitingForSnapshots")).To(MatchError(ContainSubstring("could not write its snapshot")))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("%false"))
}

func TestServersListThemselves(t *testing.T) {
	s := newStage(t)
	s.Expect(s.list("//sys/scheduler/orchid")).NotTo(BeEmpty())
	s.Expect(s.get(execNode("1") + "/@state")).To(ContainSubstring("online"))
	s.play("spec {clusterMaintenance: {shutdown: ExceptMasters}}; scale sch 0; scale end 0; pods")
	s.Expect(s.client.Exists(t.Context(), "//sys/scheduler/orchid")).To(BeFalse())
	s.Expect(s.get(execNode("1") + "/@state")).To(ContainSubstring("offline"))
	s.play("spec {execNodes: [{instanceCount: 1}]}")
	s.Expect(s.list("//sys/exec_nodes")).To(HaveLen(1))
}
