package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"quintet.dev/test/kit"
)

// guides has, for each service, what is not real about it and what to try.
var guides = map[string]struct {
	simulated string
	commands  []string
	// object is the example's main one, as why takes it.
	object string
}{
	"ytsaurus": {
		"No YTsaurus server runs: a stand-in answers for it, and plays the init jobs without their scripts.",
		[]string{"kubectl -n ytsaurus-example get ytsaurus,statefulsets,jobs"},
		"ytsaurus/demo -n ytsaurus-example",
	},
	"workspace-ops": {
		"Harbor is a stand-in, which has projects, members and robots but stores no images.",
		[]string{"kubectl get workspaces,environments,repositories -A"},
		"workspace/shop",
	},
	"dataset-watch": {
		"Nothing is mounted, since the FUSE pods do not run: volumes and claims are only bound.",
		[]string{"kubectl -n dataset-watch-example get datasets,thinruntimes,pvc,daemonsets"},
		"dataset/photos -n dataset-watch-example",
	},
	"edge-apps": {
		"",
		[]string{"kubectl -n edge-apps-example get nodepools,yurtappdaemons,yurtappsets,deployments,statefulsets"},
		"yurtappdaemon/till -n edge-apps-example",
	},
	"aws-pools": {
		"AWS is moto, and stand-ins play OCM and the rest of Cluster API Provider AWS.",
		[]string{"kubectl -n aws-pools-example get machinepools,awsmachinepools,awsmanagedmachinepools,awsfargateprofiles,rosamachinepools"},
		"awsmachinepool/demo-workers -n aws-pools-example",
	},
}

func printGuide(out io.Writer, sandbox *kit.Sandbox, dir string, services []string) {
	fmt.Fprint(out, "\nAll examples are Ready.\n\nThe control plane is real. These parts are simulated:\n")
	fmt.Fprintln(out, "  The nodes are kwok's: pods report Running, but no container runs.")
	for _, service := range services {
		if simulated := guides[service].simulated; simulated != "" {
			fmt.Fprintln(out, " ", simulated)
		}
	}
	if sandbox.Gitea.URL != "" {
		fmt.Fprintf(out, "\nGitea is at %s; its token is in %s.\n", sandbox.Gitea.URL, filepath.Join(dir, "state", "gitea.token"))
	}
	if sandbox.MotoURL != "" {
		fmt.Fprintf(out, "moto is at %s.\n", sandbox.MotoURL)
	}

	path := filepath.Join(sandbox.Dir, "bin") + ":" + filepath.Join(sandbox.Root, "bin")
	fmt.Fprintf(out, "\nTry next:\n  export KUBECONFIG=%s PATH=%s:\"$PATH\"\n", quote(sandbox.Kubeconfig), quote(path))
	for _, service := range services {
		fmt.Fprintln(out, " ", strings.Join(guides[service].commands, "\n  "))
	}
	if len(services) > 0 {
		fmt.Fprintln(out, "  kubectl quintet status -A")
		fmt.Fprintln(out, "  kubectl quintet why", guides[services[0]].object)
		fmt.Fprintf(out, "  kubectl quintet plan -f deploy/examples/%s\n", services[0])
	}
	fmt.Fprintf(out, "\nEach process's log is in %s. `make stop` stops the sandbox.\n", filepath.Join(dir, "logs"))
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
