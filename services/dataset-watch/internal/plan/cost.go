package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Cost is what an edit would do to one runtime or, added up, to several.
type Cost struct {
	// StaleIdle FUSE pods are replaced at once, and StaleBusy ones when their nodes are idle.
	StaleIdle, StaleBusy int
	// NewlyReadOnly counts runtimes whose running image is about to get the option ro.
	NewlyReadOnly int
	Workers       int
	Volumes       int
	// VolumeUsers counts the pods that must end before those volumes are made again.
	VolumeUsers int
}

// Add counts the step from one plan to another, both made from seen but for the edit.
// before is nil if the inputs had a problem.
func (c *Cost) Add(seen *Observed, before, after *Plan) {
	if before == nil {
		// With nothing to compare, count what differs from the objects themselves.
		before = seen.asFound(after)
	}
	if live := seen.ownDaemonSet(); live != nil && renderedHash(before.fuse) != renderedHash(after.fuse) {
		busy, pods := seen.busyNodes(), seen.FusePods()
		for _, pod := range pods {
			switch {
			case pod.Annotations[annotationRendered] == renderedHash(after.fuse):
			case busy[pod.Spec.NodeName] && !seen.servesNobody(pod):
				c.StaleBusy++
			default:
				c.StaleIdle++
			}
		}
		if len(pods) > 0 && mountsReadOnly(after.fuse) && !mountsReadOnly(&live.Spec.Template) {
			c.NewlyReadOnly++
		}
	}
	if live := seen.ownWorkers(); live != nil && renderedHash(before.workers) != renderedHash(after.workers) {
		c.Workers += int(live.Status.Replicas)
	}
	if claim := seen.ownClaim(); claim != nil && before.volumeHashes != after.volumeHashes && after.volumeHashes != seen.asFound(after).volumeHashes {
		c.Volumes++
		c.VolumeUsers += len(seen.mounters())
	}
}

// asFound returns as much of a plan as the existing objects record, and takes the rest from fallback.
func (o *Observed) asFound(fallback *Plan) *Plan {
	found := &Plan{volumeHashes: fallback.volumeHashes}
	if live := o.ownDaemonSet(); live != nil {
		found.fuse = &live.Spec.Template
	}
	if live := o.ownWorkers(); live != nil {
		found.workers = &live.Spec.Template
	}
	if live := o.ownVolume(); live != nil {
		found.volumeHashes[0] = recordedOr(live.Annotations[annotationRendered], found.volumeHashes[0])
	}
	if live := o.ownClaim(); live != nil {
		found.volumeHashes[1] = recordedOr(live.Annotations[annotationRendered], found.volumeHashes[1])
	}
	return found
}

func renderedHash(template *corev1.PodTemplateSpec) string {
	if template == nil {
		return ""
	}
	return template.Annotations[annotationRendered]
}

func mountsReadOnly(template *corev1.PodTemplateSpec) bool {
	return slices.ContainsFunc(template.Spec.Containers[0].Env, func(env corev1.EnvVar) bool {
		return env.Name == envMountOptions && slices.Contains(strings.Split(env.Value, ","), "ro")
	})
}

// Warnings says the cost to the person who makes the edit.
func (c *Cost) Warnings() []string {
	var warnings []string
	switch {
	case c.StaleIdle > 0 && c.StaleBusy > 0:
		warnings = append(warnings, fmt.Sprintf("replaces %s now, and %d more as their nodes stop using the dataset", count(c.StaleIdle, "idle FUSE pod"), c.StaleBusy))
	case c.StaleIdle > 0:
		warnings = append(warnings, "replaces "+count(c.StaleIdle, "idle FUSE pod")+" now")
	case c.StaleBusy > 0:
		warnings = append(warnings, "replaces "+count(c.StaleBusy, "FUSE pod")+", each once its node stops using the dataset")
	}
	if c.NewlyReadOnly > 0 {
		warnings = append(warnings, "adds ro to MOUNT_OPTIONS, which the running FUSE pods lack; if pods write to the dataset, give it a writable access mode")
	}
	if c.Workers > 0 {
		warnings = append(warnings, "restarts or stops "+count(c.Workers, "worker"))
	}
	if c.Volumes > 0 {
		warnings = append(warnings, fmt.Sprintf("makes %s again, with the claim, once unused (in use by %s); the data is not touched",
			count(c.Volumes, "PersistentVolume"), count(c.VolumeUsers, "pod")))
	}
	return warnings
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
