package link

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/shared/condition"
)

// LocationAnnotation holds a [Location] as JSON. It is stored before anything is made,
// so that the pool can be deleted once its cluster is gone.
const LocationAnnotation = "quintet.dev/aws-location"

const reasonLocationChanged = "LocationChanged"

// Location is where a pool's resources are, and how to reach them.
type Location struct {
	Place

	Identity *capa.IdentityRef `json:"identityRef,omitempty"`
}

// Place is what, with a name, picks out a pool's resources.
type Place struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	// Cluster is the name in the ownership tag.
	Cluster string `json:"cluster"`
	// EKSCluster is the name in calls to EKS. Only the kinds that make those have it.
	EKSCluster string `json:"eksCluster,omitempty"`
}

func (p Place) String() string {
	text := fmt.Sprintf("region %s of account %s for cluster %s", p.Region, p.Account, p.Cluster)
	if p.EKSCluster != "" && p.EKSCluster != p.Cluster {
		text += " (" + p.EKSCluster + " in EKS)"
	}
	return text
}

// Recorded returns the location that a pool has stored. It takes a damaged record for none.
func Recorded(pool client.Object) (at Location, ok bool) {
	err := json.Unmarshal([]byte(pool.GetAnnotations()[LocationAnnotation]), &at)
	return at, err == nil && at.Account != "" && at.Region != "" && at.Cluster != ""
}

// Record puts the location on the pool. Call it in the patch that adds the finalizer.
func (p *Pass) Record(at Location) {
	record, _ := json.Marshal(at) // Strings always encode.
	annotations := p.pool.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[LocationAnnotation] = string(record)
	p.pool.SetAnnotations(annotations)
}

// Connect sets the pass's session from the parent, if that leads to where the pool's resources were made.
func (p *Pass) Connect(ctx context.Context, parent capa.Parent) (Location, error) {
	at := Location{Place: Place{Region: parent.Spec.Region, Cluster: parent.TagName()}, Identity: parent.Spec.IdentityRef}
	if p.kind.parent == EKSParent {
		at.EKSCluster = parent.Spec.EKSClusterName
	}
	if p.kind.clusterName != nil {
		at.Cluster = parent.Cluster
	}
	return p.open(ctx, at)
}

// open fills in the account.
func (p *Pass) open(ctx context.Context, at Location) (Location, error) {
	session, account, err := p.session(ctx, at, p.pool.GetNamespace())
	if err != nil {
		return at, err
	}
	at.Account = account
	if before, ok := Recorded(p.pool); ok && before.Place != at.Place {
		return at, condition.Invalid(reasonLocationChanged,
			"the pool was made in %s, but now leads to %s; restore the cluster's region and identity, or remove the annotation %s to abandon what was made",
			before.Place, at.Place, LocationAnnotation)
	}
	p.AWS = session
	return at, nil
}

// session returns where a location's identity leads, if the namespace may use it.
func (p *Pass) session(ctx context.Context, at Location, namespace string) (session *cloud.Session, account string, err error) {
	chain, err := p.identities.Resolve(ctx, at.Identity, namespace)
	if err != nil {
		return nil, "", err
	}
	if session, err = p.sessions.Get(ctx, chain, at.Region); err != nil {
		return nil, "", err
	}
	account, err = session.Account(ctx)
	return session, account, err
}

// Locate connects to where the resources of a pool that is being deleted are. It finds
// no place if the parent is gone and the pool has no record. Then we made nothing, but
// Cluster API Provider AWS may have: it adds its finalizer without the record.
func (p *Pass) Locate(ctx context.Context) (at Location, found bool, err error) {
	if p.Cluster != nil {
		parent, err := p.Parent(ctx)
		if err == nil {
			at, err = p.Connect(ctx, parent)
			// The record decides only if the parent has moved elsewhere.
			if problem := condition.AsProblem(err); problem == nil || problem.Reason != reasonLocationChanged {
				return at, true, err
			}
		} else if condition.AsProblem(err) == nil {
			return at, false, err
		}
	}
	if at, found = Recorded(p.pool); !found {
		return Location{}, false, nil
	}
	if at.Identity, err = p.recordedIdentity(ctx, at); err != nil {
		return at, false, err
	}
	at, err = p.open(ctx, at)
	return at, true, err
}

