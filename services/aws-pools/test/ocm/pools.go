package ocm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DefaultVersion is that of a pool that asks for none.
const DefaultVersion = "4.18.3"

// Spec is what a request may say of a pool.
type Spec struct {
	Kind        string `json:"kind"`
	ID          string `json:"id"`
	Replicas    *int   `json:"replicas,omitempty"`
	Autoscaling *struct {
		Min int `json:"min_replica"`
		Max int `json:"max_replica"`
	} `json:"autoscaling,omitempty"`
	AutoRepair bool              `json:"auto_repair"`
	Zone       string            `json:"availability_zone"`
	Subnet     string            `json:"subnet"`
	Labels     map[string]string `json:"labels,omitempty"`
	Taints     []struct {
		Key    string `json:"key"`
		Value  string `json:"value"`
		Effect string `json:"effect"`
	} `json:"taints,omitempty"`
	TuningConfigs []string `json:"tuning_configs,omitempty"`
	ImageType     string   `json:"image_type"`
	Version       struct {
		ID string `json:"id"`
	} `json:"version"`
	AWS struct {
		InstanceType   string            `json:"instance_type"`
		Tags           map[string]string `json:"tags,omitempty"`
		SecurityGroups []string          `json:"additional_security_group_ids,omitempty"`
		RootVolume     struct {
			Size int `json:"size"`
		} `json:"root_volume"`
		Reservation struct {
			ID string `json:"id"`
		} `json:"capacity_reservation,omitzero"`
	} `json:"aws_node_pool"`
	Drain struct {
		Value float64 `json:"value"`
		Unit  string  `json:"unit"`
	} `json:"node_drain_grace_period"`
	Rollout struct {
		MaxSurge       string `json:"max_surge"`
		MaxUnavailable string `json:"max_unavailable"`
	} `json:"management_upgrade"`
}

// Pool is a node pool with what OCM does not show of it.
type Pool struct {
	Spec     Spec
	Nodes    []Node
	Policies []Policy
	// Upgraded lists the versions that upgrades have brought.
	Upgraded []string
	Deleting bool

	changed time.Time
}

