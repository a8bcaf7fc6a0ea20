package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/service"
	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

func planAs(user client.Client, proposals ...client.Object) inspect.Plan {
	GinkgoHelper()
	cluster := inspect.NewCluster(user)
	for _, object := range proposals {
		Expect(cluster.Assume(ctx, object)).To(Succeed())
	}
	return must(service.Inspector().Plan(ctx, cluster))
}

// effects returns a plan's changes as "ACTION KIND".
func effects(p inspect.Plan) (lines []string) {
	for _, change := range p.Changes {
		lines = append(lines, string(change.Action)+" "+change.Kind)
	}
	return lines
}

// effectsOfCalls has the effect of each call that the scenario may cause. Any other shows as itself.
var effectsOfCalls = map[string]string{
	"CreateLaunchTemplate": "create LaunchTemplate", "CreateLaunchTemplateVersion": "update LaunchTemplate",
	"CreateAutoScalingGroup": "create AutoScalingGroup", "UpdateAutoScalingGroup": "update AutoScalingGroup", "StartInstanceRefresh": "restart AutoScalingGroup",
	"CreateNodegroup": "create Nodegroup", "UpdateNodegroupConfig": "update Nodegroup", "UpdateNodegroupVersion": "restart Nodegroup",
	"CreateRole": "create Role", "AttachRolePolicy": "update Role", "TagRole": "update Role", "TagResource": "update FargateProfile",
}

// happened returns what the service has done in AWS and OCM from now on, in the form of [effects].
func happened(rosa rosaFixture) func() []string {
	since, writes := calls.mark(), len(rosa.record().Writes())
	return func() (lines []string) {
		for _, action := range since.mutations() {
			lines = append(lines, cmp.Or(effectsOfCalls[action], action))
		}
		for _, call := range rosa.record().Writes()[writes:] {
			switch {
			case strings.HasSuffix(call.Path, "upgrade_policies"):
				lines = append(lines, "restart NodePool")
			case call.Method == http.MethodPost:
				lines = append(lines, "create NodePool")
			default:
				lines = append(lines, "update NodePool")
			}
		}
		all := slices.Compact(slices.Sorted(slices.Values(lines)))
		// A plan gives each thing its weightiest action alone.
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool {
			kind, ok := strings.CutPrefix(line, "update ")
			return ok && (slices.Contains(all, "create "+kind) || slices.Contains(all, "restart "+kind))
		})
	}
}

func haveChange(kind, name, note string) types.GomegaMatcher {
	return HaveField("Changes", ContainElement(And(HaveField("Kind", kind), HaveField("Name", name), HaveField("Note", HavePrefix(note)))))
}

// proposal returns a pool and its MachinePool as addPool makes them, but with spec in JSON.
func (f fixture) proposal(pool client.Object, spec string) []client.Object {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(`{"spec": `+spec+`}`), pool)).To(Succeed())
	machinePool := &clusterv1.MachinePool{ObjectMeta: f.meta(), Spec: clusterv1.MachinePoolSpec{ClusterName: f.cluster, Replicas: new(int32(2))}}
	machinePool.Spec.Template.Spec = clusterv1.MachineSpec{
		Version: "v1.34.3", Bootstrap: clusterv1.Bootstrap{DataSecretName: &f.name},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{Kind: must(k8s.GroupVersionKindFor(pool)).Kind, Name: f.name},
	}
	return []client.Object{pool, machinePool}
}

// edits are merge patches.
type edits map[client.Object]string

// plan asks the API server for the patched objects, as the plugin does.
func (e edits) plan() inspect.Plan {
	GinkgoHelper()
	var proposals []client.Object
	for object, text := range e {
		object = object.DeepCopyObject().(client.Object)
		Expect(k8s.Patch(ctx, object, client.RawPatch(k8stypes.MergePatchType, []byte(text)), client.DryRunAll)).To(Succeed())
		proposals = append(proposals, object)
	}
	return planAs(k8s, proposals...)
}

