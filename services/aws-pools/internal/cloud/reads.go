package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
)

// source is how a subject is polled.
type source int

const (
	// groups and templates are read in batches, at each poll.
	groups source = iota
	templates
	// lookups are answered from memory, at each poll.
	lookups
	// singles cost a call each, so they are read seldom.
	singles
)

// subject is one thing in AWS, as one identity sees it.
type subject struct {
	session *Session
	source  source
	name    string
}

// digest stands for an answer. Answers may hold user data, which is secret.
type digest [sha256.Size]byte

func digestOf(answer any) (digest, error) {
	text, err := json.Marshal(answer)
	return sha256.Sum256(text), err
}

// reading is what a pass saw of a subject.
type reading struct {
	digest digest
	// again reads the subject anew, by itself.
	again func(context.Context) (digest, error)
}

// Reads records what one pass reads from AWS. The [Poller] compares AWS with that, and
// not with its own last poll, so it misses no change that came between the two.
type Reads struct {
	mu    sync.Mutex
	seen  map[subject]reading
	wrote bool
	busy  bool
}

type readsKey struct{}

// WithReads returns a context whose calls are recorded.
func WithReads(ctx context.Context) (context.Context, *Reads) {
	reads := &Reads{seen: map[subject]reading{}}
	return context.WithValue(ctx, readsKey{}, reads), reads
}

// readsOf returns a record that nobody keeps, if the context has none.
func readsOf(ctx context.Context) *Reads {
	if reads, ok := ctx.Value(readsKey{}).(*Reads); ok {
		return reads
	}
	_, reads := WithReads(ctx)
	return reads
}

// Busy asks for the faster poll for what the context's pass reads.
func Busy(ctx context.Context) {
	reads := readsOf(ctx)
	reads.mu.Lock()
	defer reads.mu.Unlock()
	reads.busy = true
}

// Wrote reports whether the context's pass has asked AWS for a change.
func Wrote(ctx context.Context) bool {
	reads := readsOf(ctx)
	reads.mu.Lock()
	defer reads.mu.Unlock()
	return reads.wrote
}

func (r *Reads) noteWrite() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wrote = true
}

// watched calls read, and has the poller call it again now and then. The key must tell
// it from every other read of the session, and its result must not vary in order.
func watched[T any](ctx context.Context, s *Session, key string, read func(context.Context) (T, error)) (T, error) {
	return watchedAt(ctx, subject{s, singles, key}, read)
}

func watchedAt[T any](ctx context.Context, at subject, read func(context.Context) (T, error)) (T, error) {
	answer, err := read(ctx)
	if err != nil {
		return answer, err
	}
	sum, err := digestOf(answer)
	if err != nil {
		return answer, err
	}
	reads := readsOf(ctx)
	reads.mu.Lock()
	defer reads.mu.Unlock()
	reads.seen[at] = reading{digest: sum, again: func(ctx context.Context) (digest, error) {
		answer, err := read(ctx)
		if err != nil {
			return digest{}, err
		}
		return digestOf(answer)
	}}
	return answer, nil
}
