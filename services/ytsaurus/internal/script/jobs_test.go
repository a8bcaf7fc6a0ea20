package script

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSuperuser(t *testing.T) {
	s := newServer(t)
	s.Expect(s.mustFail(Superuser("robot"))).To(ContainSubstring("empty token"))

	t.Log("a failure does not show the token's hash, and the next run finishes the work")
	s.env = []string{EnvToken + "=t0ken", "FAIL=/@user"}
	s.Expect(s.mustFail(Superuser("robot"))).To(And(ContainSubstring("cannot give a token"), Not(ContainSubstring(digest("t0ken")))))
	s.env = s.env[:1]
	s.mustRun(Superuser("robot"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest("t0ken") + "/@user")).To(Equal(`"robot"`))
}

func TestPlainUser(t *testing.T) {
	s := newServer(t)
	s.env = []string{EnvToken + "=" + awkward}
	s.mustRun(User("robot"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest(awkward) + "/@user")).To(Equal(`"robot"`))
	s.Expect(s.get("//sys/users/robot/@member_of")).To(Equal("[]"))
}

func TestOperationsArchive(t *testing.T) {
	s := newServer(t)
	const config = "//sys/cluster_nodes/@config"
	archive := OperationsArchive(awkward)
	s.mustFail(archive[ArchiveInitialization])

	s.tool("usr/bin/init_operation_archive", "")
	s.mustRun(archive[ArchiveInitialization])
	s.Expect(s.get("calls")).To(HavePrefix("init_operation_archive|--force|--latest|--proxy|" + awkward + "\n"))
	s.Expect(s.get(config)).To(Equal(`{"%true"={job_agent={enable_job_reporter=%true}}}`))

	t.Log("the newer tool wins, and an edited config stays")
	s.tool("usr/bin/init_operations_archive", "")
	s.set(config, "edited")
	s.mustRun(archive[ArchiveUpdate])
	s.Expect(s.get("calls")).To(HavePrefix("init_operations_archive|"))
	s.Expect(s.get(config)).To(Equal("edited"))
}

func TestTableJobsRunWhatTheImageHas(t *testing.T) {
	const (
		tracker, agent = "init_query_tracker_state", "init_queue_agent_state"
		proxy          = "|--proxy|" + awkward
		newer          = agent + "|--latest" + proxy
		both           = newer + "\n" + agent + "|--create-registration-table|--create-replicated-table-mapping-table|--recursive|--ignore-existing" + proxy
	)
	for name, tc := range map[string]struct {
		script, tool, body, calls string
		fails                     bool
	}{
		"a query tracker":               {QueryTrackerState(awkward), tracker, "", tracker + "|--force|--latest" + proxy, false},
		"one whose tool fails":          {QueryTrackerState(awkward), tracker, "exit 1", tracker + "|--force|--latest" + proxy, true},
		"one with no tool":              {QueryTrackerState(awkward), agent, "", "", false},
		"a queue agent":                 {QueueAgentState(awkward), agent, "", newer, false},
		"an agent with the older flags": {QueueAgentState(awkward), agent, `[[ $1 != --latest ]]`, both, false},
		"an agent whose tool fails":     {QueueAgentState(awkward), agent, "exit 1", both, true},
		"an agent with no tool":         {QueueAgentState(awkward), tracker, "", "", false},
	} {
		s := newServer(t)
		s.tool("usr/bin/"+tc.tool, tc.body)
		_, err := s.run(tc.script)
		s.Expect(err != nil).To(Equal(tc.fails), name)
		s.Expect(s.get("calls")).To(Equal(tc.calls), name)
	}
}

