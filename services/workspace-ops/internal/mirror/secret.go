package mirror

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// UnmirroredSecretTypes are each an identity, or the record of a release, in its own namespace.
var UnmirroredSecretTypes = []corev1.SecretType{corev1.SecretTypeServiceAccountToken, corev1.SecretTypeBootstrapToken, "helm.sh/release.v1"}

// Secrets are the [Rules] for Secrets. No objection may hold a value.
type Secrets struct{ Plain }

// Kind implements [Rules].
func (Secrets) Kind() v1alpha1.MirroredKind { return v1alpha1.KindSecret }

// New implements [Rules].
func (Secrets) New() client.Object { return &corev1.Secret{} }

// NewList implements [Rules].
func (Secrets) NewList() client.ObjectList { return &corev1.SecretList{} }

// Takes takes only a Secret that asks for it, except under Once.
func (Secrets) Takes(source client.Object, hop Hop) (bool, *Objection) {
	secretType := typeOf(source.(*corev1.Secret))
	opaque := secretType == corev1.SecretTypeOpaque
	switch mode := asked(source); {
	case source.GetName() == plan.PullSecretName:
		return false, nil
	case mode == "":
		return opaque && hop.To.Sync == v1alpha1.SyncOnce, nil
	case slices.Contains(UnmirroredSecretTypes, secretType):
		return false, objection("NeverMirrored",
			"a Secret of type %s is never mirrored; remove annotation %s from it in %s", secretType, v1alpha1.MirrorAnnotation, hop.From.Namespace)
	case mode != v1alpha1.MirrorKeys && mode != v1alpha1.MirrorValues:
		return false, objection("UnknownMode", "set its annotation %s in %s to keys, values or false", v1alpha1.MirrorAnnotation, hop.From.Namespace)
	case opaque || valuesMayEnter(source, hop.To):
		return true, nil
	case slices.ContainsFunc(hop.To.Objects[v1alpha1.KindSecret], func(own client.Object) bool {
		return own.GetName() == source.GetName() && mirrored(own) == ""
	}):
		return false, nil
	}
	return false, objection("NeedsValues",
		"a Secret of type %.63s cannot go without its values; create one here, or annotate the source %s=values and give environment %s secretValues",
		secretType, v1alpha1.MirrorAnnotation, hop.To.Name)
}

// Clean empties the values unless they may enter the stage. From there on the Secret
// asks for keys only, so that the blanks overwrite nothing further down.
func (Secrets) Clean(planned client.Object, _, to *Stage) {
	secret := planned.(*corev1.Secret)
	foldStringData(secret)
	if valuesMayEnter(secret, to) {
		return
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.MirrorAnnotation, v1alpha1.MirrorKeys)
	secret.Immutable = nil
	Blank(secret)
}

// Settle has the data be wholly the source's if its values come along, and else the
// environment's.
func (Secrets) Settle(next *Copy, _ client.Object, _ *Stage) *Objection {
	planned := next.Planned.(*corev1.Secret)
	live, _ := next.Live.(*corev1.Secret)
	foldStringData(planned)
	mode := cmp.Or(asked(planned), v1alpha1.MirrorKeys)
	if secretType := typeOf(planned); slices.Contains(UnmirroredSecretTypes, secretType) ||
		mode != v1alpha1.MirrorValues && secretType != corev1.SecretTypeOpaque {
		return objection("InvalidOverride", "an override cannot make this a Secret of type %.63s; remove type from it", secretType)
	}
	metav1.SetMetaDataAnnotation(&planned.ObjectMeta, v1alpha1.MirroredAnnotation, mode)

	switch {
	case live == nil:
	case mode == v1alpha1.MirrorValues || !next.Adopting && mirrored(live) == v1alpha1.MirrorValues:
		// Values that came from upstream leave again when they are no longer sent.
		next.Exclusive = []string{"data"}
		next.Replace = typeOf(planned) != typeOf(live) ||
			frozen(live.Immutable, planned.Immutable, equality.Semantic.DeepEqual(planned.Data, live.Data))
	case typeOf(planned) != typeOf(live):
		return objection("Immutable", "type differs from its source's and cannot change; delete this Secret to have it made again")
	default:
		// Whoever filled a key in owns it, so leaving it out leaves it be.
		maps.DeleteFunc(planned.Data, func(key string, value []byte) bool { return len(value) == 0 && len(live.Data[key]) > 0 })
	}
	return nil
}

// Outlives keeps a Secret in which the environment has filled in a value.
func (Secrets) Outlives(live client.Object) bool {
	values := slices.Collect(maps.Values(live.(*corev1.Secret).Data))
	return mirrored(live) != v1alpha1.MirrorValues && slices.ContainsFunc(values, func(value []byte) bool { return len(value) > 0 })
}

func valuesMayEnter(secret client.Object, to *Stage) bool {
	return bringsValues(secret) && to.SecretValues
}

func mirrored(secret client.Object) string {
	return secret.GetAnnotations()[v1alpha1.MirroredAnnotation]
}

func typeOf(secret *corev1.Secret) corev1.SecretType {
	return cmp.Or(secret.Type, corev1.SecretTypeOpaque)
}

// foldStringData does what the API server would with a manifest's or an override's
// stringData. It also makes nil values empty, as an apply would leave out their keys.
func foldStringData(secret *corev1.Secret) {
	if secret.Data == nil && len(secret.StringData) > 0 {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	fillNils(secret.Data)
}

func fillNils(data map[string][]byte) {
	for key, value := range data {
		if value == nil {
			data[key] = []byte{}
		}
	}
}

// frozen reports whether a live object's field immutable forbids the planned change.
func frozen(live, planned *bool, sameData bool) bool {
	return ptr.Deref(live, false) && (!sameData || !ptr.Deref(planned, false))
}
