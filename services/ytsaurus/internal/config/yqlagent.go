package config

import (
	"path"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Where a YQL agent finds its own token, and the one that DQ's operations run with.
const (
	YQLTokenFile     = "/var/run/secrets/yql-agent-secret/token"      //nolint:gosec // a path
	YQLExecTokenFile = "/var/run/secrets/yql-agent-exec-secret/token" //nolint:gosec // a path
)

// The users whose tokens those are.
const (
	YQLUser     = "yql_agent"
	YQLExecUser = "yql_agent_exec"
)

// YQLAgent is a YQL agent's config.
type YQLAgent struct {
	Server
	User     string    `yson:"user"`
	YQLAgent yqlPlugin `yson:"yql_agent"`
}

type yqlPlugin struct {
	Gateway    yqlGateway  `yson:"gateway_config"`
	EnableDQ   bool        `yson:"enable_dq"`
	DQGateway  *dqGateway  `yson:"dq_gateway_config,omitempty"`
	DQManager  *dqManager  `yson:"dq_manager_config,omitempty"`
	TokenPath  string      `yson:"yt_token_path"`
	Library    string      `yson:"yql_plugin_shared_library"`
	SystemLibs []systemLib `yson:"additional_system_libs"`
	// Older agents read the gateway's settings under these names.
	JobBinary      string            `yson:"mr_job_binary"`
	UDFDirectory   string            `yson:"udf_directory"`
	Clusters       map[string]string `yson:"additional_clusters"`
	DefaultCluster string            `yson:"default_cluster"`
}

type yqlGateway struct {
	JobBinary    string       `yson:"mr_job_bin"`
	UDFDirectory string       `yson:"mr_job_udfs_dir"`
	Clusters     []yqlCluster `yson:"cluster_mapping"`
}

type yqlCluster struct {
	Name    string `yson:"name"`
	Address string `yson:"cluster"`
	Default bool   `yson:"default"`
}

type systemLib struct {
	File string `yson:"file"`
}

type dqGateway struct {
	DefaultSettings []dqSetting `yson:"default_settings,omitempty"`
}

type dqSetting struct {
	Name  string `yson:"name"`
	Value string `yson:"value"`
}

type dqManager struct {
	InterconnectPort int           `yson:"interconnect_port"`
	GRPCPort         int           `yson:"grpc_port"`
	UseIPv4          bool          `yson:"use_ipv4"`
	Backends         []dqBackend   `yson:"yt_backends"`
	Coordinator      dqCoordinator `yson:"yt_coordinator"`
}

type dqBackend struct {
	ClusterName             string      `yson:"cluster_name"`
	Proxy                   string      `yson:"yt_proxy"`
	JobsPerOperation        int         `yson:"jobs_per_operation,omitempty"`
	MaxJobs                 int         `yson:"max_jobs,omitempty"`
	LiteJob                 string      `yson:"vanilla_job_lite"`
	JobFiles                []dqJobFile `yson:"vanilla_job_file"`
	UploadReplicationFactor int         `yson:"upload_replication_factor,omitempty"`
	TokenFile               string      `yson:"token_file"`
	User                    string      `yson:"user"`
	Pool                    string      `yson:"pool,omitempty"`
	PoolTrees               []string    `yson:"pool_trees,omitempty"`
	CPULimit                int64       `yson:"cpu_limit,omitempty"`
	WorkerCapacity          int         `yson:"worker_capacity,omitempty"`
	MemoryLimit             int64       `yson:"memory_limit,omitempty"`
	CacheSize               int64       `yson:"cache_size,omitempty"`
	UseTmpfs                *bool       `yson:"use_tmp_fs,omitempty"`
	SchedulingTagFilter     string      `yson:"scheduling_tag_filter,omitempty"`
}

type dqJobFile struct {
	Name      string `yson:"name"`
	LocalPath string `yson:"local_path"`
}

type dqCoordinator struct {
	// Despite its key, this is a proxy's address.
	Address   string `yson:"cluster_name"`
	TokenFile string `yson:"token_file"`
	User      string `yson:"user"`
}

// NewYQLAgent returns the YQL agents' config. DQ is off if dq is nil.
func NewYQLAgent(g layout.Group, dq *ytv1.DQEngine) YQLAgent {
	const jobBinary, libraries = "/usr/bin/mrjob", "/usr/lib/yql"
	c := g.Cluster
	address := c.HeadlessProxyAddress()
	plugin := yqlPlugin{
		Gateway:    yqlGateway{jobBinary, libraries, []yqlCluster{{c.Name, address, true}}},
		TokenPath:  YQLTokenFile,
		Library:    path.Join(libraries, "libyqlplugin.so"),
		SystemLibs: []systemLib{{path.Join(libraries, "libiconv.so")}, {path.Join(libraries, "liblibidn-dynamic.so")}},
		JobBinary:  jobBinary, UDFDirectory: libraries,
		Clusters: map[string]string{c.Name: address}, DefaultCluster: c.Name,
	}
	if dq != nil {
		plugin.EnableDQ, plugin.DQGateway, plugin.DQManager = true, &dqGateway{}, newDQManager(c, dq)
		for _, setting := range dq.GatewayDefaultSettings {
			plugin.DQGateway.DefaultSettings = append(plugin.DQGateway.DefaultSettings, dqSetting(setting))
		}
	}
	return YQLAgent{NewServer(g), YQLUser, plugin}
}

func newDQManager(c layout.Cluster, dq *ytv1.DQEngine) *dqManager {
	const job = "/usr/bin/dq_vanilla_job"
	return &dqManager{
		InterconnectPort: 9035, GRPCPort: 9036,
		UseIPv4:     c.Spec.UseIPv4 && !c.Spec.UseIPv6,
		Coordinator: dqCoordinator{c.ProxyAddress(), YQLTokenFile, YQLUser},
		Backends: []dqBackend{{
			ClusterName: c.Name, Proxy: c.ProxyAddress(),
			TokenFile: YQLExecTokenFile, User: YQLExecUser,
			LiteJob: job + ".lite", JobFiles: []dqJobFile{{path.Base(job), job}},
			JobsPerOperation:        ptr.Deref(dq.JobsPerOperation, 0),
			MaxJobs:                 ptr.Deref(dq.MaxJobs, 0),
			WorkerCapacity:          ptr.Deref(dq.WorkerCapacity, 0),
			UploadReplicationFactor: ptr.Deref(dq.UploadReplicationFactor, min(10, dataNodeCount(c))),
			CPULimit:                ptr.Deref(byteCount(dq.CPULimit), 0),
			MemoryLimit:             ptr.Deref(byteCount(dq.MemoryLimit), 0),
			CacheSize:               ptr.Deref(byteCount(dq.CacheSize), 0),
			UseTmpfs:                dq.UseTmpfs,
			Pool:                    dq.Pool, PoolTrees: dq.PoolTrees, SchedulingTagFilter: dq.SchedulingTagFilter,
		}},
	}
}
