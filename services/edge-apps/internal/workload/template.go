package workload

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
)

// Template is a typed workload that remembers the JSON it came from, so that
// fields which our types lack survive typed edits. Lists may be appended to, but
// not reordered.
type Template struct {
	Workload
	raw map[string]any
}

// Parse reads the one template that source holds. Errors name fields under path.
func Parse(source v1beta1.WorkloadTemplate, path *field.Path) (Template, *field.Error) {
	kinds := slices.DeleteFunc(slices.Clone(Kinds), func(k *Kind) bool { return *k.slot(&source) == nil })
	if len(kinds) != 1 {
		return Template{}, field.Invalid(path, field.OmitValueType{}, "set exactly one of deploymentTemplate and statefulSetTemplate")
	}
	t := Template{Workload: kinds[0].New()}
	data, err := json.Marshal(*kinds[0].slot(&source))
	for _, into := range []any{t.Object(), &t.raw} {
		if err == nil {
			err = kjson.Unmarshal(data, into)
		}
	}
	if err != nil {
		return Template{}, field.Invalid(path.Child(kinds[0].Field), field.OmitValueType{}, err.Error())
	}
	return t, nil
}

// FromContent decodes a workload's JSON into a fresh object. It keeps content.
func FromContent(kind *Kind, content map[string]any) (Template, error) {
	t := Template{Workload: kind.New(), raw: content}
	if err := kjson.Unmarshal(Marshal(content), t.Object()); err != nil {
		return Template{}, err
	}
	return t, nil
}

// With returns a template of w, which must be an edited copy of t's workload.
func (t Template) With(w Workload) Template { return Template{Workload: w, raw: t.raw} }

// Clone returns a copy that can be edited apart.
func (t Template) Clone() Template { return t.With(Clone(t.Workload)) }

// Equal reports whether two templates mean the same, however each was spelled.
func (t Template) Equal(other Template) bool {
	return t.Kind() == other.Kind() &&
		reflect.DeepEqual(t.With(Defaulted(t.Workload)).Content(), other.With(Defaulted(other.Workload)).Content())
}

// Content returns the metadata and spec as decoded JSON.
func (t Template) Content() map[string]any { return t.encode(&encoder{}) }

// LegacyContent is Content as k8s.io/api v0.31 would write it.
func (t Template) LegacyContent() map[string]any { return t.encode(&encoder{nullTimestamps: true}) }

// HasUnknownFields reports whether the JSON holds fields that our types lack.
func (t Template) HasUnknownFields() bool {
	var e encoder
	t.encode(&e)
	return e.sawUnknown
}

// Without returns the template less the fields at paths such as "spec.template.spec.containers[0].typo".
func (t Template) Without(paths []string) Template {
	content := t.encode(&encoder{drop: paths})
	return Template{Workload: t.Workload, raw: content}
}

func (t Template) encode(e *encoder) map[string]any {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(t.Object())
	if err != nil {
		panic(fmt.Sprintf("encoding a %s: %v", t.Kind().Name, err)) // API types always convert
	}
	e.graft(content, t.raw, reflect.TypeOf(t.Object()), "")
	return map[string]any{"metadata": content["metadata"], "spec": content["spec"]}
}

// Manifest returns the whole workload, ready to send.
func (t Template) Manifest() *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{Object: t.Content()}
	manifest.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(t.Kind().Name))
	return manifest
}

// Source returns the template in the form that an app stores.
func (t Template) Source() v1beta1.WorkloadTemplate { return t.source(t.Content()) }

func (t Template) source(content map[string]any) v1beta1.WorkloadTemplate {
	var source v1beta1.WorkloadTemplate
	*t.Kind().slot(&source) = &v1beta1.ObjectTemplate{
		Metadata: &runtime.RawExtension{Raw: Marshal(content["metadata"])},
		Spec:     runtime.RawExtension{Raw: Marshal(content["spec"])},
	}
	return source
}

// Marshal returns compact JSON, with sorted keys, of a value that came from JSON.
func Marshal(content any) []byte {
	data, err := json.Marshal(content)
	if err != nil {
		panic(fmt.Sprintf("encoding decoded JSON: %v", err))
	}
	return data
}
