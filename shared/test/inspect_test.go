package test

import (
	"context"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/owner"
)

func runner(name string, change func(*corev1.PodSpec)) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	d := &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "a:1"}}}},
	}}
	change(&d.Spec.Template.Spec)
	return d
}

// viewer returns a client that may only read Deployments in the spec's namespace.
func viewer(ctx context.Context) client.Client {
	GinkgoHelper()
	Expect(admin.Create(ctx, &rbacv1.Role{ObjectMeta: named("view"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"get", "list"}},
	}})).To(Succeed())
	Expect(admin.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named("view"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "viewer"}},
	})).To(Succeed())
	config := rest.CopyConfig(sandbox.Config)
	config.Impersonate.UserName = "viewer"
	c, err := client.New(config, client.Options{Scheme: admin.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	Eventually(func() error { return c.List(ctx, &appsv1.DeploymentList{}, client.InNamespace(namespace)) }).Should(Succeed())
	return c
}

var _ = Describe("inspect", func() {
	It("shows proposals in place of what is stored, and stores nothing", func(ctx context.Context) {
		config := func(name, team string) *corev1.ConfigMap {
			c := &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"team": team}}
			c.Labels = c.Data
			return c
		}
		Expect(admin.Create(ctx, config("b", "red"))).To(Succeed())
		Expect(admin.Create(ctx, config("c", "red"))).To(Succeed())
		cluster := inspect.NewCluster(admin)
		Expect(cluster.Assume(ctx, config("c", "blue"))).To(Succeed())
		Expect(cluster.Assume(ctx, config("a", "red"))).To(Succeed())
		Expect(cluster.Proposals()).To(HaveExactElements(HaveField("Stored", HaveField("Data", HaveKeyWithValue("team", "red"))), HaveField("Stored", BeNil())))
		Expect(cluster.IndexField(ctx, &corev1.ConfigMap{}, "team", func(o client.Object) []string { return []string{o.(*corev1.ConfigMap).Data["team"]} })).To(Succeed())

		for _, red := range []client.ListOption{client.MatchingLabels{"team": "red"}, client.MatchingFields{"team": "red"}} {
			var list corev1.ConfigMapList
			Expect(cluster.List(ctx, &list, client.InNamespace(namespace), red)).To(Succeed())
			Expect(list.Items).To(HaveExactElements(HaveField("Name", "a"), HaveField("Name", "b")))
		}
		metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
		Expect(cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "c"}, metadata)).To(Succeed())
		Expect(metadata.Labels).To(HaveKeyWithValue("team", "blue"))
		Expect(cluster.Delete(ctx, config("c", ""))).To(Succeed())
		Expect(stored(ctx, config("c", "")).Data).To(HaveKeyWithValue("team", "red"))
	})

	It("has no value of a Secret, not even kubectl's copy", func(ctx context.Context) {
		Expect(sandbox.Kubectl(ctx, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}", "apply", "-n", namespace, "-f", "-")).To(ContainSubstring("created"))
		var one corev1.Secret
		var list corev1.SecretList
		Expect(inspect.NewCluster(admin).Get(ctx, client.ObjectKey{Namespace: namespace, Name: "a"}, &one)).To(Succeed())
		Expect(inspect.NewCluster(admin).List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		Expect(append(list.Items, one)).To(And(HaveLen(2), HaveEach(And(HaveField("Name", "a"), HaveField("Data", BeEmpty()), HaveField("Annotations", BeEmpty())))))
		Expect(inspect.NewCluster(admin).Change(nil, stored(ctx, &one))).To(HaveField("After", WithTransform(asText, Not(Or(ContainSubstring("hunter2"), ContainSubstring("data\":{\"key"))))))
	})

	It("previews what apply then does, also for a user who may only read", func(ctx context.Context) {
		parent, applier := newWidget(ctx, "parent"), apply.New(admin, admin, "quintet-us")
		set := func(deployments ...*appsv1.Deployment) apply.Set {
			for _, d := range deployments {
				d.OwnerReferences = owner.Reference(parent, widgetKind)
			}
			return apply.Set{Objects: apply.Objects(deployments...), Owns: owner.ControlledBy(parent)}
		}
		same := func(*corev1.PodSpec) {}
		first := set(runner("kept", same), runner("dropped", same), runner("changed", func(p *corev1.PodSpec) { p.Hostname = "old-host" }))
		Expect(applier.Apply(ctx, first)).To(HaveLen(3))

		next := set(runner("kept", same), runner("added", same), runner("changed", func(p *corev1.PodSpec) { p.Containers[0].Image = "a:2" }))
		next.Existing = []client.Object{stored(ctx, runner("dropped", same))}
		for who, c := range map[string]client.Client{"an administrator": admin, "a viewer": viewer(ctx)} {
			changes, err := inspect.NewCluster(c).Preview(ctx, "us", next)
			Expect(changes, err).To(HaveExactElements(
				And(HaveField("Action", inspect.Create), HaveField("Name", "added")),
				And(HaveField("Action", inspect.Restart), HaveField("Name", "changed"), HaveField("Note", "restarts 2 pods")),
				And(HaveField("Action", inspect.Delete), HaveField("Name", "dropped")),
			), who)
			Expect(string(changes[1].Before)).To(And(ContainSubstring(`"a:1"`), ContainSubstring("old-host")), who)
			Expect(string(changes[1].After)).To(And(ContainSubstring(`"a:2"`), Not(ContainSubstring("old-host"))), who)
			// A default is on both sides or on neither.
			Expect(string(changes[1].Before)).To(WithTransform(hasDefaults, Equal(hasDefaults(string(changes[1].After)))), who)
		}
		Expect(stored(ctx, runner("changed", same)).Spec.Template.Spec.Hostname).To(Equal("old-host"))

		next.Existing = nil
		Eventually(func() error { _, err := applier.Apply(ctx, next); return err }).Should(Succeed())
		Expect(inspect.NewCluster(admin).Preview(ctx, "us", next)).To(BeEmpty())
	})

	It("follows a workload down to the cause", func(ctx context.Context) {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("disk"), Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("no-such-class"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}
		Expect(admin.Create(ctx, claim)).To(Succeed())
		job := &batchv1.Job{ObjectMeta: named("job"), Spec: batchv1.JobSpec{Template: runner("job", func(p *corev1.PodSpec) {
			p.RestartPolicy, p.ServiceAccountName = corev1.RestartPolicyNever, "nobody"
		}).Spec.Template}}
		causes := map[client.Object]string{
			runner("sound", func(*corev1.PodSpec) {}):                                                 `^$`,
			runner("image", func(p *corev1.PodSpec) { p.Containers[0].Image = "a:missing" }):          `^Pod ImagePullBackOff container main.*a:missing`,
			runner("place", func(p *corev1.PodSpec) { p.NodeSelector = map[string]string{"a": "b"} }): `^Pod Unschedulable .*node affinity/selector\.$`,
			runner("account", func(p *corev1.PodSpec) { p.ServiceAccountName = "nobody" }):            `^Deployment FailedCreate .*"nobody" not found`,
			runner("volume", func(p *corev1.PodSpec) {
				p.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}}}}
			}): `^PersistentVolumeClaim ProvisioningFailed .*no-such-class`,
			job: `^Job FailedCreate .*"nobody" not found`,
		}
		for object := range causes {
			Expect(admin.Create(ctx, object)).To(Succeed())
		}
		for object, cause := range causes {
			Eventually(func() string {
				way := inspect.NewCluster(admin).Describe(ctx, stored(ctx, object)).Blocker()
				if len(way) == 0 {
					return ""
				}
				last := way[len(way)-1]
				return last.Kind + " " + last.Reason + " " + last.Message
			}).Should(MatchRegexp(cause), object.GetName())
		}
	})
})

func asText(encoded json.RawMessage) string { return string(encoded) }

func hasDefaults(text string) bool { return strings.Contains(text, "terminationMessagePath") }
