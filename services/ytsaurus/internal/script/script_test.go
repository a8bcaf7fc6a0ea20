package script

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// awkward is text that a shell, YSON, YPath or Kubernetes could each misread.
const awkward = `it's "a" $(touch oops) $$ \ a@b`

// server is the state behind the recording yt command.
type server struct {
	*WithT
	t   *testing.T
	dir string
	env []string
}

func newServer(t *testing.T) *server {
	s := &server{WithT: NewWithT(t), t: t, dir: t.TempDir()}
	s.set("//sys/@hydra_read_only", "false")
	s.set("//sys/@provision_lock", "%true")
	s.set("//sys/@registered_master_cell_tags", "[\n 10,\n 2\n]")
	s.set("//sys/@dynamically_propagated_masters_cell_tags", "[]")
	return s
}

func (s *server) file(path string) string {
	return filepath.Join(s.dir, strings.ReplaceAll(path, "/", "|"))
}

func (s *server) set(path, value string) {
	s.Expect(os.WriteFile(s.file(path), []byte(value), 0o600)).To(Succeed())
}

func (s *server) get(path string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.file(path))
	s.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(content))
}

// bash runs a shell, and returns all that it prints.
func (s *server) bash(args ...string) (string, error) {
	yt, err := filepath.Abs("testdata/yt")
	s.Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", args...)
	command.Dir = s.dir
	command.Env = append([]string{"PATH=" + s.dir + ":" + os.Getenv("PATH"), "STATE=" + s.dir, "YT_COMMAND=" + yt, "YT_POLL_SECONDS=0"}, s.env...)
	output, err := command.CombinedOutput()
	s.Expect(s.file("oops")).NotTo(BeAnExistingFile())
	return string(output), err
}

// run runs a script as a Job does.
func (s *server) run(script string) (string, error) {
	s.set("calls", "")
	s.set("script.sh", script)
	return s.bash("-eux", "script.sh")
}

func (s *server) mustRun(script string) string {
	s.t.Helper()
	output, err := s.run(script)
	s.Expect(err).NotTo(HaveOccurred(), output)
	return output
}

func (s *server) mustFail(script string) string {
	s.t.Helper()
	output, err := s.run(script)
	s.Expect(err).To(HaveOccurred(), output)
	return output
}

func (s *server) program(name, body string) {
	s.Expect(os.WriteFile(s.file(name), []byte("#!/bin/bash\n"+body), 0o700)).To(Succeed())
}

var scripts = Masters(Cluster{Name: "yt", SecondaryTags: []int{10, 2}, CellDescriptors: "{roles}", Connection: awkward, Media: []string{awkward}, Admin: true})

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestCellsInitialization(t *testing.T) {
	s := newServer(t)
	t.Log("it waits for the last cell, assigns roles, and leaves the masters read-only")
	s.set("//sys/@registered_master_cell_tags", "[2]")
	s.program("sleep", "echo '[10, 2]' >"+quote(s.file("//sys/@registered_master_cell_tags")))
	s.Expect(s.mustRun(scripts[CellsInitialization])).To(ContainSubstring("waiting for secondary cells [2,10]"))
	s.Expect(s.get("//sys/@config/multicell_manager/cell_descriptors")).To(Equal("{roles}"))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("true"))

	t.Log("a second run only repeats the snapshot")
	s.mustRun(scripts[CellsInitialization])
	s.Expect(s.get("calls")).To(And(ContainSubstring("build_master_snapshots"), Not(ContainSubstring("set|"))))
}

func TestCellsInitializationOfOneCell(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@registered_master_cell_tags", "[]")
	s.mustRun(Masters(Cluster{CellDescriptors: "{}"})[CellsInitialization])
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("true"))
}

func TestCellsInitializationStops(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@dynamically_propagated_masters_cell_tags", "[2]")
	s.Expect(s.mustFail(scripts[CellsInitialization])).To(ContainSubstring("cells [2] are still being propagated"))

	t.Log("a failed look at the lock does not pass for an initialized cluster")
	s.env = []string{"FAIL=provision_lock"}
	s.Expect(s.mustFail(scripts[CellsInitialization])).To(ContainSubstring("cannot tell"))
	s.Expect(s.get("//sys/@hydra_read_only")).To(Equal("false"))
}

