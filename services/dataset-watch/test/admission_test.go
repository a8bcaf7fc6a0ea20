package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

var _ = Describe("Admission", func() {
	DescribeTable("answers", func(kind, name, spec string, want ...string) {
		// After a restart the API server may take a moment to reach the webhook again.
		var matchers []OmegaMatcher
		for _, text := range want {
			matchers = append(matchers, ContainSubstring(text))
		}
		Eventually(dryRun).WithArguments(manifest(kind, name, spec)).Should(And(matchers...))
	},
		Entry("a name that starts with a digit", "Dataset", "1d", oneMount, "is invalid", "metadata.name"),
		Entry("a postStart hook", "ThinRuntimeProfile", "p", "{fileSystemType: x, fuse: {lifecycle: {postStart: {sleep: {seconds: 1}}}}}", "is invalid", "spec.fuse.lifecycle.postStart"),
		Entry("fields with no effect", "ThinRuntime", "r", "{profileName: p, disablePrometheus: true}", "Warning: spec.disablePrometheus", "serverside-applied"),
	)

	It("refuses a bad edit of the spec, and only warns of a bad annotation", func() {
		bind("d")
		Eventually(dryRun).WithArguments(manifest("Dataset", "d", "{mounts: [{name: a, mountPoint: 's3://a'}, {name: a, mountPoint: 's3://b'}]}")).
			Should(ContainSubstring("spec.mounts[1].name: Invalid value"))
		Expect(sandbox.Kubectl(ctx, "", "annotate", "-n", ns, "dataset/d", "pvc.fluid.io/resources.requests.storage=lots")).To(ContainSubstring("Warning: metadata.annotations"))
		eventually[fluid.Dataset]("d").Should(And(beBlocked("InvalidMount", "lots"), haveCondition(condition.Stalled)))
		patch[fluid.Dataset]("d", `{"spec":{"sharedOptions":{"still":"editable"}}}`)
		remove[fluid.Dataset]("d")
		awaitNothing("d")
	})

	It("takes the corpus's manifests, and binds its Datasets to a ThinRuntime", func() {
		corpus := os.Getenv("QUINTET_CORPUS")
		if corpus == "" {
			Skip("QUINTET_CORPUS is not set")
		}
		files, _ := filepath.Glob(filepath.Join(corpus, service, "manifests", "*.yaml"))
		datasets := 0
		for _, file := range files {
			text, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			for document := range strings.SplitSeq(string(text), "\n---") {
				var head metav1.PartialObjectMetadata
				Expect(yaml.Unmarshal([]byte(document), &head)).To(Succeed())
				if head.APIVersion != fluid.GroupVersion.String() || !k8s.Scheme().Recognizes(head.GroupVersionKind()) {
					continue
				}
				out, err := sandbox.Kubectl(ctx, document, "create", "-n", ns, "--validate=warn", "--dry-run=server", "-f", "-")
				if err != nil {
					// Some samples are placeholders that Fluid's own schemas refuse, and ours equal those.
					Expect(out+err.Error()).To(And(ContainSubstring("Required value"), Not(ContainSubstring("webhook"))), file)
					Expect(head.Kind).NotTo(BeElementOf("Dataset", "ThinRuntime"), file)
				}
				var dataset fluid.Dataset
				if head.Kind != "Dataset" {
					continue
				}
				Expect(yaml.Unmarshal([]byte(document), &dataset)).To(Succeed())
				datasets++
				dataset.Namespace, dataset.Name = ns, fmt.Sprintf("%s-%d", dataset.Name, datasets)
				Expect(k8s.Create(ctx, &dataset)).To(Succeed())
				apply(runtimeFor(dataset.Name))
				if slices.ContainsFunc(dataset.Spec.Mounts, func(m fluid.Mount) bool { return strings.HasPrefix(m.MountPoint, "pvc://") }) {
					eventually[fluid.Dataset](dataset.Name).Should(beBlocked("SourceNotReady", "no PersistentVolumeClaim"))
				} else {
					awaitBound(dataset.Name)
				}
			}
		}
		Expect(datasets).NotTo(BeZero())
	})
})
