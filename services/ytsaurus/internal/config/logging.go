package config

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

type logging struct {
	Writers               map[string]logWriter `yson:"writers"`
	Rules                 []logRule            `yson:"rules"`
	FlushPeriod           int                  `yson:"flush_period,omitempty"`
	EnableAnchorProfiling bool                 `yson:"enable_anchor_profiling,omitempty"`
}

type logWriter struct {
	Type                 ytv1.LogWriterType  `yson:"type,omitempty"`
	FileName             string              `yson:"file_name,omitempty"`
	Format               ytv1.LogFormat      `yson:"format,omitempty"`
	CompressionMethod    ytv1.LogCompression `yson:"compression_method,omitempty"`
	EnableCompression    bool                `yson:"enable_compression,omitempty"`
	UseTimestampSuffix   bool                `yson:"use_timestamp_suffix,omitempty"`
	EnableSystemMessages bool                `yson:"enable_system_messages,omitempty"`
	RotationPolicy       *logRotation        `yson:"rotation_policy,omitempty"`
}

type logRotation struct {
	RotationPeriod        *int64 `yson:"rotation_period,omitempty"`
	MaxSegmentSize        *int64 `yson:"max_segment_size,omitempty"`
	MaxTotalSizeToKeep    *int64 `yson:"max_total_size_to_keep,omitempty"`
	MaxSegmentCountToKeep *int64 `yson:"max_segment_count_to_keep,omitempty"`
}

type logRule struct {
	ExcludeCategories []string      `yson:"exclude_categories,omitempty"`
	IncludeCategories []string      `yson:"include_categories,omitempty"`
	MinLevel          ytv1.LogLevel `yson:"min_level,omitempty"`
	Writers           []string      `yson:"writers"`
	Family            string        `yson:"family"`
}

// The loggers of a server that lists none.
var (
	infoLogger   = plainLogger("info", ytv1.LogLevelInfo, ytv1.LogWriterFile)
	debugLogger  = plainLogger("debug", ytv1.LogLevelDebug, ytv1.LogWriterFile)
	stderrLogger = plainLogger("stderr", ytv1.LogLevelError, ytv1.LogWriterStderr)
)

func plainLogger(name string, level ytv1.LogLevel, writer ytv1.LogWriterType) ytv1.TextLogger {
	return ytv1.TextLogger{
		WriterType: writer,
		Logger:     ytv1.Logger{Name: name, MinLogLevel: level, Format: ytv1.LogFormatPlainText, Compression: ytv1.LogCompressionNone},
	}
}

func usualLoggers(kind layout.Kind) []ytv1.TextLogger {
	switch kind.Type {
	case ytv1.ComponentKafkaProxy:
		return []ytv1.TextLogger{infoLogger, stderrLogger, debugLogger}
	case ytv1.ComponentYQLAgent:
		return []ytv1.TextLogger{infoLogger, debugLogger, stderrLogger}
	default:
		return []ytv1.TextLogger{infoLogger, stderrLogger}
	}
}

// newTextLogging returns the logging of a program whose files' names begin with prefix.
func newTextLogging(prefix string, loggers []ytv1.TextLogger) logging {
	l := logging{Writers: map[string]logWriter{}, FlushPeriod: 3000}
	for _, logger := range loggers {
		writer := newLogWriter(logger.Logger, logger.WriterType, prefix)
		writer.EnableSystemMessages = true
		l.Writers[logger.Name] = writer
		l.Rules = append(l.Rules, newLogRule(logger.Logger, "plain_text"))
	}
	return l
}

func newLogging(g layout.Group) logging {
	prefix := path.Join(cmp.Or(g.Location(ytv1.LocationLogs), layout.DefaultLogsPath), g.Kind.Name)
	loggers := g.Spec.Loggers
	if len(loggers) == 0 {
		loggers = usualLoggers(g.Kind)
	}
	l := newTextLogging(prefix, loggers)
	for _, logger := range g.Spec.StructuredLoggers {
		rule := newLogRule(logger.Logger, "structured")
		if logger.Category != "" {
			rule.IncludeCategories = []string{logger.Category}
		}
		l.Writers[logger.Name] = newLogWriter(logger.Logger, ytv1.LogWriterFile, prefix)
		l.Rules = append(l.Rules, rule)
	}
	l.EnableAnchorProfiling = profilesAnchors(g)
	return l
}

// profilesAnchors reports whether any logger asks for it, as the server has one switch for all.
// The cluster's default reaches only the text loggers that the spec lists.
func profilesAnchors(g layout.Group) bool {
	byDefault := g.Cluster.Features().EnableAnchorProfilingByDefault
	return slices.ContainsFunc(g.Spec.Loggers, func(l ytv1.TextLogger) bool { return ptr.Deref(l.EnableAnchorProfiling, byDefault) }) ||
		slices.ContainsFunc(g.Spec.StructuredLoggers, func(l ytv1.StructuredLogger) bool { return ptr.Deref(l.EnableAnchorProfiling, false) })
}

func newLogWriter(logger ytv1.Logger, writerType ytv1.LogWriterType, prefix string) logWriter {
	w := logWriter{Type: writerType, Format: logger.Format, UseTimestampSuffix: logger.UseTimestampSuffix}
	if writerType == ytv1.LogWriterFile {
		w.FileName = path.Clean(prefix + "." + logger.Name + ".log")
	}
	if logger.Format != ytv1.LogFormatPlainText {
		w.FileName += "." + string(logger.Format)
	}
	if logger.Compression != ytv1.LogCompressionNone {
		w.FileName += "." + string(logger.Compression)
		w.CompressionMethod, w.EnableCompression = logger.Compression, true
	}
	if p := logger.RotationPolicy; p != nil {
		w.RotationPolicy = &logRotation{p.RotationPeriodMilliseconds, byteCount(p.MaxSegmentSize), byteCount(p.MaxTotalSizeToKeep), p.MaxSegmentCountToKeep}
	}
	return w
}

func newLogRule(logger ytv1.Logger, family string) logRule {
	rule := logRule{MinLevel: logger.MinLogLevel, Writers: []string{logger.Name}, Family: family}
	if filter := logger.CategoriesFilter; filter != nil {
		switch filter.Type {
		case ytv1.CategoriesExclude:
			rule.ExcludeCategories = filter.Values
		case ytv1.CategoriesInclude:
			rule.IncludeCategories = filter.Values
		}
	}
	return rule
}
