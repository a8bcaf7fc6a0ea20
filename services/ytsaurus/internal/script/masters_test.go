package script

import (
	"testing"

	. "github.com/onsi/gomega"
)

var scripts = Masters(Cluster{Name: "yt", SecondaryTags: []int{10, 2}, CellDescriptors: "{roles}", Connection: awkward, Media: []string{awkward}, Admin: true})

func TestCellsInitialization(t *testing.T) {
	s := newServer(t)
	t.Log("it waits for the last cell, assigns roles, and leaves the masters read-only")
	s.set("//sys/@registered_master_cell_tags", "[2]")
	s.program("sleep", "echo '[10, 2]' >"+quote(s.file("//sys/@registered_master_cell_tags")))
	s.Expect(s.mustRun(scripts[CellsInitialization])).To(ContainSubstring("waiting for secondary cells [2,10]"))
	s.Expect(s.get("//sys/@config/multicell_manager/cell_descriptors")).To(Equal("{roles}"))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("true"))

	t.Log("a second run only repeats the snapshot")
	s.mustRun(scripts[CellsInitialization])
	s.Expect(s.get("calls")).To(And(ContainSubstring("build_master_snapshots"), Not(ContainSubstring("set|"))))
}

func TestCellsInitializationOfOneCell(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@registered_master_cell_tags", "[]")
	s.mustRun(Masters(Cluster{CellDescriptors: "{}"})[CellsInitialization])
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("true"))
}

func TestCellsInitializationStops(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@dynamically_propagated_masters_cell_tags", "[2]")
	s.Expect(s.mustFail(scripts[CellsInitialization])).To(ContainSubstring("cells [2] are still being propagated"))

	t.Log("a failed look at the lock does not pass for an initialized cluster")
	s.env = []string{"FAIL=provision_lock"}
	s.Expect(s.mustFail(scripts[CellsInitialization])).To(ContainSubstring("cannot tell"))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("false"))
}

func TestClusterInitialization(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@hydra_read_only", "true")
	s.env = []string{EnvLogin + "=" + awkward, EnvToken + "=t0ken", EnvPassword + "=passw0rd", "FAIL=//sys/schemas/medium/"}
	output := s.mustRun(scripts[ClusterInitialization])

	const login = `"it's \"a\" $(touch oops) $$ \\ a@b"`
	s.Expect(s.get("//sys/@cluster_connection")).To(Equal(awkward))
	s.Expect(s.get("//sys/@cluster_name")).To(Equal(`"yt"`))
	s.Expect(s.get("//sys/schemas/account/@acl")).To(ContainSubstring("subjects=[users];permissions=[read;create]"))
	s.Expect(s.get("//sys/schemas/domestic_medium/@acl")).NotTo(BeEmpty())
	s.Expect(s.get(`//sys/accounts/sys/@resource_limits/disk_space_per_medium/it's "a" $(touch oops) $$ \\ a\@b`)).To(Equal("1073741824"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest("t0ken") + "/@user")).To(Equal(login))
	s.Expect(s.get("calls")).To(And(
		ContainSubstring("add-member|--|"+awkward+"|superusers"),
		ContainSubstring(`set_user_password|{user=`+login+`;new_password_sha256="`+digest("passw0rd")+`"}`),
		HaveSuffix("remove|//sys/@provision_lock|--force")))
	for _, path := range []string{"//sys/groups/admins", "//sys/pools", "//sys/pool_trees/default/research", "//home"} {
		s.Expect(s.file(path)).To(BeAnExistingFile())
	}
	s.Expect(output).NotTo(Or(ContainSubstring("t0ken"), ContainSubstring("passw0rd"), ContainSubstring(digest("t0ken")), ContainSubstring(digest("passw0rd"))))

	t.Log("over masters that are in use, both jobs pass and overwrite nothing")
	s.set("//sys/@cluster_connection", "edited")
	s.mustRun(scripts[CellsInitialization])
	s.Expect(s.get("calls")).To(Equal("exists|//sys/@provision_lock"))
	s.mustRun(scripts[ClusterInitialization])
	s.Expect(s.get("//sys/@cluster_connection")).To(Equal("edited"))
}

