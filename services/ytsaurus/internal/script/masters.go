package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The scripts in the ConfigMap of the masters' job. A new cluster runs the first two,
// and updates the others.
const (
	CellsInitialization   = "master-cells-initialization.sh"
	ClusterInitialization = "cluster-initialization.sh"
	EnterReadOnly         = "master-enter-read-only.sh"
	ExitReadOnly          = "master-exit-read-only.sh"
	CellsPreparation      = "master-cells-preparation.sh"
	CellsRegistration     = "master-cells-wait-registration.sh"
	CellsSettlement       = "master-cells-settlement.sh"
	CellsCompletion       = "master-cells-completion.sh"
)

// Cluster is what the masters' scripts need to know.
type Cluster struct {
	Name          string
	SecondaryTags []int
	// CellDescriptors and Connection are YSON.
	CellDescriptors, Connection string
	Media                       []string
	// Published are the secondary cells that the cluster connection is to list, in order.
	Published []Cell
	// Admin is set if the pod has an administrator's credentials.
	Admin bool
	// Uploader is the snapshot uploader's user, if there is one. Its token is in [EnvSecondToken].
	Uploader string
	// Updating leaves only the uploader's part in [ClusterInitialization], so that what
	// users have removed since the first run does not come back.
	Updating bool
}

// Cell is a secondary cell's GUID, and its entry in the cluster connection as YSON.
type Cell struct{ ID, Entry string }

// Masters returns the scripts of the masters' job, by file name.
func Masters(c Cluster) map[string]string {
	var sorted []string
	for _, tag := range slices.Sorted(slices.Values(c.SecondaryTags)) {
		sorted = append(sorted, strconv.Itoa(tag))
	}
	tags, log := strings.Join(sorted, ","), call("log_masters", sorted...)
	return map[string]string{
		CellsInitialization:   lines(native, cells, call("initialize_cells", tags, c.CellDescriptors)),
		ClusterInitialization: clusterInitialization(c),
		EnterReadOnly:         lines(native, cells, log, "enter_read_only"),
		ExitReadOnly:          lines(native, cells, log, "exit_read_only"),
		CellsPreparation:      lines(native, cells, "begin_cell_change"),
		CellsRegistration:     lines(native, cells, call("await_cells", tags)),
		CellsSettlement:       settlement(c),
		CellsCompletion:       lines(native, cells, "refresh_chunks %true", "end_provisioning"),
	}
}

func settlement(c Cluster) string {
	steps := []string{native, cells, call("assign_roles", c.CellDescriptors)}
	// Patches find a cell by its index, so each goes where the spec has it.
	place := "begin"
	for i, cell := range c.Published {
		steps = append(steps, call("publish_cell", cell.ID, place, cell.Entry))
		place = "after:" + strconv.Itoa(i)
	}
	return lines(append(steps, call("republish", c.Name))...)
}

func clusterInitialization(c Cluster) string {
	steps := []string{native, cells, users}
	if !c.Updating {
		steps = append(steps, cluster,
			"exit_read_only",
			"yt create group --attributes '{name=admins}' --ignore-existing",
			call("provision", c.Name, c.Connection),
			"make_defaults")
		for _, medium := range c.Media {
			steps = append(steps, call("make_medium", medium))
		}
		if c.Admin {
			steps = append(steps, fmt.Sprintf(`make_superuser "${%s:?the Secret has an empty login}" "${%s:-}" "${%s:-}"`, EnvLogin, EnvToken, EnvPassword))
		}
	}
	if c.Uploader != "" {
		steps = append(steps, acl, uploader, call("prepare_uploader", c.Uploader)+token(EnvSecondToken))
	}
	return lines(append(steps, "end_provisioning")...)
}
