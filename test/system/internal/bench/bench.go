// Package bench measures the services beside the operators that they replace.
// docs/benchmarks.md has the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/system/internal/bench/result"
)

// concurrency is the services' default. The floor, the user and a tuned original have it too.
const concurrency = 10

// Options pick the runs.
type Options struct {
	Workloads []string
	Subjects  []result.Subject
	// Scales multiply each workload's full size.
	Scales []float64
	Rounds int
	// Phases, unless 0, ends a run after so many.
	Phases int
	Store  result.Store
	// Again forgets the picked runs first. Otherwise those that are stored are skipped.
	Again bool
	// Profile takes profiles of our services, and stores no figures.
	Profile bool
	// Rest is how long the first round watches a subject that has nothing to do.
	Rest time.Duration
	// Settle limits the wait for silence after a phase, and Timeout the phase.
	Settle, Timeout time.Duration
}

// workload is either a fleet, of which each run has a control plane to itself, or a
// measurement that shares one among its runs.
type workload struct {
	name string
	size int
	// service is the one that it exercises, if not all.
	service string
	fleet   func(size int) fleet

	// programs are those that it needs beside the service's sandbox.
	programs []string
	subjects []result.Subject
	shared   func(context.Context, Options, []result.Key) error
}

var workloads = []workload{
	{name: "edge-apps", size: 1000, service: "edge-apps", fleet: edgeApps},
	{name: "ytsaurus", size: 100, service: "ytsaurus", fleet: ytsaurusClusters},
	{name: "aws-pools", size: 500, service: "aws-pools", fleet: awsPools},
	{name: "workspaces", size: 200, service: "workspace-ops", fleet: workspaces},
	{name: "datasets", size: 1000, service: "dataset-watch", fleet: datasets},
	{name: "idle", size: 20000, subjects: []result.Subject{result.Ours, result.Shipped}, shared: idle},
	{name: "webhook", size: 2000, service: "dataset-watch", subjects: []result.Subject{result.Ours}, shared: podWebhook},
	{name: "mount", size: 256, service: "dataset-watch", programs: []string{"rclone", "fusermount3"}, subjects: []result.Subject{result.Ours}, shared: mountReads},
}

// Workloads returns the names to pick from.
func Workloads() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// Programs returns what the picked workloads run, other than originals.
func (o Options) Programs() ([]string, error) {
	var services, others []string
	for _, w := range workloads {
		if !slices.Contains(o.Workloads, w.name) {
			continue
		}
		if others = append(others, w.programs...); w.service == "" {
			services = append(services, programs.Services...)
		} else {
			services = append(services, w.service)
		}
	}
	names, err := programs.ForSandbox(slices.Compact(slices.Sorted(slices.Values(services))))
	return append(names, others...), err
}

// Validate refuses options before anything is built.
func (o Options) Validate() error {
	for _, name := range o.Workloads {
		if !slices.Contains(Workloads(), name) {
			return fmt.Errorf("--workloads: there is no %q; choose from %s", name, strings.Join(Workloads(), ", "))
		}
	}
	for _, subject := range o.Subjects {
		if !slices.Contains(result.Subjects, subject) {
			return fmt.Errorf("--subjects: there is no %q; choose from %s", subject, result.Subjects)
		}
	}
	if len(o.Scales) == 0 || slices.Min(o.Scales) <= 0 || o.Rounds < 1 || o.Phases < 0 {
		return errors.New("--scales and --runs must be above 0, and --phases not below")
	}
	var errs []error
	for _, original := range originals {
		errs = append(errs, original.validate())
	}
	return errors.Join(errs...)
}

// Run measures what is picked and not yet stored. A run that fails holds up no other.
func Run(ctx context.Context, o Options) error {
	for _, folder := range []string{"floor", "logs", "profiles"} {
		if err := os.MkdirAll(filepath.Join(string(o.Store), folder), 0o755); err != nil {
			return err
		}
	}
	var errs []error
	for _, w := range workloads {
		if !slices.Contains(o.Workloads, w.name) {
			continue
		}
		scales := o.Scales
		if w.fleet == nil {
			scales = []float64{slices.Max(scales)}
		}
		for _, scale := range scales {
			keys, err := o.missing(w, max(2, int(float64(w.size)*scale+0.5)))
			if err == nil && len(keys) > 0 {
				err = w.run(ctx, o, keys)
			}
			if errs = append(errs, err); ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return errors.Join(errs...)
}

// missing returns the runs to make, with the subjects taking turns.
func (o Options) missing(w workload, size int) (keys []result.Key, err error) {
	for round := 1; round <= o.Rounds; round++ {
		for _, subject := range result.Subjects {
			key := result.Key{Workload: w.name, Size: size, Subject: subject, Round: round}
			if !slices.Contains(o.Subjects, subject) || !w.has(subject) {
				continue
			}
			if o.Profile {
				if subject == result.Ours && round == 1 && w.fleet != nil {
					keys = append(keys, key)
				}
				continue
			}
			if o.Again && round == 1 {
				err = errors.Join(err, o.Store.Forget(key))
			}
			if !o.Store.Has(key) {
				keys = append(keys, key)
			}
		}
	}
	return keys, err
}

func (w workload) has(subject result.Subject) bool {
	if w.fleet == nil {
		return slices.Contains(w.subjects, subject)
	}
	return subject == result.Ours || subject == result.Floor || originals[w.service].given()
}

func (w workload) run(ctx context.Context, o Options, keys []result.Key) error {
	if w.fleet == nil {
		log.Printf("%s-%d", w.name, keys[0].Size)
		return w.shared(ctx, o, keys)
	}
	failed := map[result.Subject]bool{}
	var errs []error
	for _, key := range keys {
		if failed[key.Subject] || key.Subject == result.Floor && failed[result.Ours] || ctx.Err() != nil {
			continue
		}
		log.Print(key)
		if err := runFleet(ctx, o, w, key); err != nil {
			log.Printf("%s failed: %v", key, err)
			failed[key.Subject], errs = true, append(errs, fmt.Errorf("%s failed; see above, and the logs in %s", key, o.logs(key)))
		}
	}
	return errors.Join(errs...)
}

func (o Options) logs(key result.Key) string {
	return filepath.Join(string(o.Store), "logs", key.String())
}
