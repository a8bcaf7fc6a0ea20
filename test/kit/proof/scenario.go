// Package proof shows that a controller reaches the same state whatever goes wrong on
// the way. It runs the service's real binary behind proxies to the API server and to
// outside systems, once cleanly and then once for each fault. docs/proof.md is its manual.
package proof

import (
	"context"
	"net/http"
	"time"

	"quintet.dev/test/kit"
)

// Subject is a service under proof.
type Subject struct {
	// Sandbox has the service's CRDs and account. If it runs the service, that process is
	// left with only the webhooks to serve.
	Sandbox *kit.Sandbox
	Service string
	// Program replaces the sandbox's binary for the service.
	Program string
	// Args are added to every run's. Shorten polling intervals here.
	Args []string
	// ShardLabel is what --watch-filter selects by, if not quintet.dev/shard.
	ShardLabel string
	// Ready lists the kinds that must become Ready after a step. The status of these, and of
	// the other kinds in their API group, is part of the state.
	Ready []string
	// Systems are what it talks to outside Kubernetes.
	Systems []System
	// Volatile are patterns for what rightly differs between runs, such as tokens. Each match
	// in a line of the state, or its first group if it has one, counts as "*".
	Volatile []string
	// Patience is how long after its last write a run may take to reach a state, and a quarter
	// of how long it may take in all. It defaults to two minutes.
	Patience time.Duration
	// Deadline is how long an outside call may hang. It defaults to a minute.
	Deadline time.Duration
}

// System is an outside system. A run puts a proxy's address in place of URL wherever that
// stands in the service's arguments, its environment or a manifest.
type System struct {
	Name, URL string
	// Describe names a request's operation, and says whether it changes anything. By default
	// that is its method and path, and every method but GET and HEAD writes. The name of an
	// operation that destroys something must start with "delete", in any case.
	Describe func(request *http.Request, body []byte) (operation string, write bool)
	// State reads what the system holds of a run, by name. Values are compared as JSON.
	State func(ctx context.Context, run *Run) (map[string]any, error)
}

// Scenario is a short life of some objects.
//
// In its manifests, ${RUN} stands for a prefix that is the run's own. Every namespace, every
// cluster-scoped object and every outside name must have it, since runs share one sandbox.
//
// The state is a list of lines, "KIND NAMESPACE/NAME PATH=VALUE", with ${RUN} left in place.
// The patterns below are regular expressions over such lines.
type Scenario struct {
	Name string
	// Steps start with an Apply. The check for stale reads needs the last to be a Delete.
	Steps []Step
	// Spacing is for a long scenario. If it is set, the checks that strike at every write share
	// the writes among that many runs: each run is struck at every Spacing-th write, not at one.
	Spacing int
	// Invariants must hold after every write of every run.
	Invariants []func(ctx context.Context, run *Run) error
	// History matches what may remember earlier specs: revisions, kept data.
	History []string
	// Kept matches "KIND NAMESPACE/NAME PATH" for the children's fields that stay as a person
	// has edited them, and "KIND NAMESPACE/NAME deleted" for children that stay deleted.
	Kept []string
	// Consequential matches, in the same form, the edits and deletions that rightly change
	// more than the child, so that no recorded state applies. Test those on their own.
	Consequential []string
	// Tamper has changes to outside systems, by name, that must be put right.
	Tamper map[string]func(ctx context.Context, run *Run) error
}

// Step is one thing that a user does.
type Step struct {
	manifests string
	delete    bool
	midway    bool
	given     bool
	expect    []string
}

// Apply makes or changes the objects in a YAML stream.
//
// The clean run waits for each pattern of expect to match a line of the state, or to match
// none if it starts with "!". So say there what shows that the step has had its effect.
func Apply(manifests string, expect ...string) Step {
	return Step{manifests: manifests, expect: expect}
}

// Delete deletes the objects in a YAML stream, of which only the kinds and names count.
func Delete(manifests string, expect ...string) Step {
	return Step{manifests: manifests, delete: true, expect: expect}
}

// Given marks a leading step that only sets the stage, since another scenario proves it. Its
// calls and what it makes are no fault points.
func (s Step) Given() Step {
	s.given = true
	return s
}

// Midway marks a step whose outcome rests on the steps before it, such as a halted rollout or
// a rollback. Its objects need not become Ready, and no check creates them directly in that form.
func (s Step) Midway() Step {
	s.midway = true
	return s
}
