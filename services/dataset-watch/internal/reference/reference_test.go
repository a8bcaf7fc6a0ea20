package reference_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

func parse[T any](text string) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		panic(err)
	}
	return object
}

func dataset(namespace, name, spec string) *fluid.Dataset {
	return parse[fluid.Dataset](fmt.Sprintf("{metadata: {namespace: %s, name: %s, uid: uid-%[2]s}, spec: %s}", namespace, name, spec))
}

func observed(d *fluid.Dataset) *plan.Observed {
	seen := &plan.Observed{Key: client.ObjectKeyFromObject(d), Dataset: d, Runtime: reference.Runtime(d), Volumes: map[string]*corev1.PersistentVolume{}}
	seen.Runtime.UID = "runtime-" + d.UID
	return seen
}

// store makes planned objects exist, with the claim bound.
func store(seen *plan.Observed, objects ...[]apply.Object) {
	for _, group := range objects {
		for _, object := range group {
			switch object := object.Object.(type) {
			case *corev1.PersistentVolume:
				seen.Volumes[object.Name] = object
			case *corev1.PersistentVolumeClaim:
				object.Status.Phase, seen.Claim = corev1.ClaimBound, object
			case *appsv1.DaemonSet:
				seen.DaemonSet = object
			case *corev1.ConfigMap:
				seen.ConfigMap = object
			}
		}
	}
}

// bound returns the Dataset lake/NAME as its runtime leaves it.
func bound(g Gomega, name, modes string, settings plan.Settings) *plan.Observed {
	source := observed(dataset("lake", name, "{mounts: [{mountPoint: 's3://b', name: b}], accessModes: "+modes+"}"))
	source.Runtime.Spec.ProfileName = "p"
	source.Profile = parse[fluid.ThinRuntimeProfile]("{metadata: {name: p}, spec: {fileSystemType: nfs, fuse: {image: i, nodeSelector: {disk: ssd}}}}")
	next, err := plan.Runtime(source, settings)
	g.Expect(err).NotTo(HaveOccurred())
	store(source, next.Volume, next.Objects)
	return source
}

func photos(g Gomega) *plan.Observed { return bound(g, "photos", "[]", plan.DefaultSettings()) }

func refTo(target string) *plan.Observed {
	return observed(dataset("team", "view", "{mounts: [{mountPoint: 'dataset://"+target+"'}]}"))
}

func settle(g Gomega, seen, source *plan.Observed) *reference.Plan {
	next, err := reference.Make(seen, source)
	g.Expect(err).NotTo(HaveOccurred())
	store(seen, next.Volume, next.Copies)
	return next
}

func TestTheVolumeIsTheSourcesWithItsOwnClaim(t *testing.T) {
	g := NewWithT(t)
	source, seen := photos(g), refTo("lake/photos/2024//cats/")
	settle(g, seen, source)
	want := source.BoundVolume().Spec.DeepCopy()
	g.Expect(want.CSI.VolumeAttributes).NotTo(HaveKey("fluid_sub_path"))
	want.ClaimRef = &corev1.ObjectReference{Namespace: "team", Name: "view"}
	want.CSI.VolumeAttributes["fluid_sub_path"] = "2024/cats"
	g.Expect(seen.Volumes["team-view"].Spec).To(Equal(*want))
	g.Expect(seen.Claim.Labels).To(Equal(map[string]string{
		"fluid.io/s-team-view": "true", "fluid.io/dataset-id": "team-view",
		"fluid.io/dataset.referring-name": "photos", "fluid.io/dataset.referring-namespace": "lake",
	}))
	g.Expect(settle(g, seen, source).Plan).To(And(HaveField("Blocker", BeNil()), HaveField("Delete", BeEmpty())))
}

func TestAReferenceNeverWritesMoreThanItsSource(t *testing.T) {
	for _, tc := range []struct{ source, own, want string }{
		{"[]", "[ReadWriteMany]", "ReadOnlyMany"},
		{"[ReadWriteMany, ReadOnlyMany]", "[ReadWriteMany]", "ReadOnlyMany"},
		{"[ReadWriteMany]", "[]", "ReadOnlyMany"},
		{"[ReadWriteMany]", "[ReadWriteMany]", "ReadWriteMany"},
	} {
		g := NewWithT(t)
		seen := observed(dataset("team", "view", "{mounts: [{mountPoint: 'dataset://lake/photos'}], accessModes: "+tc.own+"}"))
		settle(g, seen, bound(g, "photos", tc.source, plan.DefaultSettings()))
		g.Expect([]any{seen.Claim.Spec.AccessModes, seen.BoundVolume().Spec.AccessModes}).To(HaveEach(ConsistOf(BeEquivalentTo(tc.want))), "%v", tc)
	}
}

