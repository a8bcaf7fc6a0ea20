package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"quintet.dev/services/aws-pools/internal/ocm"
)

// Change is one PATCH.
type Change struct {
	// Fields names what differs, as the user's objects call it.
	Fields []string
	Patch  ocm.NodePool
}

// differs records a field if it differs, and passes that on.
func (c *Change) differs(field string, differs bool) bool {
	if differs {
		c.Fields = append(c.Fields, field)
	}
	return differs
}

// SameSet ignores order and repeats.
func SameSet[T comparable](a, b []T) bool { return sets.New(a...).Equal(sets.New(b...)) }

// inPlace returns what can change while the nodes stay.
func inPlace(have ocm.NodePool, wanted Wanted) (c Change) {
	want := wanted.NodePool
	switch {
	case want.Autoscaling != nil:
		if c.differs("spec.autoscaling", !ptr.Equal(have.Autoscaling, want.Autoscaling)) {
			c.Patch.Autoscaling = want.Autoscaling
		}
	case wanted.External:
		// Autoscaling ends at the present size, which is another manager's to change.
		if c.differs("spec.autoscaling", have.Autoscaling != nil) {
			c.Patch.Replicas = &have.Status.CurrentReplicas
		}
	case c.differs("the MachinePool's replicas", have.Autoscaling != nil || ptr.Deref(have.Replicas, 0) != *want.Replicas):
		c.Patch.Replicas = want.Replicas
	}
	if c.differs("spec.autoRepair", ptr.Deref(have.AutoRepair, false) != *want.AutoRepair) {
		c.Patch.AutoRepair = want.AutoRepair
	}
	// These three are never nil, which would leave the last entry in place.
	if c.differs("spec.labels", !maps.Equal(have.Labels, want.Labels)) {
		c.Patch.Labels = map[string]string{}
		maps.Copy(c.Patch.Labels, want.Labels)
	}
	if c.differs("spec.taints", !SameSet(have.Taints, want.Taints)) {
		c.Patch.Taints = append([]ocm.Taint{}, want.Taints...)
	}
	if c.differs("spec.tuningConfigs", !SameSet(have.TuningConfigs, want.TuningConfigs)) {
		c.Patch.TuningConfigs = append([]string{}, want.TuningConfigs...)
	}
	// A fraction of a minute may not survive in OCM, and must not be sent for ever.
	if c.differs("spec.nodeDrainGracePeriod", math.Abs(have.DrainGracePeriod.Minutes()-want.DrainGracePeriod.Minutes()) >= 1) {
		c.Patch.DrainGracePeriod = want.DrainGracePeriod
	}
	limits := ocm.Rollout{
		MaxSurge:       cmp.Or(have.Rollout.MaxSurge, defaultRollout.MaxSurge),
		MaxUnavailable: cmp.Or(have.Rollout.MaxUnavailable, defaultRollout.MaxUnavailable),
	}
	if c.differs("spec.updateConfig", limits != want.Rollout) {
		c.Patch.Rollout = want.Rollout
	}
	return c
}

// Replacing returns what takes new nodes, apart from the version. What want leaves unset may be anything.
func Replacing(have, want ocm.NodePool) (c Change) {
	if c.differs("spec.instanceType", have.AWS.InstanceType != want.AWS.InstanceType) {
		c.Patch.AWS.InstanceType = want.AWS.InstanceType
	}
	if c.differs("spec.imageType", want.ImageType != "" && cmp.Or(have.ImageType, "Default") != want.ImageType) {
		c.Patch.ImageType = want.ImageType
	}
	if c.differs("spec.capacityReservationID", want.AWS.Reservation.ID != "" && have.AWS.Reservation != want.AWS.Reservation) {
		c.Patch.AWS.Reservation = want.AWS.Reservation
	}
	return c
}

// fixed describes the differences in what OCM sets only at creation.
func fixed(have, want ocm.NodePool) (differences []string) {
	note := func(differs bool, field string, found any) {
		if differs {
			differences = append(differences, fmt.Sprintf("%s (OCM has %v)", field, found))
		}
	}
	note(want.Subnet != "" && have.Subnet != want.Subnet, "spec.subnet", have.Subnet)
	note(want.AvailabilityZone != "" && have.AvailabilityZone != want.AvailabilityZone, "spec.availabilityZone", have.AvailabilityZone)
	note(want.AWS.RootVolume.Size != 0 && have.AWS.RootVolume != want.AWS.RootVolume, "spec.volumeSize", have.AWS.RootVolume.Size)
	note(len(want.AWS.SecurityGroups) > 0 && !SameSet(have.AWS.SecurityGroups, want.AWS.SecurityGroups), "spec.additionalSecurityGroups", set(have.AWS.SecurityGroups))
	for _, key := range slices.Sorted(maps.Keys(want.AWS.Tags)) {
		value, ok := have.AWS.Tags[key]
		note(!ok || value != want.AWS.Tags[key], "spec.additionalTags["+key+"]", cmp.Or(value, "none"))
	}
	return differences
}
