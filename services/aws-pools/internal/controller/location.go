package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// locationAnnotation holds a location as JSON. It is stored before anything is made,
// so that the pool can be deleted once its cluster is gone.
const locationAnnotation = "quintet.dev/aws-location"

const reasonLocationChanged = "LocationChanged"

// location is where a pool's resources are, and how to reach them.
type location struct {
	place

	Identity *capa.IdentityRef `json:"identityRef,omitempty"`
}

// place is what, with a name, picks out a group and a template.
type place struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	// Cluster is the name in the ownership tag.
	Cluster string `json:"cluster"`
}

func (p place) String() string {
	return fmt.Sprintf("region %s of account %s for cluster %s", p.Region, p.Account, p.Cluster)
}

// recordedLocation takes a damaged record for none.
func recordedLocation(pool *infrav1.AWSMachinePool) (at location, ok bool) {
	err := json.Unmarshal([]byte(pool.Annotations[locationAnnotation]), &at)
	return at, err == nil && at.Account != "" && at.Region != "" && at.Cluster != ""
}

func (p *pass) connect(ctx context.Context, parent plan.Parent) (location, error) {
	return p.open(ctx, parent.Spec.IdentityRef, parent.Spec.Region, parent.TagName())
}

// open sets the pass's session, if that leads to where the pool's resources were made.
func (p *pass) open(ctx context.Context, ref *capa.IdentityRef, region, cluster string) (location, error) {
	at := location{place: place{Region: region, Cluster: cluster}, Identity: ref}
	chain, err := p.identities.Resolve(ctx, ref, p.pool.Namespace)
	if err != nil {
		return at, err
	}
	session, err := p.sessions.Get(ctx, chain, region)
	if err != nil {
		return at, err
	}
	if at.Account, err = session.Account(ctx); err != nil {
		return at, err
	}
	if before, ok := recordedLocation(p.pool); ok && before.place != at.place {
		return at, condition.Invalid(reasonLocationChanged,
			"the pool was made in %s, but now leads to %s; restore the cluster's region and identity, or remove the annotation %s to abandon what was made",
			before.place, at.place, locationAnnotation)
	}
	p.aws = session
	return at, nil
}

// rivals returns the other pools that have claimed this pool's name in the same place.
// AWS names know no namespaces. It reads past the cache, which may lag or lack namespaces.
func (p *pass) rivals(ctx context.Context, at place) ([]infrav1.AWSMachinePool, error) {
	var namesakes infrav1.AWSMachinePoolList
	if err := p.live.List(ctx, &namesakes, client.MatchingFields{"metadata.name": p.pool.Name}); err != nil {
		return nil, fmt.Errorf("listing the pools named %s: %w", p.pool.Name, err)
	}
	var rivals []infrav1.AWSMachinePool
	for _, other := range namesakes.Items {
		if theirs, ok := recordedLocation(&other); ok && theirs.place == at && other.Namespace != p.pool.Namespace {
			rivals = append(rivals, other)
		}
	}
	return rivals, nil
}

// yielded returns the conflict if an older pool has the same group.
func (p *pass) yielded(rivals []infrav1.AWSMachinePool) error {
	for _, other := range rivals {
		if cmp.Or(other.CreationTimestamp.Compare(p.pool.CreationTimestamp.Time), cmp.Compare(other.Namespace, p.pool.Namespace)) < 0 {
			return condition.Invalid("NameTaken",
				"the older pool %s/%s has the Auto Scaling group %s; give this pool another name", other.Namespace, other.Name, p.pool.Name)
		}
	}
	return nil
}
