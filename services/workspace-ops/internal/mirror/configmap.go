package mirror

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// The cluster or its mesh puts these into every namespace, with no owner.
var injectedConfigMaps = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"}

// ConfigMaps are the [Rules] for ConfigMaps.
type ConfigMaps struct{ Plain }

// Kind implements [Rules].
func (ConfigMaps) Kind() v1alpha1.MirroredKind { return v1alpha1.KindConfigMap }

// New implements [Rules].
func (ConfigMaps) New() client.Object { return &corev1.ConfigMap{} }

// NewList implements [Rules].
func (ConfigMaps) NewList() client.ObjectList { return &corev1.ConfigMapList{} }

// Takes takes none under Once, as iceberg copied none.
func (ConfigMaps) Takes(source client.Object, hop Hop) (bool, *Objection) {
	return hop.To.Sync != v1alpha1.SyncOnce && !slices.Contains(injectedConfigMaps, source.GetName()), nil
}

// Clean has nothing to clear: a ConfigMap is copied whole.
func (ConfigMaps) Clean(client.Object, *Stage, *Stage) {}

// Settle has the data be wholly the source's.
func (ConfigMaps) Settle(next *Copy, _ client.Object, _ *Stage) *Objection {
	planned := next.Planned.(*corev1.ConfigMap)
	fillNils(planned.BinaryData)
	next.Exclusive = []string{"data", "binaryData"}
	if live, exists := next.Live.(*corev1.ConfigMap); exists {
		next.Replace = frozen(live.Immutable, planned.Immutable,
			maps.Equal(planned.Data, live.Data) && equality.Semantic.DeepEqual(planned.BinaryData, live.BinaryData))
	}
	return nil
}
