package plan

import (
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// The annotations that users set: the first on a Dataset, the others on a runtime.
const (
	annotationCapacity     = "pvc.fluid.io/resources.requests.storage"
	annotationHostPID      = "runtime.fluid.io/fuse.hostpid"
	annotationMetadataList = "data.fluid.io/metadataList"
	annotationSkipCheck    = "fluid.io/skip-check-mount-ready-target"
)

func capacity(dataset *fluid.Dataset) (resource.Quantity, *field.Error) {
	text := dataset.Annotations[annotationCapacity]
	if text == "" {
		return resource.MustParse("100Pi"), nil
	}
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Sign() <= 0 {
		return size, field.Invalid(annotationsPath.Key(annotationCapacity), text, "give a size above zero, such as 100Gi")
	}
	return size, nil
}

func hostPID(runtime *fluid.ThinRuntime) (bool, *field.Error) {
	text := runtime.Annotations[annotationHostPID]
	shared, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, field.Invalid(annotationsPath.Key(annotationHostPID), text, "write true or false")
	}
	return shared, nil
}

// decoration is extra metadata for the objects of one kind.
type decoration struct {
	Selector    metav1.GroupKind  `json:"selector"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func metadataList(runtime *fluid.ThinRuntime) ([]decoration, *field.Error) {
	text := runtime.Annotations[annotationMetadataList]
	var list []decoration
	if text != "" && json.Unmarshal([]byte(text), &list) != nil {
		return nil, field.Invalid(annotationsPath.Key(annotationMetadataList), field.OmitValueType{},
			`write a JSON list such as [{"selector":{"kind":"PersistentVolume"},"labels":{"team":"ml"}}]`)
	}
	return list, nil
}
