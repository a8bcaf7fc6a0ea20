package component

import (
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

var schedulerKind = layout.Kind{Type: ytv1.ComponentScheduler, Name: "scheduler", Short: "sch", Service: "schedulers", RPCPort: 9011, MonitoringPort: 10011}

func schedulers(c layout.Cluster) []Component {
	if c.Spec.Schedulers == nil {
		return nil
	}
	g := c.Group(schedulerKind, "", c.Spec.Schedulers)
	part := stateless(g, "spec.schedulers", config.NewScheduler(g), c.Primary().Title())
	part.Token = true
	if len(c.Spec.TabletNodes) > 0 {
		user := Job{
			Name: "user", Reason: DefaultReason,
			Scripts: map[string]string{defaultScript: script.Superuser("operation_archivarius")}, Run: defaultScript,
			Env: []corev1.EnvVar{secretEnv(script.EnvToken, SecretName(g), TokenKey, false)},
		}
		archive := tableJob(g, "op-archive", "InitOperationsArchive", script.OperationsArchive(c.HeadlessProxyAddress()), script.ArchiveInitialization)
		archive.After = []string{Every(ytv1.ComponentTabletNode)}
		part.Then = []Task{user, archive}
		part.Updates = []Job{archive.in("WaitingForOpArchiveUpdate", script.ArchiveUpdate)}
	}
	return []Component{part}
}