func (e edits) apply() {
	GinkgoHelper()
	for object, text := range e {
		patch(object.DeepCopyObject().(client.Object), "%s", text)
	}
}

// summary reads a pool afresh, and returns its line in status.
func summary(pool client.Object) inspect.Summary {
	GinkgoHelper()
	return service.Inspector().Summary(fresh(pool))
}

// cause returns the end of the way to a pool's blocker, which is empty if it has none.
func cause(pool client.Object) inspect.Node {
	GinkgoHelper()
	way := must(service.Inspector().Why(ctx, inspect.NewCluster(k8s), fresh(pool))).Blocker()
	if len(way) == 0 {
		return inspect.Node{}
	}
	return way[len(way)-1]
}

func beCause(kind, name string, state inspect.State, message string) types.GomegaMatcher {
	return And(HaveField("Kind", kind), HaveField("Name", name), HaveField("State", state), HaveField("Message", ContainSubstring(message)))
}

var _ = Describe("The kubectl plugin", func() {
	It("plans what then happens, for all four kinds and their MachinePools", func() {
		const groupSpec, nodesSpec = `{"minSize": 0, "maxSize": 5, "awsLaunchTemplate": {"instanceType": "m5.large"}}`, `{"scaling": {"maxSize": 5}}`
		group, nodes := fixture{example.namespace, example.cluster, "planned"}, nodegroupIn(newEKSCluster("inspect", "eks", ""), "nodes")
		rosa := rosaFixture{newROSACluster("inspect", "rosa", "")}
		rosa.name = "rosa"
		jobs := profileIn(nodes.fixture, "jobs").create("")
		DeferCleanup(func() {
			Expect(k8s.Delete(ctx, jobs.key())).To(Succeed())
			Eventually(jobs.gone).Should(BeTrue())
		})
		Eventually(jobs.ready).Should(beTrue)
		Eventually(get[*capa.ROSAControlPlane]).WithArguments(&capa.ROSAControlPlane{ObjectMeta: rosa.controlPlaneMeta()}).Should(HaveField("Status.Ready", true))
		settled := func(instances int) {
			GinkgoHelper()
			group.awaitReported(instances)
			rosa.awaitReported(instances)
			Eventually(nodes.object).Should(And(HaveField("Status.Replicas", int32(instances)), HaveField("Annotations", Not(HaveKey("quintet.dev/rolling")))))
			Eventually(nodes.ready).Should(beTrue)
		}

		By("making pools")
		handedOver := rosa.object()
		handedOver.Annotations = map[string]string{clusterv1.PausedAnnotation: "", "quintet.dev/take-over": "true"}
		said, done := planAs(k8s, slices.Concat(
			group.proposal(&infrav1.AWSMachinePool{ObjectMeta: group.meta()}, groupSpec), nodes.proposal(nodes.key(), nodesSpec),
			rosa.proposal(handedOver, `{"instanceType": "m5.xlarge", "nodePoolName": "rosa", "version": "4.18.3"}`))...), happened(rosa)
		group.add(group.name, groupSpec)
		nodes.create(nodesSpec, "")
		rosa.add(rosa.name, "nodePoolName: rosa, version: 4.18.3").handOver()
		settled(2)
		Expect(done()).To(And(ConsistOf(effects(said)), HaveLen(5)))
		Expect(said).To(And(haveChange("Role", nodes.object().Spec.RoleName, ""), haveChange("Nodegroup", nodes.awsName(), "launches 2 instances")))

		By("scaling them, and tagging the profile")
		const three = `{"spec": {"replicas": 3}}`
		change := edits{group.machinePool(): three, nodes.machinePool(): three, rosa.machinePool(): three, jobs.key(): `{"spec": {"additionalTags": {"team": "a"}}}`}
		said, done = change.plan(), happened(rosa)
		start := time.Now()
		change.apply()
		settled(3)
		Eventually(done).Should(And(ConsistOf(effects(said)), HaveLen(5)))
		Expect(said).To(And(haveChange("AutoScalingGroup", group.name, "launches 1 instance;"), haveChange("NodePool", rosa.name, "launches 1 instance;")))
		Expect(change.plan().Changes).To(BeEmpty())

		By("upgrading them, while status shows how far they are")
		const newer = `{"spec": {"template": {"spec": {"version": "v1.35.0"}}}}`
		change = edits{
			group.machinePool(): newer, nodes.machinePool(): newer, rosa.object(): `{"spec": {"version": "4.18.5"}}`,
			&capa.AWSManagedControlPlane{ObjectMeta: nodes.controlPlaneMeta()}: `{"spec": {"version": "v1.35"}}`,
		}
		said, done = change.plan(), happened(rosa)
		old := group.providerIDs()
		steer(group.name, front.Steering{Hold: true})
		steer(nodes.awsName(), front.Steering{Hold: true})
		change.apply()
		for _, pool := range []client.Object{group.pool(), nodes.key()} {
			Eventually(summary).WithArguments(pool).Should(HaveField("Progress", Equal(&inspect.Progress{Total: 3, Unit: "instances replaced"})))
		}
		Eventually(summary).WithArguments(group.pool()).Should(And(HaveField("State", inspect.Waiting), HaveField("Reason", "InstanceRefreshRunning")))
		steer(group.name, front.Steering{})
		steer(nodes.awsName(), front.Steering{})
		Eventually(group.refreshes).Should(ConsistOf("Successful"))
		Eventually(nodes.rolls).Should(ConsistOf("Successful"))
		Eventually(rosa.nodePool).Should(HaveField("Upgraded", ConsistOf("4.18.5")))
		settled(3)
		Expect(done()).To(And(ConsistOf(effects(said)), HaveLen(4)))
		for _, pool := range []client.Object{group.pool(), nodes.key(), rosa.object()} {
			Eventually(summary).WithArguments(pool).Should(And(
				HaveField("State", inspect.Ready), HaveField("Progress", Equal(&inspect.Progress{Done: 3, Total: 3, Unit: "instances"}))))
		}
		Expect(group.providerIDs()).NotTo(ContainElement(BeElementOf(old)))
		Expect(said).To(And(haveChange("AutoScalingGroup", group.name, "replaces 3 instances"),
			haveChange("Nodegroup", nodes.awsName(), "replaces 3 instances"), haveChange("NodePool", rosa.name, "replaces 3 instances")))
		Expect(change.plan().Changes).To(BeEmpty())
		// The one annotation that it puts on a MachinePool only wakes Cluster API.
		Expect(sandbox.Writes(serviceName, start)).To(HaveEach(HaveField("Resource",
			BeElementOf("awsmachinepools", "awsmanagedmachinepools", "awsfargateprofiles", "rosamachinepools", "events", "machinepools"))))

		By("planning for a user who may read nothing but the pool")
		Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %[1]s, name: narrow},
  rules: [{apiGroups: [infrastructure.cluster.x-k8s.io], resources: [awsmachinepools], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[1]s, name: narrow},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: narrow}, subjects: [{kind: User, name: narrow}]}`, group.namespace))).To(Succeed())
		config := rest.CopyConfig(sandbox.Config)
		config.Impersonate.UserName = "narrow"
		narrow, pool := must(client.New(config, client.Options{Scheme: k8s.Scheme()})), group.pool()
		Eventually(func() error { return narrow.Get(ctx, client.ObjectKeyFromObject(pool), pool) }).Should(Succeed())
		Expect(planAs(narrow, pool)).To(And(HaveField("Changes", BeEmpty()), HaveField("Warnings", ContainElement(ContainSubstring("forbidden")))))
		pool.Spec.AWSLaunchTemplate.InstanceType = "c5.large"
		Expect(planAs(narrow, pool)).To(haveChange("AutoScalingGroup", group.name, "replaces 3 instances"))
	})

	It("traces a pool's trouble to its cluster, its bootstrap data or AWS", func() {
		held := standin.Cluster{Namespace: "inspect-why", Name: "held", Region: region}
		unprovided := applyCluster(held, func(c standin.Cluster) string {
			return strings.Replace(c.SelfManaged(), "AWSCluster, metadata: {", fmt.Sprintf(`AWSCluster, metadata: {annotations: {%s: ""}, `, standin.HoldAnnotation), 1)
		}).add("unprovided", plainSpec)
		f := example.addPool("AWSMachinePool", "traced", plainSpec, "version: v1.34.3, bootstrap: {dataSecretName: misspelt}")
		Eventually(unprovided.ready).Should(beFalse("WaitingForClusterInfrastructure", ""))
		Expect(cause(unprovided.pool())).To(beCause("AWSCluster", "held", inspect.Waiting, "has not made it ready"))
		Eventually(f.ready).Should(beFalse("WaitingForBootstrapData", "misspelt"))
		Expect(cause(f.pool())).To(beCause("Secret", "misspelt", inspect.Waiting, "does not exist"))

		calls.fail("CreateAutoScalingGroup", "AccessDenied")
		patch(f.machinePool(), `{"spec": {"template": {"spec": {"bootstrap": {"dataSecretName": "traced"}}}}}`)
		Eventually(cause).WithArguments(f.pool()).Should(beCause("AutoScalingGroup", "traced", inspect.Failed, "AccessDenied"))
		calls.Heal()
		Eventually(cause).WithArguments(f.pool()).Should(BeZero())
	})

	It("checks what the original left, and the takeover does as it said", func() {
		instances := preexisting("checked", "demo", image134).providerIDs()
		leave := func(name, spec string, status infrav1.AWSMachinePoolStatus) fixture {
			pool := &infrav1.AWSMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: example.namespace, Name: name, Annotations: map[string]string{scope.PausedAnnotation: "true"}}}
			Expect(json.Unmarshal([]byte(spec), &pool.Spec)).To(Succeed())
			if status.Ready {
				pool.Spec.ProviderID = "the group's ARN"
			}
			Expect(k8s.Create(ctx, pool)).To(Succeed())
			pool.Status = status
			Expect(k8s.Status().Update(ctx, pool)).To(Succeed())
			return example.add(name, spec)
		}
		kept := leave("checked", `{"minSize": 0, "maxSize": 5, "awsLaunchTemplate": {"name": "mine", "instanceType": "m5.large"}}`, infrav1.AWSMachinePoolStatus{Ready: true, Replicas: 2})
		small := leave("too-small", `{"minSize": 0, "maxSize": 1, "awsLaunchTemplate": {"instanceType": "m5.large"}}`, infrav1.AWSMachinePoolStatus{})
		findings := func(f fixture) (lines []string) {
			for _, finding := range must(service.Inspector().Check(ctx, inspect.NewCluster(k8s), f.namespace)) {
				if finding.Name == f.name && !strings.Contains(finding.Message, scope.PausedAnnotation) {
					lines = append(lines, string(finding.Verdict)+": "+finding.Message)
				}
			}
			return lines
		}
		Expect(findings(kept)).To(ConsistOf(HavePrefix("adopted: aws AutoScalingGroup checked is kept"), HavePrefix("ignored: spec.awsLaunchTemplate.name")))
		Expect(findings(small)).To(ConsistOf(HavePrefix("refused: MachinePool too-small asks for 2 replicas")))

		since := calls.mark()
		for _, f := range []fixture{kept, small} {
			patch(f.pool(), `{"metadata": {"annotations": {%q: null}}}`, scope.PausedAnnotation)
		}
		kept.awaitReported(2)
		Eventually(small.ready).Should(beFalse("ReplicasOutOfRange", ""))
		Expect(kept.providerIDs()).To(Equal(instances))
		Expect(since.mutations()).To(BeEmpty())
		Expect(findings(kept)).To(ConsistOf(HavePrefix("served: ")))
	})
})
