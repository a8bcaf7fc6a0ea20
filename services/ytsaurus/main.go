// Command ytsaurus runs YTsaurus clusters on Kubernetes.
package main

import (
	"quintet.dev/services/ytsaurus/service"
	"quintet.dev/shared/manager"
)

func main() { manager.Main(service.New()) }
