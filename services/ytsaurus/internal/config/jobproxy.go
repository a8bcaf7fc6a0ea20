package config

import (
	"cmp"
	"net"
	"path"
	"strconv"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// jobProxy is what an exec node hands to the process that runs each job.
type jobProxy struct {
	Auth        auth          `yson:"job_proxy_authentication_manager"`
	Logging     jobLogging    `yson:"job_proxy_logging"`
	Environment []jobVariable `yson:"environment_variables,omitempty"`
	ForwardAll  bool          `yson:"forward_all_environment_variables,omitempty"`
	Connection  *Connection   `yson:"cluster_connection,omitempty"`
	Supervisor  *supervisor   `yson:"supervisor_connection,omitempty"`
}

// jobLogging has its loggers twice, as servers before 24.2 know no template.
type jobLogging struct {
	logging
	Template logging              `yson:"log_manager_template"`
	Mode     ytv1.JobProxyLogMode `yson:"mode"`
}

// jobVariable is set for the job proxy and, if exported, for the user's process too.
type jobVariable struct {
	Name     string `yson:"name"`
	Value    string `yson:"value,omitempty"`
	FileName string `yson:"file_name,omitempty"`
	Export   bool   `yson:"export"`
}

type supervisor struct {
	bus
	Address string `yson:"address"`
}

type jobLogManager struct {
	Directory     string         `yson:"directory,omitempty"`
	Locations     []diskLocation `yson:"locations,omitempty"`
	SymlinksPath  string         `yson:"job_proxy_log_symlinks_path,omitempty"`
	ShardingKey   int            `yson:"sharding_key_length"`
	StoragePeriod int64          `yson:"logs_storage_period"`
	Concurrency   int            `yson:"directory_traversal_concurrency"`
	Dump          logDump        `yson:"log_dump"`
}

type logDump struct {
	BufferSize int    `yson:"buffer_size"`
	Writer     string `yson:"log_writer_name"`
}

func jobLogSettings(spec *ytv1.ExecNodesSpec) ytv1.JobProxyLogManager {
	settings := ptr.Deref(spec.JobProxyLogManager, ytv1.JobProxyLogManager{})
	settings.Mode = cmp.Or(settings.Mode, ytv1.JobProxyLogSimple)
	return settings
}

func newJobLogging(spec *ytv1.ExecNodesSpec) jobLogging {
	mode, loggers := jobLogSettings(spec).Mode, spec.JobProxyLoggers
	if len(loggers) == 0 {
		loggers = []ytv1.TextLogger{infoLogger, stderrLogger}
		if mode == ytv1.JobProxyLogPerJobDirectory {
			loggers = append(loggers, debugLogger)
		}
	}
	text := newTextLogging("job-proxy", loggers)
	return jobLogging{text, text, mode}
}

func newJobLogManager(g layout.Group, spec *ytv1.ExecNodesSpec) jobLogManager {
	const week = 7 * 24 * 60 * 60 * 1000
	settings := jobLogSettings(spec)
	m := jobLogManager{
		Directory:     cmp.Or(g.Location(ytv1.LocationLogs), layout.DefaultLogsPath) + "/job-proxy",
		ShardingKey:   2,
		StoragePeriod: ptr.Deref(settings.LogsStoragePeriodMilliseconds, week),
		Concurrency:   ptr.Deref(settings.DirectoryTraversalConcurrency, 4),
		Dump:          logDump{1 << 20, debugLogger.Name},
	}
	if own := g.Locations(ytv1.LocationJobProxyLogs); len(own) > 0 && settings.Mode == ytv1.JobProxyLogPerJobDirectory {
		// Servers before 26.1 read only the directory.
		m.Directory = own[0].Path
		m.SymlinksPath = ptr.Deref(settings.JobProxyLogSymlinksPath, "/var/log/job-proxy-logs")
		for _, location := range own {
			m.Locations = append(m.Locations, diskLocation{Path: location.Path})
		}
	}
	return m
}

func newJobProxy(g layout.Group, spec *ytv1.ExecNodesSpec) jobProxy {
	c := g.Cluster
	// A job's image may set variables that its process needs.
	proxy := jobProxy{Auth: newAuth(nil), Logging: newJobLogging(spec), ForwardAll: CRIOf(g, spec) != nil}
	if c.Spec.CARootBundle != nil {
		file := path.Join(layout.CARootDir, layout.CARootFile)
		proxy.Environment = []jobVariable{
			{Name: "SSL_CERT_FILE", Value: file, Export: true},
			{Name: "SSL_CERT_DIR", Value: layout.CARootDir, Export: true},
			{Name: "REQUESTS_CA_BUNDLE", Value: file, Export: true},
		}
	}
	client := inJob(c, busClient(c, g.Pod().NativeTransport), "CLIENT")
	if client == nil {
		return proxy
	}
	// The system's CA has no variable. Its nameless entry is in running nodes' configs, and so stays.
	for _, file := range []*pem{client.CA, client.CertChain, client.PrivateKey} {
		if file != nil {
			proxy.Environment = append(proxy.Environment, jobVariable{Name: file.EnvironmentVariable, FileName: file.FileName})
		}
	}
	loopback := "127.0.0.1"
	if c.Spec.UseIPv6 {
		loopback = "::1"
	}
	proxy.Connection = new(newConnection(c, client))
	proxy.Supervisor = &supervisor{*client, net.JoinHostPort(loopback, strconv.Itoa(int(g.Kind.RPCPort)))}
	return proxy
}
