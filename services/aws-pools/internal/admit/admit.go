// Package admit has the defaults, refusals and warnings of an AWSMachinePool, for
// the webhooks and for rendering.
package admit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/fields"
)

const kind = "AWSMachinePool"

// SetDefaults fills in what the schema does not.
func SetDefaults(pool *infrav1.AWSMachinePool) {
	for _, d := range []*infrav1.Duration{&pool.Spec.DefaultCoolDown, &pool.Spec.DefaultInstanceWarmup} {
		if parsed, err := d.Parse(); err == nil && parsed == 0 {
			*d = infrav1.Duration(plan.DefaultPause.String())
		}
	}
	if i := pool.Spec.Ignition; i != nil && i.Version == "" && i.StorageType != infrav1.IgnitionStorageUnencryptedUserData {
		i.Version = ignition.DefaultVersion
	}
}

// Create checks a new pool.
func Create(pool *infrav1.AWSMachinePool) (warnings []string, err error) {
	faults := validate(pool.Spec)
	if n := len(pool.Name); n < 3 || n > 128 {
		faults = append(faults, field.Invalid(field.NewPath("metadata", "name"), pool.Name, "it names the launch template, so it must have 3 to 128 characters"))
	}
	return specWarnings(pool), Refusal(kind, pool.Name, faults)
}

// Update checks a change. It refuses only faults that the change brings, so that an
// object stored under laxer rules stays writable.
func Update(before, after *infrav1.AWSMachinePool) (warnings []string, err error) {
	faults := NewFaults(validate(before.Spec), validate(after.Spec))
	return append(specWarnings(after), cost(before, after)...), Refusal(kind, after.Name, faults)
}

// NewFaults returns the faults that a change brings.
func NewFaults(before, after field.ErrorList) field.ErrorList {
	return slices.DeleteFunc(after, func(fault *field.Error) bool {
		return slices.ContainsFunc(before, func(known *field.Error) bool { return known.Error() == fault.Error() })
	})
}

func specWarnings(pool *infrav1.AWSMachinePool) []string {
	warnings := append(TemplateWarnings(pool.Spec.AWSLaunchTemplate), HookWarnings(pool.Spec.LifecycleHooks)...)
	if i := pool.Spec.Ignition; i != nil && i.StorageType == infrav1.IgnitionStorageUnencryptedUserData {
		for _, path := range fields.InUse(pool, "spec.ignition.version", "spec.ignition.proxy", "spec.ignition.tls") {
			warnings = append(warnings, path+" has no effect: with storageType UnencryptedUserData the bootstrap data goes to instances as it is")
		}
	} else if i != nil && !ignition.HasFetchOptions(i.Version) {
		for _, path := range fields.InUse(pool, "spec.ignition.proxy", "spec.ignition.tls") {
			warnings = append(warnings, path+" has no effect: it needs spec.ignition.version 3.1 or later")
		}
	}
	return warnings
}

// TemplateWarnings names the fields of spec.awsLaunchTemplate that have no effect, here or in Cluster API Provider AWS.
func TemplateWarnings(lt infrav1.AWSLaunchTemplate) (warnings []string) {
	for _, inert := range []struct{ path, why string }{
		{"name", "the template is named after the pool"},
		{"versionNumber", "the template's latest version is used"},
		{"rootVolume.deviceName", "the image names the root device"},
	} {
		if len(fields.InUse(&lt, inert.path)) > 0 {
			warnings = append(warnings, fmt.Sprintf("spec.awsLaunchTemplate.%s has no effect: %s", inert.path, inert.why))
		}
	}
	return warnings
}

// HookWarnings names the hooks of spec.lifecycleHooks that AWS may refuse.
func HookWarnings(hooks []infrav1.LifecycleHook) (warnings []string) {
	for i, hook := range hooks {
		if timeout, err := hook.HeartbeatTimeout.Parse(); err == nil && timeout > 2*time.Hour {
			warnings = append(warnings, fmt.Sprintf("spec.lifecycleHooks[%d].heartbeatTimeout is %s; AWS documents at most 2h, and may refuse it", i, hook.HeartbeatTimeout))
		}
	}
	return warnings
}

func cost(before, after *infrav1.AWSMachinePool) []string {
	changes, instances := strings.Join(plan.Changes(before, after), ", "), before.Status.Replicas
	if changes == "" || instances == 0 {
		return nil
	}
	count := Instances(instances)
	if p := after.Spec.RefreshPreferences; p != nil && p.Disable {
		return []string{fmt.Sprintf("changing %s leaves %s on the old template, since spec.refreshPreferences.disable is set", changes, count)}
	}
	return []string{fmt.Sprintf("changing %s replaces %s", changes, count)}
}

// Instances returns a count of instances in words.
func Instances(n int32) string {
	if n == 1 {
		return "1 instance"
	}
	return fmt.Sprintf("%d instances", n)
}

// Refusal returns the error that refuses an object for its faults, if it has any.
func Refusal(kind, name string, faults field.ErrorList) error {
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(infrav1.GroupVersion.WithKind(kind).GroupKind(), name, faults)
}
