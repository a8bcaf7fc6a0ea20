// Command aws-pools runs the worker pools of Cluster API clusters on AWS.
package main

import (
	"quintet.dev/services/aws-pools/service"
	"quintet.dev/shared/manager"
)

func main() { manager.Main(service.New()) }
