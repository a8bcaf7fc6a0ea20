package config

import (
	"quintet.dev/services/ytsaurus/internal/layout"
)

// QueryTracker is a query tracker's config.
type QueryTracker struct {
	Server
	User              string `yson:"user"`
	CreateStateTables bool   `yson:"create_state_tables_on_startup"`
}

// NewQueryTracker returns the query trackers' config.
func NewQueryTracker(g layout.Group) QueryTracker {
	return QueryTracker{Server: NewServer(g), User: "query_tracker", CreateStateTables: true}
}
