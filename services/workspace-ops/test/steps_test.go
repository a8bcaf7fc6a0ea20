package test

import (
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

// key reads "NAME" or "NAMESPACE/NAME".
func key(path string) client.ObjectKey {
	if namespace, name, ok := strings.Cut(path, "/"); ok {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Name: path}
}

// manifest returns an object of one of our kinds.
func manifest(kind, path, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %q, namespace: %q}\nspec: %s\n",
		v1alpha1.GroupVersion, kind, key(path).Name, key(path).Namespace, spec)
}

func apply(text string) {
	GinkgoHelper()
	Expect(sandbox.ApplyYAML(ctx, text)).To(Succeed())
}

func kubectl(args ...string) string {
	GinkgoHelper()
	output, err := sandbox.Kubectl(ctx, "", args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// dryRun returns all that kubectl prints, whether the manifest is taken or not.
func dryRun(text string) string {
	output, _ := sandbox.Kubectl(ctx, text, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-")
	return output
}

// fetch returns a function for Eventually, which gives nil while the object is missing.
func fetch[T any, P interface {
	*T
	client.Object
}](path string) func() (P, error) {
	return func() (P, error) {
		object := P(new(T))
		if err := k8s.Get(ctx, key(path), object); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return object, nil
	}
}

var (
	class       = fetch[v1alpha1.WorkspaceClass]
	workspace   = fetch[v1alpha1.Workspace]
	environment = fetch[v1alpha1.Environment]
	namespace   = fetch[corev1.Namespace]
	deployment  = fetch[appsv1.Deployment]
)

func organisation(name string) func() (*gitea.Organization, error) {
	return func() (*gitea.Organization, error) {
		org, response, err := git.GetOrg(name)
		if response != nil && response.StatusCode == http.StatusNotFound {
			return nil, nil
		}
		return org, err
	}
}

// must returns an object that has to exist now.
func must[T any](get func() (*T, error)) *T {
	GinkgoHelper()
	object, err := get()
	Expect(err).NotTo(HaveOccurred())
	Expect(object).NotTo(BeNil())
	return object
}

// patch changes an object as a person would, with a strategic merge where its kind has one.
func patch[P client.Object](get func() (P, error), text string) {
	GinkgoHelper()
	object, err := get()
	Expect(err).NotTo(HaveOccurred())
	Expect(k8s.Patch(ctx, object, patchFor(object, text), client.FieldOwner("by-hand"))).To(Succeed())
}

func patchFor(object client.Object, text string) client.Patch {
	if _, ours := object.(condition.Object); ours {
		return client.RawPatch(client.Merge.Type(), []byte(text))
	}
	return client.RawPatch(client.StrategicMergeFrom(object).Type(), []byte(text))
}

func remove[P client.Object](get func() (P, error)) {
	GinkgoHelper()
	object, err := get()
	Expect(err).NotTo(HaveOccurred())
	Expect(k8s.Delete(ctx, object)).To(Succeed())
}

func exist() types.GomegaMatcher { return Not(BeNil()) }

// have matches a field of an object that exists.
func have(field string, want any) types.GomegaMatcher { return And(exist(), HaveField(field, want)) }

func stay() types.GomegaMatcher { return have("DeletionTimestamp", BeNil()) }

// report matches an object with a condition that is about its present spec.
func report(conditionType string, status metav1.ConditionStatus, reason string, mentions ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason)}
	for _, text := range mentions {
		matchers = append(matchers, HaveField("Message", ContainSubstring(text)))
	}
	return And(exist(), WithTransform(func(object client.Object) (current []metav1.Condition) {
		for _, c := range object.(condition.Object).GetConditions() {
			if c.ObservedGeneration == object.GetGeneration() {
				current = append(current, c)
			}
		}
		return current
	}, ContainElement(And(matchers...))))
}

func beReady(reason string) types.GomegaMatcher {
	return report(condition.Ready, metav1.ConditionTrue, reason)
}

func beBlocked(reason string, mentions ...string) types.GomegaMatcher {
	return report(condition.Ready, metav1.ConditionFalse, reason, mentions...)
}

// provision makes a Workspace and waits until it is Ready.
func provision(name, spec string) {
	GinkgoHelper()
	apply(manifest("Workspace", name, spec))
	Eventually(workspace(name)).Should(beReady("Provisioned"))
}

// deploy makes a Deployment. It has no pods, which would only slow the scenarios.
func deploy(path, image string, edits ...func(*appsv1.Deployment)) {
	GinkgoHelper()
	labels := map[string]string{"app": key(path).Name}
	object := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: key(path).Namespace, Name: key(path).Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
			},
		},
	}
	for _, edit := range edits {
		edit(object)
	}
	Expect(k8s.Create(ctx, object)).To(Succeed())
}

func setImage(path, image string) {
	GinkgoHelper()
	patch(deployment(path), `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"`+image+`"}]}}}}`)
}

// run matches a Deployment whose only container has that image.
func run(image string) types.GomegaMatcher {
	return have("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", image)))
}

func haveReplicas(n int) types.GomegaMatcher {
	return have("Spec.Replicas", HaveValue(BeEquivalentTo(n)))
}

// restart runs the service with other flags until the end of the scenario.
func restart(args ...string) {
	GinkgoHelper()
	Expect(sandbox.RestartService(ctx, service, args...)).To(Succeed())
	DeferCleanup(func() error { return sandbox.StartService(ctx, service) })
}
