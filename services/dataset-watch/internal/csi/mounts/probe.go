package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// ErrHung is the error of a mount whose process does not answer.
var ErrHung = errors.New("the mount does not answer")

// IsDead reports whether an error comes from a FUSE mount whose process has gone.
func IsDead(err error) bool {
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED)
}

// Prober gives a deadline to calls into FUSE mounts, which cannot be interrupted.
type Prober struct {
	Patience time.Duration

	mu sync.Mutex
	// overdue counts, by device, the calls that were given up and still hold a thread.
	overdue map[string]int
}

// Check returns nil if a mount answers.
func (p *Prober) Check(m Mount) error {
	return p.call(m, func() error { return touch(m.Point) }, func() {})
}

// Open opens sub, which lies in m, and refuses to leave dir for it, also through symbolic
// links. Binding the open file leaves no moment in which a link could be swapped in.
func (p *Prober) Open(m Mount, dir, sub string) (*Source, error) {
	source := &Source{}
	err := p.call(m, func() error { return source.open(dir, sub) }, source.Close)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// call runs do, and abandon after it if the caller has stopped waiting. A mount with an
// overdue call gets no more, so a hung one cannot use up threads.
func (p *Prober) call(m Mount, do func() error, abandon func()) error {
	if p.count(m.Device, 0) > 0 {
		return ErrHung
	}
	done := make(chan error, 1)
	go func() { done <- do() }()
	select {
	case err := <-done:
		return err
	case <-time.After(p.Patience):
		p.count(m.Device, 1)
		go func() {
			<-done
			abandon()
			p.count(m.Device, -1)
		}()
		return ErrHung
	}
}

func (p *Prober) count(device string, change int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.overdue == nil {
		p.overdue = map[string]int{}
	}
	p.overdue[device] += change
	return p.overdue[device]
}

// Source is an open file or folder that can be bound.
type Source struct {
	// Path has no symbolic link in it.
	Path  string
	IsDir bool

	file *os.File
}

func (s *Source) open(dir, sub string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// A named pipe would block.
	if s.file, err = root.OpenFile(sub, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return err
	}
	info, err := s.file.Stat()
	if err == nil {
		s.IsDir = info.IsDir()
		s.Path, err = os.Readlink(s.handle())
	}
	if err != nil {
		_ = s.file.Close()
	}
	return err
}

func (s *Source) handle() string { return fmt.Sprintf("/proc/self/fd/%d", s.file.Fd()) }

// Close does not wait, since closing a file is a call into its mount too.
func (s *Source) Close() { go s.file.Close() }

// Canonical spells a mount point as the mount table does. It does not touch the point itself.
func Canonical(point string) (string, error) {
	point = filepath.Clean(point)
	parent, err := filepath.EvalSymlinks(filepath.Dir(point))
	return filepath.Join(parent, filepath.Base(point)), err
}
