package plan

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/apply"
)

// digestPrefix begins the annotations that tell, for each condition of work over HTTP, which
// inputs it was last done with. They are on the operator's Secret, as some cover a password.
const digestPrefix = "quintet.dev/inputs-"

// token returns the token in one of our Secrets, if it has one yet.
func (p *planner) token(secret string) []byte {
	if live := p.seen.Secrets[secret]; live != nil {
		return live.Data[component.TokenKey]
	}
	return nil
}

// secrets keeps a component's Secrets. A token is never replaced, whoever made it.
func (p *planner) secrets(part component.Component, step *Step) verdict {
	v := done
	for _, secret := range part.TokenSecrets() {
		live, token := p.seen.Secrets[secret.Name], p.token(secret.Name)
		object := apply.Object{Keep: []string{"data." + component.TokenKey}}
		if len(token) == 0 {
			token, p.Risky = []byte(p.seen.NewToken()), true
			v = pending("Secret %s is being written", secret.Name)
			if live != nil {
				object.Overwrite = object.Keep
			}
		}
		if live != nil {
			object.IfVersion = live.ResourceVersion
		}
		object.Object = carry(part.Secret(secret, token), live)
		step.Apply = append(step.Apply, object)
	}
	return v
}

func (p *planner) operatorSecret() string { return component.SecretName(component.Client(p.cluster)) }

// storedDigest returns the digest of the inputs with which a condition's work was last done, or "".
func (p *planner) storedDigest(conditionType string) string {
	if live := p.seen.Secrets[p.operatorSecret()]; live != nil {
		return live.Annotations[digestPrefix+conditionType]
	}
	return ""
}

// storeDigests adds the digests, old and new, to the operator's Secret among the steps.
func (p *planner) storeDigests() {
	for _, step := range p.Steps {
		for _, object := range step.Apply {
			secret, ok := object.Object.(*corev1.Secret)
			if !ok || secret.Name != p.operatorSecret() {
				continue
			}
			if live := p.seen.Secrets[secret.Name]; live != nil {
				for key, digest := range live.Annotations {
					if strings.HasPrefix(key, digestPrefix) {
						secret.Annotations[key] = digest
					}
				}
			}
			for conditionType, digest := range p.digests {
				secret.Annotations[digestPrefix+conditionType] = digest
			}
		}
	}
}
