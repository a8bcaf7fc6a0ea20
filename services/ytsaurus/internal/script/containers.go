package script

import "path"

// The commands here are part of pod templates: to change their text is to restart pods.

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
	return postprocess(path.Join(path.Dir(finished), "postprocess-config.sh"), template, finished)
}

// PostprocessTimbertruck is [Postprocess] for the log sidecar's config. It may be appended to that command.
func PostprocessTimbertruck(template, finished string) string {
	return postprocess(timbertruckProcedure(finished), template, finished)
}

// Timbertruck returns the log sidecar's command. It fills in the config again at each
// start, which is how a changed one reaches a pod that runs.
func Timbertruck(finished string) string {
	return lines("set -e", quote(timbertruckProcedure(finished)), call("exec /usr/bin/timbertruck_os -config", finished))
}

func timbertruckProcedure(finished string) string {
	return path.Join(path.Dir(finished), "postprocess-timbertruck-config.sh")
}

func postprocess(procedure, template, finished string) string {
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

// Copy returns a command that copies a file into a directory, over an earlier copy.
func Copy(file, directory string) string { return call("cp -f --", file, directory+"/") }

// ShareBinary returns a hook that leaves nothing in a directory but a copy of the server's
// binary, also under the masters' name. It works in the background, since a container is
// not running until its hook ends, and the masters' name appears only when the copy is whole.
func ShareBinary(binary, directory string) string {
	copied := path.Join(directory, path.Base(binary))
	return lines(
		"(",
		"  set -e",
		"  trap '' HUP",
		"  "+call("find", directory)+" -mindepth 1 -delete",
		"  "+call("cp --", binary, copied),
		"  "+call("ln --", copied, path.Join(directory, "ytserver-master")),
		") </dev/null >/dev/null 2>&1 &",
	)
}
