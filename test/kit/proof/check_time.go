package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const watchLag = 1500 * time.Millisecond

// staleReads play the scenario with late watch events, and then delete and re-create its
// objects under the same names.
func staleReads(b *bench) []point {
	isOwn := func(c *call) bool {
		return slices.ContainsFunc(b.groups, func(group string) bool { return strings.HasPrefix(c.request.URL.Path, "/apis/"+group+"/") })
	}
	late := func(name string, share func(*call) float64) point {
		return point{name: name, try: func(r *Run) error {
			r.strike("delayed watch events by up to %s", watchLag)
			return recreate(r, func(c *call) time.Duration { return time.Duration(share(c) * float64(watchLag)) })
		}}
	}
	only := func(own bool) func(*call) float64 {
		return func(c *call) float64 { return map[bool]float64{true: 1}[isOwn(c) == own] }
	}
	return []point{late("children", only(false)), late("parents", only(true)), late("mixed", func(c *call) float64 {
		hash := fnv.New32()
		fmt.Fprint(hash, b.seed, c.resource())
		return float64(hash.Sum32()%101) / 100
	})}
}

func recreate(r *Run, lag func(*call) time.Duration) error {
	b := r.bench
	last := len(b.scenario.Steps) - 1
	if !b.scenario.Steps[last].delete {
		return errors.New("the scenario must end with a Delete")
	}
	r.inject(fault{lag: lag})
	if err := r.start(); err != nil {
		return err
	}
	if err := r.play(0, last); err != nil {
		return err
	}
	before, err := r.objects(r.ctx)
	if err != nil {
		return err
	}
	whole := last - 1
	for whole > 0 && b.scenario.Steps[whole].midway {
		whole--
	}
	again := b.manifestsAfter(whole)

	// Only the deleted objects are awaited, so their children are still on the way out.
	if err := r.enter(last); err != nil {
		return err
	}
	if err := r.await(b.Patience, func(ctx context.Context) error { return r.gone(ctx, b.scenario.Steps[last]) }); err != nil {
		return fmt.Errorf("after the delete: %w", err)
	}
	r.inject(fault{lag: lag, before: func(c *call) int {
		expected := slices.ContainsFunc(b.calls, func(clean recordedCall) bool { return clean.step <= b.first && clean.name == r.scrub(c.String()) })
		if c.destroys() && !expected {
			if uid, wouldDelete := r.victim(c); wouldDelete && !slices.ContainsFunc(before, func(o object) bool { return o.GetUID() == uid }) {
				r.fail(fmt.Errorf("the service deleted something of the new object: %s", c))
			}
		}
		return 0
	}})
	if err := r.do(Apply(again)); err != nil {
		return err
	}
	// The second look comes after the last late event.
	for range 2 {
		if err := errors.Join(r.reach(b.states[whole], compile(b.scenario.History...)...), sleep(r.ctx, watchLag)); err != nil {
			return fmt.Errorf("after re-creating: %w", err)
		}
	}
	return nil
}

// gone returns an error if one of the step's objects exists.
func (r *Run) gone(ctx context.Context, step Step) error {
	objects, err := decode(r.fill.Replace(step.manifests))
	if err != nil {
		return err
	}
	for _, o := range objects {
		if live, err := r.get(ctx, o); err != nil || live != nil {
			return errors.Join(fmt.Errorf("%s does not go", title(o)), err)
		}
	}
	return nil
}

// victim returns the object that a deletion would remove, if it would remove one. What an
// outside system holds has no UID.
func (r *Run) victim(c *call) (types.UID, bool) {
	if c.system != kubernetes {
		return "", true
	}
	admin, err := rest.HTTPClientFor(r.bench.Sandbox.Config)
	if err != nil {
		r.fail(err)
		return "", false
	}
	response, err := admin.Get(r.bench.Sandbox.Config.Host + c.request.URL.Path)
	if err != nil {
		r.fail(err)
		return "", false
	}
	defer response.Body.Close()
	var live metav1.PartialObjectMetadata
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&live) != nil {
		return "", false
	}
	// The body is JSON or protobuf, by the kind. One that cannot be read has no precondition.
	var options metav1.DeleteOptions
	if json.Unmarshal(c.body, &options) != nil {
		_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(c.body, nil, &options)
	}
	if only := options.Preconditions; only != nil {
		return live.UID, (only.UID == nil || *only.UID == live.UID) && (only.ResourceVersion == nil || *only.ResourceVersion == live.ResourceVersion)
	}
	return live.UID, true
}

const (
	resync = "--sync-period=1s"
	// restFor spans at least two resyncs.
	restFor = 3 * time.Second
)

// rests watch for writes after each step, across resyncs and a restart.
func rests(b *bench) []point {
	return []point{{name: "every-step", try: func(r *Run) error {
		r.strike("resynced every second, and restarted")
		if err := r.start(resync); err != nil {
			return err
		}
		for step := range b.scenario.Steps {
			if err := errors.Join(r.play(step, step+1), sleep(r.ctx, stillness)); err != nil {
				return err
			}
			seen := len(r.history())
			if err := errors.Join(sleep(r.ctx, restFor), r.restart(resync)); err != nil {
				return err
			}
			if err := errors.Join(r.awaitCall(func(c call) bool { return c.process == step+2 && c.resource() != "" }), sleep(r.ctx, restFor)); err != nil {
				return err
			}
			for _, c := range r.history()[seen:] {
				if c.write {
					return fmt.Errorf("at rest after step %d, the service wrote: %s", step+1, &c)
				}
			}
		}
		return nil
	}}}
}

func (r *Run) awaitCall(matches func(call) bool) error {
	return r.await(cleanPatience, func(context.Context) error {
		if !slices.ContainsFunc(r.history(), matches) {
			return errors.New("the awaited call did not come")
		}
		return nil
	})
}
