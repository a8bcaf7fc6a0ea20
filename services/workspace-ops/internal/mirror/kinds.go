package mirror

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// All returns the rules of every kind.
func All() []Rules {
	return []Rules{ConfigMaps{}, Secrets{}, Claims{}, Services{}, Deployments{}, Ingresses{}, Applications{}}
}

// dropAnnotations removes the given keys, and every key at or under the given domains.
func dropAnnotations(planned client.Object, keysOrDomains ...string) {
	planned.SetAnnotations(without(planned.GetAnnotations(), func(key string) bool {
		return slices.ContainsFunc(keysOrDomains, func(entry string) bool { return key == entry || under(key, entry) })
	}))
}

// asked returns what an object's annotation quintet.dev/mirror asks for.
func asked(object client.Object) string { return object.GetAnnotations()[v1alpha1.MirrorAnnotation] }
