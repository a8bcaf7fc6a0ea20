// Package rollout decides which of an app's pools may take a new pod template now.
// It has no client and no clock, and remembers nothing: a rollout's whole state is
// the stamps on its workloads.
package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Annotations on an app.
const (
	WavesAnnotation       = stagingPrefix + "waves"
	MaxInFlightAnnotation = stagingPrefix + "max-in-flight"
	MaxFailedAnnotation   = stagingPrefix + "max-failed"
	TimeoutAnnotation     = stagingPrefix + "timeout"
	SoakAnnotation        = stagingPrefix + "soak"
	HoldAfterAnnotation   = stagingPrefix + "hold-after"
	RollbackAnnotation    = "quintet.dev/rollback-to"
)

// HoldAnnotation, set to "true" on a pool, asks that it keeps its pod templates.
const HoldAnnotation = stagingPrefix + "hold"

const (
	stagingPrefix  = "quintet.dev/rollout-"
	defaultTimeout = 10 * time.Minute
)

// Policy is what an app's annotations ask for. The zero value updates all pools at once.
type Policy struct {
	// Staged is set if there is any annotation but [RollbackAnnotation].
	Staged bool
	// RollbackTo names the revision that is the target in place of the spec's template.
	RollbackTo string

	waves                  []labels.Selector
	maxInFlight, maxFailed share
	timeout, soak          time.Duration
	holdAfter              int
}

// share is a number of pools, or a percentage of them.
type share struct {
	n       int
	percent bool
}

func (s share) of(pools int) int {
	if s.percent {
		return pools * s.n / 100
	}
	return s.n
}

var readers = map[string]func(p *Policy, value string) error{
	WavesAnnotation:       func(p *Policy, v string) (err error) { p.waves, err = readWaves(v); return },
	MaxInFlightAnnotation: func(p *Policy, v string) (err error) { p.maxInFlight, err = readShare(v, 1); return },
	MaxFailedAnnotation:   func(p *Policy, v string) (err error) { p.maxFailed, err = readShare(v, 0); return },
	TimeoutAnnotation:     func(p *Policy, v string) (err error) { p.timeout, err = readDuration(v, time.Second); return },
	SoakAnnotation:        func(p *Policy, v string) (err error) { p.soak, err = readDuration(v, 0); return },
	HoldAfterAnnotation: func(p *Policy, v string) (err error) {
		if p.holdAfter, err = strconv.Atoi(v); err != nil || p.holdAfter < 1 {
			return errors.New("give the number of a wave, from 1")
		}
		return nil
	},
	RollbackAnnotation: func(p *Policy, v string) error {
		if p.RollbackTo = v; len(validation.IsDNS1123Subdomain(v)) > 0 {
			return errors.New("give the name of one of the app's ControllerRevisions")
		}
		return nil
	},
}

// Parse reads an app's annotations. A misspelt one is an error too: going on without
// it could send a change to every pool at once.
func Parse(annotations map[string]string) (Policy, field.ErrorList) {
	p := Policy{maxInFlight: share{100, true}, timeout: defaultTimeout}
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value, staging := annotations[key], strings.HasPrefix(key, stagingPrefix)
		p.Staged = p.Staged || staging
		switch read, known := readers[key]; {
		case known:
			if err := read(&p, strings.TrimSpace(value)); err != nil {
				errs = append(errs, invalid(key, value, err.Error()))
			}
		case key == HoldAnnotation:
			errs = append(errs, invalid(key, value, "this one is for NodePools; to stop an app's rollout, set "+HoldAfterAnnotation+" or quintet.dev/paused"))
		case staging:
			errs = append(errs, invalid(key, value, "there is no such annotation; choose from "+strings.Join(slices.Sorted(maps.Keys(readers)), ", ")))
		}
	}
	return p, errs
}

func invalid(key, value, cure string) *field.Error {
	return field.Invalid(field.NewPath("metadata", "annotations").Key(key), value, cure)
}

func readWaves(value string) ([]labels.Selector, error) {
	var waves []labels.Selector
	for i, text := range strings.Split(value, ";") {
		selector, err := labels.Parse(text)
		if err == nil && selector.Empty() {
			err = errors.New("it is empty")
		}
		if err != nil {
			return nil, fmt.Errorf(`wave %d: %w; give label selectors separated by ";", such as "ring=canary; region in (north,east)"`, i+1, err)
		}
		waves = append(waves, selector)
	}
	return waves, nil
}

func readShare(value string, least int) (share, error) {
	digits, percent := strings.CutSuffix(value, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < least || percent && n > 100 {
		return share{}, fmt.Errorf("give a whole number of pools from %d, or a percentage from %[1]d%% to 100%%", least)
	}
	return share{n, percent}, nil
}

func readDuration(value string, least time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < least {
		return 0, fmt.Errorf("give a duration of at least %s, such as 90s, 10m or 2h", least)
	}
	return d, nil
}

// Validate returns the errors in the annotations that a request adds or changes, so
// that an app which was stored with a bad one stays editable.
func Validate(before, after map[string]string) field.ErrorList {
	_, errs := Parse(changed(before, after))
	return errs
}

// ValidatePool is [Validate] for a pool's annotations.
func ValidatePool(before, after map[string]string) field.ErrorList {
	var errs field.ErrorList
	edits := changed(before, after)
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		switch value := edits[key]; {
		case key == HoldAnnotation && value != "true" && value != "false":
			errs = append(errs, invalid(key, value, `give "true" or "false"`))
		case key != HoldAnnotation && (strings.HasPrefix(key, stagingPrefix) || key == RollbackAnnotation):
			errs = append(errs, invalid(key, value, "a pool takes only "+HoldAnnotation+"; the others go on the app"))
		}
	}
	return errs
}

func changed(before, after map[string]string) map[string]string {
	edits := maps.Clone(after)
	maps.DeleteFunc(edits, func(key, value string) bool {
		old, ok := before[key]
		return ok && old == value
	})
	return edits
}

// CheckRollback returns an error if RollbackTo is set and is none of the app's revisions.
func (p Policy) CheckRollback(revisions []string) *field.Error {
	switch {
	case p.RollbackTo == "" || slices.Contains(revisions, p.RollbackTo):
		return nil
	case len(revisions) == 0:
		return invalid(RollbackAnnotation, p.RollbackTo, "the app has no revision yet; remove the annotation")
	}
	return invalid(RollbackAnnotation, p.RollbackTo, "the app has no such revision; choose from "+strings.Join(revisions, ", "))
}

// Wave returns the wave, from 1, of a pool with these labels. A rollback has only one.
func (p Policy) Wave(pool labels.Set) int {
	if p.RollbackTo != "" {
		return 1
	}
	for i, selector := range p.waves {
		if selector.Matches(pool) {
			return i + 1
		}
	}
	return len(p.waves) + 1
}

// Warnings names the waves that get none of the app's pools, which have these labels.
func (p Policy) Warnings(pools []labels.Set) []string {
	if p.RollbackTo != "" {
		return nil
	}
	var warnings []string
	for i, selector := range p.waves {
		if !slices.ContainsFunc(pools, func(pool labels.Set) bool { return p.Wave(pool) == i+1 }) {
			warnings = append(warnings, fmt.Sprintf("annotation %s: wave %d (%s) has no pool; waves select on a pool's "+
				"metadata.labels, and a pool is in the first that matches", WavesAnnotation, i+1, selector))
		}
	}
	return warnings
}

// holds reports whether the app's hold keeps a wave shut.
func (p Policy) holds(wave int) bool { return p.holdAfter > 0 && wave > p.holdAfter }
