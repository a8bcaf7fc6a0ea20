package convert

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
)

type alphaPool struct {
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

type betaPool struct {
	// HostNetworkAnnotation is the v1beta1 pool's own, where going down had to
	// change it or going up would drop it.
	HostNetworkAnnotation *string `json:"hostNetworkAnnotation,omitempty"`
}

// PoolUp converts a pool to v1beta1.
func PoolUp(in *v1alpha1.NodePool, out *v1beta1.NodePool) {
	in = in.DeepCopy()
	meta, saved := take[betaPool](in.ObjectMeta, BetaAnnotation)
	flag := meta.Annotations[v1beta1.HostNetworkKey]
	// Going down writes exactly "true" again; other spellings have to stay.
	if flag == "true" {
		delete(meta.Annotations, v1beta1.HostNetworkKey)
	}
	if saved.HostNetworkAnnotation != nil {
		metav1.SetMetaDataAnnotation(&meta, v1beta1.HostNetworkKey, *saved.HostNetworkAnnotation)
	}
	save(&meta, AlphaAnnotation, alphaPool{Selector: in.Spec.Selector})

	out.ObjectMeta, out.Status = meta, in.Status
	out.Spec = v1beta1.NodePoolSpec{
		Type: in.Spec.Type, HostNetwork: strings.EqualFold(flag, "true"),
		Labels: in.Spec.Labels, Annotations: in.Spec.Annotations, Taints: in.Spec.Taints,
	}
}

// PoolDown converts a pool to v1alpha1.
func PoolDown(in *v1beta1.NodePool, out *v1alpha1.NodePool) {
	in = in.DeepCopy()
	meta, saved := take[alphaPool](in.ObjectMeta, AlphaAnnotation)
	flag, had := meta.Annotations[v1beta1.HostNetworkKey]
	disagrees := strings.EqualFold(flag, "true") != in.Spec.HostNetwork
	if had && (disagrees || flag == "true") {
		save(&meta, BetaAnnotation, betaPool{HostNetworkAnnotation: &flag})
	}
	if disagrees && in.Spec.HostNetwork {
		metav1.SetMetaDataAnnotation(&meta, v1beta1.HostNetworkKey, "true")
	} else if disagrees {
		delete(meta.Annotations, v1beta1.HostNetworkKey)
	}

	out.ObjectMeta, out.Status = meta, in.Status
	out.Spec = v1alpha1.NodePoolSpec{
		Type: in.Spec.Type, Selector: saved.Selector,
		Labels: in.Spec.Labels, Annotations: in.Spec.Annotations, Taints: in.Spec.Taints,
	}
}

// HasPoolSelector reports whether a pool was given v1alpha1's spec.selector.
func HasPoolSelector(pool *v1beta1.NodePool) bool {
	_, saved := take[alphaPool](pool.ObjectMeta, AlphaAnnotation)
	return saved.Selector != nil
}
