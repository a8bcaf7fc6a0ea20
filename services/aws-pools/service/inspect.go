package service

import (
	"quintet.dev/services/aws-pools/internal/inspector"
	"quintet.dev/shared/inspect"
)

// Inspector returns what the kubectl plugin's plan, why, status and check know of pools.
// It reads Kubernetes alone, and never calls AWS or OCM.
func Inspector() inspect.Service {
	return inspect.Service{
		Name: "aws-pools", Kinds: inspector.Kinds(),
		Plan: inspector.Plan, Why: inspector.Why, Summary: inspector.Summary, Check: inspector.Check,
	}
}
