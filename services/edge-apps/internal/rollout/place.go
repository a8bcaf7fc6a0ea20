package rollout

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/condition"
)

// Obstacle is what keeps the wanted pod template from a pool, however long one waits.
type Obstacle string

// The obstacles. Their values are reasons of the Ready condition.
const (
	Halt    Obstacle = reasonHalted
	Hold    Obstacle = reasonHeld
	Offline Obstacle = "PoolOffline"
)

// Place is where a pool stands in a rollout, for people.
type Place struct {
	// Wave counts from 1, and is 0 if the app is not staged. Stage is "wave 2 of 3", or "".
	Wave  int
	Stage string
	// Failure says why the pool counts as failed, if it does.
	Failure string
	// Obstacle is set whether or not the pool needs an update. Cure says how it is lifted.
	Obstacle Obstacle
	Cure     string
}

// Places returns each pool's place in the decision that [Decide] makes of the same input.
func Places(in Input) map[string]Place {
	r := newPass(in)
	places := make(map[string]Place, len(r.members))
	waves := r.waves()
	for _, m := range r.members {
		place := Place{Failure: m.cause}
		if r.Policy.Staged {
			place.Wave, place.Stage = m.wave, fmt.Sprintf("wave %d of %d", m.wave, waves)
		}
		switch {
		case m.Offline && r.Policy.Staged:
			place.Obstacle, place.Cure = Offline, "the pool has no ready node, and catches up when it has one"
		case m.Held && !r.rollingBack():
			place.Obstacle, place.Cure = Hold, "the pool is held; remove its annotation "+HoldAnnotation
		case r.halted:
			place.Obstacle, place.Cure = Halt, "the rollout is halted, as "+r.failures()
		case r.Policy.holds(m.wave):
			place.Obstacle = Hold
			place.Cure = fmt.Sprintf("the rollout is held after wave %d; raise or remove the annotation %s", r.Policy.holdAfter, HoldAfterAnnotation)
		}
		places[m.Name] = place
	}
	return places
}

// newPass classifies the pools, and picks those that start now.
func newPass(in Input) *pass {
	// Stamps are in whole seconds, like Kubernetes' own times.
	in.Now = in.Now.UTC().Truncate(time.Second)
	r := &pass{Input: in}
	r.survey()
	if in.Policy.Staged {
		r.schedule()
	} else {
		r.started = r.in(pending)
	}
	return r
}

func (r *pass) waves() int {
	waves := len(r.Policy.waves)
	if r.rollingBack() {
		waves = 1
	}
	for _, m := range r.members {
		waves = max(waves, m.wave)
	}
	return waves
}

var (
	soFarText = regexp.MustCompile(`^(\d+) of (\d+) pools? done`)
	tallyText = regexp.MustCompile(`(\d+) (done|in flight|failed|pending|offline|held)`)
)

// Reported reads back how many pools an app's conditions say are done. OpenYurt's schemas
// have no field for it.
func Reported(conditions []metav1.Condition) (finished, total int, ok bool) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // it is 0, or the largest int
		return n
	}
	var tally [][]string
	for _, c := range conditions {
		if match := soFarText.FindStringSubmatch(c.Message); c.Type == condition.Ready && match != nil {
			return number(match[1]), number(match[2]), true
		} else if c.Type == Progressing {
			tally = tallyText.FindAllStringSubmatch(c.Message, -1)
		}
	}
	for _, part := range tally {
		if total += number(part[1]); part[2] == "done" {
			finished = number(part[1])
		}
	}
	return finished, total, len(tally) > 0
}
