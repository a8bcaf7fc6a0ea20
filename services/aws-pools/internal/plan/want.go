package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// DefaultPause is the default of the group's cooldown and warmup.
const DefaultPause = 5 * time.Minute

// Wanted is what a pool should be in AWS. Its group and template are both named Name.
type Wanted struct {
	Name string
	// Tags go on the group and the template. ExtraTags are those that users asked for.
	Tags, ExtraTags map[string]string
	Template        resource.TemplateData
	// Stored is nil if the bootstrap data is itself the user data.
	Stored *Stored
	// RollHash sums up the inputs whose change replaces instances.
	RollHash  string
	Group     resource.GroupSettings
	Suspended []string
	Hooks     []resource.Hook
	// Refresh is nil if instances are never to be replaced.
	Refresh *resource.RefreshRequest
	// GroupProblem says why the group cannot be as asked. The template is kept current
	// all the same, or a group that scales by itself would launch with a dead token.
	GroupProblem error
}

// Want returns what should exist, given the answers to [Queries].
func Want(in Inputs, found resource.Found) (Wanted, error) {
	template := in.template()
	inS3, err := stored(in)
	if err != nil {
		return Wanted{}, err
	}
	if inS3 != nil {
		template.Bootstrap.Size = 0
	}
	data, err := template.Data(found)
	if err != nil {
		return Wanted{}, err
	}
	if inS3 != nil {
		data.UserDataHash = Hash(inS3.Stub.Encode())
	}
	spec := in.Pool.Spec
	w := Wanted{
		Name: in.Pool.Name, Tags: template.Tags(), ExtraTags: ExtraTags(in.Parent, spec.AdditionalTags),
		Template: data, RollHash: RollHash(data, in.Pool.Annotations[RollAnnotation]),
		Stored: inS3, Suspended: suspended(spec.SuspendProcesses),
	}
	if w.Group, w.GroupProblem = groupSettings(in, found); w.GroupProblem == nil {
		w.Hooks, w.GroupProblem = WantHooks(spec.LifecycleHooks)
	}
	if p := ptr.Deref(spec.RefreshPreferences, infrav1.RefreshPreferences{}); !p.Disable {
		w.Refresh = &resource.RefreshRequest{
			Strategy:      cmp.Or(p.Strategy, "Rolling"),
			WarmupSeconds: narrowPtr(p.InstanceWarmup), MinHealthy: narrowPtr(p.MinHealthyPercentage), MaxHealthy: narrowPtr(p.MaxHealthyPercentage),
		}
	}
	return w, nil
}

func groupSettings(in Inputs, found resource.Found) (resource.GroupSettings, error) {
	spec := in.Pool.Spec
	g := resource.GroupSettings{
		MinSize: spec.MinSize, MaxSize: spec.MaxSize, CapacityRebalance: spec.CapacityRebalance, Mixed: mixedPolicy(spec.MixedInstancesPolicy),
	}
	var err error
	if g.CooldownSeconds, err = seconds("spec.defaultCoolDown", spec.DefaultCoolDown); err != nil {
		return g, err
	}
	if g.WarmupSeconds, err = seconds("spec.defaultInstanceWarmup", spec.DefaultInstanceWarmup); err != nil {
		return g, err
	}
	if g.MinSize > g.MaxSize {
		return g, condition.Invalid("BadSizes", "spec.minSize is %d, above spec.maxSize of %d; lower the one or raise the other", g.MinSize, g.MaxSize)
	}
	if !ExternalReplicas(in.MachinePool) {
		replicas := ptr.Deref(in.MachinePool.Spec.Replicas, 1)
		if replicas < g.MinSize || replicas > g.MaxSize {
			return g, condition.Invalid("ReplicasOutOfRange",
				"MachinePool %s asks for %d replicas, outside spec.minSize %d to spec.maxSize %d; change the replicas or the sizes",
				in.MachinePool.Name, replicas, g.MinSize, g.MaxSize)
		}
		g.Desired = &replicas
	}
	g.Subnets, err = subnets(in, found)
	return g, err
}

// seconds takes zero for unset, since Cluster API Provider AWS stores "0s" for that.
func seconds(field string, text infrav1.Duration) (int32, error) {
	d, err := text.Parse()
	if err != nil || d < 0 {
		return 0, condition.Invalid("BadDuration", "%s is %q; use a duration such as 300s or 5m", field, text)
	}
	return narrow(int64(cmp.Or(d.Truncate(time.Second), DefaultPause) / time.Second)), nil
}

func mixedPolicy(policy *infrav1.MixedInstancesPolicy) *resource.MixedPolicy {
	if policy == nil {
		return nil
	}
	mixed := &resource.MixedPolicy{}
	for _, override := range policy.Overrides {
		mixed.InstanceTypes = append(mixed.InstanceTypes, override.InstanceType)
	}
	if d := policy.InstancesDistribution; d != nil {
		mixed.Distribution = &resource.Distribution{
			OnDemandStrategy: cmp.Or(d.OnDemandAllocationStrategy, "prioritized"), SpotStrategy: cmp.Or(d.SpotAllocationStrategy, "lowest-price"),
			OnDemandBase: narrow(ptr.Deref(d.OnDemandBaseCapacity, 0)), OnDemandPercentage: narrow(ptr.Deref(d.OnDemandPercentageAboveBaseCapacity, 100)),
		}
	}
	return mixed
}

// processes maps each Auto Scaling process that the spec can suspend to its switch.
func processes(p infrav1.Processes) map[string]*bool {
	return map[string]*bool{
		"Launch": p.Launch, "Terminate": p.Terminate, "AddToLoadBalancer": p.AddToLoadBalancer,
		"AlarmNotification": p.AlarmNotification, "AZRebalance": p.AZRebalance, "HealthCheck": p.HealthCheck,
		"InstanceRefresh": p.InstanceRefresh, "ReplaceUnhealthy": p.ReplaceUnhealthy, "ScheduledActions": p.ScheduledActions,
	}
}

func suspended(spec *infrav1.SuspendProcesses) []string {
	if spec == nil {
		return nil
	}
	var names []string
	for name, on := range processes(ptr.Deref(spec.Processes, infrav1.Processes{})) {
		if ptr.Deref(on, spec.All) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// narrow saturates, so that AWS refuses an absurd value rather than seeing a wrapped one.
func narrow(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func narrowPtr(n *int64) *int32 {
	if n == nil {
		return nil
	}
	return new(narrow(*n))
}
