// Package convert translates NodePools and YurtAppSets between v1alpha1 and
// v1beta1. What the other version cannot hold is saved in an annotation, so that
// both directions round-trip. Conversion never fails: a failure would make the
// object unreadable, and every list that holds it.
package convert

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// AlphaAnnotation is on a v1beta1 object, with what only v1alpha1 can say.
	AlphaAnnotation = "quintet.dev/v1alpha1"
	// BetaAnnotation is on a v1alpha1 object, with what only v1beta1 can say.
	BetaAnnotation = "quintet.dev/v1beta1"
)

// take returns a copy of meta without the two annotations, and what the one named
// key held. An unreadable one counts as empty.
func take[T any](meta metav1.ObjectMeta, key string) (metav1.ObjectMeta, T) {
	var saved, empty T
	if json.Unmarshal([]byte(meta.Annotations[key]), &saved) != nil {
		saved = empty
	}
	meta = *meta.DeepCopy()
	delete(meta.Annotations, AlphaAnnotation)
	delete(meta.Annotations, BetaAnnotation)
	return meta, saved
}

// save stores saved in an annotation, unless it is empty.
func save[T any](meta *metav1.ObjectMeta, key string, saved T) {
	if reflect.ValueOf(saved).IsZero() {
		return
	}
	// API types that were decoded from JSON always encode.
	if data, err := json.Marshal(saved); err == nil {
		metav1.SetMetaDataAnnotation(meta, key, string(data))
	}
}
