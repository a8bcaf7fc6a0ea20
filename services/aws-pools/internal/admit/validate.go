package admit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/plan"
)

type checker struct{ faults field.ErrorList }

// refuse records a fault if bad holds.
func (c *checker) refuse(bad bool, path *field.Path, value any, cure string) {
	if bad {
		c.faults = append(c.faults, field.Invalid(path, value, cure))
	}
}

func validate(spec infrav1.AWSMachinePoolSpec) field.ErrorList {
	var c checker
	path := field.NewPath("spec")
	c.refuse(spec.MinSize > spec.MaxSize, path.Child("minSize"), spec.MinSize, fmt.Sprintf("must not be above spec.maxSize, which is %d", spec.MaxSize))
	c.duration(path.Child("defaultCoolDown"), spec.DefaultCoolDown)
	c.duration(path.Child("defaultInstanceWarmup"), spec.DefaultInstanceWarmup)
	c.tags(path.Child("additionalTags"), spec.AdditionalTags)
	c.references(path.Child("subnets"), spec.Subnets)
	c.template(path.Child("awsLaunchTemplate"), spec.AWSLaunchTemplate)
	c.refuse(spec.MixedInstancesPolicy != nil && spec.AWSLaunchTemplate.SpotMarketOptions != nil,
		path.Child("awsLaunchTemplate", "spotMarketOptions"), field.OmitValueType{},
		"cannot go with spec.mixedInstancesPolicy; ask for spot instances in its instancesDistribution")

	if p := spec.RefreshPreferences; p != nil && p.MaxHealthyPercentage != nil {
		c.refuse(p.MinHealthyPercentage == nil || *p.MaxHealthyPercentage-100 > *p.MinHealthyPercentage,
			path.Child("refreshPreferences", "maxHealthyPercentage"), *p.MaxHealthyPercentage, "needs a minHealthyPercentage at most 100 below it")
	}
	c.ignition(path.Child("ignition"), spec.Ignition)
	return append(c.faults, Hooks(path.Child("lifecycleHooks"), spec.LifecycleHooks)...)
}

// Tags checks a field of additional tags.
func Tags(path *field.Path, tags infrav1.Tags) field.ErrorList {
	var c checker
	c.tags(path, tags)
	return c.faults
}

// Template checks a launch template.
func Template(path *field.Path, lt infrav1.AWSLaunchTemplate) field.ErrorList {
	var c checker
	c.template(path, lt)
	return c.faults
}

var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

// Hooks checks a field of lifecycle hooks.
func Hooks(path *field.Path, hooks []infrav1.LifecycleHook) field.ErrorList {
	var c checker
	c.refuse(len(hooks) > 50, path, len(hooks), "AWS allows at most 50 hooks")
	for i, hook := range hooks {
		at := path.Index(i)
		c.refuse(!hookName.MatchString(hook.Name), at.Child("name"), hook.Name, "must be 1 to 255 letters, digits and _/-")
		c.refuse(slices.ContainsFunc(hooks[:i], func(h infrav1.LifecycleHook) bool { return h.Name == hook.Name }),
			at.Child("name"), hook.Name, "an earlier hook has this name; give each its own")
		c.refuse((hook.NotificationTargetARN == "") != (hook.RoleARN == ""), at, hook.Name, "set both notificationTargetARN and roleARN, or neither")
		c.refuse(utf8.RuneCountInString(hook.NotificationMetadata) > 4000, at.Child("notificationMetadata"), field.OmitValueType{}, "must be at most 4000 characters")
		timeout, err := hook.HeartbeatTimeout.Parse()
		c.refuse(hook.HeartbeatTimeout != "" && (err != nil || timeout < 30*time.Second || timeout > 48*time.Hour),
			at.Child("heartbeatTimeout"), hook.HeartbeatTimeout, "must be from 30s to 48h")
	}
	return c.faults
}

func (c *checker) ignition(path *field.Path, spec *infrav1.Ignition) {
	if spec == nil || spec.StorageType == infrav1.IgnitionStorageUnencryptedUserData || ignition.HasFetchOptions(spec.Version) {
		return
	}
	const cure = "needs spec.ignition.version 3.1 or later"
	c.refuse(spec.Proxy != nil, path.Child("proxy"), field.OmitValueType{}, cure)
	c.refuse(spec.TLS != nil, path.Child("tls"), field.OmitValueType{}, cure)
}

