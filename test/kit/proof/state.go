package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// object is of any kind: the kit knows no service's types.
type object = *unstructured.Unstructured

// state is all that exists of a run, as sorted lines. What is doubled has its lines twice.
type state []string

// bookkeeping names the fields, at any depth, that only count or time writes.
var bookkeeping = []string{
	"uid", "resourceVersion", "generation", "observedGeneration", "creationTimestamp", "managedFields",
	"lastTransitionTime", "lastUpdateTime", "lastProbeTime", "quintet.dev/applied", "deployment.kubernetes.io/revision",
}

// alwaysVolatile are UIDs, and what the API server allocates.
var alwaysVolatile = []string{
	`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	`^Service .*\.(?:clusterIP|clusterIPs\[\d+\]|nodePort)=(\d.*)`,
}

// flatten calls emit for each scalar in value. Conditions go by type, as their order means nothing.
func flatten(at string, value any, emit func(path string, value any)) {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			if !slices.Contains(bookkeeping, name) {
				flatten(strings.TrimPrefix(at+"."+name, "."), child, emit)
			}
		}
	case []any:
		for i, item := range value {
			var key any = i
			if fields, ok := item.(map[string]any); ok && strings.HasSuffix(at, "conditions") {
				key = fields["type"]
			}
			flatten(fmt.Sprintf("%s[%v]", at, key), item, emit)
		}
	case nil:
	default:
		emit(at, value)
	}
}

func title(o object) string { return o.GetKind() + " " + path.Join(o.GetNamespace(), o.GetName()) }

// versions changes whenever one of the objects does.
func versions(objects []object) string {
	all := make([]string, len(objects))
	for i, o := range objects {
		all[i] = o.GetResourceVersion()
	}
	slices.Sort(all)
	return fmt.Sprint(all)
}

// scrub makes a line the same in every run.
func (r *Run) scrub(line string) string {
	line = r.hide.Replace(line)
	// Most lines come again in every version of an object, and in every run.
	if known, ok := r.bench.scrubbed.Load(line); ok {
		return known.(string)
	}
	raw := line
	for _, pattern := range r.bench.volatile {
		matches := pattern.FindAllStringSubmatchIndex(line, -1)
		for _, match := range slices.Backward(matches) {
			if len(match) > 2 && match[2] >= 0 {
				match = match[2:]
			}
			line = line[:match[0]] + "*" + line[match[1]:]
		}
	}
	r.bench.scrubbed.Store(raw, line)
	return line
}

func (r *Run) lines(name string, content any) []string {
	var lines []string
	flatten("", content, func(path string, value any) {
		lines = append(lines, r.scrub(strings.ReplaceAll(fmt.Sprintf("%s %s=%v", name, path, value), "\n", `\n`)))
	})
	return lines
}

// objects returns the run's objects, from a cache. They must not be changed.
func (r *Run) objects(ctx context.Context) ([]object, error) {
	var found []object
	for _, kind := range r.bench.kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err := r.bench.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for i := range list.Items {
			// The controller manager gives every namespace its CA.
			if o := &list.Items[i]; r.names(o) && o.GetName() != "kube-root-ca.crt" {
				found = append(found, o)
			}
		}
	}
	return found, nil
}

func (r *Run) names(o object) bool {
	return strings.Contains(o.GetNamespace(), r.Prefix) || strings.Contains(o.GetName(), r.Prefix)
}

// clusterState returns the part of the state that Kubernetes holds.
func (r *Run) clusterState(objects []object) state {
	var all state
	for _, o := range objects {
		key := string(o.GetUID()) + o.GetResourceVersion()
		if r.described[key] == nil {
			content := maps.Clone(o.Object)
			delete(content, "kind")
			if !slices.Contains(r.bench.groups, o.GroupVersionKind().Group) {
				delete(content, "status")
			}
			r.described[key] = r.lines(title(o), content)
		}
		all = append(all, r.described[key]...)
	}
	slices.Sort(all)
	return all
}

// outsideState returns the rest.
func (r *Run) outsideState(ctx context.Context) (state, error) {
	var all state
	for _, system := range r.bench.Systems {
		things, err := system.State(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", system.Name, err)
		}
		for name, thing := range things {
			encoded, err := json.Marshal(map[string]any{"exists": true, "is": thing})
			if err != nil {
				return nil, err
			}
			var content any
			if err := json.Unmarshal(encoded, &content); err != nil {
				return nil, err
			}
			all = append(all, r.lines(system.Name+" "+name, content)...)
		}
	}
	slices.Sort(all)
	return all, nil
}

// inMotion returns an error if Kubernetes is about to remove one of the objects.
func inMotion(objects []object, watched []schema.GroupVersionKind) error {
	exists := map[types.UID]bool{}
	for _, o := range objects {
		exists[o.GetUID()] = true
	}
	for _, o := range objects {
		if o.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s is being deleted", title(o))
		}
		for _, owner := range o.GetOwnerReferences() {
			if !exists[owner.UID] && slices.ContainsFunc(watched, func(kind schema.GroupVersionKind) bool { return kind.Kind == owner.Kind }) {
				return fmt.Errorf("the owner of %s is gone", title(o))
			}
		}
	}
	return nil
}

// snapshot is a state in its two parts, since the outside one costs more to read.
type snapshot struct{ cluster, outside state }

func (s snapshot) all() state { return slices.Concat(s.cluster, s.outside) }

func (s state) without(patterns []*regexp.Regexp) state {
	return slices.DeleteFunc(slices.Clone(s), func(line string) bool { return matchesAny(patterns, line) })
}

func (s state) differs(got state) error {
	if slices.Equal(s, got) {
		return nil
	}
	return difference{s, got}
}

// difference is worked out only if it is shown: a run that waits meets ten a second.
type difference struct{ want, got state }

// Error lists the lines which got lacks (-) or has beyond want (+).
func (d difference) Error() string {
	const most, width = 30, 240
	surplus := map[string]int{}
	for _, line := range d.want {
		surplus[line]--
	}
	for _, line := range d.got {
		surplus[line]++
	}
	var report []string
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if n := surplus[line]; n != 0 {
			report = append(report, fmt.Sprintf("%+d %.*s", n, width, line))
		}
	}
	if len(report) > most {
		report = append(report[:most], fmt.Sprintf("and %d more lines", len(report)-most))
	}
	return "the state differs from the clean run's:\n    " + strings.Join(report, "\n    ")
}

// meets returns an error for the first expectation that the state does not meet.
func (s state) meets(expect []string) error {
	for _, pattern := range expect {
		positive, negated := strings.CutPrefix(pattern, "!")
		switch i := slices.IndexFunc(s, compile(positive)[0].MatchString); {
		case negated && i >= 0:
			return fmt.Errorf("%q fails on the line %s", pattern, s[i])
		case !negated && i < 0:
			return fmt.Errorf("no line of the state matches %q", pattern)
		}
	}
	return nil
}

// compile takes ${RUN} in a pattern literally.
func compile(patterns ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(strings.ReplaceAll(pattern, placeholder, regexp.QuoteMeta(placeholder)))
	}
	return compiled
}

func matchesAny(patterns []*regexp.Regexp, line string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) })
}
