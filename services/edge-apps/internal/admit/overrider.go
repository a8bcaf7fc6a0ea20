package admit

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/tweak"
)

// Overrider returns why an overrider is refused, given those that exist. old is nil on create.
func Overrider(o, old *v1alpha1.YurtAppOverrider, existing []v1alpha1.YurtAppOverrider) field.ErrorList {
	var errs field.ErrorList
	var stored []string
	subject := field.NewPath("subject")
	if old == nil {
		errs = checkSubject(o, existing, subject)
	} else {
		const immutable = "it cannot change; delete the overrider and make another"
		if o.Subject.Kind != old.Subject.Kind {
			errs = append(errs, field.Invalid(subject.Child("kind"), o.Subject.Kind, immutable))
		}
		if o.Subject.Name != old.Subject.Name {
			errs = append(errs, field.Invalid(subject.Child("name"), o.Subject.Name, immutable))
		}
		for _, entry := range old.Entries {
			stored = append(stored, entry.Pools...)
		}
	}
	for i, entry := range o.Entries {
		errs = append(errs, checkPoolNames(entry.Pools, stored, tweak.EntriesPath.Index(i).Child("pools"), "", "-")...)
	}
	return errs
}

// Subject returns why an overrider can bind to no app.
func Subject(o *v1alpha1.YurtAppOverrider) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("subject")
	if kinds := []string{plan.DaemonKind, plan.SetKind}; !slices.Contains(kinds, o.Subject.Kind) {
		errs = append(errs, field.NotSupported(path.Child("kind"), o.Subject.Kind, kinds))
	}
	if o.Subject.Name == "" {
		errs = append(errs, field.Required(path.Child("name"), "name an app in this namespace"))
	}
	return errs
}

func checkSubject(o *v1alpha1.YurtAppOverrider, existing []v1alpha1.YurtAppOverrider, path *field.Path) field.ErrorList {
	errs := Subject(o)
	for _, other := range existing {
		if other.Namespace == o.Namespace && other.Name != o.Name && other.Subject.Kind == o.Subject.Kind && other.Subject.Name == o.Subject.Name {
			return append(errs, field.Forbidden(path, fmt.Sprintf("%s %s already has the overrider %s; add these entries to that one",
				o.Subject.Kind, o.Subject.Name, other.Name)))
		}
	}
	return errs
}

// OverriderWarnings names what an overrider sets to no effect. app is its subject, or nil.
func OverriderWarnings(o *v1alpha1.YurtAppOverrider, app *plan.App) []string {
	var warnings []string
	if versions := []string{"", v1alpha1.GroupVersion.String(), v1beta1.GroupVersion.String()}; !slices.Contains(versions, o.Subject.APIVersion) {
		warnings = append(warnings, fmt.Sprintf("subject.apiVersion %q is ignored: the subject is found in %s by kind and name",
			o.Subject.APIVersion, v1alpha1.GroupVersion.Group))
	}
	// An entry's items come before its patches, but after a set's and earlier entries' patches.
	containersKnown := app != nil && !mayAddContainers(app)
	for i, entry := range o.Entries {
		path := tweak.EntriesPath.Index(i)
		if !slices.ContainsFunc(entry.Pools, func(pool string) bool { return !strings.HasPrefix(pool, "-") }) {
			warnings = append(warnings, path.Child("pools").String()+` matches no pool: name one, or add "*"`)
		}
		for j, item := range entry.Items {
			if item.Image != nil && containersKnown {
				warnings = append(warnings, unknownContainer(app, item.Image.ContainerName, path.Child("items").Index(j).Child("image", "containerName"))...)
			}
		}
		containersKnown = containersKnown && !slices.ContainsFunc(entry.Patches, mayAddContainer)
		warnings = append(warnings, wrongPlaceholders(entry.Patches, path, tweak.SetPlaceholder, tweak.OverriderPlaceholder)...)
	}
	return warnings
}
