package service

import (
	"quintet.dev/services/workspace-ops/internal/inspector"
	"quintet.dev/shared/inspect"
)

// Inspector describes the service to the commands plan, why, status and check.
func Inspector() inspect.Service { return inspector.New() }
