package inspector

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

// otherType stands for every type that the mirror has no rule about.
const otherType corev1.SecretType = "other than Opaque"

// outlineSecrets gives a stage's Secrets, of which only metadata is known, what else a plan
// needs: the type, which a field selector tells, and the keys. A new one counts as Opaque.
func (t *team) outlineSecrets(ctx context.Context, stage *mirror.Stage) error {
	untyped := map[string]*corev1.Secret{}
	for _, object := range stage.Objects[v1alpha1.KindSecret] {
		secret, stored := object.(*corev1.Secret), object
		if proposal, proposed := t.proposal(t.Ref(object)); proposed {
			stored = proposal.Stored
		}
		secret.Type, secret.Data, secret.StringData = corev1.SecretTypeOpaque, nil, nil
		if stored != nil {
			secret.Type, secret.Data, untyped[secret.Name] = otherType, outline(stored), secret
		}
	}
	for _, secretType := range append([]corev1.SecretType{corev1.SecretTypeOpaque}, mirror.UnmirroredSecretTypes...) {
		if len(untyped) == 0 {
			break
		}
		var typed corev1.SecretList
		if err := t.Stored().List(ctx, &typed, client.InNamespace(stage.Namespace), client.MatchingFields{"type": string(secretType)}); err != nil {
			return err
		}
		for _, item := range typed.Items {
			if secret := untyped[item.Name]; secret != nil {
				secret.Type = secretType
			}
			delete(untyped, item.Name)
		}
		// The other types matter only for a Secret that asks to be mirrored.
		for name, secret := range untyped {
			if secret.Annotations[v1alpha1.MirrorAnnotation] == "" {
				delete(untyped, name)
			}
		}
	}
	return nil
}

// outline returns the keys that a Secret's managed fields name. One that somebody other than
// the service wrote counts as filled in.
func outline(secret client.Object) map[string][]byte {
	data := map[string][]byte{}
	for _, entry := range secret.GetManagedFields() {
		var fields struct {
			Data       map[string]json.RawMessage `json:"f:data"`
			StringData map[string]json.RawMessage `json:"f:stringData"`
		}
		if encoded, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(encoded, &fields) != nil {
			continue
		}
		for _, owned := range []map[string]json.RawMessage{fields.Data, fields.StringData} {
			for field := range owned {
				if key, ok := strings.CutPrefix(field, "f:"); ok && entry.Manager != "quintet-"+service {
					data[key] = []byte("unread")
				} else if ok && data[key] == nil {
					data[key] = []byte{}
				}
			}
		}
	}
	return data
}

// followsUnreadValues reports whether a Secret's copy has its source's values already, and so
// is taken to be in step. It warns if a proposal may change what the copy gets.
func (t *team) followsUnreadValues(chain mirror.Chain, c mirror.Copy) bool {
	if c.Live == nil {
		return false
	}
	mode := c.Planned.GetAnnotations()[v1alpha1.MirroredAnnotation]
	proposed := func(stage *mirror.Stage) bool {
		_, ok := t.proposal(secretRef(stage.Namespace, c.Planned.GetName()))
		return ok
	}
	overridden := func(o v1alpha1.Override) bool {
		return mode == v1alpha1.MirrorValues && o.Kind == c.Kind && o.Name == c.Planned.GetName()
	}
	if slices.ContainsFunc(chain.Stages, proposed) || slices.ContainsFunc(chain.Target().Spec.Overrides, overridden) {
		t.result.Warn(t.Ref(c.Planned), "not checked: it follows the %s of its source, which are not compared", mode)
	}
	return mode == v1alpha1.MirrorValues && c.Live.GetAnnotations()[v1alpha1.MirroredAnnotation] == mode
}
