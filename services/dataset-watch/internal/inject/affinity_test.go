package inject

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

const (
	cacheA = "{key: fluid.io/s-ns-a, operator: In, values: ['true']}"
	cacheB = "{key: fluid.io/s-ns-b, operator: In, values: ['true']}"
	zone   = "{key: topology.kubernetes.io/zone, operator: In, values: [z]}"
	region = "{key: topology.kubernetes.io/region, operator: In, values: [r]}"
	disk   = "{key: disk, operator: In, values: [ssd]}"
	gpu    = "{key: gpu, operator: Exists}"

	requireA = "fluid.io/dataset.a.sched=required"
)

func term(needs string) string { return "{matchExpressions: [" + needs + "]}" }

func liked(weight, need string) string {
	return "{weight: " + weight + ", preference: " + term(need) + "}"
}

func affinity(required, preferred string) *corev1.NodeAffinity {
	want := &corev1.NodeAffinity{}
	if required != "" {
		want.RequiredDuringSchedulingIgnoredDuringExecution = parse[corev1.NodeSelector]("{nodeSelectorTerms: [" + required + "]}")
	}
	if preferred != "" {
		want.PreferredDuringSchedulingIgnoredDuringExecution = *parse[[]corev1.PreferredSchedulingTerm]("[" + preferred + "]")
	}
	return want
}

func own(required string) edit {
	return func(r *Request) { r.Pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity(required, "")} }
}

func onDisks(r *Request) { r.Claims["a"].Cache.NodeSelector = map[string]string{"disk": "ssd"} }

func TestAffinity(t *testing.T) {
	inZone := func(r *Request) { r.Claims["a"].Cache.Affinity = affinity(term(zone+","+gpu+","+region), "") }
	for name, tc := range map[string]struct {
		edits []edit
		want  *corev1.NodeAffinity
	}{
		"prefers the cache, its zone and its region": {[]edit{inZone}, affinity("", liked("100", cacheA)+","+liked("50", zone)+","+liked("20", region))},
		"requires nodes that can run the FUSE pod":   {[]edit{onDisks}, affinity(term(disk), liked("100", cacheA))},
		"requires the cache on request":              {[]edit{inZone, labelled(requireA)}, affinity(term(cacheA), "")},
		"leaves the place to a pod that chose one":   {[]edit{onDisks, inZone, own(term(region))}, affinity(term(region+","+disk), "")},
		"keeps other pods from the caches": {
			[]edit{func(r *Request) { r.Claims["a"] = &Claim{} }}, affinity("", liked("100", "{key: fluid.io/dataset-num, operator: DoesNotExist}")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(injected(t, request(serverful, "a"), tc.edits...).Spec.Affinity.NodeAffinity).To(Equal(tc.want))
		})
	}
}

func TestReport5757RequirementsGoIntoEveryTerm(t *testing.T) {
	pod := injected(t, request(serverful, "a"), labelled(requireA), own(term(gpu)+","+term(disk)+",{}"))
	NewWithT(t).Expect(pod.Spec.Affinity.NodeAffinity).To(Equal(affinity(term(gpu+","+cacheA)+","+term(disk+","+cacheA)+",{}", "")))
}

func TestFaultTwoDatasetsRequirementsBecomeAlternatives(t *testing.T) {
	pod := injected(t, request(serverful, "a", "b"), labelled(requireA), labelled("fluid.io/dataset.b.sched=required"))
	NewWithT(t).Expect(pod.Spec.Affinity.NodeAffinity).To(Equal(affinity(term(cacheA+","+cacheB), "")))
}

func TestMountsFollowARestartedFusePod(t *testing.T) {
	g := NewWithT(t)
	pod := injected(t, request(serverful, "a", "b", "c", "plain"), withInit, func(r *Request) {
		r.Claims["plain"] = &Claim{}
		mounts := r.Pod.Spec.Containers[0].VolumeMounts
		mounts[1].MountPropagation, mounts[2].RecursiveReadOnly = new(corev1.MountPropagationNone), new(corev1.RecursiveReadOnlyEnabled)
	})
	follows, unset := HaveField("MountPropagation", HaveValue(Equal(corev1.MountPropagationHostToContainer))), HaveField("MountPropagation", BeNil())
	g.Expect(pod.Spec.InitContainers[0].VolumeMounts).To(HaveExactElements(follows))
	g.Expect(pod.Spec.Containers[0].VolumeMounts).To(HaveExactElements(follows, HaveField("MountPropagation", HaveValue(Equal(corev1.MountPropagationNone))), unset, unset))
	g.Expect(pod.Annotations).To(HaveKeyWithValue("fluid.io/datasets-in-use", "a,b,c"))
}

func TestDatasetOf(t *testing.T) {
	for labels, want := range map[string]string{
		"{fluid.io/s-ns-c: 'true', fluid.io/managed-by: other}": "c", "{fluid.io/managed-by: m}": "m", "{fluid.io/wrapped-by: w}": "w", "{app: a}": "",
	} {
		NewWithT(t).Expect(DatasetOf(parse[corev1.PersistentVolumeClaim]("{metadata: {name: c, labels: " + labels + "}}"))).To(Equal(want))
	}
}
