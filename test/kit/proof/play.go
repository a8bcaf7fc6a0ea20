package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	poll          = 100 * time.Millisecond
	cleanPatience = 2 * time.Minute
	// busyFactor is how many times its patience a run waits for a service that goes on writing.
	busyFactor = 4
	// stillness is how long a state must last to be recorded as the right one.
	stillness = 2 * time.Second
	// afterglow is how long the service must have been quiet in a state that is right.
	afterglow = 300 * time.Millisecond
)

func decode(text string) ([]object, error) {
	var objects []object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var o object
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if o != nil {
			objects = append(objects, o)
		}
	}
}

// do carries out a step, and waits for nothing.
func (r *Run) do(step Step) error {
	objects, err := decode(r.fill.Replace(step.manifests))
	if err != nil {
		return err
	}
	for _, o := range objects {
		r.applied = slices.DeleteFunc(r.applied, func(earlier object) bool { return title(earlier) == title(o) })
		if step.delete {
			err = client.IgnoreNotFound(r.Client.Delete(r.ctx, o))
		} else {
			err = r.apply(o)
		}
		if err != nil {
			return errors.Join(err, r.trouble())
		}
	}
	return nil
}

func (r *Run) apply(o object) error {
	if err := unstructured.SetNestedField(o.Object, r.shard, "metadata", "labels", r.bench.ShardLabel); err != nil {
		return err
	}
	encoded, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	r.applied = append(r.applied, o)
	return r.bench.Sandbox.ApplyYAML(r.ctx, string(encoded))
}

// await calls check until it succeeds, and returns its last error once patience is out.
// Patience starts anew at each write, since an update of many steps whose every event is
// late takes minutes, and longer on a busy machine.
func (r *Run) await(patience time.Duration, check func(context.Context) error) error {
	for start := time.Now(); ; {
		err := check(r.ctx)
		if trouble := r.trouble(); trouble != nil {
			return trouble
		}
		if waited := time.Since(start); err == nil || min(waited, r.quietFor()) > patience || waited > busyFactor*patience {
			return err
		}
		_ = sleep(r.ctx, poll)
	}
}

// reach waits for the state to be want, apart from the ignored lines.
func (r *Run) reach(want snapshot, ignored ...*regexp.Regexp) error {
	patience := r.bench.Patience + r.extraPatience
	lastLook := time.Now().Add(busyFactor*patience - time.Second)
	want = snapshot{want.cluster.without(ignored), want.outside.without(ignored)}
	var compared string
	var mismatch error
	return r.await(patience, func(ctx context.Context) error {
		// Comparing is the costly part, so it waits for a pause, or for the last look.
		if r.quietFor() < poll && time.Now().Before(lastLook) {
			return errors.New("the service goes on writing")
		}
		objects, err := r.objects(ctx)
		if err != nil {
			return err
		}
		if now := versions(objects); now != compared {
			compared, mismatch = now, want.cluster.differs(r.clusterState(objects).without(ignored))
		}
		if mismatch != nil {
			return mismatch
		}
		if r.quietFor() < afterglow {
			return errors.New("the state is right, but the service goes on writing")
		}
		outside, err := r.outsideState(ctx)
		if err != nil {
			return err
		}
		return want.outside.differs(outside.without(ignored))
	})
}

// enter begins the i-th step.
func (r *Run) enter(i int) error {
	r.mu.Lock()
	r.step = i
	r.mu.Unlock()
	return r.do(r.bench.scenario.Steps[i])
}

// play does the steps in [from, to), each until the state is the clean run's.
func (r *Run) play(from, to int) error {
	for i := from; i < to; i++ {
		err := r.enter(i)
		if err == nil {
			err = r.reach(r.bench.states[i])
		}
		if err != nil {
			return fmt.Errorf("after step %d: %w", i+1, err)
		}
	}
	return nil
}

// playAll starts the service, and plays the whole scenario.
func (r *Run) playAll(args ...string) error {
	if err := r.start(args...); err != nil {
		return err
	}
	return r.play(0, len(r.bench.scenario.Steps))
}

// record plays the scenario with no fault, and keeps what the other runs are held to.
func (r *Run) record() error {
	b := r.bench
	if err := r.start(); err != nil {
		return err
	}
	given := map[string]bool{}
	for i, step := range b.scenario.Steps {
		if err := r.enter(i); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
		settled, objects, err := r.settle(step)
		if err != nil {
			return fmt.Errorf("step %d does not settle: %w", i+1, err)
		}
		b.states = append(b.states, settled)
		for _, o := range objects {
			if i < b.first {
				given[title(o)] = true
			} else if i == b.first && !given[title(o)] && len(ownedFields(o, b.Service)) > 0 && !r.isApplied(o) {
				b.children = append(b.children, r.scrub(title(o)))
			}
		}
	}
	slices.Sort(b.children)
	for _, c := range r.history() {
		b.calls = append(b.calls, recordedCall{name: r.scrub(c.String()), outside: c.system != kubernetes, step: c.step, number: c.number})
	}
	if len(b.writes()) == 0 {
		return errors.New("the service wrote nothing, so the scenario proves nothing")
	}
	return nil
}

func (r *Run) isApplied(o object) bool {
	return slices.ContainsFunc(r.applied, func(applied object) bool { return title(applied) == title(o) })
}

// settle waits until the objects are Ready, the step's expectations are met, and nothing moves.
func (r *Run) settle(step Step) (last snapshot, objects []object, err error) {
	expect := slices.Clone(step.expect)
	for _, o := range r.applied {
		if !step.midway && slices.Contains(r.bench.Ready, o.GetKind()) {
			expect = append(expect, "^"+regexp.QuoteMeta(r.scrub(title(o))+" status.conditions[Ready].status=True"))
		}
	}
	since := time.Now()
	err = r.await(cleanPatience, func(ctx context.Context) (err error) {
		if objects, err = r.objects(ctx); err != nil {
			return err
		}
		now := snapshot{cluster: r.clusterState(objects)}
		if now.outside, err = r.outsideState(ctx); err != nil {
			return err
		}
		moved := last.all().differs(now.all())
		if last = now; moved != nil {
			since = time.Now()
		}
		if err := errors.Join(inMotion(objects, r.bench.kinds), now.all().meets(expect)); err != nil {
			return errors.Join(err, errors.New(strings.Join(now.all().about(`\[Ready\]\.message=.`), "\n")))
		}
		if min(time.Since(since), r.quietFor()) < stillness {
			return errors.Join(errors.New("the state goes on changing, or the service goes on writing"), moved)
		}
		return nil
	})
	return last, objects, err
}

// about returns the lines that match a pattern.
func (s state) about(pattern string) []string {
	matches := compile(pattern)[0].MatchString
	return slices.DeleteFunc(slices.Clone(s), func(line string) bool { return !matches(line) })
}
