package kit

import (
	"context"

	"quintet.dev/test/kit/internal/process"
)

// ytsaurusLabel is on every pod of a YTsaurus cluster. The stand-in ends those of its jobs.
const ytsaurusLabel = "yt_component"

var ytsaurusRecipe = recipe{
	group:      "cluster.ytsaurus.tech",
	ready:      []string{"Ytsaurus"},
	neighbours: startYTsaurus,
	env:        func(s *Sandbox) []string { return []string{"YTOP_PROXY=" + s.YTsaurusURL} },
}

// startYTsaurus starts the stand-in for every cluster's servers.
func startYTsaurus(ctx context.Context, s *Sandbox) error {
	ports, err := s.ports("yt-standin")
	if err != nil {
		return err
	}
	s.YTsaurusURL = "http://" + loopback(ports[0])
	args := []string{"--kubeconfig", s.Kubeconfig, "--bind-address", loopback(ports[0])}
	// Only a lasting sandbox restarts its processes.
	if s.processes.Detach {
		args = append(args, "--state-dir", s.state("yt-standin"))
	}
	return s.run(ctx, process.Spec{Name: "yt-standin", Path: s.paths["yt-standin"], Args: args}, answers(probe, s.YTsaurusURL+"/readyz"))
}
