package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// sharedWrites is how many writes the apps of one kind have under way at once. Each app has
// one more of its own, so that one whose writes hang stops no other.
const sharedWrites = 16

// verb is what a write does, as the conditions tell them apart.
type verb int

const (
	creating verb = iota
	updating
	deleting
	// pruning deletes a revision.
	pruning
)

// write is one unit of a plan's work.
type write struct {
	verb verb
	// name is its pool's, or its object's if that serves none.
	name string
	// counts is set if an event tells of it.
	counts bool
	do     func(context.Context) (apply.Changes, error)

	changes apply.Changes
	err     error
}

// outcome is what came of carrying out a plan.
type outcome struct {
	// shared has an item for each of the [sharedWrites] that is taken.
	shared chan struct{}
	writes []write
	// unchanged names the writes that turned out not to be needed.
	unchanged sets.Set[string]
}

func (o outcome) count(v verb) int {
	n := 0
	for _, w := range o.writes {
		if w.verb == v && w.counts && w.err == nil && len(w.changes) > 0 {
			n++
		}
	}
	return n
}

func (o outcome) errs() []error {
	var errs []error
	for _, w := range o.writes {
		if w.err != nil {
			errs = append(errs, w.err)
		}
	}
	return errs
}

// failure names the writes of these verbs that failed, with the first cause. A conflict is no failure.
func (o outcome) failure(verbs ...verb) error {
	var failed []write
	for _, w := range o.writes {
		if w.err != nil && !apierrors.IsConflict(w.err) && slices.Contains(verbs, w.verb) {
			failed = append(failed, w)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	problem := &condition.Problem{Reason: "WriteFailed"}
	var names []string
	for _, w := range failed {
		names = append(names, w.name)
		if cause := condition.AsProblem(w.err); cause != nil && cause.Stalled {
			problem.Stalled = true
		}
	}
	first := slices.MinFunc(failed, func(a, b write) int { return cmp.Compare(a.name, b.name) })
	problem.Message = fmt.Sprintf("writing failed for %s: %v", condition.Names(names), first.err)
	return problem
}

// run carries out every write, whatever becomes of the others, and returns them with their results.
func (o *outcome) run(ctx context.Context, writes []write) []write {
	var group sync.WaitGroup
	own := make(chan struct{}, 1)
	for i := range writes {
		slots := own
		select {
		case own <- struct{}{}:
		case o.shared <- struct{}{}:
			slots = o.shared
		}
		group.Go(func() {
			w := &writes[i]
			defer func() {
				// The manager recovers only the pass's own goroutine.
				if cause := recover(); cause != nil {
					w.err = fmt.Errorf("panic: %v", cause)
				}
				<-slots
			}()
			w.changes, w.err = w.do(ctx)
		})
	}
	group.Wait()
	for _, w := range writes {
		if w.err == nil && len(w.changes) == 0 && w.verb == updating {
			o.unchanged.Insert(w.name)
		}
	}
	o.writes = append(o.writes, writes...)
	return writes
}
