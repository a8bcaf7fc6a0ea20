package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
)

// clusterScoped lists the kinds without a namespace that a service may read and that are
// not Quintet's own. With no cluster, there is nobody to ask.
var clusterScoped = []string{
	"Namespace", "Node", "PersistentVolume", "StorageClass",
	"WorkspaceTemplate", "User", "WorkspaceRoleBinding", "GroupBinding",
	"AWSClusterControllerIdentity", "AWSClusterRoleIdentity", "AWSClusterStaticIdentity",
}

// Decode returns the documents as the API server would store them: Quintet's kinds checked
// against their CRDs and defaulted, and a missing namespace filled in. Of two with one
// name the later counts. A kind that the scheme lacks keeps only its metadata.
func Decode(scheme *runtime.Scheme, documents []Document, namespace string) (objects []client.Object, warnings []string, err error) {
	type identity struct {
		kind schema.GroupKind
		key  client.ObjectKey
	}
	places := map[identity]int{}
	d := decoder{scheme: scheme, namespace: namespace, definitions: definitions{}, versions: map[schema.GroupVersionKind]*version{}}
	var errs []error
	for _, document := range documents {
		warnings = append(warnings, document.warnings...)
		object, problems := d.decode(document)
		failed := len(errs)
		for _, p := range problems {
			text := fmt.Sprintf("%s: %s: %s", document.At(p.path), strings.TrimSpace(document.Object.GetKind()+" "+document.Object.GetName()), p.text)
			if p.harmless {
				warnings = append(warnings, text)
			} else {
				errs = append(errs, errors.New(text))
			}
		}
		if len(errs) > failed {
			continue
		}
		id := identity{document.Object.GroupVersionKind().GroupKind(), client.ObjectKeyFromObject(object)}
		if i, seen := places[id]; seen && id.key.Name != "" {
			objects[i] = object
			continue
		}
		places[id] = len(objects)
		objects = append(objects, object)
	}
	return objects, warnings, errors.Join(errs...)
}

type decoder struct {
	scheme      *runtime.Scheme
	namespace   string
	definitions definitions
	versions    map[schema.GroupVersionKind]*version
}

func (d decoder) decode(document Document) (client.Object, []problem) {
	raw := document.Object.DeepCopy()
	kind := raw.GroupVersionKind()
	group, err := d.definitions.of(kind.Group)
	if err != nil {
		return nil, []problem{{text: err.Error()}}
	}
	// What kubectl get prints must count as the file that was applied.
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(raw.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(raw.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	crd, ours := group[kind.Kind]
	switch {
	case ours && crd.Spec.Scope == "Cluster", !ours && slices.Contains(clusterScoped, kind.Kind):
		raw.SetNamespace("")
	case raw.GetNamespace() == "":
		// Not SetNamespace, which would replace a value of the wrong type.
		if value, _, _ := unstructured.NestedFieldNoCopy(raw.Object, "metadata", "namespace"); value == nil || value == "" {
			raw.SetNamespace(d.namespace)
		}
	}
	if ours {
		if d.versions[kind] == nil {
			if d.versions[kind], err = newVersion(crd, kind.Version); err != nil {
				return nil, []problem{{path: "apiVersion", text: err.Error()}}
			}
		}
		if problems := d.versions[kind].admit(raw); len(problems) > 0 {
			return nil, problems
		}
	}

	empty, _ := d.scheme.New(kind)
	object, typed := empty.(client.Object)
	if !typed {
		object = &metav1.PartialObjectMetadata{}
	}
	encoded, err := raw.MarshalJSON()
	if err != nil {
		return nil, []problem{{text: err.Error()}}
	}
	unknown, err := kjson.UnmarshalStrict(encoded, object, kjson.DisallowUnknownFields)
	switch {
	case err != nil:
		return nil, []problem{mistyped("", err)}
	case !typed:
		return object, d.unknownKind(kind, len(group) > 0)
	case clientgoscheme.Scheme.Recognizes(kind):
		if problems := misspelt(object, unknown); len(problems) > 0 {
			return object, problems
		}
	}
	// Our types of neighbours' kinds have only the fields that we read, so theirs are not checked.
	return object, misnamed(kind.Kind, object)
}
