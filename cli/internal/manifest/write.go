package manifest

import (
	"bytes"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"quintet.dev/shared/render"
)

// Write prints a result as a YAML stream: all of it, or nothing.
func Write(out io.Writer, scheme *runtime.Scheme, result render.Result) error {
	var documents []map[string]any
	for _, object := range result.Objects {
		kind, err := apiutil.GVKForObject(object, scheme)
		if err != nil {
			return err
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		content["apiVersion"], content["kind"] = kind.ToAPIVersionAndKind()
		delete(content, "status")
		documents = append(documents, content)
	}
	for _, outside := range result.Outside {
		documents = append(documents, map[string]any{
			"apiVersion": outside.System + ".outside.quintet.dev/v1alpha1", "kind": outside.Kind,
			"metadata": map[string]any{"name": outside.Name}, "spec": outside.Spec,
		})
	}

	var stream bytes.Buffer
	for _, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		stream.WriteString("---\n")
		stream.Write(text)
	}
	_, err := stream.WriteTo(out)
	return err
}
