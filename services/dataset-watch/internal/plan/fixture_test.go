package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const (
	datasetUID = "11111111-2222-3333-4444-555555555555"
	target     = "/runtime-mnt/thin/ns/d/thin-fuse"
)

// parse lays YAML over base, which it returns.
func parse[T any](text string, base T) T {
	if err := yaml.UnmarshalStrict([]byte(text), &base); err != nil {
		panic(err)
	}
	return base
}

// specs are laid over those of a minimal Dataset, runtime and profile.
type specs struct{ dataset, runtime, profile string }

func (s specs) observed() *Observed {
	seen := &Observed{
		Key: types.NamespacedName{Namespace: "ns", Name: "d"},
		Dataset: &fluid.Dataset{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "d", UID: datasetUID},
			Spec:       parse(s.dataset, fluid.DatasetSpec{}),
		},
		Runtime: &fluid.ThinRuntime{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "d", UID: "runtime"},
			Spec:       parse(s.runtime, fluid.ThinRuntimeSpec{ProfileName: "p"}),
		},
		Profile: &fluid.ThinRuntimeProfile{
			ObjectMeta: metav1.ObjectMeta{Name: "p"},
			Spec:       parse(s.profile, parse("{fileSystemType: nfs, fuse: {image: fuse}}", fluid.ThinRuntimeProfileSpec{})),
		},
		Volumes: map[string]*corev1.PersistentVolume{},
	}
	seen.Secrets = map[types.NamespacedName]*corev1.Secret{
		{Namespace: "ns", Name: "keys"}: {Data: map[string][]byte{"a": []byte("secret-a"), "b": []byte("secret-b")}},
	}
	return seen
}

func mustPlan(t *testing.T, seen *Observed) *Plan {
	t.Helper()
	next, err := Runtime(seen, DefaultSettings())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return next
}

func wanted[T client.Object](next *Plan) (found T) {
	for _, object := range append(next.Volume, next.Objects...) {
		if typed, ok := object.Object.(T); ok {
			found = typed
		}
	}
	return found
}

// settle has what the plan wants exist, with the claim bound.
func settle(t *testing.T, seen *Observed) *Observed {
	next := mustPlan(t, seen)
	seen.DaemonSet, seen.Workers, seen.ConfigMap = wanted[*appsv1.DaemonSet](next), wanted[*appsv1.StatefulSet](next), wanted[*corev1.ConfigMap](next)
	seen.DaemonSet.UID, seen.ConfigMap.ResourceVersion = "daemonset", "7"
	volume := wanted[*corev1.PersistentVolume](next)
	seen.Volumes[volume.Name], seen.Claim = volume, wanted[*corev1.PersistentVolumeClaim](next)
	seen.Claim.UID, volume.Spec.ClaimRef.UID, seen.Claim.Status.Phase = "claim", "claim", corev1.ClaimBound
	return seen
}

func appPod(namespace, claim, node string) corev1.Pod {
	return parse("{metadata: {name: app, namespace: "+namespace+"}, spec: {nodeName: '"+node+"', volumes: [{persistentVolumeClaim: {claimName: "+claim+"}}]}}", corev1.Pod{})
}

func fusePodOn(seen *Observed, node string) corev1.Pod {
	pod := parse("{spec: {nodeName: "+node+"}, status: {conditions: [{type: Ready, status: 'True'}]}}", corev1.Pod{ObjectMeta: *seen.DaemonSet.Spec.Template.ObjectMeta.DeepCopy()})
	pod.Name, pod.OwnerReferences = "fuse-"+node, []metav1.OwnerReference{{UID: "daemonset", Controller: new(true)}}
	return pod
}

func names(objects []client.Object) []string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetName())
	}
	return all
}