func TestClusterInitialization(t *testing.T) {
	s := newServer(t)
	s.set("//sys/@hydra_read_only", "true")
	s.env = []string{EnvLogin + "=" + awkward, EnvToken + "=t0ken", EnvPassword + "=passw0rd", "FAIL=//sys/schemas/medium/"}
	output := s.mustRun(scripts[ClusterInitialization])

	const login = `"it's \"a\" $(touch oops) $$ \\ a@b"`
	s.Expect(s.get("//sys/@cluster_connection")).To(Equal(awkward))
	s.Expect(s.get("//sys/@cluster_name")).To(Equal(`"yt"`))
	s.Expect(s.get("//sys/schemas/account/@acl")).To(ContainSubstring("subjects=[users];permissions=[read;create]"))
	s.Expect(s.get("//sys/schemas/domestic_medium/@acl")).NotTo(BeEmpty())
	s.Expect(s.get(`//sys/accounts/sys/@resource_limits/disk_space_per_medium/it's "a" $(touch oops) $$ \\ a\@b`)).To(Equal("1073741824"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest("t0ken") + "/@user")).To(Equal(login))
	s.Expect(s.get("calls")).To(And(
		ContainSubstring("add-member|--|"+awkward+"|superusers"),
		ContainSubstring(`set_user_password|{user=`+login+`;new_password_sha256="`+digest("passw0rd")+`"}`),
		HaveSuffix("remove|//sys/@provision_lock|--force")))
	for _, path := range []string{"//sys/groups/admins", "//sys/pools", "//sys/pool_trees/default/research", "//home"} {
		s.Expect(s.file(path)).To(BeAnExistingFile())
	}
	s.Expect(output).NotTo(Or(ContainSubstring("t0ken"), ContainSubstring("passw0rd"), ContainSubstring(digest("t0ken")), ContainSubstring(digest("passw0rd"))))

	t.Log("over masters that are in use, both jobs pass and overwrite nothing")
	s.set("//sys/@cluster_connection", "edited")
	s.mustRun(scripts[CellsInitialization])
	s.Expect(s.get("calls")).To(Equal("exists|//sys/@provision_lock"))
	s.mustRun(scripts[ClusterInitialization])
	s.Expect(s.get("//sys/@cluster_connection")).To(Equal("edited"))
}

func TestSuperuser(t *testing.T) {
	s := newServer(t)
	s.Expect(s.mustFail(Superuser("robot"))).To(ContainSubstring("empty token"))

	t.Log("a failure does not show the token's hash, and the next run finishes the work")
	s.env = []string{EnvToken + "=t0ken", "FAIL=/@user"}
	s.Expect(s.mustFail(Superuser("robot"))).To(And(ContainSubstring("cannot give a token"), Not(ContainSubstring(digest("t0ken")))))
	s.env = s.env[:1]
	s.mustRun(Superuser("robot"))
	s.Expect(s.get("//sys/cypress_tokens/" + digest("t0ken") + "/@user")).To(Equal(`"robot"`))
}

func TestSingleSteps(t *testing.T) {
	s := newServer(t)
	const refresh = "//sys/@config/chunk_manager/enable_chunk_refresh"
	for _, step := range []struct{ script, path, want string }{
		{"master-cells-preparation.sh", refresh, "%false"},
		{"master-cells-wait-registration.sh", "calls", "get|//sys/@registered_master_cell_tags|--format|json"},
		{"master-enter-read-only.sh", "//sys/@hydra_read_only", "true"},
		{"master-exit-read-only.sh", "//sys/@hydra_read_only", "false"},
		{"master-cells-settlement.sh", "//sys/@config/multicell_manager/cell_descriptors", "{roles}"},
		{"master-cells-completion.sh", refresh, "%true"},
	} {
		s.mustRun(scripts[step.script])
		s.mustRun(scripts[step.script])
		s.Expect(s.get(step.path)).To(Equal(step.want), step.script)
	}
	s.Expect(s.file("//sys/@provision_lock")).NotTo(BeAnExistingFile())
}

func TestInitContainers(t *testing.T) {
	s := newServer(t)
	directory := filepath.Join(s.dir, awkward, "sub")
	prepare := PrepareLocations([]string{directory})
	s.Expect(prepare).NotTo(Or(ContainSubstring("$("), ContainSubstring("$$")), "Kubernetes would expand these")
	s.set("template", `{a="{K8S_POD_NAME}.{K8S_POD_NAMESPACE}";b="{K8S_NODE_NAME} {POD_FQDN} {POD_SHORT_HOSTNAME} {K8S_POD_NAME}";c="{OTHER} $HOME \\ &";}`)
	s.program("hostname", `if [[ $1 == -f ]]; then echo ms-0.masters; else echo ms-0; fi`)
	s.env = []string{"K8S_POD_NAME=p", "K8S_POD_NAMESPACE=n", "K8S_NODE_NAME=a&b/c"}
	for range 2 {
		for _, command := range []string{prepare, PrepareLocations(nil), Postprocess(s.file("template"), s.file("finished"))} {
			output, err := s.bash("-xc", command)
			s.Expect(err).NotTo(HaveOccurred(), output)
		}
	}
	s.Expect(directory).To(BeADirectory())
	s.Expect(s.get("finished")).To(Equal(`{a="p.n";b="a&b/c ms-0.masters ms-0 p";c="{OTHER} $HOME \\ &";}`))
}

func TestLoggedKeepsOutputAndFailure(t *testing.T) {
	s := newServer(t)
	s.set("job.sh", "set +x; echo said; exit 3")
	log := filepath.Join(s.dir, awkward, "job.log")
	for range 2 {
		_, err := s.bash("-euxc", Logged(s.file("job.sh"), log))
		s.Expect(err).To(MatchError("exit status 3"))
	}
	s.Expect(os.ReadFile(log)).To(MatchRegexp(`(?s)said.*said`))
}
