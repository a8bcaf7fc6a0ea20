package standin

import (
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const (
	connection    = "//sys/@cluster_connection"
	provisionLock = "//sys/@provision_lock"
)

// masterEffects are those of the masters' job, by its reason.
var masterEffects = map[string]func(*run){
	"CellsInitialization":   initializeCells,
	"ClusterInitialization": initializeCluster,

	ordinarySnapshot:                     snapshot,
	"WaitingForMasterExitReadOnly":       exitReadOnly,
	"WaitingForSidecarsInitialize":       finishProvisioning,
	"WaitingForMasterCellsPreparation":   prepareCells,
	"WaitingForMasterCellsRegistration":  awaitCells,
	"WaitingForMasterCellsEnterReadOnly": snapshot,
	"WaitingForMasterCellsExitReadOnly":  exitReadOnly,
	"WaitingForMasterCellsSettlement":    settleCells,
	"WaitingForMasterCellsCompletion":    completeCells,
}

// effects are those of the other jobs, by stem and name. Of what YTsaurus's own tools do,
// only a mark is kept.
var effects = map[string]func(*run){
	"yt-client user":    func(r *run) { r.superuser("robot-ytsaurus-k8s-operator") },
	"yt-ui default":     func(r *run) { r.user("robot-ui", r.Token) },
	"yt-scheduler user": func(r *run) { r.superuser("operation_archivarius") },
	"yt-scheduler op-archive": func(r *run) {
		r.migrate("//sys/operations_archive")
		r.setIfAbsent("//sys/cluster_nodes/@config", yson.Nest(yson.Bool(true), "%true", "job_agent", "enable_job_reporter"))
	},
	"yt-query-tracker qt-state":          func(r *run) { r.migrate("//sys/query_tracker") },
	"yt-queue-agent qa-state":            func(r *run) { r.migrate("//sys/queue_agents") },
	"yt-yql-agent yql-agent-environment": prepareYQL,
	"yt-strawberry-controller user": func(r *run) {
		r.superuser("robot-strawberry-controller")
		r.setIfAbsent("//sys/@ui_config", yson.Map{})
		r.set("//sys/@ui_config/chyt_controller_base_url", yson.String(r.Facts.Strawberry))
	},
	"yt-strawberry-controller cluster": upload("//sys/strawberry"),
	"yt-chyt user":                     func(r *run) { r.superuser("chyt_releaser") },
	"yt-chyt release":                  upload("//sys/bin/ytserver-clickhouse"),
	"yt-chyt ch-public": func(r *run) {
		upload("//sys/strawberry/chyt/ch_public")(r)
		r.object("scheduler_pool", "chyt", yson.Dict{"pool_tree": yson.String("default")})
	},
	"yt-spyt user":             func(r *run) { r.superuser("spyt_releaser") },
	"yt-spyt spyt-environment": upload("//home/spark"),
}

func upload(directory string) func(*run) {
	return func(r *run) {
		r.logIn()
		r.node(mapNode, directory)
	}
}

func (r *run) setReadOnly(on bool) {
	if r.err == nil {
		r.c.at("sys").mark("hydra_read_only", yson.Bool(on))
	}
}

func (r *run) assignRoles() {
	r.set("//sys/@config/multicell_manager/cell_descriptors", r.Facts.CellDescriptors)
	r.set("//sys/@config/multicell_manager/remove_secondary_cell_default_roles", yson.Bool(true))
}

func initializeCells(r *run) {
	if r.get(provisionLock) != nil && notReadOnly(r.c, call{}) == nil {
		r.assignRoles()
		r.setReadOnly(true)
	}
}

func initializeCluster(r *run) {
	if r.past {
		initializeCells(r)
	}
	r.setReadOnly(false)
	r.object("group", "admins", nil)
	if r.get(provisionLock) != nil {
		r.set(connection, r.Facts.Connection)
		r.set("//sys/@cluster_name", yson.String(r.Facts.Name))
	}
	r.object("scheduler_pool_tree", "default", yson.Dict{"config": yson.Nest(yson.String(""), "nodes_filter")})
	r.setIfAbsent("//sys/pool_trees/@default_tree", yson.String("default"))
	r.object("scheduler_pool", "research", yson.Dict{"pool_tree": yson.String("default")})
	r.node(mapNode, "//home")
	for _, medium := range r.Facts.Media {
		r.object("domestic_medium", medium, nil)
		r.setIfAbsent(ytclient.Child("//sys/accounts/sys/@resource_limits/disk_space_per_medium", medium), yson.Int(1<<30))
	}
	if r.Login != "" {
		r.object("user", r.Login, nil)
		r.promote(r.Login)
		if r.Token != "" {
			r.token(r.Login, r.Token)
		}
		if r.Password != "" {
			r.write("/", func(steps) error { return r.c.setPassword(r.Login, hash(r.Password)) })
		}
	}
	finishProvisioning(r)
}

func finishProvisioning(r *run) {
	if r.Facts.Uploader && (r.SecondToken != "" || !r.past) {
		const user = "robot-hydra-persistence-uploader"
		r.user(user, r.SecondToken)
		r.node(mapNode, "//sys/admin/snapshots")
		r.grant("//sys/admin/snapshots", user, "read", "write", "remove", "create")
		r.grant("//sys/accounts/sys", user, "use")
	}
	r.unlock()
}

func (r *run) unlock() {
	if r.get(provisionLock) != nil {
		r.write(provisionLock, func(path steps) error { return r.c.remove(path, false) })
	}
}

func prepareYQL(r *run) {
	r.superuser("yql_agent")
	r.node(document, "//sys/yql_agent/config")
	channel := yson.Dict{"addresses": yson.Strings(r.Facts.YQLAgents...), "disable_balancing_on_single_address": yson.Bool(false)}
	if r.Reason == "WaitingForYqlaUpdate" && !r.past {
		r.set(connection+"/yql_agent/stages/production/channel/disable_balancing_on_single_address", yson.Bool(false))
	} else {
		r.set(connection+"/yql_agent", yson.Nest(channel.Map(), "stages", "production", "channel"))
		r.republish()
	}
	if r.Facts.DQ && (r.SecondToken != "" || !r.past) {
		const user = "yql_agent_exec"
		r.user(user, r.SecondToken)
		r.node(mapNode, "//sys/yql_agent/dq")
		r.grant("//sys/yql_agent/dq", user, "create", "read", "remove", "write")
		r.grant("//sys/accounts/sys", user, "use")
	}
	r.migrated()
}

func (r *run) republish() { r.set(ytclient.Child("//sys/clusters", r.Facts.Name), r.get(connection)) }
