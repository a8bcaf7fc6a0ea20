package proof

import (
	"context"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"quintet.dev/services/aws-pools/service"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

// Each kind's file adds its own to these.
var (
	scenarios []func(*account) proof.Scenario
	// states read what AWS holds of a run. All are asked in every scenario.
	states []func(*account, context.Context, *proof.Run) (map[string]any, error)
	// systems are those besides AWS.
	systems  []func(*account) proof.System
	volatile = []string{
		// AWS picks these. The state says whether the pool and the group name the right ones.
		`\b(?:i|lt)-([0-9a-f]{17})\b`, `\b00000000-0000-4000-8000-([0-9a-f]{12})\b`,
		// Which instances a group keeps when it shrinks is its own choice.
		`aws:///` + region + `([a-z])/`,
	}
)

var (
	demo        = standin.Cluster{Namespace: "${RUN}", Name: "demo", Region: region}
	eksCluster  = demo.EKS()
	rosaCluster = demo.ROSA()
)

func TestScenarios(t *testing.T) {
	sandbox, err := kit.Start(t.Context(), kit.Options{Services: []string{"aws-pools"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sandbox.Stop(); err != nil {
			t.Error(err)
		}
	})
	k8s, err := sandbox.NewClient(service.AddToScheme)
	if err != nil {
		t.Fatal(err)
	}
	a := newAccount(sandbox, k8s)
	subject := proof.Subject{
		Sandbox: sandbox, Service: "aws-pools", Args: []string{"--poll-interval=2s", "--enable-iam", "--allow-additional-roles"},
		ShardLabel: clusterv1.WatchLabel, Volatile: volatile,
		Ready:   []string{"AWSMachinePool", "AWSManagedMachinePool", "AWSFargateProfile", "ROSAMachinePool"},
		Systems: []proof.System{{Name: "aws", URL: sandbox.MotoURL, Describe: describe, State: a.state}},
	}
	for _, system := range systems {
		subject.Systems = append(subject.Systems, system(a))
	}
	var all []proof.Scenario
	for _, scenario := range scenarios {
		all = append(all, scenario(a))
	}
	proof.Test(t, subject, all...)
}
