package test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
)

// sample is one document of a published manifest, as far as the test reads it.
type sample struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Ytsaurus          corev1.LocalObjectReference `json:"ytsaurus"`
		RemoteClusterSpec corev1.LocalObjectReference `json:"remoteClusterSpec"`
		SecretName        string                      `json:"secretName"`
	} `json:"spec"`
	Status struct {
		State, ReleaseStatus string
		Conditions           []metav1.Condition `json:"conditions"`
	} `json:"status"`

	text, file, namespace string
}

func readSamples() []*sample {
	var samples []*sample
	for _, file := range fixture.Corpus(GinkgoT(), "manifests/*.yaml") {
		for text := range strings.SplitSeq(string(must(os.ReadFile(file))), "\n---") {
			s := &sample{text: text, file: filepath.Base(file)}
			Expect(yaml.Unmarshal([]byte(text), s)).To(Succeed(), file)
			if s.Kind != "" {
				samples = append(samples, s)
			}
		}
	}
	return samples
}

// home returns the file with the cluster that a sample names, which is its own if that has it.
func (s *sample) home(all []*sample) string {
	named := func(other *sample) bool {
		return other.Kind == "Ytsaurus" && other.Metadata.Name == s.Spec.Ytsaurus.Name ||
			other.Kind == "RemoteYtsaurus" && other.Metadata.Name == s.Spec.RemoteClusterSpec.Name
	}
	i := slices.IndexFunc(all, named)
	if i < 0 || slices.ContainsFunc(all, func(other *sample) bool { return other.file == s.file && named(other) }) {
		return s.file
	}
	return all[i].file
}

// The clusters are left running: at rest they cost less than their deletion would.
var _ = It("runs every object in the corpus's manifests", func() {
	samples := readSamples()
	namespaces, streams := map[string]string{}, map[string]string{}
	for _, s := range samples {
		home := s.home(samples)
		if namespaces[home] == "" {
			namespaces[home] = newNamespace()
		}
		switch s.namespace = namespaces[home]; {
		case s.Kind == "Certificate":
			// No cert-manager runs, and no container reads the Secret that it would make.
			Expect(api.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.Spec.SecretName}})).To(Succeed())
		case s.Kind != "Issuer":
			streams[s.namespace] += "\n---\n" + s.text
		}
	}
	for namespace, stream := range streams {
		must(sandbox.Kubectl(ctx, stream, "create", "--namespace", namespace, "-f", "-"))
	}

	ends := map[string]string{"Chyt": "Finished", "Spyt": "Finished"}
	for _, s := range samples {
		if s.APIVersion != ytv1.GroupVersion.String() || s.Kind == "RemoteYtsaurus" {
			continue
		}
		Eventually(func(g Gomega) {
			live, _ := must(api.Scheme().New(s.GroupVersionKind())).(client.Object)
			g.Expect(api.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.Metadata.Name}, live)).To(Succeed())
			var now sample
			g.Expect(yaml.Unmarshal(must(yaml.Marshal(live)), &now)).To(Succeed())
			g.Expect(meta.FindStatusCondition(now.Status.Conditions, condition.Ready)).To(HaveField("Status", metav1.ConditionTrue))
			g.Expect(now.Status.State + now.Status.ReleaseStatus).To(Equal(cmp.Or(ends[s.Kind], "Running")))
		}, 5*time.Minute, 500*time.Millisecond).Should(Succeed(), "%s %s of %s", s.Kind, s.Metadata.Name, s.file)
	}
})
