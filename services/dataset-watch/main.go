// Command dataset-watch runs the controllers of Datasets and their ThinRuntimes.
package main

import (
	"quintet.dev/services/dataset-watch/service"
	"quintet.dev/shared/manager"
)

func main() { manager.Main(service.New()) }
