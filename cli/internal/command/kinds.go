package command

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/cli/internal/spell"
	"quintet.dev/shared/inspect"
)

// kind is a kind that a service explains.
type kind struct {
	schema.GroupVersionKind
	empty   client.Object
	service inspect.Service
	// mapping is nil if the cluster does not serve this version of the kind.
	mapping *meta.RESTMapping
}

func (k kind) namespaced() bool { return k.mapping.Scope.Name() == meta.RESTScopeNameNamespace }

// workloads explains the kinds of Kubernetes that the services' trees end in.
var workloads = inspect.Service{
	Kinds: []client.Object{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{},
	},
	Why: describe,
}

func ourKinds(c client.Client) ([]kind, error) { return kindsOf(c, inspectors()...) }

func kindsOf(c client.Client, services ...inspect.Service) ([]kind, error) {
	var kinds []kind
	for _, service := range services {
		for _, empty := range service.Kinds {
			gvk, err := c.GroupVersionKindFor(empty)
			if err != nil {
				return nil, err
			}
			mapping, err := c.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
			if err != nil && !meta.IsNoMatchError(err) {
				return nil, err
			}
			kinds = append(kinds, kind{gvk, empty, service, mapping})
		}
	}
	return kinds, nil
}

// resolve returns the one of kinds that a word means. Where another project has a kind of the
// same name, such as Workspace, the word without a group means ours.
func (s *session) resolve(word string, kinds []kind) (kind, error) {
	meanings := s.Resolve(word)
	if len(meanings) == 0 {
		return kind{}, unknownKind(word, kinds)
	}
	for _, meaning := range meanings {
		if i := slices.IndexFunc(kinds, func(k kind) bool { return k.GroupKind() == meaning }); i >= 0 {
			return kinds[i], s.otherVersion(kinds[i])
		}
	}
	return kind{}, fmt.Errorf("%s is not one of Quintet's kinds; kubectl quintet status -A lists Quintet's objects", meanings[0])
}

// unknownKind returns the error for a word that means nothing to the cluster.
func unknownKind(word string, kinds []kind) error {
	name, _, _ := strings.Cut(strings.ToLower(word), ".")
	var names []string
	for _, k := range kinds {
		plural, singular := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
		if k.mapping == nil && (name == singular.Resource || name == plural.Resource) {
			return fmt.Errorf("the cluster has no kind %s; install %s, which brings its CRD", k.GroupKind(), k.service.Name)
		} else if k.mapping != nil {
			names = append(names, singular.Resource, k.mapping.Resource.Resource)
		}
	}
	// With the right name, the slip is in the group, which may be left out.
	if !slices.Contains(names, name) {
		name = spell.Nearest(name, names)
	}
	if name != "" {
		return fmt.Errorf("the cluster has no kind %q; did you mean %s?", word, name)
	}
	return fmt.Errorf("the cluster has no kind %q; kubectl api-resources lists those that it has", word)
}

// otherVersion returns an error if the cluster has a kind, but not in the version that we read.
func (s *session) otherVersion(k kind) error {
	if other, _ := s.RESTMapper().RESTMapping(k.GroupKind()); k.mapping == nil && other != nil {
		return fmt.Errorf("the cluster serves %s as %s, and not as %s, which Quintet reads", k.GroupKind(), other.GroupVersionKind.Version, k.Version)
	}
	return nil
}
