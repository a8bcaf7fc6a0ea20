package manager

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
)

func newLogger(out io.Writer, level, format string) (logr.Logger, error) {
	// logr's V(1) is slog's level -1. Lower ones would print request bodies, Secrets included.
	threshold, ok := map[string]slog.Level{"debug": -1, "info": slog.LevelInfo, "error": slog.LevelError}[level]
	if !ok {
		return logr.Logger{}, fmt.Errorf("--log-level %q: choose debug, info or error", level)
	}
	options := &slog.HandlerOptions{Level: threshold}
	switch format {
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(out, options)), nil
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(out, options)), nil
	}
	return logr.Logger{}, fmt.Errorf("--log-format %q: choose text or json", format)
}
