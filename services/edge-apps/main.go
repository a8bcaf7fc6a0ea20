// Command edge-apps runs one app in every pool of nodes that it selects.
package main

import (
	"quintet.dev/services/edge-apps/service"
	"quintet.dev/shared/manager"
)

func main() { manager.Main(service.New()) }
