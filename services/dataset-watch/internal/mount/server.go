package mount

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

const (
	// maxTokens bounds both the refreshes that wait and those that are remembered.
	maxTokens    = 32
	longestToken = 128
)

func (s *supervisor) serve() (stop func(), err error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("POD_IP"), strconv.Itoa(s.port)))
	if err != nil {
		return nil, fmt.Errorf("--port: %w", err)
	}
	s.log.Info("Serving statistics", "address", listener.Addr().String())
	server := &http.Server{Handler: s.handler(), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	// If this fails, so does the readiness probe.
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func (s *supervisor) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+contract.ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if stats, _ := s.snapshot(); !stats.Ready {
			http.Error(w, stats.Problem, http.StatusServiceUnavailable)
		}
	})
	sendStats := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// It fails only if the client has gone.
		_ = json.NewEncoder(w).Encode(s.current(r.Context()))
	}
	mux.HandleFunc("GET "+contract.StatsPath, sendStats)
	mux.HandleFunc("POST "+contract.RefreshPath, func(w http.ResponseWriter, r *http.Request) {
		switch token := r.URL.Query().Get("token"); {
		case token == "" || len(token) > longestToken:
			http.Error(w, fmt.Sprintf("give a token of at most %d bytes", longestToken), http.StatusBadRequest)
		case !s.accept(token):
			http.Error(w, "too many refreshes are waiting", http.StatusTooManyRequests)
		default:
			sendStats(w, r)
		}
	})
	if !s.noMetrics {
		mux.HandleFunc("GET "+contract.MetricsPath, s.sendMetrics)
	}
	return mux
}

// accept queues a refresh, unless its token is known.
func (s *supervisor) accept(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stats.HasRefreshed(token) || slices.Contains(s.pending, token) {
		return true
	}
	if len(s.pending) == maxTokens {
		return false
	}
	s.pending, s.stats.Counting = append(s.pending, token), true
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return true
}

func (s *supervisor) snapshot() (contract.Stats, *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats, s.serving
}

// current returns the state with fresh figures from rclone.
func (s *supervisor) current(ctx context.Context) contract.Stats {
	stats, p := s.snapshot()
	if p != nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var moved struct {
			Bytes int64 `json:"bytes"`
		}
		if cache, err := p.cache(ctx); err == nil && p.call(ctx, "core/stats", nil, &moved) == nil {
			s.update(func(stats *contract.Stats) { stats.CachedBytes, stats.FetchedBytes = cache.BytesUsed, moved.Bytes })
			stats.CachedBytes, stats.FetchedBytes, stats.Uploads = cache.BytesUsed, moved.Bytes, cache.UploadsQueued+cache.UploadsInProgress
			if cache.OutOfSpace && stats.Problem == "" {
				stats.Problem = "the disk of the cache is full; lower the runtime's quota, or free space on the node"
			}
			return stats
		}
	}
	// Teardown waits for uploads, so without rclone the disk must say how many there are.
	stats.Uploads = s.queued("")
	return stats
}

func (s *supervisor) sendMetrics(w http.ResponseWriter, r *http.Request) {
	stats, ready := s.current(r.Context()), int64(0)
	if stats.Ready {
		ready = 1
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, metric := range []struct {
		name, kind, help string
		value            int64
	}{
		{"ready", "gauge", "Whether the Dataset is mounted and each source was listed.", ready},
		{"cached_bytes", "gauge", "The size of the cache.", stats.CachedBytes},
		{"capacity_bytes", "gauge", "The size above which the cache is trimmed.", stats.CapacityBytes},
		{"transferred_bytes_total", "counter", "What was moved from or to the sources.", stats.FetchedBytes},
		{"queued_uploads", "gauge", "Files that are not yet at their source.", int64(stats.Uploads)},
		{"restarts_total", "counter", "How often rclone ended unasked.", int64(stats.Restarts)},
	} {
		fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s %[4]d\n", "quintet_mount_"+metric.name, metric.help, metric.kind, metric.value)
	}
}
