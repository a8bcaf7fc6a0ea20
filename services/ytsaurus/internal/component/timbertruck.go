package component

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/override"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// TimbertruckContainer is the sidecar that delivers a server's structured logs to queues in Cypress.
const TimbertruckContainer = "timbertruck"

const timbertruckSecret = "robot-timbertruck-secret"

var timbertruckKind = layout.Kind{Type: ytv1.ComponentTimbertruck, Name: "timbertruck"}

// delivery is what one group delivers, with what, and to which directory in Cypress.
type delivery struct {
	loggers          []ytv1.StructuredLogger
	image, directory string
}

func deliveryOf(part Component) (d delivery, delivers bool) {
	if part.Server == nil || part.Location(ytv1.LocationLogs) == "" {
		return d, false
	}
	var own *ytv1.Timbertruck
	for _, cell := range append(part.Cluster.Secondaries(), part.Cluster.Primary()) {
		if cell.Title() == part.Title() {
			own = cell.Masters.Timbertruck
		}
	}
	// A cell with a timbertruck of its own delivers everything, until some logger says otherwise.
	everything := own != nil && !slices.ContainsFunc(part.Spec.StructuredLoggers, func(l ytv1.StructuredLogger) bool { return l.EnableDelivery != nil })
	for _, logger := range part.Spec.StructuredLoggers {
		if ptr.Deref(logger.EnableDelivery, everything) {
			d.loggers = append(d.loggers, logger)
		}
	}
	first, second := ptr.Deref(own, ytv1.Timbertruck{}), ptr.Deref(part.Cluster.Spec.Timbertruck, ytv1.Timbertruck{})
	d.image = cmp.Or(ptr.Deref(first.Image, ""), ptr.Deref(second.Image, ""))
	d.directory = cmp.Or(ptr.Deref(first.DirectoryPath, ""), ptr.Deref(second.DirectoryPath, ""), "//sys/admin/logs")
	return d, len(d.loggers) > 0 && d.image != ""
}

// withLogDelivery gives a sidecar to each server that delivers logs. If there is one,
// it adds the component that makes their user and queues.
func withLogDelivery(c layout.Cluster, all []Component) []Component {
	var directories []string
	var logs []cypress.Log
	for _, part := range all {
		d, delivers := deliveryOf(part)
		if !delivers {
			continue
		}
		d.addSidecar(part)
		directories = append(directories, d.directory)
		for _, logger := range d.loggers {
			logs = append(logs, cypress.Log{Directory: d.directory, Name: config.DeliveredName(part.Group, logger)})
		}
	}
	if len(logs) == 0 {
		return all
	}
	// Its Secret waits for nothing, since no pod with a sidecar starts without it.
	truck := Component{
		Group: c.Group(timbertruckKind, "", &ytv1.InstanceSpec{}), Field: "spec.timbertruck",
		Secrets: []TokenSecret{{Name: timbertruckSecret}},
	}
	// Queues are dynamic tables, which only tablet nodes serve.
	if len(c.Spec.TabletNodes) > 0 {
		truck.Then = []Task{
			Setup{Condition: "TimbertruckUserInitialized", Calls: cypress.TimbertruckUser(directories), Secret: timbertruckSecret},
			Setup{Condition: "TimbertruckPrepared", Calls: cypress.TimbertruckQueues(logs), After: []string{Every(ytv1.ComponentTabletNode)}, HealthyBundle: true},
		}
	}
	return append(all, truck)
}

func (d delivery) addSidecar(part Component) {
	server, file, configMap := part.Server, part.Stem()+"-timbertruck.yaml", part.Stem()+"-timbertruck-config"
	server.ConfigMaps = append(server.ConfigMaps, Files{Name: configMap, Live: true, Files: []File{
		{Name: file, YSON: yson.Marshal(config.NewTimbertruck(part.Group, d.loggers, d.directory)), Convert: override.ToYAML},
	}})
	template := []Mount{{Name: "timbertruck-config", Path: "/etc/timbertruck", Source: configMapSource(configMap)}}
	finished := path.Join(layout.ConfigDir, file)

	// It goes first, so that what the component itself adds comes after the sidecar and its volume.
	server.Amend = slices.Insert(server.Amend, 0, func(pod *corev1.PodSpec) error {
		logs, err := locationMounts(part.Group, part.Field, false, ytv1.LocationLogs)
		if err != nil {
			return err
		}
		roots := caRootMount(part.Cluster)
		pod.Volumes = slices.Insert(pod.Volumes, len(pod.Volumes)-len(server.Mounts), volumes(template)...)
		pod.Containers = slices.Insert(pod.Containers, 1, corev1.Container{
			Name: TimbertruckContainer, Image: d.image, ImagePullPolicy: corev1.PullIfNotPresent,
			Command:      []string{"bash", "-c", script.Timbertruck(finished)},
			Env:          append([]corev1.EnvVar{secretEnv(TokenKey, timbertruckSecret, TokenKey, false)}, commonEnv(part.Cluster)...),
			VolumeMounts: slices.Concat(logs, volumeMounts(template), []corev1.VolumeMount{{Name: "config", MountPath: layout.ConfigDir}}, volumeMounts(roots)),
		})
		for i := range pod.InitContainers {
			if c := &pod.InitContainers[i]; c.Name == PostprocessContainer {
				c.Command[len(c.Command)-1] += script.PostprocessTimbertruck(path.Join(template[0].Path, file), finished)
				c.VolumeMounts = slices.Insert(c.VolumeMounts, len(c.VolumeMounts)-len(roots), volumeMounts(template)...)
			}
		}
		return nil
	})
}