var (
	poolName  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,13}[a-z0-9])?$`)
	versionID = regexp.MustCompile(`^openshift-v(\d+\.\d+\.\d+(?:-(?:rc|ec)\.\d+)?)(-(?:candidate|fast|eus|nightly))?$`)
	amount    = regexp.MustCompile(`^\d+%?$`)
)

// RawVersion is the pool's version without OCM's prefix and channel group.
func (s Spec) RawVersion() string { return versionID.ReplaceAllString(s.Version.ID, "$1") }

func (s Spec) check() error {
	none := func(text string) bool { return strings.Trim(text, "0%") == "" }
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{s.Kind != "NodePool", "kind must be NodePool"},
		{!poolName.MatchString(s.ID), "id must be a DNS label of at most 15 characters"},
		{(s.Replicas == nil) == (s.Autoscaling == nil), "exactly one of replicas and autoscaling must be set"},
		{s.Replicas != nil && *s.Replicas < 0, "replicas must not be negative"},
		{s.Autoscaling != nil && (s.Autoscaling.Min < 0 || s.Autoscaling.Max < max(s.Autoscaling.Min, 1)), "autoscaling has no size between min_replica and max_replica"},
		{s.AWS.InstanceType == "", "aws_node_pool.instance_type must be set"},
		{s.AWS.RootVolume.Size < 75 || s.AWS.RootVolume.Size > 16384, "aws_node_pool.root_volume.size must be from 75 to 16384"},
		{!versionID.MatchString(s.Version.ID), "version.id is no known version"},
		{s.ImageType != "Default" && s.ImageType != "Windows", "image_type must be Default or Windows"},
		{s.Drain.Unit != "minutes" || s.Drain.Value < 0 || s.Drain.Value > 7*24*60, "node_drain_grace_period must be from 0 to 10080 minutes"},
		{!amount.MatchString(s.Rollout.MaxSurge) || !amount.MatchString(s.Rollout.MaxUnavailable), "management_upgrade takes numbers or percentages"},
		{none(s.Rollout.MaxSurge) && none(s.Rollout.MaxUnavailable), "max_surge and max_unavailable cannot both be zero"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	for _, taint := range s.Taints {
		if taint.Key == "" || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint.Effect) {
			return errors.New("a taint needs a key and a known effect")
		}
	}
	return nil
}

type shownVersion struct {
	ID                string   `json:"id"`
	RawID             string   `json:"raw_id"`
	AvailableUpgrades []string `json:"available_upgrades,omitempty"`
}

type shownPool struct {
	Spec

	Version shownVersion `json:"version"`
	Status  struct {
		CurrentReplicas int    `json:"current_replicas"`
		Message         string `json:"message,omitempty"`
	} `json:"status"`
}

func (c *cluster) show(p *Pool) shownPool {
	raw := p.Spec.RawVersion()
	out := shownPool{Spec: p.Spec, Version: shownVersion{p.Spec.Version.ID, raw, upgradesFrom(raw)}}
	out.Status.CurrentReplicas, out.Status.Message = len(p.Nodes), c.controls.Message
	if !p.Deleting && !p.settled() {
		out.Status.Message = "WaitingForAvailableMachines"
	}
	return out
}

func (s *Server) listPools(r request) reply {
	var items []shownPool
	for _, name := range slices.Sorted(maps.Keys(r.cluster.pools)) {
		items = append(items, r.cluster.show(r.cluster.pools[name]))
	}
	return page(r, s.options.PageSize, items)
}

func getPool(r request, p *Pool) reply { return reply{http.StatusOK, r.cluster.show(p)} }

func (s *Server) createPool(r request) reply {
	spec := Spec{AutoRepair: true, ImageType: "Default", Zone: cmp.Or(s.options.Region, "us-east-1") + "a", Subnet: "subnet-default"}
	spec.Version.ID, spec.AWS.RootVolume.Size, spec.Drain.Unit = "openshift-v"+DefaultVersion, 300, "minutes"
	spec.Rollout.MaxSurge, spec.Rollout.MaxUnavailable = "1", "0"
	if err := decode(r.body, &spec); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	if err := spec.check(); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	if len(spec.AWS.Tags) > 25 {
		return failure(http.StatusBadRequest, "a node pool may have at most 25 tags")
	}
	if r.cluster.pools[spec.ID] != nil {
		return failure(http.StatusConflict, "node pool %s already exists", spec.ID)
	}
	tags := map[string]string{"api.openshift.com/id": r.cluster.id, "api.openshift.com/nodepool-ocm": spec.ID}
	for key, value := range spec.AWS.Tags {
		if _, reserved := tags[key]; reserved {
			return failure(http.StatusBadRequest, "the tag %s is reserved", key)
		}
		tags[key] = value
	}
	spec.AWS.Tags = tags
	pool := &Pool{Spec: spec, changed: time.Now()}
	r.cluster.pools[spec.ID] = pool
	return reply{http.StatusCreated, r.cluster.show(pool)}
}

func patchPool(r request, p *Pool) reply {
	var sent, sentAWS map[string]json.RawMessage
	if err := json.Unmarshal(r.body, &sent); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	_ = json.Unmarshal(sent["aws_node_pool"], &sentAWS) // It may be absent.
	for _, fixed := range []string{"version", "subnet", "availability_zone", "tags", "additional_security_group_ids", "root_volume"} {
		if sent[fixed] != nil || sentAWS[fixed] != nil {
			return failure(http.StatusBadRequest, "attribute %s cannot be updated", fixed)
		}
	}

	// A copy, so that a refused change leaves nothing behind.
	var spec Spec
	stored, _ := json.Marshal(p.Spec)
	_ = json.Unmarshal(stored, &spec)
	if sent["replicas"] != nil || sent["autoscaling"] != nil {
		spec.Replicas, spec.Autoscaling = nil, nil
	}
	if sent["labels"] != nil {
		spec.Labels = nil
	}
	if sent["taints"] != nil {
		spec.Taints = nil
	}
	err := decode(r.body, &spec)
	switch {
	case err != nil:
	case spec.ID != p.Spec.ID:
		err = fmt.Errorf("id must be %s", p.Spec.ID)
	case p.Deleting:
		err = errors.New("the node pool is being deleted")
	default:
		err = spec.check()
	}
	if err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	p.Spec, p.changed = spec, time.Now()
	return getPool(r, p)
}

func deletePool(r request, p *Pool) reply {
	others := slices.ContainsFunc(slices.Collect(maps.Values(r.cluster.pools)), func(o *Pool) bool { return o != p && !o.Deleting })
	if !others {
		return failure(http.StatusBadRequest, "the last node pool of a cluster cannot be deleted")
	}
	if !p.Deleting {
		p.Deleting, p.changed = true, time.Now()
	}
	return reply{status: http.StatusNoContent}
}
