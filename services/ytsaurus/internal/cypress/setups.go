package cypress

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// SysBundle holds the tables of YTsaurus's own services.
const SysBundle = "sys"

const (
	users      = "//sys/users"
	bundles    = "//sys/tablet_cell_bundles"
	connection = "//sys/@cluster_connection"
	namespaces = "//sys/access_control_object_namespaces"

	yes = yson.Bool(true)
)

// PlainUser makes a user who logs in with the token given to [Setup.Apply].
func PlainUser(name string) Setup {
	return Setup{object{Type: "user", Directory: users, Name: name}, login{name}}
}

// Superuser is [PlainUser] with every right. The token comes last, so that it never works with fewer.
func Superuser(name string) Setup {
	return slices.Insert(PlainUser(name), 1, Step(member{"superusers", name}))
}

// Bundles makes the bundle sys, and gives it and the default one their settings and cells.
func Bundles(bootstrap *ytv1.Bootstrap, dataNodes int) Setup {
	var given ytv1.BundlesBootstrap
	if bootstrap != nil {
		given = ptr.Deref(bootstrap.TabletCellBundles, given)
	}
	sys, standard := ptr.Deref(given.Sys, ytv1.BundleBootstrap{}), ptr.Deref(given.Default, ytv1.BundleBootstrap{})

	options := bundleOptions(sys, dataNodes)
	options["changelog_account"], options["snapshot_account"] = yson.String("sys"), yson.String("sys")
	setup := Setup{object{"tablet_cell_bundle", bundles, SysBundle, yson.Dict{"options": options.Map()}.Map()}}
	if options := bundleOptions(standard, dataNodes); len(options) > 0 {
		setup = append(setup, entries{bundles + "/default/@options", options.Map()})
	}
	return slices.Concat(setup, bundleCells("default", standard), bundleCells(SysBundle, sys))
}

func bundleOptions(spec ytv1.BundleBootstrap, dataNodes int) yson.Dict {
	options := yson.Dict{}
	if spec.ChangelogMedium != nil {
		options["changelog_primary_medium"] = yson.String(*spec.ChangelogMedium)
	}
	if spec.SnapshotMedium != nil {
		options["snapshot_primary_medium"] = yson.String(*spec.SnapshotMedium)
	}
	// The server's defaults need three nodes.
	if dataNodes < 3 {
		for _, key := range []string{"changelog_replication_factor", "changelog_read_quorum", "changelog_write_quorum", "snapshot_replication_factor"} {
			options[key] = yson.Int(1)
		}
	}
	return options
}

// bundleCells never clears a filter, which may be an administrator's.
func bundleCells(name string, spec ytv1.BundleBootstrap) Setup {
	var setup Setup
	if spec.NodeTagFilter != nil {
		setup = Setup{value{ytclient.Child(bundles, name) + "/@node_tag_filter", yson.String(*spec.NodeTagFilter)}}
	}
	return append(setup, cells{name, ptr.Deref(spec.TabletCellCount, 1)})
}

// QueryTracker makes the query tracker's user, config and access control objects, and publishes its addresses.
func QueryTracker(cluster string, addresses []string) Setup {
	const user, root = "query_tracker", "//sys/query_tracker"
	engine := yson.Nest(yson.String(cluster), "default_cluster")
	engines := yson.Dict{"ql_engine": engine, "chyt_engine": engine, "spyt_engine": engine}
	stage := yson.Dict{"root": yson.String(root), "user": yson.String(user), "channel": yson.Nest(yson.Strings(addresses...), "addresses")}
	acl := yson.List{
		inherited("immediate_descendants_only", allow("owner", "read", "write", "administer", "remove")),
		inherited("object_only", allow("users", "modify_children")),
	}
	return append(Superuser(user),
		document(root+"/config", yson.Nest(engines.Map(), "query_tracker")),
		value{connection + "/query_tracker", yson.Nest(stage.Map(), "stages", "production")},
		republish(cluster),
		object{"access_control_object_namespace", namespaces, "queries", yson.Dict{"acl": acl}.Map()},
		queryAccess("nobody"),
		queryAccess("everyone", "read", "use"),
		queryAccess("everyone-use", "use"),
		queryAccess("everyone-share", "read", "use"),
	)
}

// queryAccess is an object that gives everyone these permissions on the queries that name it.
func queryAccess(name string, permissions ...string) Step {
	attributes := yson.Dict{"namespace": yson.String("queries")}
	if len(permissions) > 0 {
		attributes["principal_acl"] = yson.List{allow("everyone", permissions...)}
	}
	return object{"access_control_object", namespaces + "/queries", name, attributes.Map()}
}

