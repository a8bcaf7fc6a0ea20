package webhook

import (
	"context"
	"net/http"

	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/shared/manager"
)

// Only returns a manager whose admission webhooks act on the kinds that judge accepts, and
// let all others through untouched. An unregistered path would refuse them instead, for as
// long as a webhook configuration names it.
func Only(m *manager.Manager, judge func(kind string) bool) *manager.Manager {
	gated := *m
	gated.Manager = gatedManager{m.Manager, gate{m.GetWebhookServer(), judge}}
	return &gated
}

type gatedManager struct {
	ctrlmanager.Manager
	server gate
}

func (m gatedManager) GetWebhookServer() webhook.Server { return m.server }

type gate struct {
	webhook.Server
	judge func(kind string) bool
}

func (g gate) Register(path string, hook http.Handler) {
	if hook, ok := hook.(*admission.Webhook); ok {
		inner := hook.Handler
		hook.Handler = admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			if !g.judge(request.Kind.Kind) {
				return admission.Allowed("")
			}
			return inner.Handle(ctx, request)
		})
	}
	g.Server.Register(path, hook)
}
