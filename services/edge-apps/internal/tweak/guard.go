package tweak

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// The controller finds and tracks workloads by keys with these prefixes.
const (
	labelPrefix      = "apps.openyurt.io/"
	annotationPrefix = "quintet.dev/"
)

func guarded(what string) error {
	return fmt.Errorf("a patch may not change %s; patch only what is beside it", what)
}

// checkPath refuses a path that points at something guarded. [accept] catches the
// patches that reach it through a parent.
func checkPath(path string) error {
	escape := strings.NewReplacer("/", "~1").Replace
	under := func(parent string) bool { return strings.HasPrefix(path+"/", parent+"/") }
	for _, name := range []string{"metadata.name", "metadata.namespace", "metadata.ownerReferences", "spec.selector"} {
		if under("/" + strings.ReplaceAll(name, ".", "/")) {
			return guarded(name)
		}
	}
	switch {
	case strings.HasPrefix(strings.TrimPrefix(path, "/spec/template"), "/metadata/labels/"+escape(labelPrefix)):
		return guarded("a label under " + labelPrefix)
	case under("/metadata/annotations/" + escape(v1beta1.NodePoolAnnotation)):
		return guarded("the annotation " + v1beta1.NodePoolAnnotation)
	case under("/spec/template/spec/nodeSelector/" + escape(v1beta1.NodePoolLabel)):
		return guarded("the nodeSelector " + v1beta1.NodePoolLabel)
	}
	return nil
}

// accept returns the workload that a patched document describes, if it is still the
// same workload of the same pool.
func accept(before workload.Template, document []byte) (workload.Template, error) {
	after, err := decode(before.Kind(), document)
	if err != nil {
		return after, err
	}
	// Setting a whole map is the only way to patch one that may be absent, so
	// such a patch is not taken to mean that the pool's key should go.
	if !keep(&after.Meta().Annotations, before.GetAnnotations(), v1beta1.NodePoolAnnotation) {
		return after, guarded("the annotation " + v1beta1.NodePoolAnnotation)
	}
	if !keep(&after.Pod().Spec.NodeSelector, before.Pod().Spec.NodeSelector, v1beta1.NodePoolLabel) {
		return after, guarded("the nodeSelector " + v1beta1.NodePoolLabel)
	}
	if !equality.Semantic.DeepEqual(identity(before), identity(after)) {
		return after, errors.New("of the workload's metadata, a patch may change only labels, annotations and finalizers")
	}
	if !equality.Semantic.DeepEqual(before.Selector(), after.Selector()) {
		return after, guarded("spec.selector")
	}
	for _, keys := range []struct {
		what, prefix  string
		before, after map[string]string
	}{
		{"label", labelPrefix, before.GetLabels(), after.GetLabels()},
		{"pod label", labelPrefix, before.Pod().Labels, after.Pod().Labels},
		{"annotation", annotationPrefix, before.GetAnnotations(), after.GetAnnotations()},
	} {
		if key := firstChanged(keys.before, keys.after, keys.prefix); key != "" {
			return after, guarded("the " + keys.what + " " + key)
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(before.Selector()); err == nil &&
		selector.Matches(labels.Set(before.Pod().Labels)) && !selector.Matches(labels.Set(after.Pod().Labels)) {
		return after, guarded("a pod label that spec.selector needs")
	}
	return after, nil
}

// keep puts back a key that is gone. It reports false if the key has another value.
func keep(after *map[string]string, before map[string]string, key string) bool {
	want, had := before[key]
	if got, has := (*after)[key]; has || !had {
		return !had || got == want
	}
	*after = labels.Merge(*after, labels.Set{key: want})
	return true
}

func identity(w workload.Template) metav1.ObjectMeta {
	meta := *w.Meta()
	meta.Labels, meta.Annotations, meta.Finalizers = nil, nil, nil
	return meta
}

func firstChanged(before, after map[string]string, prefix string) string {
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		was, had := before[key]
		if is, has := after[key]; strings.HasPrefix(key, prefix) && (was != is || had != has) {
			return key
		}
	}
	return ""
}
