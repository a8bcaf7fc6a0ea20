package config

import (
	"path"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Timbertruck is the config of the sidecar that sends a server's logs to queues.
type Timbertruck struct {
	WorkDir  string         `yson:"work_dir"`
	JSONLogs []deliveredLog `yson:"json_logs,omitempty"`
	YSONLogs []deliveredLog `yson:"yson_logs,omitempty"`
}

type deliveredLog struct {
	Name      string     `yson:"name"`
	File      string     `yson:"log_file"`
	BatchSize int        `yson:"queue_batch_size"`
	Queues    []logQueue `yson:"yt_queue"`
}

type logQueue struct {
	Cluster  string `yson:"cluster"`
	Queue    string `yson:"queue_path"`
	Producer string `yson:"producer_path"`
}

// DeliveredName is a log's name in Cypress. All the groups of a type share it.
func DeliveredName(g layout.Group, logger ytv1.StructuredLogger) string {
	return g.Kind.Name + "-" + logger.Name
}

// NewTimbertruck returns the config that delivers a group's loggers below a directory in Cypress.
func NewTimbertruck(g layout.Group, loggers []ytv1.StructuredLogger, directory string) Timbertruck {
	logs := g.Location(ytv1.LocationLogs)
	config := Timbertruck{WorkDir: logs + "/timbertruck"}
	for _, logger := range loggers {
		name := DeliveredName(g, logger)
		// Not path.Join, which would drop one of the two slashes that begin a Cypress path.
		home := directory + "/" + name
		log := deliveredLog{
			Name:      name,
			File:      newLogWriter(logger.Logger, ytv1.LogWriterFile, path.Join(logs, g.Kind.Name)).FileName,
			BatchSize: 8 << 20,
			Queues:    []logQueue{{Cluster: g.Cluster.ProxyAddress(), Queue: home + "/queue", Producer: home + "/producer"}},
		}
		if logger.Format == ytv1.LogFormatYSON {
			config.YSONLogs = append(config.YSONLogs, log)
		} else {
			config.JSONLogs = append(config.JSONLogs, log)
		}
	}
	return config
}
