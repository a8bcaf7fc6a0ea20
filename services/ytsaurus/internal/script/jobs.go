package script

import "strings"

// The scripts of the jobs that have one for a first run and one for updates.
const (
	ArchiveInitialization = "operations-archive-initialization.sh"
	ArchiveUpdate         = "operations-archive-update.sh"
	YQLInitialization     = "yql-agent-initialization.sh"
	YQLUpdate             = "yql-agent-update.sh"
)

func superuser(name string) string { return call("make_superuser", name) + token(EnvToken) + " ''" }

// Superuser returns a script that makes a superuser with the token in [EnvToken].
func Superuser(name string) string { return lines(native, users, superuser(name)) }

// User returns a script that makes a plain user with the token in [EnvToken].
func User(name string) string {
	return lines(native, users, call("make_user", name)+token(EnvToken))
}

// OperationsArchive returns the scripts that bring the archive's tables to the image's
// version, by file name. Like the other table jobs, they need YT_TOKEN.
func OperationsArchive(proxy string) map[string]string {
	script := lines(native, tables, call("upgrade_archive", proxy))
	return map[string]string{ArchiveInitialization: script, ArchiveUpdate: script}
}

// QueryTrackerState returns a script that brings the query tracker's tables to the image's version.
func QueryTrackerState(proxy string) string {
	return lines(native, tables, call("upgrade_query_tracker", proxy))
}

// QueueAgentState returns a script that brings the queue agent's tables to the image's version.
func QueueAgentState(proxy string) string {
	return lines(native, tables, call("upgrade_queue_agent", proxy))
}

// YQL is what the YQL agent's scripts need to know.
type YQL struct {
	Cluster   string
	Addresses []string
	// User has the token in [EnvToken]. ExecUser is empty without DQ, and has the one in [EnvSecondToken].
	User, ExecUser string
}

// YQLAgent returns the scripts of the YQL agent's job, by file name.
func YQLAgent(y YQL) map[string]string {
	script := func(step string) string {
		steps := []string{native, users, acl, yql, superuser(y.User), step}
		if y.ExecUser != "" {
			steps = append(steps, call("prepare_dq", y.ExecUser)+token(EnvSecondToken))
		}
		return lines(steps...)
	}
	addresses := ""
	for _, address := range y.Addresses {
		addresses += ysonString(address) + ";"
	}
	return map[string]string{
		YQLInitialization: script(call("announce_agents", y.Cluster, "["+addresses+"]")),
		YQLUpdate:         script("keep_balancing"),
	}
}

// StrawberryUser returns a script that makes Strawberry's superuser, with the token in
// [EnvToken], and tells the UI where Strawberry is.
func StrawberryUser(name, url string) string {
	return lines(native, users, superuser(name),
		"exists //sys/@ui_config || yt set //sys/@ui_config '{}'",
		call("yt set //sys/@ui_config/chyt_controller_base_url", ysonString(url)))
}

// Run returns a script that runs one of the image's own programs, given by its absolute path.
func Run(program string, arguments ...string) string {
	return lines(common, call(`"$root"`+quote(program), arguments...))
}

// ChytRelease returns a script that uploads the image's CHYT. It needs YT_PROXY and YT_TOKEN.
func ChytRelease(makeDefault bool) string {
	const setUp = "/setup_cluster_for_chyt.sh"
	if makeDefault {
		return Run(setUp, "--make-default")
	}
	return Run(setUp)
}

// PublicClique returns a script that starts the clique ch_public. It needs YT_TOKEN.
func PublicClique(proxy, strawberry string) string {
	return lines(common, acl, clique, "export YT_PROXY="+quote(proxy)+" CHYT_CTL_ADDRESS="+quote(strawberry), "start_public_clique")
}

// SpytUser returns a script that makes SPYT's superuser, with the token in [EnvToken].
// Given both versions, it also tells the query tracker to use them.
func SpytUser(name, sparkVersion, spytVersion string) string {
	if sparkVersion == "" || spytVersion == "" {
		return Superuser(name)
	}
	engine := "{spark_version=" + ysonString(sparkVersion) + ";spyt_version=" + ysonString(spytVersion) + "}"
	return lines(native, users, superuser(name),
		"yt create document //sys/query_tracker/config --attributes '{value={}}' --recursive --ignore-existing",
		call("yt set //sys/query_tracker/config/query_tracker/spyt_connect_engine", engine)+" --recursive")
}

// SpytEnvironment returns a script that uploads the image's SPYT. It needs YT_PROXY and YT_TOKEN.
func SpytEnvironment() string { return Run("/entrypoint.sh") }

func ysonString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
