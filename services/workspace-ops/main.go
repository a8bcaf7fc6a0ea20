// Command workspace-ops gives each team its environments and its Git group, and
// mirrors workloads from one environment to the next.
package main

import (
	"quintet.dev/services/workspace-ops/service"
	"quintet.dev/shared/manager"
)

func main() { manager.Main(service.New()) }
