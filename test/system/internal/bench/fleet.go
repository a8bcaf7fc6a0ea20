package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"quintet.dev/test/system/internal/bench/meter"
	"quintet.dev/test/system/internal/bench/result"
)

const oneChange = "One change among many"

// fleet is a workload of many objects.
type fleet struct {
	// outside names the processes that play outside systems.
	outside []string
	// prepare starts the drivers, and makes what the phases build on. It is not timed.
	prepare func(context.Context, *stage) error
	phases  []phase
	// remind, if set, wakes a subject that has fallen silent short of its goals, in any phase but the first.
	remind func(context.Context, *stage) error
}

// phase is what a user does, and what they then wait for.
type phase struct {
	name  string
	act   func(context.Context, *stage) error
	goals []goal
}

// fleetRun is one subject's run of a fleet.
type fleetRun struct {
	*stage
	fleet
	options Options
	key     result.Key
	// floor is set if the subject is the floor, and profiler if profiles are taken.
	floor    *floor
	profiler string
}

func runFleet(ctx context.Context, o Options, w workload, key result.Key) error {
	return onStage(ctx, o, key, func(ctx context.Context, s *stage) error {
		r := &fleetRun{stage: s, fleet: w.fleet(key.Size), options: o, key: key}
		if err := r.start(ctx, w.service); err != nil {
			return err
		}
		// A subject would otherwise retry a dead stand-in until the phase times out.
		go wait.UntilWithContext(ctx, func(context.Context) {
			if err := s.Died(); err != nil {
				s.fail(err)
			}
		}, time.Second)
		if o.Phases > 0 {
			r.phases = r.phases[:min(o.Phases, len(r.phases))]
		}
		run := result.Run{Key: key}
		for i, p := range r.phases {
			measured, err := r.play(ctx, i)
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			run.Phases = append(run.Phases, measured)
		}
		if o.Profile {
			return nil
		}
		if key.Round == 1 && r.floor == nil && o.Rest > 0 {
			rest, _, err := r.measure(ctx, fmt.Sprintf("At rest for %.0f s", o.Rest.Seconds()), func(*result.Phase) error { return pause(ctx, o.Rest) })
			if err != nil {
				return err
			}
			run.Phases = append(run.Phases, rest)
		}
		return o.Store.Save(run)
	})
}

// start leaves the subject running and silent, with the fleet prepared.
func (r *fleetRun) start(ctx context.Context, service string) error {
	var args []string
	if r.options.Profile {
		port, err := r.Port("profiler")
		if err != nil {
			return err
		}
		r.profiler = "127.0.0.1:" + port
		args = []string{"--profiler-address", r.profiler}
	}
	err := r.setUp(ctx, service, r.key.Subject, args...)
	if err == nil && r.key.Subject == result.Floor {
		r.floor, err = newFloor(ctx, r.stage)
	}
	if err != nil {
		return err
	}
	if err := r.prepare(ctx, r.stage); err != nil {
		return fmt.Errorf("preparing: %w", err)
	}
	if r.floor == nil && !r.settle(ctx, r.options.Timeout) {
		return errors.New("the subject did not fall silent before the first phase")
	}
	return nil
}

func (r *fleetRun) play(ctx context.Context, i int) (result.Phase, error) {
	p := r.phases[i]
	stem := fmt.Sprintf("%s-%d-phase%d", r.key.Workload, r.key.Size, i+1)
	script := scriptFile(filepath.Join(string(r.options.Store), "floor", stem+".json.gz"))
	limited, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	judge, err := r.judge(limited, p.goals)
	if err != nil {
		return result.Phase{}, err
	}
	replay, finishProfile := func(context.Context) error { return nil }, func() error { return nil }
	if r.floor != nil {
		if replay, err = r.floor.load(script); err != nil {
			return result.Phase{}, err
		}
	}
	if r.profiler != "" {
		finishProfile = meter.Profile(ctx, r.profiler, filepath.Join(string(r.options.Store), "profiles", stem))
	}

	measured, requests, err := r.measure(ctx, p.name, func(measured *result.Phase) error {
		start := time.Now()
		if err := p.act(limited, r.stage); err != nil {
			return err
		}
		if err := replay(limited); err != nil {
			return err
		}
		written := time.Now()
		if r.remind != nil && r.floor == nil && i > 0 && r.settle(limited, r.options.Timeout) && len(judge.met) == 0 {
			if err := r.remind(limited, r.stage); err != nil {
				return err
			}
		}
		end, err := judge.await(limited)
		if err != nil {
			return err
		}
		if r.floor == nil {
			measured.Busy = !r.settle(ctx, r.options.Settle)
		} else if written.After(end) {
			end = written
		}
		measured.Figures[result.Seconds] = end.Sub(start).Seconds()
		return nil
	})
	if err := errors.Join(err, finishProfile()); err != nil {
		return measured, err
	}
	if r.key.Subject == result.Ours && r.key.Round == 1 && !r.options.Profile {
		err = r.record(ctx, script, requests)
	}
	return measured, err
}

// measure returns what was spent while work ran, and the subject's requests.
func (r *fleetRun) measure(ctx context.Context, name string, work func(*result.Phase) error) (result.Phase, []meter.Request, error) {
	measured := result.Phase{Name: name, Figures: map[result.Figure]float64{}}
	groups := map[result.Figure][]string{result.CPU: r.subject, result.ServerCPU: {"kube-apiserver"}, result.OutsideCPU: r.outside}
	maps.DeleteFunc(groups, func(_ result.Figure, processes []string) bool { return len(processes) == 0 })
	read := func(sign float64) error {
		for figure, processes := range groups {
			usage, err := r.usage(processes...)
			if err != nil {
				return err
			}
			if measured.Figures[figure] += sign * usage.CPU; figure == result.CPU {
				measured.Figures[result.Peak] = usage.PeakMiB
			}
		}
		return nil
	}
	r.calls.Next()
	_, err := r.audit.Next()
	if err := errors.Join(err, read(-1)); err != nil {
		return measured, nil, err
	}
	if err := errors.Join(work(&measured), read(1), context.Cause(ctx)); err != nil {
		return measured, nil, err
	}
	calls, callSorts := r.calls.Next()
	requests, err := r.audit.Next()
	reads, writes, sorts := meter.Count(requests)
	maps.Copy(sorts, callSorts)
	measured.Figures[result.Reads], measured.Figures[result.Writes], measured.Sorts = float64(reads), float64(writes), sorts
	if len(r.outside) > 0 {
		measured.Figures[result.Calls] = float64(calls)
	}
	line := ""
	for _, figure := range slices.Sorted(maps.Keys(measured.Figures)) {
		line += fmt.Sprintf("; %s %.5g", figure, measured.Figures[figure])
	}
	log.Printf("  %s%s", name, line)
	return measured, requests, err
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
