package script

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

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

func TestTimbertruckTakesUpAChangedConfigAtEachStart(t *testing.T) {
	s := newServer(t)
	s.program("hostname", "echo host")
	s.program("usr/bin/timbertruck_os", `echo "$1" && cat "$2"`)
	s.env = []string{"K8S_POD_NAME=p", "K8S_POD_NAMESPACE=n", "K8S_NODE_NAME=k"}
	s.set("server", "server {K8S_POD_NAME}")
	s.set("logs", "old {K8S_POD_NAME}")
	_, err := s.bash("-xc", Postprocess(s.file("server"), s.file("server.done"))+PostprocessTimbertruck(s.file("logs"), s.file("logs.done")))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.get("server.done") + ", " + s.get("logs.done")).To(Equal("server p, old p"))

	s.set("logs", "new {K8S_POD_NAME}")
	s.Expect(s.bash("-c", strings.Replace(Timbertruck(s.file("logs.done")), "/usr/bin/", "usr/bin/", 1))).To(Equal("-config\nnew p"))
}

func TestFilesAreSharedWithOtherContainers(t *testing.T) {
	s := newServer(t)
	directory := filepath.Join(s.dir, awkward)
	s.Expect(os.MkdirAll(filepath.Join(directory, "stale"), 0o700)).To(Succeed())
	for _, version := range []string{"old", "new"} {
		s.set("ytserver-all", version)
		s.Expect(s.bash("-c", ShareBinary(s.file("ytserver-all"), directory))).To(BeEmpty())
		s.Eventually(os.ReadFile, time.Minute).WithArguments(filepath.Join(directory, "ytserver-master")).Should(BeEquivalentTo(version))
		s.Expect(os.ReadDir(directory)).To(HaveLen(2))
	}
	for _, version := range []string{"old", "new"} {
		s.set("secret.json", version)
		s.Expect(s.bash("-c", Copy(s.file("secret.json"), directory))).To(BeEmpty())
		s.Expect(os.ReadFile(filepath.Join(directory, "secret.json"))).To(BeEquivalentTo(version))
	}
}
