package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fields checks that every field of a kind's spec counts: setting it changes the plan, or
// gets a refusal or a warning that names it or a field around it. A Kubernetes type that the
// spec embeds counts as one field, and the warning "KIND is not supported" names all fields.
// It needs no sandbox.
type Fields[T client.Object] struct {
	// CRD is the path of the kind's generated CRD.
	CRD string
	// Bases are valid manifests of the kind. A field counts if it does in any of them, so add
	// one for a field that needs others beside it.
	Bases []string
	// Within has bases to use instead for the fields of a part, by its path: "spec.proxies".
	// With them, no base of a large kind need hold every part, and so be slow to plan.
	Within map[string][]string
	// Values has YAML values to try, by path, for fields that a made-up one cannot exercise. A
	// path has "[]" for a list's item and "{}" for a map's value: "spec.proxies[].port".
	Values map[string][]string
	// Plan is given the object with its CRD's defaults. It returns all that the service would
	// do, as a value that encodes as JSON, and admission's warnings and refusal. It must not
	// return the object itself, or a hash of it, for then every field would count.
	Plan func(T) (plan any, warnings []string, err error)
}

// Test fails for each field that has no effect.
func (f Fields[T]) Test(t *testing.T) {
	t.Helper()
	idle, counted, err := f.walk()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range idle {
		t.Errorf("%s changes nothing, and no refusal or warning names it: give it an effect, or put it on the list of unbuilt fields", path)
	}
	fmt.Printf("fields of %s: %d count, %d do not\n", reflect.TypeFor[T]().Elem().Name(), counted, len(idle))
}

// outcome is what Plan makes of an object.
type outcome struct {
	plan     string
	messages []string
	refused  bool
}

// readBases decodes and checks manifests. It also returns the schema of their version.
func (f Fields[T]) readBases(manifests []string, root *jsonSchema) ([]map[string]any, *jsonSchema, error) {
	var bases []map[string]any
	for i, manifest := range manifests {
		objects, err := decode(manifest)
		if err != nil || len(objects) != 1 {
			return nil, nil, errors.Join(fmt.Errorf("base %d must be one object", i+1), err)
		}
		if root == nil {
			if root, err = readSchema(f.CRD, objects[0].GroupVersionKind().Version); err != nil {
				return nil, nil, err
			}
		}
		first, second := f.try(root, objects[0].Object), f.try(root, objects[0].Object)
		if first.refused {
			return nil, nil, fmt.Errorf("base %d is refused: %s", i+1, first.messages)
		} else if first.plan != second.plan {
			return nil, nil, fmt.Errorf("the plan for base %d differs from one call to the next", i+1)
		}
		bases = append(bases, objects[0].Object)
	}
	if len(bases) == 0 {
		return nil, nil, errors.New("there is no base")
	}
	return bases, root, nil
}

func (f Fields[T]) walk() (idle []string, counted int, err error) {
	general, root, err := f.readBases(f.Bases, nil)
	if err != nil {
		return nil, 0, err
	}
	within := map[string][]map[string]any{}
	for part, manifests := range f.Within {
		if within[part], _, err = f.readBases(manifests, root); err != nil {
			return nil, 0, fmt.Errorf("within %s: %w", part, err)
		}
	}

	all := leaves(root, reflect.TypeFor[T]())
	for _, path := range slices.Sorted(maps.Keys(f.Values)) {
		if !slices.ContainsFunc(all, func(l leaf) bool { return l.path.String() == path }) {
			return nil, 0, fmt.Errorf("there are values for %s, which is no field", path)
		}
	}
	for _, l := range all {
		values, err := l.candidates(f.Values[l.path.String()])
		if err != nil {
			return nil, 0, err
		}
		bases, path := general, index.ReplaceAllString(l.path.String(), "")+"."
		// Of two parts that hold the field, the inner one sorts last.
		for _, part := range slices.Sorted(maps.Keys(within)) {
			if strings.HasPrefix(path, part+".") {
				bases = within[part]
			}
		}
		if slices.ContainsFunc(bases, func(base map[string]any) bool { return f.counts(root, base, l.path, values) }) {
			counted++
		} else {
			idle = append(idle, l.path.String())
		}
	}
	return idle, counted, nil
}

// counts compares each value with leaving the field alone. Both objects have the field's
// parents, so that these get no credit for it.
func (f Fields[T]) counts(root *jsonSchema, base map[string]any, path schemaPath, values []any) bool {
	wholeKind := regexp.MustCompile(`\b` + reflect.TypeFor[T]().Elem().Name() + ` is not supported`)
	without := f.try(root, path.put(root, runtime.DeepCopyJSON(base), nil).(map[string]any))
	// Plans that the service would act on. Two values may differ where one alone is the default.
	var plans []string
	if !without.refused {
		plans = append(plans, without.plan)
	}
	for _, value := range values {
		with := f.try(root, path.put(root, runtime.DeepCopyJSON(base), value).(map[string]any))
		for _, message := range with.messages {
			if !with.refused && wholeKind.MatchString(message) {
				return true
			}
			// A refusal of the made-up parents says nothing of this field.
			if path.namedIn(message, !with.refused) || with.refused && !slices.Contains(without.messages, message) && path.namedIn(message, true) {
				return true
			}
		}
		if with.refused {
			continue
		}
		if plans = append(plans, with.plan); with.plan != plans[0] {
			return true
		}
	}
	return false
}

func (f Fields[T]) try(root *jsonSchema, content map[string]any) outcome {
	content = runtime.DeepCopyJSON(content)
	applyDefaults(root, content)
	typed := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	encoded, err := json.Marshal(content)
	if err == nil {
		err = json.Unmarshal(encoded, typed)
	}
	if err != nil {
		// Our own value was of no use, which must not pass for a refusal by name.
		return outcome{refused: true}
	}
	plan, warnings, err := f.Plan(typed)
	if err == nil {
		encoded, err = json.Marshal(plan)
	}
	if err != nil {
		return outcome{refused: true, messages: append(warnings, err.Error())}
	}
	return outcome{plan: string(encoded), messages: warnings}
}

var (
	fieldName = regexp.MustCompile(`\b[a-z]\w*(?:\.\w+|\[[^\]]*\])+`)
	index     = regexp.MustCompile(`\[[^\]]*\]|\{\}`)
)

// namedIn reports whether a message names the field or a part of it; or, if around is set, a
// field that holds it.
func (p schemaPath) namedIn(message string, around bool) bool {
	own := index.ReplaceAllString(p.String(), "") + "."
	for _, name := range fieldName.FindAllString(message, -1) {
		name = index.ReplaceAllString(name, "") + "."
		if strings.HasPrefix(name, own) || around && strings.HasPrefix(own, name) {
			return true
		}
	}
	return false
}
