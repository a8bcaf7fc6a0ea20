// Command kubectl-quintet is Quintet's plugin for kubectl.
package main

import (
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/cli/internal/command"
)

func main() {
	// The libraries log what they also return as errors.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	os.Exit(command.Run(command.New()))
}
