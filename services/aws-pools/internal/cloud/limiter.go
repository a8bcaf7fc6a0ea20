package cloud

import (
	"context"
	"slices"
	"strings"
	"sync"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// These are EC2's own token buckets. An account shares them with Cluster API Provider
// AWS and autoscalers, so adaptive retry slows down further when AWS throttles.
const (
	readRate, readBurst   = 20, 100
	writeRate, writeBurst = 5, 200
)

// limiter paces a session's calls. AWS counts each service, and reads and writes, apart.
type limiter struct {
	mu      sync.Mutex
	buckets map[bucket]*rate.Limiter
}

type bucket struct {
	service string
	write   bool
}

func newLimiter() *limiter { return &limiter{buckets: map[bucket]*rate.Limiter{}} }

// install comes last in the stack, so that each retry takes a token too.
func (l *limiter) install(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("QuintetLimiter", l.handle), middleware.After)
}

func (l *limiter) handle(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	b := bucket{service: awsmiddleware.GetServiceID(ctx), write: !isRead(awsmiddleware.GetOperationName(ctx))}
	if err := l.of(b).Wait(ctx); err != nil {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, err
	}
	out, metadata, err := next.HandleFinalize(ctx, in)
	if b.write {
		readsOf(ctx).noteWrite()
	}
	return out, metadata, err
}

func (l *limiter) of(b bucket) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buckets[b] == nil {
		l.buckets[b] = rate.NewLimiter(readRate, readBurst)
		if b.write {
			l.buckets[b] = rate.NewLimiter(writeRate, writeBurst)
		}
	}
	return l.buckets[b]
}

func isRead(operation string) bool {
	return slices.ContainsFunc([]string{"Describe", "Get", "Head", "List"}, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}
