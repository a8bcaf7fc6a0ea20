package service_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/dataset-watch/service"
)

func TestRenderAReference(t *testing.T) {
	const view = "{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: view, namespace: team}, spec: {mounts: [{mountPoint: 'dataset://default/NAME'}]}}"
	g := NewWithT(t)
	made := slices.Concat([]string{"ThinRuntime"}, children)

	result, err := service.Render(decode(g, "d", view, dataset, thin, profile))
	g.Expect(kinds(result), err).To(Equal(slices.Concat(made, children, slices.Repeat([]string{"ConfigMap"}, 4))))
	g.Expect(result.Warnings).To(ContainElement(ContainSubstring("only if its author may get Dataset default/d")))

	shared := strings.Replace(dataset, "name: NAME", "name: NAME, annotations: {quintet.dev/share-with: team}", 1)
	result, err = service.Render(decode(g, "d", view, strings.Replace(shared, "mountPoint:", "name: b, mountPoint:", 1)))
	g.Expect(kinds(result), err).To(Equal(slices.Concat(made, made, slices.Repeat([]string{"ConfigMap"}, 2))))
	g.Expect(result.Warnings).NotTo(ContainElement(ContainSubstring("its author")))

	result, err = service.Render(decode(g, "d", view))
	g.Expect(result.Warnings, err).To(ContainElement(ContainSubstring("there is no Dataset default/d")))
}
