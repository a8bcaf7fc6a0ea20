package system

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// processesOf returns the command lines, by process ID, of all that a sandbox has started.
// It asks the kernel, not the sandbox's own records: each works in a folder of the sandbox.
func processesOf(dirs ...string) map[int]string {
	GinkgoHelper()
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	Expect(err).NotTo(HaveOccurred())
	found := map[int]string{}
	for _, link := range links {
		cwd, _ := os.Readlink(link)
		for _, dir := range dirs {
			if strings.HasPrefix(cwd, dir) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
				line, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
				found[pid] = strings.ReplaceAll(string(line), "\x00", " ")
			}
		}
	}
	return found
}

// listeners returns the addresses that a process listens on, in the kernel's hexadecimal.
func listeners(pid int) []string {
	GinkgoHelper()
	descriptors, err := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	Expect(err).NotTo(HaveOccurred())
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}
	var addresses []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table)
		for line := range strings.Lines(string(content)) {
			const address, state, inode, listening = 1, 3, 9, "0A"
			if fields := strings.Fields(line); fields[state] == listening && open["socket:["+fields[inode]+"]"] {
				addresses = append(addresses, fields[address])
			}
		}
	}
	return addresses
}
