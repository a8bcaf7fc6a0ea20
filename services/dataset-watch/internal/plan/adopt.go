package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/apply"
)

const (
	// annotationRendered is the hash of what we rendered: on a pod template, a volume or a claim.
	annotationRendered = "quintet.dev/rendered"
	// annotationHeld is on a workload whose template is not our rendering. It has the hash
	// of the rendering that the template stands for, and goes when that changes.
	annotationHeld = "quintet.dev/held-at"

	// hashVersion must go up with any change to what the same inputs render. What has an
	// older one is then held, as Fluid's objects are, so an upgrade restarts nothing.
	hashVersion = "v1-"
)

// anyVersion tells another release's hash from one that was edited by hand.
var anyVersion = regexp.MustCompile(`^v\d+-`)

func hashOf(value any) string {
	// These are API types, which always encode.
	encoded, _ := json.Marshal(value)
	return fmt.Sprintf("%s%.8x", hashVersion, sha256.Sum256(encoded))
}

// stamp records a template's hash on it, so that its pods show which they run.
func stamp(template *corev1.PodTemplateSpec) string {
	hash := hashOf(template)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationRendered, hash)
	return hash
}

// recordedOr returns a recorded hash if it can be compared with ours. Otherwise the
// object is being adopted, and counts as current.
func recordedOr(recorded, hash string) string {
	if strings.HasPrefix(recorded, hashVersion) {
		return recorded
	}
	return hash
}

// isHeld reports whether a workload's template is another program's, and no input has
// changed since we first saw it.
func isHeld(live client.Object, template *corev1.PodTemplateSpec, hash string) bool {
	if held, ok := live.GetAnnotations()[annotationHeld]; ok {
		return recordedOr(held, hash) == hash
	}
	if rendered := template.Annotations[annotationRendered]; anyVersion.MatchString(rendered) {
		return !strings.HasPrefix(rendered, hashVersion)
	}
	return live.GetAnnotations()[apply.HashAnnotation] == ""
}

func hold(live *metav1.ObjectMeta, want metav1.ObjectMeta, hash string) {
	live.Labels = overlay(live.Labels, want.Labels)
	metav1.SetMetaDataAnnotation(live, annotationHeld, hash)
	if metav1.GetControllerOfNoCopy(live) == nil {
		live.OwnerReferences = append(live.OwnerReferences, want.OwnerReferences...)
	}
}

// write plans to apply a workload over live, which is nil or ours.
func (b *builder) write(want, live client.Object) {
	if live != nil {
		if live.GetAnnotations()[annotationHeld] != "" {
			b.plan.TakeOver = append(b.plan.TakeOver, live)
		}
		// Taking over from Helm would drop its marks, which a return to Fluid needs.
		for key, value := range live.GetAnnotations() {
			if strings.HasPrefix(key, "meta.helm.sh/") {
				want.SetAnnotations(overlay(want.GetAnnotations(), map[string]string{key: value}))
			}
		}
	}
	b.plan.Objects = append(b.plan.Objects, apply.Object{Object: want})
}
