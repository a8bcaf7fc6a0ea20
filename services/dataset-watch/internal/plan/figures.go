package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/condition"
)

const (
	calculating = "[Calculating]"
	// uploadsRetry is how often a deletion asks again whether uploads are queued.
	uploadsRetry = 2 * time.Second
)

// Readings are what the built-in profile's FUSE pods have said, by their UIDs.
type Readings map[types.UID]contract.Stats

// StatsAddress returns the HOST:PORT at which a FUSE pod may be asked for its reading, or "".
func StatsAddress(pod *corev1.Pod, settings Settings) string {
	networks := settings.PodNetworks
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil || len(networks) > 0 && !slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) }) {
		return ""
	}
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == portStatistics {
			return netip.AddrPortFrom(ip, uint16(port.ContainerPort)).String()
		}
	}
	return ""
}

var sizeUnits = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}

func formatSize(bytes float64) string {
	unit := 0
	for ; bytes >= 1024 && unit < len(sizeUnits)-1; unit++ {
		bytes /= 1024
	}
	return fmt.Sprintf("%.2f%s", bytes, sizeUnits[unit])
}

// parseSize undoes formatSize.
func parseSize(text string) (float64, bool) {
	for unit, name := range slices.Backward(sizeUnits) {
		if number, ok := strings.CutSuffix(text, name); ok {
			size, err := strconv.ParseFloat(number, 64)
			return size * float64(uint64(1)<<(10*unit)), err == nil
		}
	}
	return 0, false
}

// totals returns the Dataset's ufsTotal and fileNum. They outlive the pod that counted them.
func (o *Observed) totals() (size, files string) {
	spec, was := o.Dataset.Spec, o.Dataset.Status
	var newest *corev1.Pod
	for _, pod := range o.FusePods() {
		stats := o.Readings[pod.UID]
		switch {
		case pod.Annotations[annotationSources] != source.Fingerprint(o.Dataset):
		case stats.Counting:
			return calculating, calculating
		case stats.Totals != nil && (newest == nil || newest.CreationTimestamp.Before(&pod.CreationTimestamp)):
			newest = pod
		}
	}
	otherSources := o.builtIn() && len(was.Mounts) > 0 && spec.DataRestoreLocation == nil && !equality.Semantic.DeepEqual(was.Mounts, spec.Mounts)
	switch {
	case newest != nil:
		counted := o.Readings[newest.UID].Totals
		return formatSize(float64(counted.Bytes)), strconv.FormatInt(counted.Files, 10)
	case was.UfsTotal != "" && was.UfsTotal != calculating && !otherSources:
		return was.UfsTotal, was.FileNum
	}
	return o.restoredTotals()
}

// cacheStates sums the caches of the nodes that have answered.
func (o *Observed) cacheStates() fluid.CacheStates {
	states := unknownCache()
	var cached, capacity float64
	for _, pod := range o.FusePods() {
		stats := o.Readings[pod.UID]
		cached, capacity = cached+float64(stats.CachedBytes), capacity+float64(stats.CapacityBytes)
	}
	if capacity == 0 || o.Dataset == nil {
		return states
	}
	states["cached"], states["cacheCapacity"] = formatSize(cached), formatSize(capacity)
	// From the rounded texts, since status keeps nothing else of the total.
	size, _ := o.totals()
	if total, known := parseSize(size); known && total > 0 {
		part, _ := parseSize(states["cached"])
		states["cachedPercentage"] = fmt.Sprintf("%.1f%%", min(100*part/total, 100))
	}
	return states
}

// sourceProblem returns the first that a FUSE pod has reported, or nil.
func (o *Observed) sourceProblem() error {
	for _, pod := range o.FusePods() {
		if problem := o.Readings[pod.UID].Problem; problem != "" {
			return condition.Waiting(ReasonSourceNotReady, "on node %s: %.1000s", pod.Spec.NodeName, problem)
		}
	}
	return nil
}

// AwaitUploads returns why a runtime that is being deleted must keep its FUSE pods, or nil.
// The readings must be fresh.
func AwaitUploads(seen *Observed, now time.Time) error {
	var nodes []string
	for _, pod := range seen.FusePods() {
		if seen.Readings[pod.UID].Uploads > 0 {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	limit, bounded := drainLimit(seen.Runtime.Spec)
	if len(nodes) == 0 || bounded && now.Sub(seen.Runtime.DeletionTimestamp.Time) >= limit {
		return nil
	}
	return &condition.Problem{Reason: ReasonUploading, RetryAfter: uploadsRetry, Message: fmt.Sprintf(
		"deletion waits until the files written on %s are uploaded; the FUSE pod's log shows failures, and spec.management.cleanCachePolicy bounds the wait",
		condition.Names(nodes))}
}
