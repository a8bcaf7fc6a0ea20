package test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/inspect"
)

const keyedMount = `{mounts: [{name: a, mountPoint: 's3://bucket/a', encryptOptions: [
	{name: aws.accessKeyId, valueFrom: {secretKeyRef: {name: keys, key: key}}}, {name: aws.secretKey, valueFrom: {secretKeyRef: {name: keys, key: %s}}}]}]}`

func keys() string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: ` + ns + `}, stringData: {key: ` + password + `}}`
}

// viewer returns the client of a user who may read the scenario's namespace, but not its Secrets.
func viewer() client.Client {
	GinkgoHelper()
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: viewer, namespace: "
	apply(`{kind: Role, `+rbac+ns+`}, rules: [{apiGroups: [data.fluid.io, apps, batch], resources: ['*'], verbs: [get, list]},
			{apiGroups: [''], resources: [pods, configmaps, persistentvolumeclaims], verbs: [get, list]}]}`,
		`{kind: RoleBinding, `+rbac+ns+`}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}, subjects: [{kind: User, name: viewer}]}`)
	config := rest.CopyConfig(sandbox.Config)
	config.Impersonate.UserName = "viewer"
	user, err := client.New(config, client.Options{Scheme: k8s.Scheme(), Mapper: k8s.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	Eventually(user.List).WithArguments(ctx, &corev1.PodList{}, client.InNamespace(ns)).Should(Succeed())
	return user
}

var _ = Describe("The command line", func() {
	BeforeEach(func() {
		// Without the service's present flags, a plan would be for others.
		eventually[fluid.ThinRuntimeProfile]("quintet-rclone").Should(
			HaveField("Annotations", HaveKeyWithValue("quintet.dev/settings", ContainSubstring(`"mountRoot":"/runtime-mnt"`))))
	})

	It("plans what then happens to a Dataset, its reference and its operations", func() {
		profile := func(tag string) string {
			return manifest("ThinRuntimeProfile", ns, "{fileSystemType: fuse.test, fuse: {image: fuse, imageTag: "+tag+"}}")
		}
		nightly := func(schedule string) string {
			return manifest("DataLoad", "rare", "{dataset: {name: d}, policy: Cron, schedule: '"+schedule+"'}")
		}

		By("making them")
		made := followPlan(manifest("Dataset", "d", oneMount), runtimeFor("d"), referenceTo("view", ns+"/d"), nightly("0 0 29 2 *"))
		Expect(made.Changes).To(ContainElements(
			beChange(inspect.Create, "ThinRuntime", "view", "runs nothing"), beChange(inspect.Create, "CronJob", "rare-loader-job", "0 0 29 2 *")))
		Expect(made.Warnings).To(BeEmpty())
		awaitBound("view")
		stage("d", "node-1", "node-2")
		use("app", "view", "node-1")
		eventually[fluid.ThinRuntime]("d").Should(HaveField("Status.FuseNumberReady", BeEquivalentTo(2)))
		busy, _ := fusePod("node-1")
		idle, _ := fusePod("node-2")

		By("changing the profile, the mounts and a schedule")
		const twoMounts = "mounts: [{name: a, mountPoint: 's3://bucket/new'}, {name: b, mountPoint: 's3://bucket/b'}]"
		edited := followPlan(profile("v2"), manifest("Dataset", "d", "{"+twoMounts+"}"), nightly("1 0 29 2 *"))
		Expect(edited.Changes).To(ContainElements(
			beChange(inspect.Update, "ConfigMap", "d-fuse-conf", "adds the mount /b; changes the mount /a"),
			beChange(inspect.Update, "DaemonSet", "view-fuse", ""),
			beChange(inspect.Update, "Pod", busy.Name, "it serves app"), beChange(inspect.Restart, "Pod", idle.Name, "at once")))
		Expect(edited.Warnings).To(ConsistOf(HaveSuffix("the FUSE pod on node-1 keeps its old template until these pods have ended: app")))
		Expect(fusePod("node-1")).NotTo(beAnother(busy))

		By("changing what a volume cannot")
		resized := strings.Replace(manifest("Dataset", "d", "{"+twoMounts+"}"), "annotations: {", "annotations: {pvc.fluid.io/resources.requests.storage: 5Gi, ", 1)
		Eventually(func() (inspect.Plan, error) { return planOf(k8s, resized) }).Should(And(HaveField("Changes", BeEmpty()),
			HaveField("Warnings", ContainElement(HaveSuffix("both are made again once these pods have ended: app")))))
		remove[corev1.Pod]("app")
		Eventually(fusePod).WithArguments("node-1").Should(beAnother(busy))
		Expect(followPlan(resized).Changes).To(ContainElements(
			beChange(inspect.Delete, "PersistentVolume", ns+"-d", "made again"), beChange(inspect.Create, "PersistentVolumeClaim", "d", "")))

		By("running one operation after another")
		for _, name := range []string{"d", "view"} {
			eventually[corev1.PersistentVolumeClaim](name).Should(HaveField("Status.Phase", corev1.ClaimBound))
			awaitBound(name)
		}
		Expect(planOf(k8s, opProcess("a", "", ""), opExport("b", "block: true"))).To(HaveField("Warnings", ContainElement(ContainSubstring("in another order"))))
		Expect(followPlan(opProcess("first", "", ""), opProcess("second", "", "runAfter: {kind: DataProcess, name: first}")).Changes).To(
			ContainElement(beChange(inspect.Create, "Job", "second-processor-job", "once it no longer waits")))
	})

	It("plans for a new namespace, and for a user who may read only one", func() {
		cluster := inspect.NewCluster(k8s)
		Expect(cluster.Assume(ctx, &fluid.Dataset{
			ObjectMeta: metav1.ObjectMeta{Namespace: "absent", Name: "d"},
			Spec:       fluid.DatasetSpec{Mounts: []fluid.Mount{{Name: "a", MountPoint: "s3://bucket/a"}}},
		})).To(Succeed())
		Expect(discreet(inspector.Plan(ctx, cluster))).To(HaveField("Changes", And(HaveEach(HaveField("Action", inspect.Create)), HaveExactElements(
			HaveField("Kind", "ThinRuntime"), HaveField("Name", "absent-d"), HaveField("Kind", "PersistentVolumeClaim"),
			HaveField("Name", "d-fuse-conf"), HaveField("Name", "d-fuse"), HaveField("Name", "check-fluid-mount-ready")))))

		dataset, runtime := manifest("Dataset", "d", fmt.Sprintf(keyedMount, "key")), manifest("ThinRuntime", "d", "{}")
		followPlan(keys(), dataset, runtime)
		awaitBound("d")
		Expect(planOf(k8s, manifest("Dataset", "d", fmt.Sprintf(keyedMount, "other")))).To(And(
			HaveField("Changes", BeEmpty()), HaveField("Warnings", ConsistOf(ContainSubstring(`Secret keys has no key "other"`)))))

		outside := manifest("Dataset", "d", "{mounts: [{name: a, mountPoint: 'local:///outside'}]}")
		Expect(findings(outside)).To(ConsistOf(beFinding("Dataset", "d", inspect.Refused, "--local-roots"), HaveField("Kind", "ThinRuntimeProfile")))

		user := viewer()
		Eventually(func() (inspect.Plan, error) { return planOf(user, dataset, runtime) }).Should(And(
			HaveField("Changes", BeEmpty()), HaveField("Warnings", ContainElement(ContainSubstring("you may not read ThinRuntimeProfiles, PersistentVolumes")))))
		Expect(planOf(user, strings.Replace(dataset, "bucket/a", "bucket/b", 1))).To(HaveField("Changes", ConsistOf(
			beChange(inspect.Update, "ConfigMap", "d-fuse-conf", "changes the mount /a"), beChange(inspect.Update, "DaemonSet", "d-fuse", "this template"))))
	})

	It("finds the cause beneath an operation and a Dataset", func() {
		apply(manifest("Dataset", "d", fmt.Sprintf(keyedMount, "key")), runtimeFor("d"), manifest("DataLoad", "load", "{dataset: {name: d}, policy: Cron, schedule: '0 0 29 2 *'}"))
		eventually[fluid.Dataset]("d").Should(beBlocked("SecretNotFound", "keys"))
		Eventually(causeOf[fluid.DataLoad]).WithArguments("load").Should(And(beCause("Secret", "NotFound", ""), HaveField("Name", "keys")))

		apply(keys())
		Eventually(causeOf[fluid.DataLoad]).WithArguments("load").Should(BeZero())

		patch[fluid.ThinRuntime]("d", `{"spec":{"fuse":{"resources":{"requests":{"cpu":"100000"}}}}}`)
		eventually[appsv1.DaemonSet]("d-fuse").Should(HaveField("Generation", BeEquivalentTo(2)))
		patch[corev1.Node]("node-1", `{"metadata":{"labels":{"fluid.io/f-`+ns+`-d":"true"}}}`)
		Eventually(causeOf[fluid.Dataset]).WithArguments("d").Should(beCause("Pod", "Unschedulable", "Insufficient cpu"))

		By("blaming what keeps a cure from that pod")
		patch[fluid.ThinRuntime]("d", `{"spec":{"profileName":"absent","fuse":null}}`)
		Eventually(causeOf[fluid.Dataset]).WithArguments("d").Should(beCause("ThinRuntimeProfile", "NotFound", "create it"))
		patch[fluid.ThinRuntime]("d", `{"spec":{"profileName":"`+ns+`"}}`)
		Eventually(causeOf[fluid.Dataset]).WithArguments("d").Should(BeZero())
	})

	It("shows no value of a Secret, also where the config holds them", func() {
		// A runtime keeps its config in a Secret if it finds one there.
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: d-fuse-conf, namespace: ` + ns + `, labels: {app: thin, release: d, heritage: Helm}}}`)
		// Applied so, a Secret also has its values in an annotation.
		Expect(sandbox.Kubectl(ctx, keys(), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		dataset := manifest("Dataset", "d", fmt.Sprintf(keyedMount, "key"))
		store(dataset)
		store(runtimeFor("d"))
		awaitBound("d")
		Expect(get[corev1.Secret]("d-fuse-conf").Data).To(HaveKeyWithValue("config.json", ContainSubstring(password)))
		Expect(get[corev1.Secret]("keys").Annotations).To(ContainElement(ContainSubstring(password)))
		awaitNoPlan(dataset)

		Expect(planOf(k8s, keys())).To(And(HaveField("Changes", BeEmpty()),
			HaveField("Warnings", ConsistOf(HaveSuffix("the values of Secret keys were not compared; a new one rewrites Secret d-fuse-conf")))))
		Expect(followPlan(strings.Replace(dataset, "bucket/a", "bucket/b", 1)).Changes).To(ConsistOf(
			And(beChange(inspect.Update, "Secret", "d-fuse-conf", "changes the mount /a"), HaveField("Before", BeNil()), HaveField("After", BeNil()))))
		Expect(findings()).To(ContainElement(beFinding("Dataset", "d", inspect.Served, "")))

		patch[fluid.Dataset]("d", `{"spec":{"sharedEncryptOptions":[{"name":"id","valueFrom":{"secretKeyRef":{"name":"keys","key":"id"}}}]}}`)
		Eventually(causeOf[fluid.Dataset]).WithArguments("d").Should(beCause("Secret", "KeyNotFound", `no key "id"`))
	})
})
