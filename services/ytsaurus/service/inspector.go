package service

import (
	"quintet.dev/services/ytsaurus/internal/inspector"
	"quintet.dev/shared/inspect"
)

// Inspector describes the service to the commands that look at a live cluster.
func Inspector() inspect.Service { return inspector.New(defaultDomain()) }