func TestTheSidecarTemplateNamesACopiedConfig(t *testing.T) {
	g := NewWithT(t)
	source, seen := photos(g), refTo("lake/photos")
	settle(g, seen, source)
	g.Expect(seen.ConfigMap).To(And(HaveField("Namespace", "team"), HaveField("Name", "view-fuse-conf"), HaveField("Data", source.ConfigMap.Data)))
	pod := seen.DaemonSet.Spec.Template.Spec
	g.Expect(pod.Volumes).To(ContainElement(HaveField("ConfigMap", HaveValue(HaveField("Name", "view-fuse-conf")))))
	g.Expect(pod.NodeSelector).To(HaveKeyWithValue("fluid.io/fuse-balloon", "true"))
	g.Expect(pod.Containers).To(Equal(source.DaemonSet.Spec.Template.Spec.Containers))
	g.Expect(source.DaemonSet.Spec.Template.Spec.NodeSelector).NotTo(HaveKey("fluid.io/fuse-balloon"))
}

func TestNoSecretIsCopied(t *testing.T) {
	g, settings := NewWithT(t), plan.DefaultSettings()
	settings.ConfigInSecret = true
	next := settle(g, refTo("lake/photos"), bound(g, "photos", "[]", settings))
	g.Expect(next.Copies).To(ConsistOf(HaveField("Object", BeAssignableToTypeOf(&appsv1.DaemonSet{}))))
}

func TestAReferenceInALongNamespaceIsBoundOnlyWithItsClaim(t *testing.T) {
	g := NewWithT(t)
	source := photos(g)
	source.Dataset.Status = fluid.DatasetStatus{Phase: fluid.DatasetBound, UfsTotal: "1GiB", DatasetRef: []string{"a/b"}}
	seen := observed(dataset(strings.Repeat("n", 63), "view", "{mounts: [{mountPoint: 'dataset://lake/photos'}]}"))
	g.Expect(reference.DatasetStatus(seen, source, true).Phase).To(Equal(fluid.DatasetNotBound))
	next := settle(g, seen, source)
	for _, object := range append(next.Volume, next.Copies...) {
		g.Expect(metav1validation.ValidateLabels(object.GetLabels(), nil)).To(BeEmpty())
	}
	g.Expect(reference.DatasetStatus(seen, source, true)).To(And(HaveField("Phase", fluid.DatasetBound), HaveField("UfsTotal", "1GiB"),
		HaveField("DatasetRef", BeEmpty()), HaveField("Runtimes", ConsistOf(HaveField("Name", "view")))))
}

func TestAnEditWaitsForThePodsAndHoldsTheOldSource(t *testing.T) {
	for target, name := range map[string]string{"lake/films": "films", "lake/photos/cats": "photos"} {
		g := NewWithT(t)
		old, seen := photos(g), refTo("lake/photos")
		settle(g, seen, old)
		seen.Dataset.Spec.Mounts[0].MountPoint = "dataset://" + target
		seen.Pods = []corev1.Pod{*parse[corev1.Pod]("{metadata: {name: app, namespace: team}, spec: {nodeName: a, volumes: [{name: v, persistentVolumeClaim: {claimName: view}}]}}")}
		source := bound(g, name, "[]", plan.DefaultSettings())

		next, err := reference.Make(seen, source)
		g.Expect(next, err).To(And(HaveField("Blocker", MatchError(ContainSubstring("app"))), HaveField("Delete", BeEmpty()), HaveField("Copies", BeEmpty())))
		g.Expect(reference.Holds(seen.Dataset, next.Volume[1].Object.(*corev1.PersistentVolumeClaim), old.Key)).To(BeTrue())

		seen.Pods = nil
		g.Expect(reference.Make(seen, source)).To(HaveField("Delete", ConsistOf(seen.Claim)))
		g.Expect(reference.Holds(seen.Dataset, nil, old.Key)).To(Equal(name == "photos"))
	}
}

