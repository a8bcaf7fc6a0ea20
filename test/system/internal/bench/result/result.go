// Package result stores what runs have measured, and prints it as tables.
package result

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// Figure names a column.
type Figure string

const (
	Seconds    Figure = "Seconds"
	Reads      Figure = "API reads"
	Writes     Figure = "API writes"
	Calls      Figure = "Outside calls"
	CPU        Figure = "CPU s"
	Peak       Figure = "Peak MiB"
	ServerCPU  Figure = "API server CPU s"
	OutsideCPU Figure = "Stand-ins' CPU s"
	P50        Figure = "50th percentile, ms"
	P99        Figure = "99th percentile, ms"
	Throughput Figure = "One large file, MiB/s"
	Files      Figure = "Small files a second"
)

var columns = []Figure{Seconds, Reads, Writes, Calls, CPU, Peak, ServerCPU, OutsideCPU, P50, P99, Throughput, Files}

// Subject is who does the work.
type Subject string

const (
	Ours    Subject = "quintet"
	Shipped Subject = "shipped"
	Tuned   Subject = "tuned"
	Floor   Subject = "floor"
)

// Subjects is the order in which they take turns.
var Subjects = []Subject{Ours, Shipped, Tuned, Floor}

// Key tells a run from the others.
type Key struct {
	Workload string
	Size     int
	Subject  Subject
	Round    int
}

func (k Key) String() string {
	return fmt.Sprintf("%s-%d-%s-%d", k.Workload, k.Size, k.Subject, k.Round)
}

// Run is a run that converged.
type Run struct {
	Key
	Phases []Phase
}

// Phase is what one step of a workload cost.
type Phase struct {
	Name    string
	Figures map[Figure]float64
	// Busy is set if the subject had not fallen silent when counting ended.
	Busy bool `json:",omitempty"`
	// Sorts breaks the requests and calls down.
	Sorts map[string]int `json:",omitempty"`
}

// Store is a folder with a file for each run.
type Store string

func (s Store) file(key Key) string { return filepath.Join(string(s), key.String()+".json") }

func (s Store) Has(key Key) bool {
	_, err := os.Stat(s.file(key))
	return err == nil
}

func (s Store) Save(run Run) error {
	content, err := json.MarshalIndent(run, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.file(run.Key)+".new", content, 0o644); err != nil {
		return err
	}
	return os.Rename(s.file(run.Key)+".new", s.file(run.Key))
}

// Forget removes every round of the key's workload, size and subject.
func (s Store) Forget(key Key) error {
	runs, err := s.Load()
	for _, run := range runs {
		if key.Round = run.Round; err == nil && run.Key == key {
			err = os.Remove(s.file(key))
		}
	}
	return err
}

func (s Store) Load() ([]Run, error) {
	files, err := filepath.Glob(filepath.Join(string(s), "*.json"))
	runs := make([]Run, len(files))
	for i, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(content, &runs[i])
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
	}
	return runs, err
}

// Median returns the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Percentile returns the least value that percent of the values do not exceed.
func Percentile(values []float64, percent float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(percent*float64(len(sorted))/100))-1]
}
