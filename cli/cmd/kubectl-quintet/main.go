// Command kubectl-quintet is Quintet's plugin for kubectl.
package main

import (
	"os"

	"quintet.dev/cli/internal/command"
)

func main() {
	if command.New().Execute() != nil {
		os.Exit(1)
	}
}
