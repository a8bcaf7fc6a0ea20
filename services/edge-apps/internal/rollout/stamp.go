package rollout

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// StampAnnotation on a workload records its part in a staged rollout. It is stored in
// users' clusters: keep the meaning of its fields.
const StampAnnotation = "quintet.dev/rollout"

type stamp struct {
	Target  string    `json:"target"`
	Started time.Time `json:"started"`
	// Finished is when the workload was first done.
	Finished time.Time `json:"finished,omitzero"`
	// Offline is set from when the pool is cut off or held in flight until it has a slot again.
	Offline bool `json:"offline,omitempty"`
	// Resumed is set once it has. The Deployment's own deadline ran on meanwhile, so it no longer counts.
	Resumed bool `json:"resumed,omitempty"`
}

// Target identifies what is rolled out: a revision, under the overrider's entries as
// JSON, which are nil if there is no overrider.
func Target(revision string, entries []byte) string {
	sum := sha256.Sum256(append([]byte(revision+"\n"), entries...))
	return fmt.Sprintf("%x", sum[:8])
}

// readStamp returns nil for a stamp that is absent or unreadable.
func readStamp(value string) *stamp {
	var s stamp
	if value == "" || json.Unmarshal([]byte(value), &s) != nil || s.Target == "" || s.Started.IsZero() {
		return nil
	}
	return &s
}

func (s *stamp) String() string {
	data, err := json.Marshal(s)
	if err != nil {
		panic(fmt.Sprintf("encoding a stamp: %v", err)) // its times are the clock's, or came from JSON
	}
	return string(data)
}

func (s *stamp) unfinished() bool { return s != nil && s.Finished.IsZero() }