func TestYQLAgent(t *testing.T) {
	s := newServer(t)
	const connection, channel = "//sys/@cluster_connection", "//sys/@cluster_connection/yql_agent/stages/production/channel"
	s.env = []string{EnvToken + "=first", EnvSecondToken + "=second"}
	s.set(connection, awkward)
	agent := YQL{Cluster: "a@b", Addresses: []string{`a"b:1`, "c:1"}, User: "agent", ExecUser: "exec"}
	s.mustRun(YQLAgent(agent)[YQLInitialization])
	s.Expect(s.get(channel + "/addresses")).To(Equal(`["a\"b:1";"c:1";]`))
	s.Expect(s.get(`//sys/clusters/a\@b`)).To(Equal(awkward))
	s.Expect(s.file("//sys/yql_agent/config")).To(BeAnExistingFile())
	s.Expect(s.get("//sys/users/agent/@member_of")).To(ContainSubstring("superusers"))
	s.Expect(s.get("//sys/users/exec/@member_of")).To(Equal("[]"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest("second") + "/@user")).To(Equal(`"exec"`))
	s.Expect(s.get("calls")).To(And(
		ContainSubstring("set|"+connection+"/yql_agent|"),
		ContainSubstring(`set|//sys/yql_agent/dq/@acl/end|{action=allow;subjects=["exec"];permissions=[create;read;remove;write];`),
		ContainSubstring(`set|//sys/accounts/sys/@acl/end|{action=allow;subjects=["exec"];permissions=[use];`)))

	t.Log("a later run keeps the rest of the connection, and grants nothing that the user has by another way")
	s.set(channel, "")
	s.set("//sys/users/exec/@member_of", `["superusers"]`)
	s.Expect(os.Remove(s.file("//sys/accounts/sys/@acl"))).To(Succeed())
	s.mustRun(YQLAgent(agent)[YQLInitialization])
	s.Expect(s.get("calls")).NotTo(Or(ContainSubstring("set|"+connection+"/yql_agent|"), ContainSubstring("@acl/end")))

	t.Log("an update with no DQ needs one token, and sets one flag")
	s.env, agent.ExecUser = s.env[:1], ""
	s.mustRun(YQLAgent(agent)[YQLUpdate])
	s.Expect(s.get("calls")).To(And(HaveSuffix("set|"+channel+"/disable_balancing_on_single_address|%false"), Not(ContainSubstring("addresses"))))
}

func TestUsersOfApplications(t *testing.T) {
	s := newServer(t)
	const text, engine = `"it's \"a\" $(touch oops) $$ \\ a@b"`, "//sys/query_tracker/config/query_tracker/spyt_connect_engine"
	s.env = []string{EnvToken + "=t0ken"}
	s.set("//sys/@ui_config", "edited")
	s.mustRun(StrawberryUser("strawberry", awkward))
	s.Expect(s.get("//sys/@ui_config")).To(Equal("edited"))
	s.Expect(s.get("//sys/@ui_config/chyt_controller_base_url")).To(Equal(text))

	s.mustRun(SpytUser("spyt", "3.5.0", ""))
	s.Expect(s.file(engine)).NotTo(BeAnExistingFile())
	s.mustRun(SpytUser("spyt", awkward, "2.0"))
	s.Expect(s.get(engine)).To(Equal(`{spark_version=` + text + `;spyt_version="2.0"}`))
	for _, user := range []string{"strawberry", "spyt"} {
		s.Expect(s.get("//sys/users/" + user + "/@member_of")).To(ContainSubstring("superusers"))
	}
}

func TestImagesOwnPrograms(t *testing.T) {
	for script, want := range map[string]string{
		ChytRelease(false):             "setup_cluster_for_chyt.sh|",
		ChytRelease(true):              "setup_cluster_for_chyt.sh|--make-default",
		SpytEnvironment():              "entrypoint.sh|",
		Run("/entrypoint.sh", awkward): "entrypoint.sh|" + awkward,
	} {
		s := newServer(t)
		s.mustFail(script)
		// These images' yt must go through the proxy.
		for _, program := range []string{"setup_cluster_for_chyt.sh", "entrypoint.sh"} {
			s.tool(program, `[[ -z ${YT_DRIVER_CONFIG_PATH:-} ]]`)
		}
		s.mustRun(script)
		s.Expect(s.get("calls")).To(Equal(want))
	}
}

func TestPublicClique(t *testing.T) {
	s := newServer(t)
	s.env = []string{"YT_TOKEN=t0ken", "FAIL=ctl create"}
	s.mustFail(PublicClique("proxy", awkward))
	s.env = s.env[:1]
	s.mustRun(PublicClique("proxy", awkward))
	s.Expect(s.get("clique")).To(Equal("started through " + awkward + " for proxy"))
	s.Expect(s.file("//sys/pool_trees/default/chyt")).To(BeAnExistingFile())
	s.Expect(filepath.Glob(s.file("option-*"))).To(HaveLen(5))
	s.Expect(s.get("option-instance_memory")).To(HavePrefix("{reader=100000000;chunk_meta_cache=100000000;"))
	s.Expect(s.get("calls")).To(ContainSubstring(`/chyt/ch_public/principal/@acl/end|{action=allow;subjects=["everyone"];permissions=[use];`))
}