func TestSingleSteps(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@cluster_connection", "connection")
	const refresh = "//sys/@config/chunk_manager/enable_chunk_refresh"
	for _, step := range []struct{ script, path, want string }{
		{"master-cells-preparation.sh", refresh, "%false"},
		{"master-cells-wait-registration.sh", "calls", "get|//sys/@registered_master_cell_tags|--format|json"},
		{"master-enter-read-only.sh", "//sys/@hydra_read_only", "true"},
		{"master-exit-read-only.sh", "//sys/@hydra_read_only", "false"},
		{"master-cells-settlement.sh", "//sys/@config/multicell_manager/cell_descriptors", "{roles}"},
		{"master-cells-completion.sh", refresh, "%true"},
	} {
		s.mustRun(scripts[step.script])
		s.mustRun(scripts[step.script])
		s.Expect(s.get(step.path)).To(Equal(step.want), step.script)
	}
	s.Expect(s.file("//sys/@provision_lock")).NotTo(BeAnExistingFile())
}

func TestSettlementPublishesOnlyTheCellsThatAreMissing(t *testing.T) {
	s := newServer(t)
	const list = "//sys/@cluster_connection/secondary_masters"
	settle := Masters(Cluster{Name: "yt", Published: []Cell{{"a", "{A}"}, {"b", "{B}"}, {"c", "{C}"}}})[CellsSettlement]
	s.set("//sys/@cluster_connection", "connection")
	s.mustRun(settle)
	s.Expect(s.get("calls")).To(ContainSubstring("set|" + list + "|[]"))

	s.set(list, `[{"cell_id": "b"}]`)
	s.mustRun(settle)
	s.Expect(s.get("calls")).To(And(
		ContainSubstring("set|"+list+"/begin|{A}"), Not(ContainSubstring("{B}")), ContainSubstring("set|"+list+"/after:1|{C}")))
	s.Expect(s.get("//sys/clusters/yt")).To(Equal("connection"))
}

func TestSnapshotLogsEveryPeerAndOutlivesTheirErrors(t *testing.T) {
	s := newServer(t)
	s.set("//sys/primary_masters", "ms-0:9010\n")
	s.set("//sys/secondary_masters/10", "ms-10-0:9010\n")
	s.set("//sys/secondary_masters/10/ms-10-0:9010/orchid/monitoring/hydra", "leading")
	s.Expect(s.mustRun(scripts[EnterReadOnly])).To(And(ContainSubstring("ms-0:9010 election_manager:"), ContainSubstring("ms-10-0:9010 hydra:\nleading")))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("true"))
}

func TestMastersThatCannotBeToldToLeaveReadOnly(t *testing.T) {
	s := newServer(t)
	s.env = []string{"FAIL=master_exit_read_only"}
	s.mustRun(scripts[ExitReadOnly])
	s.set("//sys/@hydra_read_only", "true")
	s.Expect(s.mustFail(scripts[ExitReadOnly])).To(ContainSubstring("still read-only"))
}

func TestOlderMastersGetTheOlderTypeOfMedium(t *testing.T) {
	s := newServer(t)
	s.env = []string{"FAIL=domestic_medium"}
	s.mustRun(Masters(Cluster{Media: []string{"ssd"}})[ClusterInitialization])
	s.Expect(s.get("calls")).To(ContainSubstring(`create|medium|--attributes|{name="ssd"}`))
}

func TestAnUpdateRunsOnlyTheUploadersPart(t *testing.T) {
	s := newServer(t)
	s.env = []string{EnvSecondToken + "=t0ken"}
	s.set("//sys/accounts/sys/@acl", `[{"action":"deny","subjects":["up"],"permissions":["use"]},{"action":"allow","subjects":["other"],"permissions":["use"]}]`)
	s.mustRun(Masters(Cluster{Uploader: "up", Admin: true, Updating: true})[ClusterInitialization])
	s.Expect(s.get("//sys/cypress_tokens/" + digest("t0ken") + "/@user")).To(Equal(`"up"`))
	s.Expect(s.get("calls")).To(And(
		ContainSubstring(`set|//sys/admin/snapshots/@acl/end|{action=allow;subjects=["up"];permissions=[read;write;remove;create];inheritance_mode=object_and_descendants}`),
		ContainSubstring(`set|//sys/accounts/sys/@acl/end|{action=allow;subjects=["up"];permissions=[use];`),
		Not(Or(ContainSubstring("superusers"), ContainSubstring("//home"), ContainSubstring("cluster_connection")))))
	s.Expect(s.file("//sys/@provision_lock")).NotTo(BeAnExistingFile())
}
