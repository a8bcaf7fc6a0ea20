// Package script writes the shell scripts of init jobs and init containers. Each is
// safe to run twice, takes users' text as text, and holds no secret: those come from
// the pod's environment.
package script

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed sh/common.sh
	common string
	//go:embed sh/cells.sh
	cells string
	//go:embed sh/users.sh
	users string
	//go:embed sh/cluster.sh
	cluster string
)

// The variables in which a job's pod gets its secrets.
const (
	EnvLogin    = "USER_LOGIN"
	EnvToken    = "USER_TOKEN"
	EnvPassword = "USER_PASSWORD"
)

// The scripts in the masters' job's ConfigMap that a new cluster runs.
const (
	CellsInitialization   = "master-cells-initialization.sh"
	ClusterInitialization = "cluster-initialization.sh"
)

// quote makes text one word of a shell command. It ends the quotes after each dollar
// sign, because Kubernetes expands $(NAME) and $$ in a container's command.
func quote(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, "$", "$''").Replace(text) + "'"
}

func call(command string, arguments ...string) string {
	for _, argument := range arguments {
		command += " " + quote(argument)
	}
	return command
}

func lines(parts ...string) string { return strings.Join(parts, "\n") + "\n" }

// Cluster is what the masters' scripts need to know.
type Cluster struct {
	Name          string
	SecondaryTags []int
	// CellDescriptors and Connection are YSON.
	CellDescriptors, Connection string
	Media                       []string
	// Admin is set if the pod has an administrator's credentials.
	Admin bool
}

// Masters returns the scripts of the masters' job, by file name. The two that a new
// cluster needs are made of steps, which are also there one by one for running by hand.
func Masters(c Cluster) map[string]string {
	var sorted []string
	for _, tag := range slices.Sorted(slices.Values(c.SecondaryTags)) {
		sorted = append(sorted, strconv.Itoa(tag))
	}
	tags := strings.Join(sorted, ",")

	setUp := []string{
		common, cells, users, cluster,
		"exit_read_only",
		"yt create group --attributes '{name=admins}' --ignore-existing",
		call("provision", c.Name, c.Connection),
		"make_defaults",
	}
	for _, medium := range c.Media {
		setUp = append(setUp, call("make_medium", medium))
	}
	if c.Admin {
		setUp = append(setUp, fmt.Sprintf(`make_superuser "${%s:?the Secret has an empty login}" "${%s:-}" "${%s:-}"`, EnvLogin, EnvToken, EnvPassword))
	}
	return map[string]string{
		CellsInitialization:                 lines(common, cells, call("initialize_cells", tags, c.CellDescriptors)),
		ClusterInitialization:               lines(append(setUp, "end_provisioning")...),
		"master-cells-preparation.sh":       lines(common, cells, "begin_cell_change"),
		"master-cells-wait-registration.sh": lines(common, cells, call("await_cells", tags)),
		"master-cells-settlement.sh":        lines(common, cells, call("assign_roles", c.CellDescriptors)),
		"master-cells-completion.sh":        lines(common, cells, "refresh_chunks %true", "end_provisioning"),
		"master-enter-read-only.sh":         lines(common, cells, "enter_read_only"),
		"master-exit-read-only.sh":          lines(common, cells, "exit_read_only"),
	}
}

// Superuser returns a job's script that makes a superuser with the token in [EnvToken].
func Superuser(name string) string {
	return lines(common, users, call("make_superuser", name)+fmt.Sprintf(` "${%s:?the Secret has an empty token}" ''`, EnvToken))
}

// Logged returns a command that runs a script and also appends its output to a file.
func Logged(script, log string) string {
	return lines("set -o pipefail", call("mkdir -p --", path.Dir(log)), call("/bin/bash -eux", script)+" 2>&1 | "+call("tee -a --", log))
}

// PrepareLocations returns a command that makes directories.
func PrepareLocations(directories []string) string {
	if len(directories) == 0 {
		return "true"
	}
	return call("mkdir -p --", directories...)
}

// Postprocess returns a command that copies a config from template to finished, filling
// in its placeholders. It leaves the procedure beside the result, to be run again by hand.
func Postprocess(template, finished string) string {
	procedure := path.Join(path.Dir(finished), "postprocess-config.sh")
	return lines(
		"set -e",
		"cat >"+quote(procedure)+" <<'END'",
		"#!/bin/bash",
		"set -euo pipefail",
		"POD_FQDN=$(hostname -f)",
		"POD_SHORT_HOSTNAME=$(hostname -s)",
		"text=$(cat -- "+quote(template)+")",
		"for name in K8S_POD_NAME K8S_POD_NAMESPACE K8S_NODE_NAME POD_FQDN POD_SHORT_HOSTNAME; do",
		`  text=${text//"{$name}"/"${!name}"}`,
		"done",
		`printf '%s' "$text" >`+quote(finished),
		"END",
		call("chmod +x", procedure),
		quote(procedure),
	)
}
