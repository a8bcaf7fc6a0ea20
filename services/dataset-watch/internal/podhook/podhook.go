// Package podhook serves the pod webhook, and keeps the ConfigMaps that injected pods mount.
package podhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/services/dataset-watch/internal/inject"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

// The generator gives each its objectSelector, so that only pods that opt in depend on us.
//
// +kubebuilder:webhook:name=sidecar.fuse.fluid.io,path=/mutate-fluid-io-v1alpha1-schedulepod,groups="",versions=v1,resources=pods,verbs=create,mutating=true,failurePolicy=fail,timeoutSeconds=15,reinvocationPolicy=IfNeeded,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=fuse.serverful.fluid.io,path=/mutate-fluid-io-v1alpha1-schedulepod,groups="",versions=v1,resources=pods,verbs=create,mutating=true,failurePolicy=fail,timeoutSeconds=15,reinvocationPolicy=IfNeeded,sideEffects=None,admissionReviewVersions=v1
//
// +kubebuilder:rbac:groups=data.fluid.io,resources=datasets;thinruntimes;datamigrates,verbs=get;list;watch

const (
	route = "/mutate-fluid-io-v1alpha1-schedulepod"
	// lookupTimeout leaves time to answer within the webhook's 15 seconds.
	lookupTimeout = 12 * time.Second
)

// Setup registers the webhook.
func Setup(m *manager.Manager, settings plan.Settings) error {
	native, err := isNative(settings.SidecarMode, func() (string, error) { return serverVersion(m.GetConfig()) })
	if err != nil {
		return fmt.Errorf("finding whether the cluster has native sidecars (--sidecar-mode): %w", err)
	}
	m.GetWebhookServer().Register(route, &admission.Webhook{Handler: &handler{
		cache: observe.Cache(m), live: m.GetAPIReader(), namespaces: m.Options.Namespaces,
		settings: inject.Settings{Native: native, Image: settings.MountImage, PullSecrets: settings.MountPullSecrets},
	}})
	return nil
}

func serverVersion(config *rest.Config) (string, error) {
	config = rest.CopyConfig(config)
	config.Timeout = lookupTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return "", err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

func isNative(mode string, server func() (string, error)) (bool, error) {
	if mode != "auto" {
		return mode == "native", nil
	}
	text, err := server()
	if err != nil {
		return false, err
	}
	running, err := version.ParseGeneric(text)
	return err == nil && running.AtLeast(version.MajorMinor(1, 29)), err
}

type handler struct {
	cache, live client.Reader
	namespaces  []string
	settings    inject.Settings
}

func (h *handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	pod.Namespace = request.Namespace
	if request.Operation != admissionv1.Create || !inject.Wanted(pod) {
		return admission.Allowed("")
	}
	if len(h.namespaces) > 0 && !slices.Contains(h.namespaces, pod.Namespace) {
		return admission.Allowed("").WithWarnings(fmt.Sprintf("the pod is not injected: dataset-watch does not serve namespace %s (--namespace)", pod.Namespace))
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// The cache may not yet have what was made a moment ago, so it never refuses a pod.
	if claims, err := lookUp(ctx, h.cache, pod); err == nil && isComplete(claims) {
		if response := h.decide(pod, request, claims); response.Allowed {
			return response
		}
	}
	claims, err := lookUp(ctx, h.live, pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return h.decide(pod, request, claims)
}

// isComplete is false if a Dataset lacks a part, without which a pod would get less affinity.
func isComplete(claims map[string]*inject.Claim) bool {
	for _, claim := range claims {
		if claim != nil && claim.DatasetName != "" && (claim.Fuse == nil || claim.Cache.Label == "") {
			return false
		}
	}
	return true
}

func (h *handler) decide(pod *corev1.Pod, request admission.Request, claims map[string]*inject.Claim) admission.Response {
	result, err := inject.Pod(inject.Request{Pod: pod, UID: string(request.UID), Claims: claims, Settings: h.settings})
	if err != nil {
		return admission.Denied(err.Error())
	}
	operations, err := patch(pod, result.Pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.Patched("", operations...).WithWarnings(result.Warnings...)
}
