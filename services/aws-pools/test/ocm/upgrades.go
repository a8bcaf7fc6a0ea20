package ocm

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// Policy is a scheduled upgrade. Unlike OCM's, it starts without waiting for NextRun.
type Policy struct {
	Kind         string    `json:"kind"`
	ID           string    `json:"id"`
	NodePoolID   string    `json:"node_pool_id"`
	UpgradeType  string    `json:"upgrade_type"`
	ScheduleType string    `json:"schedule_type"`
	Version      string    `json:"version"`
	NextRun      time.Time `json:"next_run"`
	AllowMinor   bool      `json:"enable_minor_version_upgrades"`
	State        struct {
		Value string `json:"value"`
	} `json:"state"`
}

// upgradesFrom offers the next two patches and the next minor.
func upgradesFrom(raw string) []string {
	v, err := version.ParseSemantic(raw)
	if err != nil {
		return nil
	}
	return []string{v.WithPatch(v.Patch() + 1).String(), v.WithPatch(v.Patch() + 2).String(), fmt.Sprintf("%d.%d.0", v.Major(), v.Minor()+1)}
}

func (s *Server) listPolicies(r request, p *Pool) reply {
	return page(r, s.options.PageSize, p.Policies)
}

func createPolicy(r request, p *Pool) reply {
	var policy Policy
	if err := decode(r.body, &policy); err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	to, err := version.ParseSemantic(policy.Version)
	from, _ := version.ParseSemantic(p.Spec.RawVersion())
	switch {
	case policy.Kind != "NodePoolUpgradePolicy" || policy.NodePoolID != p.Spec.ID || policy.UpgradeType != "NodePool" || policy.ScheduleType != "manual":
		return failure(http.StatusBadRequest, "the policy must be a manual NodePoolUpgradePolicy of type NodePool, for %s", p.Spec.ID)
	case err != nil || from == nil || !to.GreaterThan(from):
		return failure(http.StatusBadRequest, "%s is no upgrade from %s", policy.Version, p.Spec.RawVersion())
	case to.Minor() != from.Minor() && !policy.AllowMinor:
		return failure(http.StatusBadRequest, "a new minor version needs enable_minor_version_upgrades")
	case time.Until(policy.NextRun) < 5*time.Minute:
		return failure(http.StatusBadRequest, "next_run must be at least 5 minutes from now")
	case len(p.Policies) > 0:
		return failure(http.StatusBadRequest, "the node pool already has an upgrade policy")
	}
	policy.ID, policy.State.Value = fmt.Sprint("policy-", time.Now().UnixNano()), "pending"
	p.Policies, p.changed = append(p.Policies, policy), time.Now()
	return reply{http.StatusCreated, policy}
}

func deletePolicy(r request, p *Pool) reply {
	i := slices.IndexFunc(p.Policies, func(policy Policy) bool { return policy.ID == r.PathValue("policy") })
	switch {
	case i < 0:
		return failure(http.StatusNotFound, "the upgrade policy does not exist")
	case p.Policies[i].State.Value == "started":
		return failure(http.StatusBadRequest, "an upgrade that has started cannot be deleted")
	}
	p.Policies = slices.Delete(p.Policies, i, i+1)
	return reply{status: http.StatusNoContent}
}
