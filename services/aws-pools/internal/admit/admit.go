// Package admit has the defaults, refusals and warnings of an AWSMachinePool, for
// the webhooks and for rendering.
package admit

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/unbuilt"
)

// SetDefaults fills in what the schema does not.
func SetDefaults(pool *infrav1.AWSMachinePool) {
	for _, d := range []*infrav1.Duration{&pool.Spec.DefaultCoolDown, &pool.Spec.DefaultInstanceWarmup} {
		if parsed, err := d.Parse(); err == nil && parsed == 0 {
			*d = infrav1.Duration(plan.DefaultPause.String())
		}
	}
	if i := pool.Spec.Ignition; i != nil && i.Version == "" && i.StorageType != infrav1.IgnitionStorageUnencryptedUserData {
		i.Version = "2.3"
	}
}

// Create checks a new pool.
func Create(pool *infrav1.AWSMachinePool) (warnings []string, err error) {
	faults := validate(pool.Spec)
	if n := len(pool.Name); n < 3 || n > 128 {
		faults = append(faults, field.Invalid(field.NewPath("metadata", "name"), pool.Name, "it names the launch template, so it must have 3 to 128 characters"))
	}
	return unbuilt.Warnings(pool), refusal(pool, faults)
}

// Update checks a change. It refuses only faults that the change brings, so that an
// object stored under laxer rules stays writable.
func Update(before, after *infrav1.AWSMachinePool) (warnings []string, err error) {
	known := validate(before.Spec)
	faults := slices.DeleteFunc(validate(after.Spec), func(fault *field.Error) bool {
		return slices.ContainsFunc(known, func(k *field.Error) bool { return k.Error() == fault.Error() })
	})
	return append(unbuilt.Warnings(after), cost(before, after)...), refusal(after, faults)
}

func cost(before, after *infrav1.AWSMachinePool) []string {
	changes, instances := strings.Join(plan.Changes(before, after), ", "), before.Status.Replicas
	if changes == "" || instances == 0 || unbuilt.Blocker(after) != nil {
		return nil
	}
	count := fmt.Sprintf("%d instances", instances)
	if instances == 1 {
		count = "1 instance"
	}
	if p := after.Spec.RefreshPreferences; p != nil && p.Disable {
		return []string{fmt.Sprintf("changing %s leaves %s on the old template, since spec.refreshPreferences.disable is set", changes, count)}
	}
	return []string{fmt.Sprintf("changing %s replaces %s", changes, count)}
}

func refusal(pool *infrav1.AWSMachinePool, faults field.ErrorList) error {
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(infrav1.GroupVersion.WithKind("AWSMachinePool").GroupKind(), pool.Name, faults)
}