// QueueAgentUser comes before the queue agent's job, which logs in as that user.
func QueueAgentUser() Setup { return Superuser("queue_agent") }

// QueueAgent makes the queue agent's config, and publishes its addresses.
func QueueAgent(cluster string, addresses []string) Setup {
	return Setup{
		document("//sys/queue_agents/config", yson.Dict{
			"queue_agent":          yson.Nest(yes, "controller", "enable_automatic_trimming"),
			"cypress_synchronizer": yson.Dict{"policy": yson.String("watching"), "clusters": yson.Strings(cluster)}.Map(),
		}.Map()),
		value{connection + "/queue_agent", yson.Dict{
			"stages":                              yson.Nest(yson.Strings(addresses...), "production", "addresses"),
			"queue_consumer_registration_manager": yson.Dict{"resolve_symlinks": yes, "resolve_replicas": yes}.Map(),
		}.Map()},
		republish(cluster),
	}
}

// TimbertruckUser makes the user who delivers logs, and the directories that it may write.
func TimbertruckUser(directories []string) Setup {
	const user = "robot-timbertruck"
	setup := PlainUser(user)
	for _, directory := range slices.Compact(slices.Sorted(slices.Values(directories))) {
		setup = append(setup, node{Type: "map_node", Path: directory},
			grant{directory, inherited("object_and_descendants", allow(user, "read", "write", "remove", "create"))})
	}
	return append(setup, grant{"//sys/accounts/sys", allow(user, "use")})
}

// Log is a delivered log. Directory is a Cypress path, and Name is text.
type Log struct{ Directory, Name string }

// TimbertruckQueues makes each log's queue, producer and export directory. Bundle sys must be healthy.
func TimbertruckQueues(logs []Log) Setup {
	const day = 24 * time.Hour
	ms := func(d time.Duration) yson.Int { return yson.Int(d.Milliseconds()) }
	var setup Setup
	for i, log := range logs {
		if slices.Contains(logs[:i], log) {
			continue
		}
		queue, producer := ytclient.Child(log.Directory, log.Name, "queue"), ytclient.Child(log.Directory, log.Name, "producer")
		export := ytclient.Child(log.Directory, "export", log.Name)
		setup = append(setup,
			node{"table", queue, yson.Dict{
				"dynamic": yes, "schema": queueSchema(), "tablet_cell_bundle": yson.String(SysBundle),
				"commit_ordering": yson.String("strong"), "optimize_for": yson.String("scan"),
				"auto_trim_config": yson.Dict{"enable": yes, "retained_lifetime_duration": ms(day)}.Map(),
				"static_export_config": yson.Nest(yson.Dict{
					"export_directory": yson.String(export), "export_period": ms(30 * time.Minute), "export_ttl": ms(14 * day),
				}.Map(), "default"),
			}.Map()},
			mounted{queue},
			node{"queue_producer", producer, yson.Dict{
				"tablet_cell_bundle": yson.String(SysBundle),
				"min_data_versions":  yson.Int(0), "min_data_ttl": yson.Int(0), "max_data_ttl": ms(30 * day),
			}.Map()},
			mounted{producer},
			node{Type: "map_node", Path: export},
			copied{From: queue + "/@id", Path: export + "/@queue_static_export_destination", Key: "originating_queue_id"},
		)
	}
	return setup
}

// queueSchema's columns are all optional, as a server takes those that have only a type.
func queueSchema() yson.List {
	column := func(name, columnType string) yson.Map {
		return yson.Dict{"name": yson.String(name), "type": yson.String(columnType)}.Map()
	}
	return yson.List{
		column("value", "string"), column("codec", "string"), column("source_uri", "string"), column("meta", "any"),
		column("$timestamp", "uint64"), column("$cumulative_data_weight", "int64"),
	}
}

func document(path string, content yson.Value) Step {
	return node{"document", path, yson.Dict{"value": content}.Map()}
}

// republish copies the connection into the directory of clusters.
func republish(cluster string) Step {
	return copied{From: connection, Path: ytclient.Child("//sys/clusters", cluster)}
}

func allow(subject string, permissions ...string) yson.Map {
	return yson.Dict{"action": yson.String("allow"), "subjects": yson.Strings(subject), "permissions": yson.Strings(permissions...)}.Map()
}

func inherited(mode string, entry yson.Map) yson.Map {
	return entry.With("inheritance_mode", yson.String(mode))
}
