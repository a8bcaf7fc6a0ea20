package rosa

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
)

// clusterTag is on every instance that OCM launches, with the cluster's ID.
const clusterTag = "api.openshift.com/id"

const readCure = "check that the credentials may manage this cluster"

// observation is a pool in OCM and EC2.
type observation struct {
	plan.Seen

	// instances may include other pools'.
	instances []cloud.TaggedInstance
	// instancesErr stops only the report of instances: OCM needs nothing of EC2.
	instancesErr error
}

func (o observation) providerIDs(pool *infrav1.ROSAMachinePool) ([]string, error) {
	if o.instancesErr != nil {
		return nil, o.instancesErr
	}
	var found []string
	for _, instance := range o.instances {
		if hasAll(instance.Tags, o.NodePool.AWS.Tags) {
			found = append(found, instance.ProviderID)
		}
	}
	return plan.ProviderIDs(pool.Spec.ProviderIDList, found, *o.NodePool)
}

func hasAll(tags, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, ok := tags[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// observe answers from the cluster's survey if that shows nothing to do or to report. A
// survey may be a poll old, so no write ever rests on one.
func (p *pass) observe(ctx context.Context, want plan.Wanted) (observation, error) {
	if condition.IsTrue(p.pool, condition.Ready) {
		s := p.surveys.get(p.surveyKey(), p.Options.PollInterval)
		if seen := s.find(ctx, p.pool.Spec.NodePoolName); atRest(p.pool, want, seen) {
			// All of the cluster's pools then wake together, and share the next survey too.
			p.Scope.WakeAfter(max(time.Until(s.expires), time.Millisecond))
			return seen, nil
		}
	}
	p.Scope.WakeAfter(p.Options.PollInterval)
	return p.read(ctx, want)
}

func atRest(pool *infrav1.ROSAMachinePool, want plan.Wanted, seen observation) bool {
	have := seen.NodePool
	if have == nil || plan.NeedsUpgrades(pool, want, have) {
		return false
	}
	step := plan.Next(pool, want, seen.Seen)
	for key, value := range step.Annotations {
		if pool.Annotations[key] != value {
			return false
		}
	}
	for _, c := range step.Conditions {
		if said := condition.Get(pool, c.Type); said == nil || said.Reason != c.Reason || said.Message != c.Message {
			return false
		}
	}
	ids, err := seen.providerIDs(pool)
	return err == nil && step.Problem == nil && slices.Equal(ids, pool.Spec.ProviderIDList) &&
		pool.Status.Replicas == have.Status.CurrentReplicas && slices.Equal(pool.Status.AvailableUpgrades, have.Version.AvailableUpgrades)
}

// read asks about this pool alone.
func (p *pass) read(ctx context.Context, want plan.Wanted) (seen observation, err error) {
	name := p.pool.Spec.NodePoolName
	if seen.NodePool, err = p.ocm.NodePool(ctx, name); err != nil || seen.NodePool == nil {
		return seen, explain(err, readCure)
	}
	if plan.NeedsUpgrades(p.pool, want, seen.NodePool) {
		if seen.Upgrades, err = p.ocm.Upgrades(ctx, name); err != nil {
			return seen, explain(err, readCure)
		}
		// An upgrade that ended between the two reads would look like one that is yet to be scheduled.
		if seen.NodePool, err = p.ocm.NodePool(ctx, name); err != nil || seen.NodePool == nil {
			return seen, explain(err, readCure)
		}
	}
	if tags := seen.NodePool.AWS.Tags; len(tags) > 0 {
		seen.instances, seen.instancesErr = p.AWS.TaggedInstances(ctx, tags)
	}
	return seen, nil
}

// surveyKey holds both identities, so that no pool sees what another's credentials have read.
type surveyKey struct {
	ocm ocm.Cluster
	aws *cloud.Session
}

func (p *pass) surveyKey() surveyKey { return surveyKey{p.ocm, p.AWS} }

// survey is one look at all the node pools and instances of a cluster.
type survey struct {
	surveyKey

	expires   time.Time
	once      sync.Once
	pools     []ocm.NodePool
	instances []cloud.TaggedInstance
	err       error
}

// find gives no node pool if the survey failed. The pool's own read then says why.
func (s *survey) find(ctx context.Context, name string) (seen observation) {
	s.once.Do(func() {
		if s.pools, s.err = s.ocm.NodePools(ctx); s.err == nil {
			s.instances, s.err = s.aws.TaggedInstances(ctx, map[string]string{clusterTag: s.ocm.ID})
		}
	})
	if i := slices.IndexFunc(s.pools, func(pool ocm.NodePool) bool { return pool.ID == name }); i >= 0 && s.err == nil {
		seen.NodePool, seen.instances = &s.pools[i], s.instances
	}
	return seen
}

type surveys struct {
	mu      sync.Mutex
	current *cache.Expiring
}

func newSurveys() *surveys { return &surveys{current: cache.NewExpiring()} }

func (all *surveys) get(key surveyKey, life time.Duration) *survey {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s, ok := all.current.Get(key); ok && time.Now().Before(s.(*survey).expires) {
		return s.(*survey)
	}
	s := &survey{surveyKey: key, expires: time.Now().Add(life)}
	all.current.Set(key, s, life)
	return s
}

// drop follows a write, or a change that is taken back at once would look done already.
func (all *surveys) drop(key surveyKey) { all.current.Delete(key) }
