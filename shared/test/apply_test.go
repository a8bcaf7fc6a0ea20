package test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

// behind is a client whose cache still has an old version of a Service.
type behind struct {
	client.Client
	service *corev1.Service
}

func (b behind) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	b.service.DeepCopyInto(into.(*corev1.Service))
	return nil
}

var _ = Describe("apply", func() {
	var (
		parent     *Widget
		applier    *apply.Applier
		deployment *appsv1.Deployment
		service    *corev1.Service
	)
	child := func(name string) metav1.ObjectMeta {
		meta := named(name)
		meta.Labels, meta.OwnerReferences = map[string]string{"app": "a"}, owner.Reference(parent, widgetKind)
		return meta
	}
	try := func(ctx context.Context, objects ...apply.Object) (apply.Changes, error) {
		return applier.Apply(ctx, apply.Set{Objects: objects, Owns: owner.ControlledBy(parent)})
	}
	// settle applies the objects, and shows that a second time writes nothing.
	settle := func(ctx context.Context, objects ...apply.Object) (changes apply.Changes) {
		GinkgoHelper()
		// The Deployment's own controller writes its status, so a conflict can come at any time.
		Eventually(func() error {
			more, err := try(ctx, objects...)
			changes = append(changes, more...)
			if err != nil && !apierrors.IsConflict(err) {
				return StopTrying("not a conflict").Wrap(err)
			}
			return err
		}).Should(Succeed())
		for i := range objects {
			objects[i].Overwrite = nil
		}
		Expect(writesBy(func() { Expect(try(ctx, objects...)).To(BeEmpty()) })).To(BeZero())
		return changes
	}
	both := func() []apply.Object { return apply.Objects[client.Object](deployment, service) }

	BeforeEach(func(ctx context.Context) {
		parent = newWidget(ctx, "parent")
		applier = apply.New(counted, counted, "us")
		deployment = &appsv1.Deployment{ObjectMeta: child("a"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "a"}}, Spec: corev1.PodSpec{
				NodeSelector: map[string]string{"a": "1", "b": "2"},
				Volumes:      []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
				Containers: []corev1.Container{{
					Name: "main", Image: "a:1", Args: []string{"x"},
					Ports: []corev1.ContainerPort{{ContainerPort: 53}, {ContainerPort: 53, Protocol: corev1.ProtocolUDP, Name: "udp"}},
					Env: []corev1.EnvVar{
						{Name: "A", Value: "1"},
						{Name: "B", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
					},
				}},
			}},
		}}
		service = &corev1.Service{ObjectMeta: child("a"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
	})

	It("makes objects once, whatever defaults the server adds", func(ctx context.Context) {
		before := deployment.DeepCopy()
		Expect(settle(ctx, both()...).Count(apply.Created)).To(Equal(2))
		Expect(deployment).To(Equal(before))
		applier = apply.New(counted, counted, "us")
		Expect(settle(ctx, both()...)).To(BeEmpty(), "a restart writes nothing")
	})

	It("changes and drops fields, and names what changed", func(ctx context.Context) {
		settle(ctx, both()...)
		pod := &deployment.Spec.Template.Spec
		pod.Containers[0].Image = "a:2"
		Expect(settle(ctx, both()...)).To(ConsistOf(HaveField("Fields", ConsistOf("spec.template.spec.containers[0].image"))))

		pod.Containers[0].Env, pod.NodeSelector = nil, map[string]string{"a": "1"}
		settle(ctx, both()...)
		live := stored(ctx, deployment).Spec.Template.Spec
		Expect(live.Containers[0].Env).To(BeEmpty())
		Expect(live.NodeSelector).To(HaveLen(1))
	})

	DescribeTable("undoes an edit by hand", func(ctx context.Context, change func(*corev1.PodSpec)) {
		settle(ctx, both()...)
		before := stored(ctx, deployment).Spec
		edit(ctx, deployment, func(d *appsv1.Deployment) { change(&d.Spec.Template.Spec) })
		Expect(settle(ctx, both()...).Count(apply.Updated)).To(Equal(1))
		Expect(stored(ctx, deployment).Spec).To(Equal(before))
	},
		Entry("a changed value", func(pod *corev1.PodSpec) { pod.Containers[0].Image = "other" }),
		Entry("a removed item", func(pod *corev1.PodSpec) { pod.Containers[0].Env = pod.Containers[0].Env[:1] }),
		Entry("a removed list", func(pod *corev1.PodSpec) { pod.Containers[0].Args = nil }),
		Entry("a removed port whose number another has too", func(pod *corev1.PodSpec) { pod.Containers[0].Ports = pod.Containers[0].Ports[1:] }),
		Entry("an addition to an atomic map", func(pod *corev1.PodSpec) { pod.NodeSelector["c"] = "3" }),
		Entry("a source that excludes ours", func(pod *corev1.PodSpec) {
			pod.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/a"}}
		}),
	)

	It("undoes a port renumbered under its old name", func(ctx context.Context) {
		settle(ctx, both()...)
		edit(ctx, service, func(s *corev1.Service) { s.Spec.Ports[0].Port, s.Labels["theirs"] = 81, "kept" })
		settle(ctx, both()...)
		Expect(stored(ctx, service).Spec.Ports).To(ConsistOf(HaveField("Port", int32(80))))
		Expect(stored(ctx, service).Labels).To(HaveKey("theirs"))
	})

	It("leaves what others add", func(ctx context.Context) {
		settle(ctx, both()...)
		edit(ctx, deployment, func(d *appsv1.Deployment) {
			d.Labels["theirs"] = "kept"
			d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "s"})
		})
		Expect(settle(ctx, both()...)).To(BeEmpty())
		deployment.Spec.Template.Spec.Containers[0].Image = "a:2"
		settle(ctx, both()...)
		Expect(stored(ctx, deployment)).To(And(HaveField("Labels", HaveKey("theirs")), HaveField("Spec.Template.Spec.Containers", HaveLen(2))))
	})

	It("leaves a kept field as it is found, until it is overwritten", func(ctx context.Context) {
		kept := apply.Object{Object: deployment, Keep: []string{"spec.template"}}
		image := func() string { return stored(ctx, deployment).Spec.Template.Spec.Containers[0].Image }
		settle(ctx, kept)
		edit(ctx, deployment, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "theirs" })
		deployment.Spec.Template.Spec.Containers[0].Image = "a:2"
		Expect(settle(ctx, kept)).To(BeEmpty())

		template := stored(ctx, deployment).Spec.Template
		deployment.Spec.MinReadySeconds = 5
		Expect(settle(ctx, kept)).To(HaveLen(1))
		Expect(stored(ctx, deployment).Spec).To(And(HaveField("Template", template), HaveField("MinReadySeconds", int32(5))))

		kept.Overwrite = kept.Keep
		settle(ctx, kept)
		Expect(image()).To(Equal("a:2"))
	})

	It("never changes an object that is made once", func(ctx context.Context) {
		once := apply.Object{Object: service, Once: true}
		Expect(settle(ctx, once)).To(HaveLen(1))
		service.Spec.Ports[0].Port = 81
		Expect(settle(ctx, once)).To(BeEmpty())
	})

	It("updates only the version that the plan was made from", func(ctx context.Context) {
		settle(ctx, apply.Object{Object: service})
		planned := apply.Object{Object: service, IfVersion: stored(ctx, service).ResourceVersion}
		edit(ctx, service, func(s *corev1.Service) { s.Labels["theirs"] = "kept" })
		Expect(try(ctx, planned)).To(BeEmpty(), "with nothing to write, the version does not matter")

		service.Spec.Ports[0].Port = 81
		Expect(writesBy(func() {
			changes, err := try(ctx, planned)
			Expect(err).To(MatchError(apierrors.IsConflict, "a conflict"))
			Expect(changes).To(BeEmpty())
		})).To(BeZero())

		planned.IfVersion = stored(ctx, service).ResourceVersion
		Expect(try(ctx, planned)).To(ConsistOf(HaveField("Action", apply.Updated)))
		Expect(stored(ctx, service).Spec.Ports).To(ConsistOf(HaveField("Port", int32(81))))
	})

	It("does not make again an object that the plan saw", func(ctx context.Context) {
		settle(ctx, apply.Object{Object: service})
		seen := stored(ctx, service)
		Expect(admin.Delete(ctx, seen)).To(Succeed())
		Expect(writesBy(func() {
			_, err := try(ctx, apply.Object{Object: service, IfVersion: seen.ResourceVersion})
			Expect(err).To(MatchError(apierrors.IsConflict, "a conflict"))
		})).To(BeZero())
	})

	It("does not update a newer version when its reads are as old as the plan", func(ctx context.Context) {
		settle(ctx, apply.Object{Object: service})
		seen := stored(ctx, service)
		edit(ctx, service, func(s *corev1.Service) { s.Labels["theirs"] = "kept" })
		applier = apply.New(behind{counted, seen}, counted, "us")

		service.Spec.Ports[0].Port = 81
		_, err := try(ctx, apply.Object{Object: service, IfVersion: seen.ResourceVersion})
		Expect(err).To(MatchError(apierrors.IsConflict, "a conflict"))
		Expect(stored(ctx, service).Spec.Ports).To(ConsistOf(HaveField("Port", int32(80))))
	})

	It("prunes only what it owns, and only the object that it saw", func(ctx context.Context) {
		ours, replaced, stranger := &corev1.ConfigMap{ObjectMeta: child("ours")}, &corev1.ConfigMap{ObjectMeta: child("replaced")}, &corev1.ConfigMap{ObjectMeta: named("stranger")}
		settle(ctx, apply.Objects[client.Object](ours, replaced, service)...)
		Expect(admin.Create(ctx, stranger)).To(Succeed())
		seen := []client.Object{stored(ctx, ours), stored(ctx, replaced), stranger, stored(ctx, service)}
		Expect(admin.Delete(ctx, replaced)).To(Succeed())
		Expect(admin.Create(ctx, replaced)).To(Succeed())

		changes, err := applier.Apply(ctx, apply.Set{Objects: apply.Objects(service), Existing: seen, Owns: owner.ControlledBy(parent)})
		Expect(err).To(MatchError(apierrors.IsConflict, "a conflict"))
		Expect(changes).To(ConsistOf(And(HaveField("Action", apply.Deleted), HaveField("Key.Name", "ours"))))
		Expect(stored(ctx, replaced).UID).To(Equal(replaced.UID))
		Expect(stored(ctx, stranger).UID).To(Equal(stranger.UID))
	})

	It("reports an invalid object, and goes on with the others", func(ctx context.Context) {
		deployment.Spec.Template.Spec.Containers[0].Name = "Not Valid"
		changes, err := try(ctx, both()...)
		Expect(condition.AsProblem(err)).To(And(HaveField("Reason", apply.ReasonRefused), HaveField("Message", ContainSubstring("containers[0].name"))))
		Expect(changes).To(ConsistOf(HaveField("Kind", "Service")))
	})

	It("waits for an object that is being deleted", func(ctx context.Context) {
		settle(ctx, both()...)
		edit(ctx, service, func(s *corev1.Service) { s.Finalizers = []string{"example.com/hold"} })
		Expect(admin.Delete(ctx, service)).To(Succeed())
		_, err := try(ctx, both()...)
		Expect(condition.AsProblem(err)).To(HaveField("Reason", apply.ReasonTerminating))
	})

	Context("with a cache that selects by label", func() {
		var cached client.Client
		BeforeEach(func() {
			ctx, cancel := context.WithCancel(context.Background())
			DeferCleanup(cancel)
			objects, err := cache.New(sandbox.Config, cache.Options{Scheme: admin.Scheme(), DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"app": "a"})})
			Expect(err).NotTo(HaveOccurred())
			go objects.Start(ctx) //nolint:errcheck // A failure shows as a cache that does not fill.
			Expect(objects.WaitForCacheSync(ctx)).To(BeTrue())
			cached, err = client.New(countedConfig, client.Options{Scheme: admin.Scheme(), Cache: &client.CacheOptions{Reader: objects}})
			Expect(err).NotTo(HaveOccurred())
			applier = apply.New(cached, counted, "us")
		})

		It("does not take a stranger's object that it cannot see", func(ctx context.Context) {
			stranger := &corev1.ConfigMap{ObjectMeta: named("a"), Data: map[string]string{"key": "theirs"}}
			Expect(admin.Create(ctx, stranger)).To(Succeed())
			_, err := try(ctx, apply.Object{Object: &corev1.ConfigMap{ObjectMeta: child("a"), Data: map[string]string{"key": "ours"}}})
			Expect(condition.AsProblem(err)).To(And(HaveField("Reason", apply.ReasonConflict), HaveField("Stalled", true)))
			Expect(stored(ctx, stranger).ResourceVersion).To(Equal(stranger.ResourceVersion))
		})

		It("brings back one of ours whose label was removed", func(ctx context.Context) {
			settle(ctx, apply.Object{Object: service})
			edit(ctx, service, func(s *corev1.Service) { s.Labels = nil })
			Eventually(cached.Get).WithArguments(ctx, client.ObjectKeyFromObject(service), &corev1.Service{}).Should(MatchError(apierrors.IsNotFound, "not found"))
			applier = apply.New(cached, counted, "us")
			settle(ctx, apply.Object{Object: service})
			Expect(stored(ctx, service).Labels).To(HaveKey("app"))
		})
	})
})
