package test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/condition"
)

// originalGroup serves Fluid's own schemas beside ours, to learn what they take.
const originalGroup = "original.example.com"

var corpusKinds = []string{"Dataset", "DataLoad", "DataProcess", "DataMigrate", "DataBackup"}

func corpusObjects(folder string) []*unstructured.Unstructured {
	GinkgoHelper()
	files, err := filepath.Glob(filepath.Join(os.Getenv("QUINTET_CORPUS"), service, folder, "*.yaml"))
	Expect(files, err).NotTo(BeEmpty())
	var objects []*unstructured.Unstructured
	for _, file := range files {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
			object := &unstructured.Unstructured{}
			if err = decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
				break
			}
			Expect(err).NotTo(HaveOccurred(), file)
			objects = append(objects, object)
		}
	}
	return objects
}

func installOriginalSchemas() {
	GinkgoHelper()
	for _, crd := range corpusObjects("crds") {
		if kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind"); slices.Contains(corpusKinds, kind) {
			crd.SetName(strings.Replace(crd.GetName(), fluid.GroupVersion.Group, originalGroup, 1))
			Expect(unstructured.SetNestedField(crd.Object, originalGroup, "spec", "group")).To(Succeed())
			// Otherwise kubectl's short names would be ambiguous.
			unstructured.RemoveNestedField(crd.Object, "spec", "names", "shortNames")
			Expect(k8s.Create(ctx, crd)).To(Succeed())
		}
	}
}

func fluidTakes(object *unstructured.Unstructured) bool {
	GinkgoHelper()
	var verdict error
	Eventually(func() error {
		probe := object.DeepCopy()
		probe.SetAPIVersion(originalGroup + "/" + fluid.GroupVersion.Version)
		probe.SetNamespace(ns)
		if verdict = k8s.Create(ctx, probe, client.DryRunAll); apierrors.IsInvalid(verdict) {
			return nil
		}
		return verdict
	}).Should(Succeed())
	return verdict == nil
}

// placeCorpus gives each Dataset a namespace, since names repeat, and puts an operation with the Dataset that it names.
func placeCorpus(objects []*unstructured.Unstructured) {
	GinkgoHelper()
	homes := map[string]string{}
	for i, object := range objects {
		if object.GetKind() == "Dataset" {
			homes[object.GetName()] = fmt.Sprintf("%s-%d", ns, i)
			object.SetNamespace(homes[object.GetName()])
			Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}})).To(Succeed())
		}
	}
	for _, object := range objects {
		if object.GetKind() == "Dataset" {
			continue
		}
		object.SetNamespace(ns)
		for _, path := range [][]string{{"spec", "dataset"}, {"spec", "from", "dataset"}, {"spec", "to", "dataset"}} {
			target, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
			name, _ := target.(string)
			fields, nested := target.(map[string]any)
			if nested {
				name, _ = fields["name"].(string)
			}
			if home, ok := homes[name]; ok {
				if object.SetNamespace(home); nested {
					fields["namespace"] = home
				}
			}
		}
	}
}

// corpusOutcome fails until an object works, or gives a reason that only a person can remove.
func corpusOutcome(g Gomega, manifest *unstructured.Unstructured) string {
	typed, err := k8s.Scheme().New(manifest.GroupVersionKind())
	g.Expect(err).NotTo(HaveOccurred())
	object := typed.(client.Object)
	g.Expect(k8s.Get(ctx, client.ObjectKeyFromObject(manifest), object)).To(Succeed())
	ready := condition.Get(object.(condition.Object), condition.Ready)
	g.Expect(ready).NotTo(BeNil())

	final := []string{"InvalidMount", "SecretNotFound", "SourceNotReady", "TargetDatasetNotFound"}
	if dataset, ok := object.(*fluid.Dataset); ok {
		if ready.Status == metav1.ConditionTrue {
			claim := &corev1.PersistentVolumeClaim{}
			g.Expect(k8s.Get(ctx, client.ObjectKeyFromObject(dataset), claim)).To(Succeed())
			g.Expect(claim.Status.Phase).To(Equal(corev1.ClaimBound))
			return "is bound"
		}
		if slices.ContainsFunc(dataset.Spec.Mounts, func(m fluid.Mount) bool { return !source.Served(m.MountPoint) }) {
			final = append(final, "NoRuntime")
		}
	} else {
		var schedules batchv1.CronJobList
		g.Expect(k8s.List(ctx, &schedules, client.InNamespace(object.GetNamespace()))).To(Succeed())
		if slices.ContainsFunc(schedules.Items, func(job batchv1.CronJob) bool { return metav1.IsControlledBy(&job, object) }) {
			return "has its CronJob"
		}
		if complete, _ := HaveField("Status.Phase", fluid.OperationComplete).Match(object); complete {
			return "is complete"
		}
	}
	if !condition.IsTrue(object.(condition.Object), condition.Stalled) {
		g.Expect(ready.Reason).To(BeElementOf(final), ready.Message)
	}
	g.Expect(ready.Message).To(ContainSubstring("spec."), "the message names no field")
	return ready.Reason + ": " + ready.Message
}

// The nodes run no containers, so nothing reaches the hosts that these manifests name.
var _ = Describe("the corpus", func() {
	It("has every Dataset and operation that Fluid's schemas take work, or say why not", func() {
		if os.Getenv("QUINTET_CORPUS") == "" {
			Skip("QUINTET_CORPUS is not set")
		}
		installOriginalSchemas()
		objects := slices.DeleteFunc(corpusObjects("manifests"), func(object *unstructured.Unstructured) bool {
			return !slices.Contains(corpusKinds, object.GetKind()) || !fluidTakes(object)
		})
		Expect(objects).NotTo(BeEmpty())
		placeCorpus(objects)
		for _, object := range objects {
			Expect(k8s.Create(ctx, object)).To(Succeed())
		}
		// Datasets first: an operation may rightly miss its own until the cache has it.
		for _, kind := range corpusKinds {
			for _, object := range objects {
				if object.GetKind() == kind {
					var outcome string
					Eventually(func(g Gomega) { outcome = corpusOutcome(g, object) }).Should(Succeed(), "%s %s", kind, object.GetName())
					GinkgoWriter.Println(kind, object.GetName(), outcome)
				}
			}
		}
	})
})
