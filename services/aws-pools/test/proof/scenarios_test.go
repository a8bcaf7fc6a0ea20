package proof

import (
	"context"
	"fmt"

	"quintet.dev/test/kit/proof"
)

func bootstrap(token string) string {
	return `
---
{apiVersion: v1, kind: Secret, metadata: {namespace: "${RUN}", name: bootstrap}, stringData: {format: ignition, value: ` + token + `}}`
}

func machinePool(replicas int) string {
	return fmt.Sprintf(`
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {namespace: "${RUN}", name: workers}
spec:
  clusterName: demo
  replicas: %d
  template:
    spec:
      clusterName: demo
      version: v1.34.3
      bootstrap: {dataSecretName: bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: "${RUN}"}`, replicas)
}

// pool has one zone, so that masking the instances' IDs leaves their order out of the state.
func pool(instanceType, tag, suspended string) string {
	return fmt.Sprintf(`
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {namespace: "${RUN}", name: "${RUN}"}
spec:
  minSize: 1
  maxSize: 3
  availabilityZones: [%sa]
  awsLaunchTemplate: {instanceType: %s}
  additionalTags: {%[3]s: demo}
  ignition: {}
  lifecycleHooks: [{name: %[3]s, lifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING"}]
  suspendProcesses: {processes: {%s: true}}`, region, instanceType, tag, suspended)
}

func life(a *account) proof.Scenario {
	parent := demo
	parent.Spec = `s3Bucket: {name: "${RUN}"}`
	return proof.Scenario{
		Name: "pool", Spacing: 6,
		Steps: []proof.Step{
			proof.Apply(parent.SelfManaged()+bootstrap("token-1")+pool("m5.large", "team", "azRebalance")+machinePool(1),
				`^aws template is.latest.InstanceType=m5.large`, `^aws template is.tags.team=demo`, `^aws group is.tags.team=demo`,
				`^aws group is.suspended\[0\]=AZRebalance`, `^aws group is.launchesFrom=the template at \$Latest`,
				`^aws group is.instances\[0\]=m5.large, reported`, `^MachinePool .* spec.providerIDList\[0\]=`, `!is.refreshes`,
				`^aws group is.hooks\[0\]=team`, `is.bootstrapData=token-1`),
			proof.Apply(pool("c5.large", "owner", "alarmNotification"),
				`^aws group is.instances\[0\]=c5.large, reported`, `is.refreshes\[0\]=Successful`, `!is.refreshes\[1\]`,
				`^aws template is.tags.owner=demo`, `^aws group is.tags.owner=demo`, `!^aws .*team`,
				`is.suspended\[0\]=AlarmNotification`, `!AZRebalance`, `^aws group is.hooks\[0\]=owner`),
			// It takes a fourth version for one to be pruned.
			proof.Apply(bootstrap("token-2"), `is.bootstrapData=token-2`, `is.versions=\[1 2 3\]`),
			proof.Apply(bootstrap("token-3")+machinePool(2), `is.bootstrapData=token-3`, `is.versions=\[1 3 4\]`, `!is.refreshes\[1\]`,
				`is.instances\[1\]=c5.large, reported`, `^MachinePool .* spec.providerIDList\[1\]=`),
			proof.Delete(machinePool(2)+pool("c5.large", "owner", "alarmNotification"), `!^aws `, `!MachinePool `),
		},
		Invariants: []func(context.Context, *proof.Run) error{a.finalizerCoversAll, a.listIsTrue},
		History: []string{
			// Each change makes a version, and the pool reports the latest one's number.
			`^aws template is.versions=`, `^AWSMachinePool .* status.launchTemplateVersion=`,
			// The versions that are kept keep their data.
			`^aws objects is.kept`,
			// A new group is never refreshed. A second refresh is not excused.
			`^aws group is.refreshes\[0\]=Successful`,
		},
		Tamper: map[string]func(context.Context, *proof.Run) error{
			"group deleted": a.deleteGroup, "group edited": a.editGroup,
			"template deleted": a.deleteTemplate, "template edited": a.editTemplate, "hook and object deleted": a.deleteHookAndObject,
		},
	}
}

func init() {
	scenarios = append(scenarios, life)
	// The hash covers the run's own names. The state says whether it is the template's.
	volatile = append(volatile, `quintet.dev/rolled=v1-(\w+)`)
}
