package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	ytservice "quintet.dev/services/ytsaurus/service"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/kube"
	"quintet.dev/shared/inspect"
)

// planned returns what would follow from storing an object, as a user sees it.
func planned(user client.Client, object client.Object) (inspect.Plan, error) {
	view := inspect.NewCluster(user)
	if err := view.Assume(ctx, object); err != nil {
		return inspect.Plan{}, err
	}
	return ytservice.Inspector().Plan(ctx, view)
}

// patched returns an object as a merge patch would leave it.
func patched(object client.Object, patch string, options ...client.PatchOption) client.Object {
	GinkgoHelper()
	object = object.DeepCopyObject().(client.Object)
	Expect(api.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)), options...)).To(Succeed())
	return object
}

// child is what a test compares of an object: pods tells its pods from any that replace them.
type child struct{ content, pods string }

// children returns what the service has made in the namespace, by kind and name.
func (c cluster) children() map[string]child {
	GinkgoHelper()
	found, pods := map[string]child{}, must(c.pods())
	for _, list := range []client.ObjectList{
		&appsv1.StatefulSetList{}, &appsv1.ControllerRevisionList{}, &batchv1.JobList{}, &corev1.ConfigMapList{}, &corev1.ServiceList{}, &corev1.SecretList{},
	} {
		Expect(api.List(ctx, list, client.InNamespace(c.namespace))).To(Succeed())
		Expect(meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			if owner := metav1.GetControllerOf(object); owner == nil || owner.APIVersion != ytv1.GroupVersion.String() {
				return nil
			}
			shown, err := inspect.NewCluster(api).Change(nil, object)
			state := child{content: string(shown.After)}
			switch object.(type) {
			case *appsv1.StatefulSet:
				state.pods = string(pods[object.GetName()+"-0"])
			case *batchv1.Job:
				state.pods = string(object.GetUID())
			}
			found[shown.Kind+" "+shown.Name] = state
			return err
		})).To(Succeed())
	}
	return found
}

// changesSince names what has become of children, as a plan would.
func (c cluster) changesSince(before map[string]child) []string {
	var changes []string
	after := c.children()
	for name, now := range after {
		switch was, existed := before[name]; {
		case !existed:
			changes = append(changes, "create "+name)
		case was.pods != now.pods:
			changes = append(changes, "restart "+name)
		case was != now:
			changes = append(changes, "update "+name)
		}
	}
	for name := range before {
		if _, stays := after[name]; !stays {
			changes = append(changes, "delete "+name)
		}
	}
	return changes
}

// expectAsPlanned plans for a proposal, and has it stored and awaited. The plan must have said
// all that happened to the children and no more, and a second plan must have nothing to do.
func (c cluster) expectAsPlanned(proposal client.Object, store func()) inspect.Plan {
	GinkgoHelper()
	before, since := c.children(), time.Now()
	plan := must(planned(api, proposal))
	var said []string
	// An update's ledger is made and deleted, and a job's scripts may be written again as they were.
	names := []string{"yt-update"}
	for _, change := range plan.Changes {
		if change.System == "" {
			said, names = append(said, fmt.Sprint(change.Action, " ", change.Kind, " ", change.Name)), append(names, change.Name)
		}
		if change.Kind == "Job" {
			names = append(names, change.Name+"-config")
		}
	}
	store()
	Eventually(c.changesSince).WithArguments(before).WithPolling(time.Second).Should(ConsistOf(said))
	for _, write := range must(sandbox.Writes(service, since)) {
		if write.Namespace == c.namespace && write.Subresource == "" && write.Resource != "events" && write.Code < 300 {
			Expect(names).To(ContainElement(write.Name), "%v", write)
		}
	}
	Eventually(func() (inspect.Plan, error) {
		if err := api.Get(ctx, client.ObjectKeyFromObject(proposal), proposal); err != nil {
			return inspect.Plan{}, err
		}
		return planned(api, proposal)
	}).WithPolling(time.Second).Should(HaveField("Changes", BeEmpty()))
	return plan
}

// expectPatchAsPlanned is expectAsPlanned for a merge patch.
func (c cluster) expectPatchAsPlanned(object client.Object, patch string, await func()) inspect.Plan {
	GinkgoHelper()
	return c.expectAsPlanned(patched(object, patch, client.DryRunAll), func() {
		patched(object, patch)
		await()
	})
}

func haveChange(action inspect.Action, kind, name, note string) OmegaMatcher {
	return HaveField("Changes", ContainElement(And(
		HaveField("Action", action), HaveField("Kind", kind), HaveField("Name", name), HaveField("Note", ContainSubstring(note)))))
}

