// Package contract is what others rely on of the built-in profile's mount: its command
// line, its port, and its cache on disk.
package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"quintet.dev/shared/metrics"
)

const (
	// Port serves ReadyPath, StatsPath, RefreshPath and MetricsPath.
	Port        = 9567
	ReadyPath   = "/readyz"
	StatsPath   = "/stats"
	RefreshPath = "/refresh"
	MetricsPath = "/metrics"

	// RunDir must be a memory volume: it gets the keys, and rclone's socket.
	RunDir = "/run/quintet"
	// SidecarFlag makes a mount serve no port, and take a cache of its own.
	SidecarFlag = "--sidecar"
	// DefaultCacheBytes is the size of a cache with no quota.
	DefaultCacheBytes = 10 << 30

	// In a cache folder rclone keeps each tree's files in DataDir, and a record of each in RecordsDir.
	DataDir    = "vfs"
	RecordsDir = "vfsMeta"
	// SidecarCache starts the names of the sidecars' own caches within a cache folder.
	SidecarCache = "sidecar-"
)

// Options are the settings of a mount that are not in config.json.
type Options struct {
	CacheDir   string
	CacheBytes int64
	// UID and GID own the files.
	UID, GID     *int64
	AllowEnvAuth bool
	// Count has the sources listed once they are ready, for Stats.Totals.
	Count     bool
	NoMetrics bool
	// Port, unless it is 0, replaces the usual one.
	Port int32
}

// Args returns the arguments of our binary that run a mount with these options.
func (o Options) Args() []string {
	args := []string{"mount", "--cache-dir=" + o.CacheDir}
	if o.CacheBytes > 0 {
		args = append(args, fmt.Sprintf("--cache-bytes=%d", o.CacheBytes))
	}
	if o.UID != nil {
		args = append(args, fmt.Sprintf("--uid=%d", *o.UID))
	}
	if o.GID != nil {
		args = append(args, fmt.Sprintf("--gid=%d", *o.GID))
	}
	if o.Port != 0 {
		args = append(args, fmt.Sprintf("--port=%d", o.Port))
	}
	if o.AllowEnvAuth {
		args = append(args, "--allow-env-auth")
	}
	if o.Count {
		args = append(args, "--count")
	}
	if o.NoMetrics {
		args = append(args, "--no-metrics")
	}
	return args
}

// Stats is the state of one node's mount.
type Stats struct {
	// Ready says that the tree is mounted, and that each source has been listed once.
	Ready bool `json:"ready"`
	// Problem is why not, or what failed since. It holds no secret, time or request ID.
	Problem string `json:"problem,omitempty"`

	CachedBytes   int64 `json:"cachedBytes"`
	CapacityBytes int64 `json:"capacityBytes"`
	// FetchedBytes were moved from or to the sources since rclone last started.
	FetchedBytes int64 `json:"fetchedBytes"`
	// Uploads are files that were written and are not yet at their source.
	Uploads int `json:"uploads"`
	// Restarts counts the times that rclone ended unasked.
	Restarts int `json:"restarts"`

	// Counting says that the sources are being listed for Totals.
	Counting bool    `json:"counting,omitempty"`
	Totals   *Totals `json:"totals,omitempty"`
	// Refreshed is the token of the last Refresh that was carried out.
	Refreshed string `json:"refreshed,omitempty"`
	// Earlier are the tokens of some before it.
	Earlier []string `json:"earlier,omitempty"`
}

// HasRefreshed reports whether the Refresh with this token is done, even if another has followed.
func (s Stats) HasRefreshed(token string) bool {
	return s.Refreshed == token || slices.Contains(s.Earlier, token)
}

// Totals is the size of a Dataset at its sources.
type Totals struct {
	Bytes int64 `json:"bytes"`
	Files int64 `json:"files"`
}

// Fetch asks the mount at HOST:PORT for its state.
func Fetch(ctx context.Context, address string) (Stats, error) {
	return call(ctx, http.MethodGet, address, StatsPath)
}

// Refresh asks a mount to reload its listings and count its sources, once for each token.
// It does not wait: see Stats.HasRefreshed.
func Refresh(ctx context.Context, address, token string) error {
	_, err := call(ctx, http.MethodPost, address, RefreshPath+"?"+url.Values{"token": {token}}.Encode())
	return err
}

// podClient goes to a pod directly: through no proxy, and nowhere that the pod redirects it.
var podClient = &http.Client{
	Timeout: 5 * time.Second,
	Transport: metrics.Transport{
		System: "mount", Operation: func(request *http.Request) string { return strings.TrimPrefix(request.URL.Path, "/") },
		Next: &http.Transport{DisableKeepAlives: true},
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func call(ctx context.Context, method, address, path string) (Stats, error) {
	var stats Stats
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, nil)
	if err != nil {
		return stats, err
	}
	response, err := podClient.Do(request)
	if err != nil {
		return stats, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return stats, fmt.Errorf("the mount at %s answered %s", address, response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&stats)
	return stats, err
}

// Queued counts the files in a cache folder, its sidecars' included, that were written and
// not yet uploaded. It reads rclone's records on disk, so rclone need not run.
func Queued(cacheDir string) (int, error) {
	entries, err := os.ReadDir(cacheDir)
	if err != nil {
		return 0, ignoreMissing(err)
	}
	count, err := QueuedIn(filepath.Join(cacheDir, RecordsDir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), SidecarCache) {
			more, failed := QueuedIn(filepath.Join(cacheDir, entry.Name(), RecordsDir))
			count, err = count+more, errors.Join(err, failed)
		}
	}
	return count, err
}

// QueuedIn is Queued for one folder of records.
func QueuedIn(records string) (int, error) {
	count := 0
	err := filepath.WalkDir(records, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return ignoreMissing(err)
		}
		content, err := os.ReadFile(path)
		var record struct{ Dirty bool }
		// rclone drops a file whose record it cannot parse, so nothing would upload that one.
		if json.Unmarshal(content, &record) == nil && record.Dirty {
			count++
		}
		return ignoreMissing(err)
	})
	return count, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
