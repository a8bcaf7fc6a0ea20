package cloud

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// BusyInterval is the wait between looks at something that is changing.
	BusyInterval = 5 * time.Second
	// slowPolls is how many polls pass between reads that cost a call for each resource.
	slowPolls = 5
	// patience is how many reads in a row may fail before the pools are woken to say so.
	patience = 3
)

// Poller wakes a pool when AWS no longer has what the pool's last pass read. All the
// pools of one session share its calls.
type Poller struct {
	// tick is the pace for busy pools, and a poll of all pools takes ticksPerPoll of them.
	tick         time.Duration
	ticksPerPoll uint64
	seed         maphash.Seed

	mu        sync.Mutex
	followers map[string]*follower
	// running has the lanes with a read under way.
	running map[lane]bool
}

type follower struct {
	seen map[subject]reading
	busy bool
	wake func()
	// owed has the subjects that fell due while their lane was running.
	owed map[subject]bool
	// failures counts the failed reads in a row of each subject.
	failures map[subject]int
}

// lane is one session's reads of one source. Lanes run apart, so that neither a slow
// account nor many single reads hold up the batches.
type lane struct {
	session *Session
	source  source
}

// NewPoller returns a poller that looks at each pool once in an interval.
func NewPoller(interval time.Duration) *Poller {
	ticks := (interval + BusyInterval - 1) / BusyInterval
	return &Poller{
		tick: interval / ticks, ticksPerPoll: uint64(ticks), seed: maphash.MakeSeed(),
		followers: map[string]*follower{}, running: map[lane]bool{},
	}
}

// Follow replaces what is polled for a pool with the reads of a pass that has ended.
// It calls wake at most once: the pass that this causes calls Follow again.
func (p *Poller) Follow(pool string, reads *Reads, wake func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.followers, pool)
	if len(reads.seen) > 0 {
		p.followers[pool] = &follower{seen: reads.seen, busy: reads.busy, wake: wake, owed: map[subject]bool{}, failures: map[subject]int{}}
	}
}

// Start polls until the context ends.
func (p *Poller) Start(ctx context.Context) error {
	var reads sync.WaitGroup
	defer reads.Wait()
	ticker := time.NewTicker(p.tick)
	defer ticker.Stop()
	for tick := uint64(1); ; tick++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			p.poll(ctx, tick, &reads)
		}
	}
}

// round has the pools that wait for each subject of a lane, as they were before the read began.
type round map[string]map[string]*follower

// poll starts the reads that are due at a tick.
func (p *Poller) poll(ctx context.Context, tick uint64, reads *sync.WaitGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	rounds := map[lane]round{}
	for pool, f := range p.followers {
		for at := range f.seen {
			l := lane{at.session, at.source}
			if !f.owed[at] && !p.due(f, at, tick) {
				continue
			}
			if f.owed[at] = p.running[l]; f.owed[at] {
				continue
			}
			if rounds[l] == nil {
				rounds[l] = round{}
			}
			if rounds[l][at.name] == nil {
				rounds[l][at.name] = map[string]*follower{}
			}
			rounds[l][at.name][pool] = f
		}
	}
	for l, r := range rounds {
		p.running[l] = true
		l.session.keep()
		reads.Go(func() {
			p.read(ctx, l, r)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.running, l)
		})
	}
}

func (p *Poller) due(f *follower, at subject, tick uint64) bool {
	switch {
	case f.busy && at.source != lookups:
		return true
	case at.source == singles:
		// Each has a tick of its own, so that they do not come in a burst.
		period := slowPolls * p.ticksPerPoll
		return tick%period == maphash.String(p.seed, at.name)%period
	}
	return tick%p.ticksPerPoll == 0
}

func (p *Poller) read(ctx context.Context, l lane, r round) {
	names := slices.Sorted(maps.Keys(r))
	var (
		digests map[string]digest
		err     error
	)
	switch l.source {
	case groups:
		digests, err = digestAll(ctx, names, l.session.describeGroups)
	case templates:
		digests, err = digestAll(ctx, names, l.session.describeTemplates)
	case lookups, singles:
		for _, name := range names {
			at := subject{l.session, l.source, name}
			// Any follower's way to read a subject serves them all.
			sum, err := slices.Collect(maps.Values(r[name]))[0].seen[at].again(ctx)
			logFailure(ctx, l, err)
			p.compare(at, r[name], sum, err)
		}
		return
	}
	logFailure(ctx, l, err)
	for _, name := range names {
		p.compare(subject{l.session, l.source, name}, r[name], digests[name], err)
	}
}

func logFailure(ctx context.Context, l lane, err error) {
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot poll AWS; trying again at the next poll", "region", l.session.region)
	}
}

func (p *Poller) compare(at subject, followers map[string]*follower, sum digest, err error) {
	if throttled(err) {
		// A pass for each pool would only make that worse.
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for pool, f := range followers {
		if p.followers[pool] != f {
			// A later pass has read for itself.
			continue
		}
		if err == nil {
			delete(f.failures, at)
		} else {
			f.failures[at]++
		}
		if err == nil && sum != f.seen[at].digest || f.failures[at] >= patience {
			delete(p.followers, pool)
			f.wake()
		}
	}
}

func throttled(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if ok {
		_, ok = retry.DefaultThrottleErrorCodes[failure.Code]
	}
	return ok
}
