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

// cellsInitialized is the milestone after which masters restart, to forget the roles that they cached.
const cellsInitialized = "MasterCellsInitialized"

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
	primary.Then = masterJobs(c, others)
	return append(cells, primary)
}

func masterCell(cell layout.Cell, field string) Component {
	server := &Server{
		Config:       yson.Marshal(config.NewMaster(cell)),
		Files:        map[string]string{layout.ClientConfig: yson.Marshal(config.NewClient(cell.Cluster))},
		Env:          []corev1.EnvVar{{Name: "YT_DRIVER_CONFIG_PATH", Value: path.Join(layout.TemplateDir, layout.ClientConfig)}},
		PodLabels:    map[string]string{"ytsaurus.tech/cell-id": cell.ID(), "ytsaurus.tech/cell-tag": strconv.Itoa(cell.Masters.CellTag)},
		Sidecars:     cell.Masters.Sidecars,
		FixedSize:    true,
		RestartAfter: cellsInitialized,
	}
	if hosts := cell.Masters.HostAddresses; len(hosts) > 0 {
		server.Hosts = &corev1.NodeSelectorRequirement{Key: cmp.Or(cell.Masters.HostAddressLabel, corev1.LabelHostname), Operator: corev1.NodeSelectorOpIn, Values: hosts}
	}
	if uploaderImage(cell) != "" {
		server.Amend = append(server.Amend, withUploader(cell, field))
	}
	return Component{Group: cell.Group, Field: field, Server: server, Patches: config.MasterPatches(cell)}
}

func masterJobs(c layout.Cluster, after []string) []Task {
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
	var logins []corev1.EnvVar
	if secret := c.Spec.AdminCredentials; secret != nil {
		// The login is required, so that the job waits for a Secret that comes late.
		logins = []corev1.EnvVar{
			secretEnv(script.EnvLogin, secret.Name, "login", false),
			secretEnv(script.EnvPassword, secret.Name, "password", true),
			secretEnv(script.EnvToken, secret.Name, "token", true),
		}
	}
	if uploads(c) {
		facts.Uploader = uploaderUser
		logins = append(logins, secretEnv(script.EnvSecondToken, uploaderSecret, TokenKey, false))
	}
	scripts := script.Masters(facts)
	return []Task{
		Job{Name: "default", After: after, Reason: CellsInitialization, Scripts: scripts, Run: script.CellsInitialization, FirstRun: true, Milestone: cellsInitialized},
		Job{Name: "default", After: after, Reason: "ClusterInitialization", Scripts: scripts, Run: script.ClusterInitialization, FirstRun: true, Env: logins},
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
