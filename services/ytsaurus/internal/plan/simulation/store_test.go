package simulation

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// store is the API server: objects by "Kind name". None is ever edited in place, so a cache is a shallow copy.
type store map[string]client.Object

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func keyOf(object client.Object) string { return kindOf(object) + " " + object.GetName() }

// get returns nil if there is no such object.
func get[P client.Object](objects store, name string) P {
	var none P
	found, _ := objects[kindOf(none)+" "+name].(P)
	return found
}

func byName[P client.Object](objects store) map[string]P {
	found := map[string]P{}
	for _, object := range objects {
		if typed, ok := object.(P); ok {
			found[object.GetName()] = typed
		}
	}
	return found
}

func list[P client.Object](objects store) []P {
	return slices.SortedFunc(maps.Values(byName[P](objects)), func(a, b P) int { return strings.Compare(a.GetName(), b.GetName()) })
}

func values[T any](pointers []*T) []T {
	items := make([]T, len(pointers))
	for i, pointer := range pointers {
		items[i] = *pointer
	}
	return items
}

func clone[P client.Object](object P) P { return object.DeepCopyObject().(P) }

// field finds a struct's field by the dotted path of its JSON names.
func field(object client.Object, path string) reflect.Value {
	v := reflect.ValueOf(object).Elem()
	for name := range strings.SplitSeq(path, ".") {
		v = v.FieldByNameFunc(func(goName string) bool { return strings.EqualFold(goName, name) })
		if !v.IsValid() {
			break
		}
	}
	return v
}

// copyField copies a field, or one key of data, if the kind has it.
func copyField(to, from client.Object, path string) {
	if name, ok := strings.CutPrefix(path, "data."); ok {
		key := reflect.ValueOf(name)
		field(to, "data").SetMapIndex(key, field(from, "data").MapIndex(key))
	} else if target := field(to, path); target.IsValid() {
		target.Set(field(from, path))
	}
}

// put stores an object as a new version.
func (s *sim) put(object client.Object) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	live := s.objects[keyOf(object)]
	if live == nil {
		object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
		object.SetCreationTimestamp(metav1.NewTime(s.now))
		object.SetGeneration(1)
	} else if spec := field(object, "spec"); spec.IsValid() && !reflect.DeepEqual(spec.Interface(), field(live, "spec").Interface()) {
		object.SetGeneration(live.GetGeneration() + 1)
	}
	s.objects[keyOf(object)] = object
	fmt.Fprint(s.history, keyOf(object), component.Hash(object))
}

// change stores an edited copy of an object, if the edit changes it.
func change[P client.Object](s *sim, object P, edit func(P)) {
	edited := clone(object)
	if edit(edited); !reflect.DeepEqual(edited, object) {
		s.put(edited)
	}
}

func (s *sim) drop(object client.Object) {
	s.version++
	fmt.Fprint(s.history, keyOf(object))
	delete(s.objects, keyOf(object))
	delete(s.intents, keyOf(object))
}

// remove deletes an object. Pods take time to stop, and a Job stays until its pod has.
func (s *sim) remove(object client.Object) {
	switch object.(type) {
	case *corev1.Pod, *batchv1.Job:
		if object.GetDeletionTimestamp() == nil {
			change(s, object, func(o client.Object) { o.SetDeletionTimestamp(new(metav1.NewTime(s.now))) })
		}
	default:
		s.drop(object)
	}
}

func conflict(object client.Object) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: kindOf(object)}, object.GetName(), nil)
}

// ensure does what [apply.Applier] does, and reports whether it wrote.
func (s *sim) ensure(wanted apply.Object) (bool, error) {
	key, intent := keyOf(wanted.Object), clone(wanted.Object)
	for _, path := range wanted.Keep {
		copyField(intent, reflect.New(reflect.TypeOf(intent).Elem()).Interface().(client.Object), path)
	}
	live := s.objects[key]
	switch {
	case live == nil && wanted.IfVersion != "":
		return false, conflict(wanted.Object)
	case live == nil:
	case live.GetDeletionTimestamp() != nil:
		return false, condition.Waiting(apply.ReasonTerminating, "%s is being deleted", key)
	case wanted.Once || len(wanted.Overwrite) == 0 && reflect.DeepEqual(intent, s.intents[key]):
		return false, nil
	case wanted.IfVersion != "" && wanted.IfVersion != live.GetResourceVersion():
		return false, conflict(wanted.Object)
	}

	next := clone(wanted.Object)
	if live != nil {
		for _, path := range append([]string{"status", "uid", "generation", "creationTimestamp"}, wanted.Keep...) {
			if !slices.Contains(wanted.Overwrite, path) {
				copyField(next, live, path)
			}
		}
	}
	if refusal := admit(next, live); refusal != "" {
		s.fail("the API server refuses %s: %s", key, refusal)
	}
	s.put(next)
	s.intents[key] = intent
	return true, nil
}

// patch replaces the very version that was seen. The fields that it changes are no longer the applier's.
func (s *sim) patch(from, to client.Object) error {
	key, next := keyOf(to), clone(to)
	live := s.objects[key]
	if live == nil || live.GetResourceVersion() != from.GetResourceVersion() {
		return conflict(to)
	}
	if refusal := admit(next, live); refusal != "" {
		s.fail("the API server refuses %s: %s", key, refusal)
	}
	if !reflect.DeepEqual(field(next, "spec.replicas").Interface(), field(live, "spec.replicas").Interface()) || !maps.Equal(next.GetAnnotations(), live.GetAnnotations()) {
		delete(s.intents, key)
	}
	s.put(next)
	return nil
}

// admit sets the API server's defaults, and returns its refusal, if any.
func admit(next, live client.Object) string {
	var immutable []string
	switch next := next.(type) {
	case *appsv1.StatefulSet:
		immutable = []string{"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"}
		strategy := &next.Spec.UpdateStrategy
		if strategy.Type == "" {
			strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
			if strategy.RollingUpdate == nil {
				strategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0))}
			}
		}
		if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType && strategy.RollingUpdate != nil {
			return "rollingUpdate is not for the strategy OnDelete"
		}
	case *batchv1.Job:
		immutable = []string{"spec.template"}
	case *appsv1.ControllerRevision:
		immutable = []string{"data"}
	}
	for _, path := range immutable {
		if live != nil && !equality.Semantic.DeepEqual(field(next, path).Interface(), field(live, path).Interface()) {
			return path + " is immutable"
		}
	}
	return ""
}