// blocker returns a function that gives the way from an object to its trouble, a line for each node.
func blocker(object client.Object) func() ([]string, error) {
	return func() ([]string, error) {
		now := object.DeepCopyObject().(client.Object)
		if err := api.Get(ctx, client.ObjectKeyFromObject(object), now); err != nil {
			return nil, err
		}
		root, err := ytservice.Inspector().Why(ctx, inspect.NewCluster(api), now)
		var lines []string
		for _, node := range root.Blocker() {
			lines = append(lines, fmt.Sprintf("%s %s %s %s: %s", node.Kind, node.Name, node.State, node.Reason, node.Message))
		}
		return lines, err
	}
}

func (c cluster) summary() (inspect.Summary, error) {
	yt, err := get[ytv1.Ytsaurus](c, c.name)()
	return ytservice.Inspector().Summary(yt), err
}

func haveProgress(state inspect.State, done, total int, unit string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Progress", Equal(&inspect.Progress{Done: done, Total: total, Unit: unit})))
}

// checked returns the findings in a namespace, a line for each.
func (c cluster) checked() []string {
	GinkgoHelper()
	var lines []string
	for _, finding := range must(ytservice.Inspector().Check(ctx, inspect.NewCluster(api), c.namespace)) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", finding.Kind, finding.Verdict, finding.Message))
	}
	return lines
}

