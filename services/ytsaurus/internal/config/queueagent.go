package config

import (
	"quintet.dev/services/ytsaurus/internal/layout"
)

// QueueAgent is a queue agent's config.
type QueueAgent struct {
	Peer
	User       string     `yson:"user"`
	QueueAgent queueAgent `yson:"queue_agent"`
}

type queueAgent struct {
	Stage string `yson:"stage"`
}

// NewQueueAgent returns the queue agents' config.
func NewQueueAgent(g layout.Group) QueueAgent {
	return QueueAgent{Peer: NewPeer(g), User: "queue_agent", QueueAgent: queueAgent{Stage: "production"}}
}
