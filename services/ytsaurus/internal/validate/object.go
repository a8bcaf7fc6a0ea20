package validate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/override"
)

// Names are the objects in its namespace that a spec refers to. Each may be empty.
type Names struct{ Overrides, Ytsaurus, RemoteYtsaurus string }

// NamedBy returns what an object of one of the service's kinds refers to.
func NamedBy(object client.Object) Names {
	name := func(reference *corev1.LocalObjectReference) string {
		return ptr.Deref(reference, corev1.LocalObjectReference{}).Name
	}
	switch o := object.(type) {
	case *ytv1.Ytsaurus:
		return Names{Overrides: name(o.Spec.ConfigOverrides)}
	case *ytv1.Chyt:
		return Names{Ytsaurus: name(o.Spec.Ytsaurus)}
	case *ytv1.Spyt:
		return Names{Ytsaurus: name(o.Spec.Ytsaurus)}
	}
	if r, ok := remoteGroupOf(object); ok {
		return Names{Overrides: name(r.common.ConfigOverrides), RemoteYtsaurus: name(r.cluster)}
	}
	return Names{}
}

// Surroundings are the objects that one is checked against. Those that do not exist are nil.
type Surroundings struct {
	Domain         string
	Overrides      *corev1.ConfigMap
	Ytsaurus       *ytv1.Ytsaurus
	RemoteYtsaurus *ytv1.RemoteYtsaurus
	// Rivals came first, so the object must not take their names.
	Rivals []client.Object
}

// Object checks an object of any of the service's kinds, but for [Missing] and what only a change can break.
func Object(object client.Object, around Surroundings) Findings {
	var f Findings
	switch o := object.(type) {
	case *ytv1.Ytsaurus:
		f = Cluster(layout.Cluster{Ytsaurus: o, Domain: around.Domain})
	case *ytv1.Chyt:
		f.add(Chyt(o)...)
		f.releaseImage(o.Spec.Image)
		if yt := around.Ytsaurus; yt != nil && yt.Spec.Strawberry == nil && ptr.Deref(o.Spec.CreatePublicClique, false) {
			f.warn(specPath.Child("createPublicClique"), "has no effect, since Ytsaurus %s has no strawberry", yt.Name)
		}
	case *ytv1.Spyt:
		f.add(Spyt(o)...)
		f.releaseImage(o.Spec.Image)
	default:
		f = Findings{Remote(object), RemoteDoubts(object)}
	}
	for _, rival := range around.Rivals {
		if err := Twin(object, rival); err != nil {
			f.add(err)
		}
	}
	f.Warnings = append(f.Warnings, Idle(object)...)
	f.overrides(around.Overrides)
	return f
}

func (f *Findings) releaseImage(image string) {
	if image == "" {
		f.warn(specPath.Child("image"), "is not set, so there is nothing to upload")
	}
}

// overrides only warns: the ConfigMap is not what is being written, and may be put right next.
func (f *Findings) overrides(overrides *corev1.ConfigMap) {
	if overrides == nil {
		return
	}
	const malformed = "names ConfigMap %s, which is malformed: "
	path := specPath.Child("configOverrides")
	for _, key := range slices.Sorted(maps.Keys(overrides.Data)) {
		text := overrides.Data[key]
		if errs := override.Check(map[string]string{key: text}); len(errs) > 0 {
			f.warn(path, malformed+"%v", overrides.Name, errs[0])
		} else if strings.HasSuffix(key, "cypress-patch.yson") && strings.TrimSpace(text) != "" {
			if _, err := cypress.ParsePatches(text); err != nil {
				f.warn(path, malformed+"key %s: %v", overrides.Name, key, err)
			}
		}
	}
}
