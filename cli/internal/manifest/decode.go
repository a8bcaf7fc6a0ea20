package manifest

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"sigs.k8s.io/controller-runtime/pkg/client"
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
	d := decoder{scheme: scheme, namespace: namespace, definitions: definitions{}}
	var errs []error
	for _, document := range documents {
		subject := fmt.Sprintf("%s: %s %s", document.Source, document.Object.GetKind(), document.Object.GetName())
		object, warning, err := d.decode(document)
		if warning != "" {
			warnings = append(warnings, subject+": "+warning)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", subject, err))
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
}

func (d decoder) decode(document Document) (object client.Object, warning string, err error) {
	raw := document.Object.DeepCopy()
	kind := raw.GroupVersionKind()
	group, err := d.definitions.of(kind.Group)
	if err != nil {
		return nil, "", err
	}
	crd, ours := group[kind.Kind]
	switch {
	case ours && crd.Spec.Scope == "Cluster", !ours && slices.Contains(clusterScoped, kind.Kind):
		raw.SetNamespace("")
	case raw.GetNamespace() == "":
		raw.SetNamespace(d.namespace)
	}
	if ours {
		if err := admit(crd, raw); err != nil {
			return nil, "", err
		}
	}

	object = &metav1.PartialObjectMetadata{}
	if empty, err := d.scheme.New(kind); err == nil {
		if typed, ok := empty.(client.Object); ok {
			object = typed
		}
	} else if len(group) > 0 {
		warning = "Quintet does not serve this kind, so it is left out"
	}
	encoded, err := raw.MarshalJSON()
	if err != nil {
		return nil, "", err
	}
	return object, warning, kjson.UnmarshalCaseSensitivePreserveInts(encoded, object)
}
