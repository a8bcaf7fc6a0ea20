package live

import "context"

type hearerKey struct{}

// Hearing returns a context whose requests pass the API server's warnings to hear. Those of
// other requests are dropped, since they are not about the user's manifests.
func Hearing(ctx context.Context, hear func(warning string)) context.Context {
	return context.WithValue(ctx, hearerKey{}, hear)
}

type listener struct{}

func (listener) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if hear, ok := ctx.Value(hearerKey{}).(func(string)); ok && text != "" {
		hear(text)
	}
}