var _ = Describe("The inspector", Ordered, func() {
	var c cluster
	yt := fixture.Edited(`configOverrides: {name: mine}`)
	overrides := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "mine"}}

	It("plans a new cluster, also before its namespace exists", func() {
		yt.Namespace = "not-yet"
		early := must(planned(api, yt))
		c = cluster{newNamespace(), yt.Name}
		yt.Namespace, overrides.Namespace = c.namespace, c.namespace
		Expect(api.Create(ctx, overrides)).To(Succeed())
		plan := c.expectAsPlanned(yt.DeepCopy(), func() {
			Eventually(func() error { return api.Create(ctx, yt) }).Should(Succeed())
			c.awaitRunning()
		})
		Expect(early.Changes).To(HaveLen(len(plan.Changes)))
		Expect(plan).To(haveChange(inspect.Create, "Job", "yt-master-init-job-default", "runs for CellsInitialization, runs for ClusterInitialization"))
		Eventually(blocker(yt)).Should(BeEmpty())
		Expect(c.checked()).To(ConsistOf(HavePrefix("Ytsaurus served")))
	})

	It("plans an update to its end, with what spec.updatePlan holds back", func() {
		const patch = `{"spec":{"coreImage":"core:2","updatePlan":[{"component":{"type":"Master"}},{"component":{"type":"HttpProxy"}}]}}`
		reader := c.reader()
		var limited inspect.Plan
		Eventually(func() (err error) {
			limited, err = planned(reader, patched(yt, patch, client.DryRunAll))
			return err
		}).Should(Succeed())
		plan := c.expectPatchAsPlanned(yt, patch, func() {
			Eventually(c.status).WithTimeout(updateTimeout).Should(And(inState(ytv1.ClusterStateUpdateBlocked), HaveField("UpdateStatus.BlockedComponentsSummary", "{ds}")))
		})
		Expect(plan).To(And(
			haveChange(inspect.Update, "Cluster", c.name, "updates {ms hp} in 12 steps; read-only or down in steps 4-7, safe mode in steps 2-11"),
			haveChange(inspect.Restart, "StatefulSet", "ms", "1 pod: stopped in step 5, started in step 6"),
			haveChange(inspect.Restart, "StatefulSet", "hp", "1 pod: stopped in step 5, started in step 8"),
			haveChange(inspect.Restart, "Job", "yt-master-init-job-default", "runs in step 4, runs in step 7, runs in step 9"),
			HaveField("Warnings", ContainElement(ContainSubstring("(UpdateBlocked): {ds} must restart"))),
		))

		By("having listed the steps that were taken")
		var steps map[string]string
		Expect(json.Unmarshal(plan.Changes[0].After, &steps)).To(Succeed())
		var told []string
		for number, does := range steps {
			told = append(told, fmt.Sprintf("step %s of 12 for {ms hp}: %s", strings.TrimLeft(strings.TrimPrefix(number, "step "), "0"), does))
		}
		Eventually(func() ([]string, error) {
			var events corev1.EventList
			err := api.List(ctx, &events, client.InNamespace(c.namespace), client.MatchingFields{"involvedObject.kind": "Ytsaurus"})
			var messages []string
			for _, event := range events.Items {
				messages = append(messages, event.Message)
			}
			return messages, err
		}).Should(ContainElements(told))

		By("having told a user who may only read the same, but for Secrets")
		titles := func(p inspect.Plan) (titles []string) {
			for _, change := range slices.DeleteFunc(p.Changes, func(change inspect.Change) bool { return change.Kind == "Secret" }) {
				titles = append(titles, fmt.Sprint(change.Action, change.Ref, change.Note))
			}
			return titles
		}
		Expect(titles(limited)).To(ConsistOf(titles(plan)))
		Expect(limited.Warnings).To(ContainElement(ContainSubstring("you may not list Secrets")))
		Eventually(blocker(yt)).Should(HaveExactElements(HavePrefix("Ytsaurus yt Failed UpdateBlocked: {ds}")))
		Eventually(c.summary).Should(haveProgress(inspect.Failed, 3, 4, "components"))
	})

	It("plans a scaling, and the changes that overrides make", func() {
		plan := c.expectPatchAsPlanned(yt, `{"spec":{"discovery":{"image":"core:1"},"httpProxies":[{"instanceCount":2}]}}`, c.awaitRunning)
		Expect(plan.Changes).To(ConsistOf(HaveField("Note", "scaled from 1 to 2 pods")))

		data := must(json.Marshal(map[string]string{
			"cypress-patch.yson": `{"//home"=[{op=add;path="/@motd";value=hello}]}`, "ytserver-http-proxy.yson": "{rack=top}",
		}))
		plan = c.expectPatchAsPlanned(overrides, `{"data":`+string(data)+`}`, func() {
			Eventually(get[corev1.ConfigMap](c, "yt-http-proxy-config")).Should(HaveField("Data", ContainElement(ContainSubstring("rack=top"))))
			c.awaitRunning()
		})
		Expect(plan).To(And(haveChange(inspect.Update, "Cluster", c.name, "never read-only"), haveChange(inspect.Update, "CypressPatch", c.name, "")))
		Expect(standin.Tree(ctx, sandbox.YTsaurusURL, c.namespace)).To(HaveKey("//home/@motd"))
	})

	It("blames the pod that an update waits for, when no node takes it, and counts the steps done", func() {
		c.patch(`{"httpProxies":[{"instanceCount":1,"nodeSelector":{"disk":"none"}}]}`)
		DeferCleanup(api.Delete, ctx, yt)
		Eventually(blocker(yt)).WithPolling(time.Second).Should(HaveExactElements(
			HavePrefix("Ytsaurus yt Waiting"), HavePrefix("Component HttpProxy"), HavePrefix("StatefulSet hp"),
			And(HavePrefix("Pod hp-0 Failed Unschedulable"), ContainSubstring("didn't match Pod's node affinity/selector"))))
		Eventually(c.summary).Should(And(haveProgress(inspect.Waiting, 1, 4, "steps"), HaveField("Message", ContainSubstring("step 2 of 4"))))
	})

	It("blames a failed init job, also for a release that waits for the cluster", func() {
		failing := fixture.Cluster()
		failing.Spec.ExtraPodAnnotations = map[string]string{kube.FailAnnotation: "no room for a snapshot"}
		c := create(failing)
		DeferCleanup(api.Delete, ctx, failing)
		chyt := &ytv1.Chyt{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "r"},
			Spec:       ytv1.ChytSpec{Ytsaurus: &corev1.LocalObjectReference{Name: c.name}, Image: "chyt:1"},
		}
		Expect(api.Create(ctx, chyt)).To(Succeed())
		Eventually(blocker(chyt)).WithPolling(time.Second).Should(HaveExactElements(
			HavePrefix("Chyt r Waiting"), HavePrefix("Ytsaurus yt Waiting"), HavePrefix("Component Master"),
			And(HavePrefix("Job yt-master-init-job-default"), ContainSubstring("no room for a snapshot")),
			MatchRegexp(`^Pod yt-master-init-job-default-\w+ Failed Error: the job said "no room for a snapshot"; .*code 1`)))
	})
})

// reader returns a client that may read all in the namespace but Secrets, and nothing else.
func (c cluster) reader() client.Client {
	GinkgoHelper()
	c.kubectl("create", "role", "reader", "--verb=get,list",
		"--resource=pods,services,configmaps,jobs.batch,statefulsets.apps,deployments.apps,daemonsets.apps,controllerrevisions.apps,ytsaurus.cluster.ytsaurus.tech")
	c.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	config := *sandbox.Config
	config.Impersonate.UserName = "reader"
	return must(client.New(&config, client.Options{Scheme: api.Scheme(), Mapper: api.RESTMapper()}))
}
