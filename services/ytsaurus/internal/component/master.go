package component

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// LabelCellID is on masters' pods.
const LabelCellID = "ytsaurus.tech/cell-id"

const masterJob = "default"

func masters(c layout.Cluster) []Component {
	primary := masterCell(c.Primary(), "spec.primaryMasters")
	var cells []Component
	var others []string
	for i, cell := range c.Secondaries() {
		cells = append(cells, masterCell(cell, fmt.Sprintf("spec.secondaryMasters[%d]", i)))
		others = append(others, cell.Title())
	}
	if uploads(c) {
		primary.Secrets = []TokenSecret{{Name: uploaderSecret}}
	}
	primary.Then, primary.Updates = masterJobs(c, others), MasterUpdates(c)
	return append(cells, primary)
}

func masterCell(cell layout.Cell, field string) Component {
	server := &Server{
		Config:    yson.Marshal(config.NewMaster(cell)),
		Files:     map[string]string{layout.ClientConfig: yson.Marshal(config.NewClient(cell.Cluster))},
		Env:       []corev1.EnvVar{{Name: "YT_DRIVER_CONFIG_PATH", Value: path.Join(layout.TemplateDir, layout.ClientConfig)}},
		PodLabels: map[string]string{LabelCellID: cell.ID(), "ytsaurus.tech/cell-tag": strconv.Itoa(cell.Masters.CellTag)},
		Sidecars:  cell.Masters.Sidecars,
		FixedSize: true,
		// Masters cache their roles.
		RestartAfter: layout.CellsInitialized,
	}
	if hosts := cell.Masters.HostAddresses; len(hosts) > 0 {
		server.Hosts = &corev1.NodeSelectorRequirement{Key: cmp.Or(cell.Masters.HostAddressLabel, corev1.LabelHostname), Operator: corev1.NodeSelectorOpIn, Values: hosts}
	}
	if uploaderImage(cell) != "" {
		server.Amend = append(server.Amend, withUploader(cell, field))
	}
	return Component{Group: cell.Group, Field: field, Server: server, Patches: config.MasterPatches(cell)}
}

func masterFacts(c layout.Cluster) script.Cluster {
	facts := script.Cluster{
		Name:            c.Name,
		CellDescriptors: yson.Marshal(config.CellDescriptors(c)),
		Connection:      yson.Marshal(config.PublishedConnection(c)),
		Media:           media(c.Spec.DataNodes),
		Admin:           c.Spec.AdminCredentials != nil,
	}
	for _, cell := range c.LiveSecondaries() {
		facts.SecondaryTags = append(facts.SecondaryTags, cell.Masters.CellTag)
	}
	for _, entry := range config.PublishedConnection(c).SecondaryMasters {
		facts.Published = append(facts.Published, script.Cell{ID: entry.CellID, Entry: yson.Marshal(entry)})
	}
	if uploads(c) {
		facts.Uploader = uploaderUser
	}
	return facts
}

func uploaderToken(c layout.Cluster) []corev1.EnvVar {
	if !uploads(c) {
		return nil
	}
	return []corev1.EnvVar{secretEnv(script.EnvSecondToken, uploaderSecret, TokenKey, false)}
}

func masterJobs(c layout.Cluster, after []string) []Task {
	var logins []corev1.EnvVar
	if secret := c.Spec.AdminCredentials; secret != nil {
		// The login is required, so that the job waits for a Secret that comes late.
		logins = []corev1.EnvVar{
			secretEnv(script.EnvLogin, secret.Name, "login", false),
			secretEnv(script.EnvPassword, secret.Name, "password", true),
			secretEnv(script.EnvToken, secret.Name, "token", true),
		}
	}
	logins = append(logins, uploaderToken(c)...)
	scripts := script.Masters(masterFacts(c))
	return []Task{
		Job{Name: masterJob, After: after, Reason: CellsInitialization, Scripts: scripts, Run: script.CellsInitialization, FirstRun: true, Milestone: layout.CellsInitialized},
		Job{Name: masterJob, After: after, Reason: "ClusterInitialization", Scripts: scripts, Run: script.ClusterInitialization, FirstRun: true, Env: logins},
	}
}

// MasterUpdates returns the runs that updates make of the masters' job. They wait for no component,
// since the order of an update's steps says when each may run.
func MasterUpdates(c layout.Cluster) []Job {
	facts := masterFacts(c)
	facts.Updating = true
	job := Job{Name: masterJob, Scripts: script.Masters(facts)}
	sidecars := job.in("WaitingForSidecarsInitialize", script.ClusterInitialization)
	sidecars.Env = uploaderToken(c)
	return []Job{
		job.in("WaitingForSnapshots", script.EnterReadOnly),
		job.in("WaitingForMasterExitReadOnly", script.ExitReadOnly),
		sidecars,
		job.in("WaitingForMasterCellsPreparation", script.CellsPreparation),
		job.in("WaitingForMasterCellsRegistration", script.CellsRegistration),
		job.in("WaitingForMasterCellsEnterReadOnly", script.EnterReadOnly),
		job.in("WaitingForMasterCellsExitReadOnly", script.ExitReadOnly),
		job.in("WaitingForMasterCellsSettlement", script.CellsSettlement),
		job.in("WaitingForMasterCellsCompletion", script.CellsCompletion),
	}
}

// media returns the media that data nodes use, besides the one that every cluster has.
func media(groups []ytv1.DataNodesSpec) []string {
	var names []string
	for _, group := range groups {
		for _, location := range group.Locations {
			if name := location.Medium; name != "" && name != "default" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
