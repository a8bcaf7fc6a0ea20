package mount

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"quintet.dev/services/dataset-watch/internal/rclone"
)

const (
	poll         = 50 * time.Millisecond
	startTimeout = 2 * time.Minute
	stopTimeout  = 5 * time.Second
	callTimeout  = 3 * time.Second
)

// process is a running rclone mount.
type process struct {
	*job
	at      string
	command *exec.Cmd
	control *http.Client
	// exited is closed when err and lastLine are set.
	exited   chan struct{}
	err      error
	lastLine string
}

func (s *settings) mountArgs(j *job, at string) []string {
	args := []string{
		s.engine, j.Remote, at, "--config=" + s.private("mount.conf"), "--allow-other",
		"--vfs-cache-mode=full", "--cache-dir=" + s.cacheDir, "--vfs-fast-fingerprint", "--use-server-modtime",
		// rclone's own defaults are no limit, eviction after an hour, and a look each minute.
		fmt.Sprintf("--vfs-cache-max-size=%dB", s.cacheBytes), "--vfs-cache-max-age=8760h", "--vfs-cache-poll-interval=10s",
		fmt.Sprintf("--uid=%d", s.uid), fmt.Sprintf("--gid=%d", s.gid),
		// Never with --rc-no-auth, which would let the socket give out the keys.
		"--rc", "--rc-addr=unix://" + s.private("rc.sock"),
	}
	for _, source := range j.Sources {
		if source.Folder != "" {
			args = append(args, "--vfs-links")
			break
		}
	}
	if !j.writable {
		args = append(args, "--read-only")
	}
	return append(args, j.flags...)
}

// start returns once rclone has mounted.
func (s *supervisor) start(ctx context.Context, j *job, at string) (*process, error) {
	socket := s.private("rc.sock")
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(detach(at), os.MkdirAll(at, 0o755), rclone.WriteConfig(s.private("mount.conf"), j.Config)); err != nil {
		return nil, err
	}
	p := &process{job: j, at: at, command: exec.Command("rclone", s.mountArgs(j, at)...), exited: make(chan struct{})}
	p.control = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	output, err := p.command.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go p.wait(output)

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !isMounted(at) {
		select {
		case <-p.exited:
			return nil, fmt.Errorf("rclone did not mount: %s", j.Cause(p.lastLine))
		case <-ctx.Done():
			p.stop()
			return nil, fmt.Errorf("rclone did not mount: %w", ctx.Err())
		case <-time.After(poll):
		}
	}
	return p, nil
}

// wait passes rclone's log on, without secrets, until it ends.
func (p *process) wait(output io.Reader) {
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		fmt.Fprint(os.Stderr, p.Redact(line))
		if err != nil {
			break
		}
		p.lastLine = line
	}
	p.err = p.command.Wait()
	close(p.exited)
}

// stop ends rclone and removes its mount, live or dead.
func (p *process) stop() {
	// These fail only if it has ended already.
	_ = p.command.Process.Signal(syscall.SIGTERM)
	// An open file can hold rclone's own unmount up.
	timer := time.AfterFunc(stopTimeout, func() { _ = p.command.Process.Kill() })
	<-p.exited
	timer.Stop()
	// The next start, or the end, tries again and reports a failure.
	_ = detach(p.at)
}

// call makes a call of rclone's remote control.
func (p *process) call(ctx context.Context, method string, arguments url.Values, result any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://rclone/"+method, strings.NewReader(arguments.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := p.control.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", method, p.Redact(string(bytes.TrimSpace(body))))
	}
	return json.Unmarshal(body, result)
}

type cacheStats struct {
	BytesUsed         int64 `json:"bytesUsed"`
	UploadsQueued     int   `json:"uploadsQueued"`
	UploadsInProgress int   `json:"uploadsInProgress"`
	OutOfSpace        bool  `json:"outOfSpace"`
}

func (p *process) cache(ctx context.Context) (cacheStats, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var stats struct {
		DiskCache cacheStats `json:"diskCache"`
	}
	err := p.call(ctx, "vfs/stats", nil, &stats)
	return stats.DiskCache, err
}

// drain waits until nothing is queued, rclone has ended, or ctx has.
func (p *process) drain(ctx context.Context) {
	for hurried := map[int64]bool{}; p.writable; {
		var answer struct {
			Queue []struct {
				ID        int64 `json:"id"`
				Uploading bool  `json:"uploading"`
			} `json:"queue"`
		}
		if err := p.call(ctx, "vfs/queue", nil, &answer); err == nil && len(answer.Queue) == 0 {
			return
		}
		for _, item := range answer.Queue {
			if !hurried[item.ID] && !item.Uploading {
				hurried[item.ID] = true
				// Skips the write-back delay, or one wait after a failure. If it fails, the upload only starts later.
				_ = p.call(ctx, "vfs/queue-set-expiry", url.Values{"id": {fmt.Sprint(item.ID)}, "expiry": {"-1"}}, &struct{}{})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-p.exited:
			return
		case <-time.After(2 * poll):
		}
	}
}
