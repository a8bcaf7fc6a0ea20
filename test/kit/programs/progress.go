package programs

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// reminder is how often a step that is still running says so.
const reminder = 20 * time.Second

// Progress prints steps, each with the time since the start. A nil one prints nothing.
type Progress struct {
	mu    sync.Mutex
	out   io.Writer
	start time.Time
}

// NewProgress starts the clock.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out, start: time.Now()} }

// Printf prints one line.
func (p *Progress) Printf(format string, args ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "[%4.0fs] %s\n", time.Since(p.start).Seconds(), fmt.Sprintf(format, args...))
}

// Step announces a step, and repeats it now and then until done is called.
func (p *Progress) Step(name string) (done func()) {
	p.Printf("%s", name)
	finished := make(chan struct{})
	go func() {
		for {
			select {
			case <-finished:
				return
			case <-time.After(reminder):
				p.Printf("  still at it: %s", name)
			}
		}
	}()
	return func() { close(finished) }
}
