package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/system/internal/bench/result"
)

// idle starts each subject with nothing to do, on one control plane: empty, and then full
// of others' objects.
func idle(ctx context.Context, o Options, keys []result.Key) error {
	return onStage(ctx, o, keys[0], func(ctx context.Context, s *stage) error {
		if err := s.Surround(ctx, programs.Services...); err != nil {
			return err
		}
		alone := map[result.Key][]result.Phase{}
		err := s.idleRuns(ctx, keys, "alone", func(key result.Key, phases []result.Phase) error {
			alone[key] = phases
			return nil
		})
		if err == nil {
			err = s.fill(ctx, keys[0].Size)
		}
		if err != nil {
			return err
		}
		return s.idleRuns(ctx, keys, "beside others' objects", func(key result.Key, phases []result.Phase) error {
			phases = append(alone[key], phases...)
			slices.SortFunc(phases, func(a, b result.Phase) int { return strings.Compare(a.Name, b.Name) })
			return o.Store.Save(result.Run{Key: key, Phases: phases})
		})
	})
}

// idleRuns takes one subject's runs together, as ours and an original's CRDs have the same names.
func (s *stage) idleRuns(ctx context.Context, keys []result.Key, where string, keep func(result.Key, []result.Phase) error) error {
	for _, subject := range result.Subjects {
		own := slices.DeleteFunc(slices.Clone(keys), func(key result.Key) bool { return key.Subject != subject })
		services := slices.DeleteFunc(slices.Clone(programs.Services), func(name string) bool { return subject != result.Ours && !originals[name].given() })
		if len(own) == 0 || len(services) == 0 {
			continue
		}
		starters := make([]starter, len(services))
		for i, service := range services {
			var err error
			if starters[i], err = s.install(ctx, service, subject); err != nil {
				return err
			}
		}
		for _, key := range own {
			processes := make([][]string, len(services))
			if err := each(ctx, len(services), func(ctx context.Context, i int) (err error) {
				processes[i], err = starters[i](ctx)
				return err
			}); err != nil {
				return err
			}
			if err := s.awaitIdle(ctx, append(slices.Concat(processes...), "kube-apiserver")); err != nil {
				return err
			}
			var phases []result.Phase
			for i, service := range services {
				usage, err := s.usage(processes[i]...)
				for _, name := range processes[i] {
					err = errors.Join(err, s.Kill(name))
				}
				if err != nil {
					return err
				}
				phases = append(phases, result.Phase{Name: service + ", " + where, Figures: map[result.Figure]float64{result.CPU: usage.CPU, result.Peak: usage.PeakMiB}})
			}
			if err := keep(key, phases); err != nil {
				return err
			}
		}
		if err := s.removeWebhooks(ctx); err != nil {
			return err
		}
	}
	return nil
}

// awaitIdle waits until processes stop computing. Filling a cache makes no new request.
func (s *stage) awaitIdle(ctx context.Context, processes []string) error {
	const idleCPU, tries = 0.25, 90
	last := -1.0
	for range tries {
		usage, err := s.usage(processes...)
		if err != nil || usage.CPU-last < idleCPU {
			return err
		}
		last = usage.CPU
		if err := pause(ctx, 2*time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s did not become idle", strings.Join(processes, ", "))
}

// fill makes n each of pods, Secrets and ConfigMaps.
func (s *stage) fill(ctx context.Context, n int) error {
	const namespaces = 20
	if err := each(ctx, namespaces, func(ctx context.Context, i int) error { return s.namespace(ctx, fmt.Sprint("other-", i)) }); err != nil {
		return err
	}
	content := strings.Repeat("x", 1<<10)
	return each(ctx, n, func(ctx context.Context, i int) error {
		meta := named(fmt.Sprint("other-", i%namespaces), fmt.Sprint("other-", i))
		return errors.Join(
			s.client.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: oldImage}}}}),
			s.client.Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"value": content}}),
			s.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"value": content}}))
	})
}
