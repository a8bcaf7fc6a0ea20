package plan

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

const maxDrain = 168 * time.Hour

// Faults returns what keeps a spec from being put to OCM. Admission refuses these, but
// an object may have been stored without it.
func Faults(spec infrav1.ROSAMachinePoolSpec) field.ErrorList {
	path := field.NewPath("spec")
	var faults field.ErrorList
	refuse := func(bad bool, path *field.Path, value any, cure string) {
		if bad {
			faults = append(faults, field.Invalid(path, value, cure))
		}
	}
	refuse(spec.NodePoolName == "", path.Child("nodePoolName"), "", "must name the node pool")
	refuse(spec.InstanceType == "", path.Child("instanceType"), "", "must name an instance type, such as m5.xlarge")
	_, err := semver.StrictNewVersion(spec.Version)
	refuse(spec.Version != "" && err != nil, path.Child("version"), spec.Version, `must have three numbers and no "v", such as 4.18.3`)
	drain, err := spec.NodeDrainGracePeriod.Parse()
	refuse(err != nil || drain < 0 || drain > maxDrain, path.Child("nodeDrainGracePeriod"), spec.NodeDrainGracePeriod, "must be a duration from 0s to 168h")

	if bounds := spec.Autoscaling; bounds != nil {
		least, most := ptr.Deref(bounds.MinReplicas, 0), ptr.Deref(bounds.MaxReplicas, 0)
		refuse(most < 1 || most > math.MaxInt32, path.Child("autoscaling", "maxReplicas"), most, "must be set to the largest number of nodes, at least 1")
		refuse(least < 0 || most >= 1 && least > most, path.Child("autoscaling", "minReplicas"), least, fmt.Sprintf("must be from 0 to maxReplicas, which is %d", most))
	}

	limits, at := rollout(spec), path.Child("updateConfig", "rollingUpdate")
	refuse(strings.HasPrefix(limits.MaxSurge, "-"), at.Child("maxSurge"), limits.MaxSurge, "must not be negative")
	refuse(strings.HasPrefix(limits.MaxUnavailable, "-"), at.Child("maxUnavailable"), limits.MaxUnavailable, "must not be negative")
	refuse(strings.Trim(limits.MaxSurge+limits.MaxUnavailable, "0%") == "", at.Child("maxSurge"), limits.MaxSurge,
		"with maxUnavailable at 0 too, no node could be replaced; raise one of them")
	return faults
}

// NodeFaults returns the labels and taints that no Node could have.
func NodeFaults(spec infrav1.ROSAMachinePoolSpec) field.ErrorList {
	path := field.NewPath("spec")
	faults := metavalidation.ValidateLabels(spec.Labels, path.Child("labels"))
	for i, taint := range spec.Taints {
		faults = append(faults, metavalidation.ValidateLabelName(taint.Key, path.Child("taints").Index(i).Child("key"))...)
	}
	return faults
}