// recordedIdentity returns the identity to check and use. Users can edit the record, so
// naming none must not get round a limit on the controller's own credentials.
func (p *Pass) recordedIdentity(ctx context.Context, recorded Location) (*capa.IdentityRef, error) {
	if recorded.Identity != nil {
		return recorded.Identity, nil
	}
	err := p.Client.Get(ctx, client.ObjectKey{Name: identity.ControllerName}, &capa.AWSClusterControllerIdentity{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return &capa.IdentityRef{Kind: capa.KindControllerIdentity, Name: identity.ControllerName}, err
}

// rivals returns the other pools that have claimed this pool's name in the same place, oldest first.
func (p *Pass) rivals(ctx context.Context, at Location) (rivals []client.Object, err error) {
	var pools []client.Object
	if p.kind.resourceName == nil {
		// AWS names know no namespaces, and the cache may lag or lack some.
		pools, err = p.kind.pools(ctx, p.Live, client.MatchingFields{"metadata.name": p.pool.GetName()})
	} else {
		// The API server cannot select by a name in the spec.
		pools, err = p.kind.pools(ctx, p.Client)
	}
	if err != nil {
		return nil, fmt.Errorf("looking for other pools with the name %s in AWS: %w", p.kind.nameInAWS(p.pool), err)
	}
	name := p.kind.nameInAWS(p.pool)
	for _, other := range pools {
		if client.ObjectKeyFromObject(other) == client.ObjectKeyFromObject(p.pool) || p.kind.nameInAWS(other) != name {
			continue
		}
		theirs, ok := Recorded(other)
		if !ok || theirs.Place != at.Place {
			continue
		}
		if baseless, err := p.baseless(ctx, other, theirs); err != nil {
			return nil, fmt.Errorf("checking the claim of pool %s to the name %s in AWS: %w", client.ObjectKeyFromObject(other), name, err)
		} else if !baseless {
			rivals = append(rivals, other)
		}
	}
	slices.SortFunc(rivals, byAge)
	return rivals, nil
}

// baseless reports whether a rival would take this pool's resources with a record that its
// namespace could not have earned. Users can edit the record, and could otherwise stop
// another tenant's pool, or make its deletion leave everything running.
func (p *Pass) baseless(ctx context.Context, rival client.Object, theirs Location) (_ bool, err error) {
	if _, claimed := Recorded(p.pool); !claimed || rival.GetNamespace() == p.pool.GetNamespace() || byAge(rival, p.pool) > 0 {
		return false, nil
	}
	if theirs.Identity, err = p.recordedIdentity(ctx, theirs); err != nil {
		return false, err
	}
	_, account, err := p.session(ctx, theirs, rival.GetNamespace())
	if condition.AsProblem(err) != nil {
		return true, nil //nolint:nilerr // That the rival may not use the identity is the answer.
	}
	return account != theirs.Account, err
}

func (k *kind) nameInAWS(pool client.Object) string {
	if k.resourceName != nil {
		return k.resourceName(pool)
	}
	return pool.GetName()
}

func byAge(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// Yield returns the conflict if another pool has a better claim to the same resources.
func (p *Pass) Yield(ctx context.Context, at Location) error {
	if err := p.yieldTemplate(ctx); err != nil {
		return err
	}
	rivals, err := p.rivals(ctx, at)
	if err != nil || len(rivals) == 0 || byAge(rivals[0], p.pool) > 0 {
		return err
	}
	return condition.Invalid("NameTaken", "the older pool %s has the name %s in %s; give this pool another name",
		client.ObjectKeyFromObject(rivals[0]), p.kind.nameInAWS(p.pool), at.Place)
}

// Theirs reports whether deleting the pool must leave its resources to another pool.
func (p *Pass) Theirs(ctx context.Context, at Location) (bool, error) {
	rivals, err := p.rivals(ctx, at)
	if err != nil || len(rivals) == 0 {
		return false, err
	}
	_, claimed := Recorded(p.pool)
	return !claimed || byAge(rivals[0], p.pool) < 0, nil
}
