// Package plan decides what a ROSAMachinePool needs done in OCM. It has no client and no clock.
package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ocm"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// Kind is the pools' kind.
const Kind = "ROSAMachinePool"

// ManagedByROSA is what a MachinePool's replicas-managed-by annotation says while its pool autoscales.
const ManagedByROSA = "rosa"

// hashVersion changes with what the hash covers. A hash of another version counts as none.
const hashVersion = "v1-"

var defaultRollout = ocm.Rollout{MaxSurge: "1", MaxUnavailable: "0"}

// Inputs are what the cluster's objects say of a pool.
type Inputs struct {
	Pool         *infrav1.ROSAMachinePool
	MachinePool  *clusterv1.MachinePool
	ControlPlane ControlPlane
}

// ControlPlane is what a plan reads of a ROSAControlPlane. With no version, any pool version passes.
type ControlPlane struct {
	Version, Channel, ChannelGroup string
}

// Wanted is a pool as its spec asks.
type Wanted struct {
	// NodePool is what would be created.
	NodePool ocm.NodePool
	// Version is empty if any will do.
	Version string
	// VersionProblem stops creation and upgrades, but not other changes.
	VersionProblem error
	// External is set if the count in OCM is the truth.
	External bool
	// ManagedBy is the value that the MachinePool's replicas-managed-by annotation should have.
	// Nil is none.
	ManagedBy *string
	// RollHash covers all that replaces nodes.
	RollHash string
}

// Want returns a problem if admission would have refused the pool.
func Want(in Inputs) (Wanted, error) {
	spec := in.Pool.Spec
	if faults := Faults(spec); len(faults) > 0 {
		return Wanted{}, condition.Invalid("InvalidSpec", "%s", faults[0].Error())
	}
	drain, _ := spec.NodeDrainGracePeriod.Parse()
	pool := ocm.NodePool{
		ID: spec.NodePoolName, AutoRepair: new(ptr.Deref(spec.AutoRepair, true)), Subnet: spec.Subnet, ImageType: spec.ImageType,
		AWS: ocm.AWSNodePool{
			InstanceType: spec.InstanceType, Tags: spec.AdditionalTags, SecurityGroups: set(spec.AdditionalSecurityGroups),
			RootVolume: ocm.Volume{Size: spec.VolumeSize}, Reservation: ocm.Reservation{ID: spec.CapacityReservationID},
		},
		TuningConfigs: set(spec.TuningConfigs), DrainGracePeriod: &ocm.Period{Value: drain.Minutes(), Unit: "minutes"}, Rollout: rollout(spec),
	}
	if len(spec.Labels) > 0 {
		pool.Labels = maps.Clone(spec.Labels)
	}
	for _, taint := range spec.Taints {
		pool.Taints = append(pool.Taints, ocm.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	if spec.Subnet == "" {
		pool.AvailabilityZone = spec.AvailabilityZone
	}
	if spec.Version != "" {
		pool.Version.ID = versionID(spec.Version, in.ControlPlane)
	}
	if bounds := spec.Autoscaling; bounds != nil {
		pool.Autoscaling = &ocm.Autoscaling{Min: int32(ptr.Deref(bounds.MinReplicas, 0)), Max: int32(*bounds.MaxReplicas)}
	} else {
		pool.Replicas = new(ptr.Deref(in.MachinePool.Spec.Replicas, 1))
	}

	rolls := fmt.Sprintf("%q", []string{spec.Version, spec.InstanceType, spec.ImageType, spec.CapacityReservationID, in.Pool.Annotations[poolplan.RollAnnotation]})
	sum := sha256.Sum256([]byte(rolls))
	want := Wanted{
		NodePool: pool, Version: spec.Version, VersionProblem: checkRange(spec.Version, in.ControlPlane.Version),
		ManagedBy: managedBy(in.MachinePool, spec.Autoscaling != nil), RollHash: fmt.Sprintf("%s%x", hashVersion, sum[:16]),
	}
	want.External = want.ManagedBy != nil && *want.ManagedBy != "false"
	return want, nil
}

// managedBy leaves another manager's value alone.
func managedBy(machinePool *clusterv1.MachinePool, autoscaling bool) *string {
	switch value, has := machinePool.Annotations[clusterv1.ReplicasManagedByAnnotation]; {
	case autoscaling && (!has || value == "false"):
		return new(ManagedByROSA)
	case !has || !autoscaling && value == ManagedByROSA:
		return nil
	default:
		return &value
	}
}

func rollout(spec infrav1.ROSAMachinePoolSpec) ocm.Rollout {
	out := defaultRollout
	if spec.UpdateConfig == nil || spec.UpdateConfig.RollingUpdate == nil {
		return out
	}
	if surge := spec.UpdateConfig.RollingUpdate.MaxSurge; surge != nil {
		out.MaxSurge = surge.String()
	}
	if unavailable := spec.UpdateConfig.RollingUpdate.MaxUnavailable; unavailable != nil {
		out.MaxUnavailable = unavailable.String()
	}
	return out
}

func set(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func versionID(version string, controlPlane ControlPlane) string {
	channel, _, _ := strings.Cut(controlPlane.Channel, "-")
	if group := cmp.Or(channel, controlPlane.ChannelGroup, "stable"); group != "stable" {
		return "openshift-v" + version + "-" + group
	}
	return "openshift-v" + version
}

// checkRange applies ROSA's skew: nodes may be two minor versions behind the control plane.
func checkRange(version, controlPlane string) error {
	if version == "" || controlPlane == "" {
		return nil
	}
	newest, err := semver.StrictNewVersion(controlPlane)
	if err != nil {
		return condition.Invalid("VersionOutOfRange", "the ROSAControlPlane's spec.version is %q; set it to a version such as 4.18.3", controlPlane)
	}
	oldest := semver.New(newest.Major(), max(newest.Minor(), 2)-2, 0, "", "")
	if first := semver.New(4, 14, 0, "", ""); oldest.LessThan(first) {
		oldest = first
	}
	if v := semver.MustParse(version); v.LessThan(oldest) || v.GreaterThan(newest) {
		return condition.Invalid("VersionOutOfRange",
			"spec.version is %s, but a control plane at %s takes nodes from %s to %[2]s; choose one of those, or upgrade the control plane first", version, newest, oldest)
	}
	return nil
}
