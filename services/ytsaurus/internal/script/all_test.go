package script

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/test/kit/programs"
)

// everyJob has each job's script in its longest form.
func everyJob() map[string]string {
	jobs := map[string]string{
		"superuser.sh": Superuser(awkward), "user.sh": User(awkward),
		"qt-state.sh": QueryTrackerState(awkward), "qa-state.sh": QueueAgentState(awkward),
		"strawberry.sh": StrawberryUser("robot", awkward), "chyt.sh": ChytRelease(true), "clique.sh": PublicClique(awkward, awkward),
		"spyt-user.sh": SpytUser("robot", awkward, awkward), "spyt.sh": SpytEnvironment(),
	}
	maps.Copy(jobs, Masters(Cluster{
		Name: "yt", SecondaryTags: []int{10, 2}, CellDescriptors: "{}", Connection: awkward, Media: []string{awkward}, Admin: true, Uploader: "uploader",
	}))
	maps.Copy(jobs, OperationsArchive(awkward))
	maps.Copy(jobs, YQLAgent(YQL{Cluster: "yt", Addresses: []string{awkward}, User: "agent", ExecUser: "exec"}))
	return jobs
}

// cypress returns all that the recording command keeps.
func (s *server) cypress() map[string]string {
	entries, err := os.ReadDir(s.dir)
	s.Expect(err).NotTo(HaveOccurred())
	state := map[string]string{}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{"usr", "calls", "last-groups"}, name) {
			state[name] = s.get(name)
		}
	}
	return state
}

// Each script is run again on the state before each of its writes, and on its own result.
func TestAStopMidwayLeadsToTheSameEnd(t *testing.T) {
	secrets := []string{"first-t0ken", "second-t0ken", "passw0rd", "used-t0ken"}
	env := []string{EnvLogin + "=admin", EnvToken + "=" + secrets[0], EnvSecondToken + "=" + secrets[1], EnvPassword + "=" + secrets[2], "YT_TOKEN=" + secrets[3]}
	for name, script := range everyJob() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, copies := newServer(t), t.TempDir()
			s.env = append([]string{"COPIES=" + copies}, env...)
			s.set("//sys/@cluster_connection", "{}")
			for _, program := range []string{"usr/bin/init_operations_archive", "setup_cluster_for_chyt.sh", "entrypoint.sh"} {
				s.program(program, "")
			}
			output := s.mustRun(script)
			for _, secret := range secrets {
				s.Expect(output).NotTo(Or(ContainSubstring(secret), ContainSubstring(digest(secret))))
			}
			want := s.cypress()
			stops, err := filepath.Glob(filepath.Join(copies, "*"))
			s.Expect(err).NotTo(HaveOccurred())
			for _, state := range append(stops, s.dir) {
				s.dir, s.env = state, env
				before := s.get("calls")
				s.mustRun(script)
				s.Expect(s.cypress()).To(Equal(want), "after a stop at the last of\n%s", before)
			}
		})
	}
}

func TestShellcheck(t *testing.T) {
	g := NewWithT(t)
	installer, err := programs.NewInstaller(nil)
	g.Expect(err).NotTo(HaveOccurred())
	paths, err := installer.Ensure(t.Context(), "shellcheck")
	g.Expect(err).NotTo(HaveOccurred())

	all := everyJob()
	postprocess := Postprocess("/template/a", "/config/a")
	_, procedure, _ := strings.Cut(postprocess, "<<'END'\n")
	procedure, _, _ = strings.Cut(procedure, "END\n")
	// It reads its variables by their names in a list, which shellcheck does not follow.
	procedure = "# shellcheck disable=SC2034\n" + strings.TrimPrefix(procedure, "#!/bin/bash\n")
	maps.Copy(all, map[string]string{
		"logged.sh": Logged("/a", "/b/c"), "locations.sh": PrepareLocations([]string{"/a b"}),
		"postprocess.sh": postprocess + PostprocessTimbertruck("/template/b", "/config/b"), "procedure.sh": procedure,
		"timbertruck.sh": Timbertruck("/config/b"), "copy.sh": Copy("/a", "/b"), "share.sh": ShareBinary("/a", "/b"),
	})
	directory, arguments := t.TempDir(), []string{"--norc", "--shell=bash", "testdata/yt"}
	for name, script := range all {
		file := filepath.Join(directory, name)
		g.Expect(os.WriteFile(file, []byte(script), 0o600)).To(Succeed())
		arguments = append(arguments, file)
	}
	output, err := exec.CommandContext(t.Context(), paths["shellcheck"], arguments...).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)
}
