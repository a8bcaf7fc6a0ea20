// Package specs runs a package's Ginkgo specs.
package specs

import (
	"flag"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// Run runs them in the same order each time, so that a failure can be repeated.
// The flag -ginkgo.seed picks another.
func Run(t *testing.T, name string) {
	t.Helper()
	gomega.RegisterFailHandler(ginkgo.Fail)
	config, _ := ginkgo.GinkgoConfiguration()
	chosen := false
	flag.Visit(func(f *flag.Flag) { chosen = chosen || f.Name == "ginkgo.seed" })
	if !chosen {
		config.RandomSeed = 1
	}
	// Ginkgo names the spec that hangs and cleans up, so it must give up before go test does.
	if deadline, ok := t.Deadline(); ok {
		config.Timeout = time.Until(deadline) * 19 / 20
	}
	ginkgo.RunSpecs(t, name, config)
}
