// Package unbuilt is the one list of what the CRDs accept and the service does not do.
package unbuilt

import (
	"fmt"
	"strings"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/fields"
)

const reason = "NotSupported"

// blocking are the fields that would do harm if ignored: instances would end before
// their hooks ran, and data meant for a private bucket would go into the user data.
var blocking = []string{
	"spec.lifecycleHooks",
	"spec.ignition.storageType=" + string(infrav1.IgnitionStorageUnencryptedUserData),
}

// ignored are parts of the stub that points to the bucket.
var ignored = []string{"spec.ignition.version", "spec.ignition.proxy", "spec.ignition.tls"}

// inert have no effect in Cluster API Provider AWS either.
var inert = []struct{ path, why string }{
	{"spec.awsLaunchTemplate.name", "the template is named after the pool"},
	{"spec.awsLaunchTemplate.versionNumber", "the template's latest version is used"},
	{"spec.awsLaunchTemplate.rootVolume.deviceName", "the image names the root device"},
}

// Warnings names each field of the pool that has no effect, or that stops it.
func Warnings(pool *infrav1.AWSMachinePool) []string {
	var warnings []string
	if problem := Blocker(pool); problem != nil {
		warnings = append(warnings, problem.Message)
	}
	warnings = append(warnings, fields.Warnings(pool, ignored...)...)
	for _, field := range inert {
		for _, path := range fields.InUse(pool, field.path) {
			warnings = append(warnings, path+" has no effect: "+field.why)
		}
	}
	return warnings
}

// Blocker returns the problem if the pool asks for something that must not be ignored.
func Blocker(pool *infrav1.AWSMachinePool) *condition.Problem {
	paths := fields.InUse(pool, blocking...)
	if len(paths) == 0 {
		return nil
	}
	return &condition.Problem{Reason: reason, Stalled: true, Message: fmt.Sprintf(
		"%s: lifecycle hooks and Ignition through S3 are not supported yet, so nothing is made or changed in AWS; remove the field, or leave this pool to Cluster API Provider AWS",
		strings.Join(paths, ", "))}
}

// Kind returns the problem of an AWSManagedMachinePool, AWSFargateProfile or ROSAMachinePool.
func Kind(kind string) *condition.Problem {
	return &condition.Problem{
		Reason:  reason,
		Message: fmt.Sprintf("%s is not supported yet, so Quintet makes, changes and deletes nothing for it; leave it to Cluster API Provider AWS", kind),
	}
}
