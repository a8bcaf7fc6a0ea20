package standin

import (
	"slices"
	"strings"
	"time"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// FaultsAnnotation on a Ytsaurus lists its cluster's faults, with commas between.
const FaultsAnnotation = "sandbox.quintet.dev/faults"

// Fault is a way for a cluster to go wrong. It lasts while it is listed, unless said otherwise.
type Fault = string

const (
	// Slow has each job, and each start or stop of a tablet cell, take [SlowDelay].
	Slow Fault = "slow"
	// NoQuorum has the masters run with no leader: reads are answered, writes refused, and jobs hang.
	NoQuorum Fault = "no-quorum"
	// MissingChunks puts a chunk in each of the [chunkCounters].
	MissingChunks Fault = "missing-chunks"
	// FailingSnapshot fails the job that would leave the masters read-only.
	FailingSnapshot Fault = "failing-snapshot"
	// ImaginaryChunks gives data nodes the chunk locations of old versions. It strikes between
	// updates, when it is added, and lasts until the cluster is cured.
	ImaginaryChunks Fault = "imaginary-chunks"
	// BusyExecNodes keeps a slot of each exec node in use until the node has been closed to jobs for a while.
	BusyExecNodes Fault = "busy-exec-nodes"
)

// SlowDelay is long enough for a person to watch each step.
const SlowDelay = 10 * time.Second

var chunkCounters = []string{"lost_vital_chunks", "quorum_missing_chunks", "parity_missing_chunks", "data_missing_chunks", "unsafely_placed_chunks"}

func (c *Cluster) has(fault Fault) bool { return slices.Contains(c.faults, fault) }

func (c *Cluster) setFaults(yt *ytv1.Ytsaurus) {
	hadImaginary := c.has(ImaginaryChunks)
	c.faults = strings.Fields(strings.ReplaceAll(yt.Annotations[FaultsAnnotation], ",", " "))

	const chunk = "1-2-3-4"
	for _, counter := range chunkCounters {
		if chunks := c.at("sys", counter).children; c.has(MissingChunks) {
			chunks[chunk] = newNode("chunk", pathOf(chunk), nil)
		} else {
			delete(chunks, chunk)
		}
	}

	switch {
	case hadImaginary || !c.has(ImaginaryChunks):
	case c.judge.update != nil:
		// An update that has looked for them cannot know of any that come later.
		c.faults = slices.DeleteFunc(c.faults, func(fault Fault) bool { return fault == ImaginaryChunks })
	default:
		// It fails only if a user has removed //sys/@config.
		path, _ := parsePath("//sys/@config/node_tracker")
		_ = c.set(path, yson.Nest(yson.Bool(false), "enable_real_chunk_locations"), false)
		for _, n := range c.at("sys", "data_nodes").children {
			n.mark(imaginary, yson.Bool(true))
		}
	}
}

// delay is how long a tablet cell takes to start or stop, and an exec node to drain.
func (c *Cluster) delay() time.Duration {
	if c.has(Slow) {
		return SlowDelay
	}
	return c.options.CellDelay
}

// dawdles reports whether a job is yet to take its time.
func (c *Cluster) dawdles(job string) bool {
	since, known := c.started[job]
	if !known {
		since = c.options.Now()
		c.started[job] = since
	}
	if c.has(Slow) && c.options.Now().Sub(since) < SlowDelay {
		return true
	}
	delete(c.started, job)
	return false
}
