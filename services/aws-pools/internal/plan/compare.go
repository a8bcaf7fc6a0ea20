package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
)

// canonical returns data in the one form that all with the same meaning share.
func canonical(data resource.TemplateData) resource.TemplateData {
	data.SecurityGroups = set(data.SecurityGroups)
	data.Volumes = slices.SortedFunc(slices.Values(data.Volumes), func(a, b resource.Volume) int { return cmp.Compare(a.Device, b.Device) })
	data.InstanceProfile = profileName(data.InstanceProfile)
	if m := data.Metadata; m != (resource.MetadataOptions{}) {
		data.Metadata = resource.MetadataOptions{
			Endpoint: cmp.Or(m.Endpoint, "enabled"), IPv6: cmp.Or(m.IPv6, "disabled"), HopLimit: cmp.Or(m.HopLimit, 1),
			Tokens: cmp.Or(m.Tokens, "optional"), Tags: cmp.Or(m.Tags, "disabled"),
		}
	}
	if price, err := strconv.ParseFloat(data.MaxPrice, 64); err == nil {
		data.MaxPrice = strconv.FormatFloat(price, 'f', -1, 64)
	}
	if data.ReservationPreference == "open" {
		data.ReservationPreference = ""
	}
	// This tag only repeats UserDataHash.
	data.InstanceTags = maps.Clone(data.InstanceTags)
	delete(data.InstanceTags, tagBootstrapHash)
	return data
}

// profileName takes a name or an ARN, which ends in the name.
func profileName(profile string) string { return profile[strings.LastIndex(profile, "/")+1:] }

// Replacing names the differences between two templates that replace instances.
func Replacing(have, want resource.TemplateData) []string {
	a, b := canonical(have), canonical(want)
	// Older releases of Cluster API Provider AWS did not record the Secret's name.
	secret, recorded := a.InstanceTags[tagBootstrapSecret]
	renamed := recorded && secret != b.InstanceTags[tagBootstrapSecret]
	delete(a.InstanceTags, tagBootstrapSecret)
	delete(b.InstanceTags, tagBootstrapSecret)

	var names []string
	for _, part := range []struct {
		name string
		same bool
	}{
		{"image", a.ImageID == b.ImageID},
		{"instance type", a.InstanceType == b.InstanceType},
		{"SSH key", a.SSHKeyName == b.SSHKeyName},
		{"instance profile", a.InstanceProfile == b.InstanceProfile},
		{"security groups", slices.Equal(a.SecurityGroups, b.SecurityGroups)},
		{"metadata options", a.Metadata == b.Metadata},
		{"private DNS", a.PrivateDNS == b.PrivateDNS},
		{"market options", a.Market == b.Market && a.MaxPrice == b.MaxPrice},
		{"capacity reservation", a.ReservationID == b.ReservationID && a.ReservationPreference == b.ReservationPreference},
		{"volumes", slices.Equal(a.Volumes, b.Volumes)},
		{"tags", maps.Equal(a.InstanceTags, b.InstanceTags) && maps.Equal(a.VolumeTags, b.VolumeTags)},
		{"bootstrap Secret name", !renamed},
	} {
		if !part.same {
			names = append(names, part.name)
		}
	}
	return names
}

// hashVersion starts every roll hash. If what is hashed or its encoding changes, this
// must too: a record of another version counts as none, so an upgrade rolls nothing.
const hashVersion = "v1-"

// RollHash sums up what replaces instances: all of a template but its user data, and roll.
func RollHash(data resource.TemplateData, roll string) string {
	data = canonical(data)
	data.UserDataHash = ""
	return hashVersion + hashJSON(struct {
		Data resource.TemplateData `json:"data"`
		Roll string                `json:"roll,omitempty"`
	}{data, roll})[:32]
}

func hashJSON[T any](value T) string { return Hash([]byte(mustJSON(value))) }

// mustJSON is for this package's own plain values, which always encode.
func mustJSON[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// groupChanges names the settings that differ.
func groupChanges(have *resource.Group, want resource.GroupSettings, templateID string) []string {
	var names []string
	note := func(name string, same bool) {
		if !same {
			names = append(names, name)
		}
	}
	note("size limits", have.MinSize == want.MinSize && have.MaxSize == want.MaxSize)
	note("desired capacity", want.Desired == nil || have.Desired != nil && *have.Desired == *want.Desired)
	note("subnets", slices.Equal(set(have.Subnets), want.Subnets))
	note("cooldown", have.CooldownSeconds == want.CooldownSeconds)
	note("warmup", have.WarmupSeconds == want.WarmupSeconds)
	note("capacity rebalance", have.CapacityRebalance == want.CapacityRebalance)
	note("mixed instances policy", sameMix(have.Mixed, want.Mixed))
	note("launch template", launchesFrom(have, templateID))
	return names
}

func launchesFrom(group *resource.Group, templateID string) bool {
	return group.TemplateID == templateID && group.TemplateVersion == resource.LatestVersion
}

func sameMix(have, want *resource.MixedPolicy) bool {
	if have == nil || want == nil {
		return have == want
	}
	// The order of the types is their priority.
	return slices.Equal(have.InstanceTypes, want.InstanceTypes) &&
		(want.Distribution == nil || have.Distribution != nil && *have.Distribution == *want.Distribution)
}

// processChanges leaves alone the processes that the spec has no switch for.
func processChanges(have, want []string) (suspend, resume []string) {
	for _, name := range slices.Sorted(maps.Keys(processes(infrav1.Processes{}))) {
		switch is, should := slices.Contains(have, name), slices.Contains(want, name); {
		case should && !is:
			suspend = append(suspend, name)
		case is && !should:
			resume = append(resume, name)
		}
	}
	return suspend, resume
}
