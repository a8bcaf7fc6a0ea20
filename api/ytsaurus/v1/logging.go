package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
)

// LogLevel is the severity of a message.
//
// +kubebuilder:validation:Enum=trace;debug;info;warning;error
type LogLevel string

// The values of LogLevel.
const (
	LogLevelTrace   LogLevel = "trace"
	LogLevelDebug   LogLevel = "debug"
	LogLevelInfo    LogLevel = "info"
	LogLevelWarning LogLevel = "warning"
	LogLevelError   LogLevel = "error"
)

// LogFormat is the encoding of a log.
//
// +kubebuilder:validation:Enum=plain_text;json;yson
type LogFormat string

// The values of LogFormat.
const (
	LogFormatPlainText LogFormat = "plain_text"
	LogFormatJSON      LogFormat = "json"
	LogFormatYSON      LogFormat = "yson"
)

// LogCompression is the compression of a log file.
//
// +kubebuilder:validation:Enum=none;gzip;zstd
type LogCompression string

// The values of LogCompression.
const (
	LogCompressionNone LogCompression = "none"
	LogCompressionGzip LogCompression = "gzip"
	LogCompressionZstd LogCompression = "zstd"
)

// LogWriterType is where a text log goes.
//
// +kubebuilder:validation:Enum=file;stderr
type LogWriterType string

// The values of LogWriterType.
const (
	LogWriterFile   LogWriterType = "file"
	LogWriterStderr LogWriterType = "stderr"
)

// CategoriesFilterType says whether the listed categories are dropped or kept.
//
// +kubebuilder:validation:Enum=exclude;include
type CategoriesFilterType string

// The values of CategoriesFilterType.
const (
	CategoriesExclude CategoriesFilterType = "exclude"
	CategoriesInclude CategoriesFilterType = "include"
)

// Logger is what text and structured logs share.
type Logger struct {
	// Name is part of the file's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
	// Format is the encoding.
	// +kubebuilder:default=plain_text
	Format LogFormat `json:"format,omitempty"`
	// MinLogLevel drops milder messages.
	// +kubebuilder:default=info
	MinLogLevel LogLevel `json:"minLogLevel,omitempty"`
	// Compression compresses the file.
	// +kubebuilder:default=none
	Compression LogCompression `json:"compression,omitempty"`
	// UseTimestampSuffix names rotated files by time.
	// +kubebuilder:default=false
	UseTimestampSuffix bool `json:"useTimestampSuffix,omitempty"`
	// RotationPolicy limits the files.
	RotationPolicy *LogRotationPolicy `json:"rotationPolicy,omitempty"`
	// CategoriesFilter picks messages by category.
	CategoriesFilter *CategoriesFilter `json:"categoriesFilter,omitempty"`
	// EnableAnchorProfiling counts messages by their place in the source.
	EnableAnchorProfiling *bool `json:"enableAnchorProfiling,omitempty"`
}

// TextLogger is a log for people.
type TextLogger struct {
	Logger `json:",inline"`

	// WriterType is where the log goes.
	WriterType LogWriterType `json:"writerType,omitempty"`
}

// StructuredLogger is a log for programs.
type StructuredLogger struct {
	Logger `json:",inline"`

	// Category is the one category to log, in place of categoriesFilter.
	Category string `json:"category,omitempty"`
	// EnableDelivery sends the log into the cluster.
	EnableDelivery *bool `json:"enableDelivery,omitempty"`
}

// CategoriesFilter picks log messages by category.
type CategoriesFilter struct {
	// Type says whether values are dropped or kept.
	Type CategoriesFilterType `json:"type,omitempty"`
	// Values are the categories.
	// +kubebuilder:validation:MinItems=1
	Values []string `json:"values,omitempty"`
}

// LogRotationPolicy limits a log's files.
type LogRotationPolicy struct {
	// RotationPeriodMilliseconds starts a new file this often.
	RotationPeriodMilliseconds *int64 `json:"rotationPeriodMilliseconds,omitempty"`
	// MaxSegmentSize starts a new file at this size.
	MaxSegmentSize *resource.Quantity `json:"maxSegmentSize,omitempty"`
	// MaxTotalSizeToKeep caps all files together.
	MaxTotalSizeToKeep *resource.Quantity `json:"maxTotalSizeToKeep,omitempty"`
	// MaxSegmentCountToKeep caps their number.
	MaxSegmentCountToKeep *int64 `json:"maxSegmentCountToKeep,omitempty"`
}
