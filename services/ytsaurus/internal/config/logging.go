package config

import (
	"cmp"
	"path"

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

var defaultLoggers = []ytv1.TextLogger{
	{WriterType: ytv1.LogWriterFile, Logger: ytv1.Logger{Name: "info", MinLogLevel: ytv1.LogLevelInfo, Format: ytv1.LogFormatPlainText, Compression: ytv1.LogCompressionNone}},
	{WriterType: ytv1.LogWriterStderr, Logger: ytv1.Logger{Name: "stderr", MinLogLevel: ytv1.LogLevelError, Format: ytv1.LogFormatPlainText, Compression: ytv1.LogCompressionNone}},
}

func newLogging(g layout.Group) logging {
	l := logging{Writers: map[string]logWriter{}, FlushPeriod: 3000}
	prefix := path.Join(cmp.Or(g.Location(ytv1.LocationLogs), layout.DefaultLogsPath), g.Kind.Name)
	add := func(logger ytv1.Logger, writer logWriter, rule logRule) {
		l.Writers[logger.Name] = writer
		l.Rules = append(l.Rules, rule)
		if ptr.Deref(logger.EnableAnchorProfiling, g.Cluster.Features().EnableAnchorProfilingByDefault) {
			l.EnableAnchorProfiling = true
		}
	}

	loggers := g.Spec.Loggers
	if len(loggers) == 0 {
		loggers = defaultLoggers
	}
	for _, logger := range loggers {
		writer := newLogWriter(logger.Logger, logger.WriterType, prefix)
		writer.EnableSystemMessages = true
		add(logger.Logger, writer, newLogRule(logger.Logger, "plain_text"))
	}
	for _, logger := range g.Spec.StructuredLoggers {
		rule := newLogRule(logger.Logger, "structured")
		if logger.Category != "" {
			rule.IncludeCategories = []string{logger.Category}
		}
		add(logger.Logger, newLogWriter(logger.Logger, ytv1.LogWriterFile, prefix), rule)
	}
	return l
}

func newLogWriter(logger ytv1.Logger, writerType ytv1.LogWriterType, prefix string) logWriter {
	w := logWriter{Type: writerType, Format: logger.Format, UseTimestampSuffix: logger.UseTimestampSuffix}
	if writerType == ytv1.LogWriterFile {
		w.FileName = prefix + "." + logger.Name + ".log"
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