func TestWhatFluidMadeIsKept(t *testing.T) {
	g := NewWithT(t)
	source, seen := photos(g), refTo("lake/photos/cats/")
	settle(g, seen, source)
	marks := map[string]string{"CreatedBy": "fluid"}
	seen.Claim.Annotations, seen.Volumes["team-view"].Annotations = marks, marks
	seen.Volumes["team-view"].Spec.CSI.VolumeAttributes["fluid_sub_path"] = "cats/"
	theirs := &appsv1.DaemonSet{Spec: source.DaemonSet.Spec}
	theirs.OwnerReferences = []metav1.OwnerReference{{Kind: "Dataset", UID: seen.Dataset.UID}}
	seen.DaemonSet = theirs
	g.Expect([]bool{reference.Owns(seen)(theirs), reference.Owns(seen)(&appsv1.DaemonSet{})}).To(Equal([]bool{true, false}))
	g.Expect(settle(g, seen, source).Plan).To(And(HaveField("Blocker", BeNil()), HaveField("Delete", BeEmpty())))
	g.Expect(seen.DaemonSet.Spec.Selector).To(Equal(theirs.Spec.Selector))
}

func TestItSaysWhyNot(t *testing.T) {
	for name, tc := range map[string]struct {
		target       string
		change       func(source *plan.Observed)
		reason, says string
	}{
		"no name":        {"lake", nil, plan.ReasonInvalidMount, "dataset://NAMESPACE/NAME"},
		"a bad name":     {"Lake/photos", nil, plan.ReasonInvalidMount, "dataset://NAMESPACE/NAME"},
		"a way out":      {"lake/photos/../films", nil, plan.ReasonInvalidMount, "no .."},
		"itself":         {"team/view", nil, plan.ReasonInvalidMount, "itself"},
		"no source":      {"lake/photos", func(s *plan.Observed) { s.Dataset = nil }, plan.ReasonSourceNotReady, "no Dataset lake/photos"},
		"a chain":        {"lake/photos", func(s *plan.Observed) { s.Dataset.Spec.Mounts[0].MountPoint = "dataset://a/b" }, plan.ReasonInvalidMount, "itself a reference"},
		"another engine": {"lake/photos", func(s *plan.Observed) { s.Dataset.Status.Runtimes = []fluid.Runtime{{Type: "alluxio"}} }, plan.ReasonEngineNotSupported, "alluxio"},
		"a source going": {"lake/photos", func(s *plan.Observed) { s.Dataset.DeletionTimestamp = &metav1.Time{} }, plan.ReasonSourceNotReady, "being deleted"},
		"a stranger's claim": {"lake/photos", func(s *plan.Observed) {
			s.Claim.Annotations = nil
			s.Dataset.SetConditions([]metav1.Condition{condition.False(condition.Ready, "ClaimConflict", "taken")})
		}, plan.ReasonSourceNotReady, "is not ready: taken"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			source := photos(g)
			if tc.change != nil {
				tc.change(source)
			}
			_, err := reference.Make(refTo(tc.target), source)
			g.Expect(condition.AsProblem(err)).To(And(HaveField("Reason", tc.reason), HaveField("Message", ContainSubstring(tc.says))))
		})
	}
}

func TestWhichWritesNeedLeave(t *testing.T) {
	g := NewWithT(t)
	far, folder, near := refTo("lake/photos").Dataset, refTo("lake/photos/cats").Dataset, refTo("team/photos").Dataset
	writable, labelled := far.DeepCopy(), far.DeepCopy()
	writable.Spec.AccessModes, labelled.Spec.Mounts[0].Name = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}, "other"
	g.Expect([]bool{reference.NeedsLeave(far, nil), reference.NeedsLeave(far, folder), reference.NeedsLeave(far, near), reference.NeedsLeave(writable, far)}).To(HaveEach(BeTrue()))
	g.Expect([]bool{reference.NeedsLeave(near, nil), reference.NeedsLeave(near, far), reference.NeedsLeave(labelled, far)}).To(HaveEach(BeFalse()))

	for list, want := range map[string]bool{"": false, "teams,tea": false, "t*": false, "a, team": true, "*": true} {
		far.Annotations = map[string]string{reference.AnnotationShareWith: list}
		g.Expect(reference.SharedWith(far, "team")).To(Equal(want), list)
	}
	g.Expect(reference.Holds(nil, nil, types.NamespacedName{Namespace: "lake", Name: "photos"})).To(BeFalse())
}

func TestFieldsThatTheSourceDecidesAreNamed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(reference.Warnings(dataset("team", "view", "{mounts: [{mountPoint: 'dataset://a/b', name: x, path: /}]}"))).To(BeEmpty())
	g.Expect(reference.Warnings(dataset("team", "view", "{mounts: [{mountPoint: 'dataset://a/b', path: /x, readOnly: true, options: {a: b}}], placement: Shared}"))).To(ConsistOf(
		HavePrefix("spec.mounts[0].path "), HavePrefix("spec.mounts[0].readOnly "), HavePrefix("spec.mounts[0].options "), HavePrefix("spec.placement ")))
}
