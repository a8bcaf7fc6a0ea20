package meter

import (
	"errors"

	"github.com/prometheus/procfs"
)

// ticks is Linux's unit of CPU time in /proc, per second.
const ticks = 100

// Usage is what processes have cost since they started.
type Usage struct {
	// CPU is in seconds, and includes children that have ended.
	CPU float64
	// PeakMiB is the sum of each one's highest resident size.
	PeakMiB float64
}

// UsageOf adds up the usage of processes.
func UsageOf(pids ...int) (Usage, error) {
	var usage Usage
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return usage, err
		}
		stat, statErr := process.Stat()
		status, statusErr := process.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return usage, err
		}
		usage.CPU += float64(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) / ticks
		usage.PeakMiB += float64(status.VmHWM) / (1 << 20)
	}
	return usage, nil
}