func (c *checker) duration(path *field.Path, text infrav1.Duration) {
	d, err := text.Parse()
	c.refuse(err != nil || d < 0, path, text, "must be a duration such as 300s or 5m, and not negative")
}

var tagText = regexp.MustCompile(`^[\pL\pN\pZ\s_.:/=+\-@]*$`)

func (c *checker) tags(path *field.Path, tags infrav1.Tags) {
	const characters = "letters, digits, spaces and _.:/=+-@"
	c.refuse(len(tags) > 50, path, len(tags), "AWS allows at most 50 tags")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		c.refuse(key == "" || utf8.RuneCountInString(key) > 128 || !tagText.MatchString(key), path, key, "a key must be 1 to 128 "+characters)
		c.refuse(strings.HasPrefix(key, "aws:"), path, key, `AWS reserves keys that start with "aws:"`)
		c.refuse(utf8.RuneCountInString(tags[key]) > 256 || !tagText.MatchString(tags[key]), path.Key(key), tags[key], "a value must be at most 256 "+characters)
	}
}

func (c *checker) references(path *field.Path, refs []infrav1.AWSResourceReference) {
	for i, ref := range refs {
		c.refuse(ref.ID != "" && len(ref.Filters) > 0, path.Index(i).Child("id"), ref.ID, "set id or filters, not both")
	}
}

func (c *checker) template(path *field.Path, lt infrav1.AWSLaunchTemplate) {
	c.references(path.Child("additionalSecurityGroups"), lt.AdditionalSecurityGroups)
	if _, err := plan.ImageName(lt.ImageLookupFormat, "os", "1.0.0"); lt.ImageLookupFormat != "" && err != nil {
		c.refuse(true, path.Child("imageLookupFormat"), lt.ImageLookupFormat, err.Error())
	}
	if root := lt.RootVolume; root != nil {
		c.volume(path.Child("rootVolume"), *root)
		if t := root.Throughput; t != nil {
			c.refuse(*t < 125 || *t > 2000, path.Child("rootVolume", "throughput"), *t, "must be from 125 to 2000")
		}
	}
	for i, v := range lt.NonRootVolumes {
		at := path.Child("nonRootVolumes").Index(i)
		c.volume(at, v)
		c.refuse(v.DeviceName == "", at.Child("deviceName"), "", "must name a device, such as /dev/sdb")
	}

	block, reserved := lt.MarketType == infrav1.MarketTypeCapacityBlock, lt.CapacityReservationID != ""
	c.refuse(lt.SpotMarketOptions != nil && (block || lt.MarketType == infrav1.MarketTypeOnDemand), path.Child("marketType"), lt.MarketType,
		"cannot go with spotMarketOptions; remove it, even if Cluster API Provider AWS wrote it")
	c.refuse(block && !reserved, path.Child("marketType"), lt.MarketType, "needs a capacityReservationId")
	c.refuse(reserved && (lt.SpotMarketOptions != nil || lt.MarketType == infrav1.MarketTypeSpot),
		path.Child("capacityReservationId"), lt.CapacityReservationID, "spot instances cannot use a reservation; remove one or the other")
	preference := lt.CapacityReservationPreference
	c.refuse(!plan.KnownReservationPreference(preference), path.Child("capacityReservationPreference"), preference, "must be Open, None or CapacityReservationsOnly")
	c.refuse(reserved && preference != "" && preference != infrav1.CapacityReservationPreferenceOnly,
		path.Child("capacityReservationPreference"), preference, "with a capacityReservationId it must be CapacityReservationsOnly or absent")
}

func (c *checker) volume(path *field.Path, v infrav1.Volume) {
	c.refuse((v.Type == "io1" || v.Type == "io2") && v.IOPS == 0, path.Child("iops"), v.IOPS, "must be set for a volume of type "+v.Type)
	if v.Throughput != nil {
		c.refuse(v.Type != "gp3", path.Child("throughput"), *v.Throughput, "is for volumes of type gp3 only")
	}
}
