package test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
)

// These send the requests of kubectl apply, label and annotate, and return the warnings.
// Starting kubectl for each would cost more than what they test.

// listener writes the API server's warnings to the builder that a request's context has.
type listener struct{}

func (listener) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if heard, ok := ctx.Value(listener{}).(*strings.Builder); ok {
		fmt.Fprintln(heard, "Warning:", text)
	}
}

func listening(do func(context.Context) error) (string, error) {
	var heard strings.Builder
	err := do(context.WithValue(ctx, listener{}, &heard))
	return heard.String(), err
}

func dryRun() client.Client { return client.NewDryRunClient(c) }

func (s *site) send(to client.Client, manifests string) (string, error) {
	return listening(func(ctx context.Context) error {
		for manifest := range strings.SplitSeq(s.expand(manifests), "\n---\n") {
			if _, err := s.sendOne(ctx, client.WithFieldValidation(to, "Strict"), manifest); err != nil {
				return err
			}
		}
		return nil
	})
}

// sendOne returns the object as it is stored.
func (s *site) sendOne(ctx context.Context, to client.Client, manifest string) (*unstructured.Unstructured, error) {
	want := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), want); err != nil {
		return nil, err
	}
	if namespaced, err := to.IsObjectNamespaced(want); err != nil {
		return nil, err
	} else if namespaced {
		want.SetNamespace(s.name)
	}
	want.SetAnnotations(labels.Merge(want.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(toJSON(want))}))

	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(want.GroupVersionKind())
	if err := to.Get(ctx, client.ObjectKeyFromObject(want), live); apierrors.IsNotFound(err) {
		return want, to.Create(ctx, want)
	} else if err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), toJSON(want), toJSON(live))
	if err != nil {
		return nil, err
	}
	return live, to.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch))
}

func toJSON(value any) []byte {
	GinkgoHelper()
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return data
}

func (s *site) apply(manifests ...string) string {
	GinkgoHelper()
	warnings, err := s.send(c, strings.Join(manifests, "\n---\n"))
	Expect(err).NotTo(HaveOccurred())
	return warnings
}

// refused returns why a manifest cannot be applied.
func (s *site) refused(manifest string) string {
	GinkgoHelper()
	_, err := s.send(c, manifest)
	Expect(err).To(HaveOccurred())
	return err.Error()
}

// preview returns a poller of a dry run's warnings. They come from the service's
// cache, so they may take a moment to be right.
func (s *site) preview(manifest string) func() (string, error) {
	return func() (string, error) { return s.send(dryRun(), manifest) }
}

// applyWarned applies a manifest once its preview has the warning.
func (s *site) applyWarned(manifest, warning string) {
	GinkgoHelper()
	Eventually(s.preview(manifest)).Should(ContainSubstring(s.expand(warning)))
	s.apply(manifest)
}

// mark changes "labels" or "annotations". Its arguments are kubectl's: "np @-a ring=canary site-".
func (s *site) mark(to client.Client, field, arguments string) (string, error) {
	words := strings.Fields(s.expand(arguments))
	object := map[string]client.Object{
		"node": &corev1.Node{}, "np": &v1beta1.NodePool{}, "yad": &v1alpha1.YurtAppDaemon{}, "yas": &v1beta1.YurtAppSet{},
	}[words[0]]
	object.SetNamespace(s.name)
	object.SetName(words[1])
	changes := map[string]*string{}
	for _, change := range words[2:] {
		if key, value, ok := strings.Cut(change, "="); ok {
			changes[key] = &value
		} else {
			changes[strings.TrimSuffix(key, "-")] = nil
		}
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {%q: %s}}`, field, toJSON(changes)))
	return listening(func(ctx context.Context) error { return to.Patch(ctx, object, patch) })
}

func (s *site) label(arguments string) {
	GinkgoHelper()
	Expect(s.mark(c, "labels", arguments)).Error().NotTo(HaveOccurred())
}

func (s *site) annotate(arguments string) {
	GinkgoHelper()
	Expect(s.mark(c, "annotations", arguments)).Error().NotTo(HaveOccurred())
}

// previewMark is [site.preview] for [site.mark].
func (s *site) previewMark(field, arguments string) func() (string, error) {
	return func() (string, error) { return s.mark(dryRun(), field, arguments) }
}

// previewDelete is [site.preview] for a deletion.
func previewDelete(object client.Object) func() (string, error) {
	return func() (string, error) {
		return listening(func(ctx context.Context) error { return dryRun().Delete(ctx, object) })
	}
}
