package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	yurtalpha "quintet.dev/api/openyurt/v1alpha1"
	yurt "quintet.dev/api/openyurt/v1beta1"
	workspace "quintet.dev/api/workspace/v1alpha1"
	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/test/kit"
	"quintet.dev/test/system/internal/bench/meter"
	"quintet.dev/test/system/internal/bench/result"
)

// silence is how long a subject must ask nothing to count as done.
const silence = 500 * time.Millisecond

// stage is a control plane, and the instruments around it.
type stage struct {
	*kit.Sandbox
	// client and cache are an administrator's, whom the audit log leaves out.
	client client.Client
	cache  cache.Cache
	audit  meter.Audit
	calls  meter.Calls
	// subject names the processes that are measured.
	subject []string
	// fail ends the run.
	fail context.CancelCauseFunc
}

// onStage calls play with a fresh control plane. If that fails, the logs are kept.
func onStage(ctx context.Context, o Options, key result.Key, play func(context.Context, *stage) error) (err error) {
	sandbox, err := kit.Start(ctx, kit.Options{Bare: true, Built: true})
	if err != nil {
		return err
	}
	s := &stage{Sandbox: sandbox, audit: meter.Audit{Path: sandbox.AuditLog()}}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Died(), os.RemoveAll(o.logs(key)), os.CopyFS(o.logs(key), os.DirFS(filepath.Join(s.Dir, "logs"))))
		}
		s.fail(nil)
		err = errors.Join(err, s.Stop())
		s.calls.Close()
	}()
	s.client, err = s.NewClient(apiextensionsv1.AddToScheme, fluid.AddToScheme, infrav1.AddToScheme,
		yurtalpha.AddToScheme, yurt.AddToScheme, workspace.AddToScheme, ytv1.AddToScheme)
	if err != nil {
		return err
	}
	if s.cache, err = cache.New(s.Config, cache.Options{Scheme: s.client.Scheme(), DefaultTransform: cache.TransformStripManagedFields()}); err != nil {
		return err
	}
	go func() { s.fail(s.cache.Start(ctx)) }()
	s.cache.WaitForCacheSync(ctx)
	return play(ctx, s)
}

// settle waits for the subject to fall silent, and reports whether it did within limit.
func (s *stage) settle(ctx context.Context, limit time.Duration) bool {
	var last int64
	start := time.Now()
	for changed := start; time.Since(changed) < silence; time.Sleep(silence / 20) {
		activity := int64(s.calls.Pending())
		if info, err := os.Stat(s.audit.Path); err == nil {
			activity += info.Size()
		}
		if activity != last {
			last, changed = activity, time.Now()
		}
		if changed.Sub(start) > limit || ctx.Err() != nil {
			return false
		}
	}
	return true
}

func (s *stage) usage(processes ...string) (meter.Usage, error) {
	pids := make([]int, len(processes))
	for i, name := range processes {
		var err error
		if pids[i], err = s.PID(name); err != nil {
			return meter.Usage{}, err
		}
	}
	return meter.UsageOf(pids...)
}

// editCRDs changes every CRD, or its status.
func (s *stage) editCRDs(ctx context.Context, edit func(*apiextensionsv1.CustomResourceDefinition) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var crds apiextensionsv1.CustomResourceDefinitionList
		if err := s.client.List(ctx, &crds); err != nil {
			return err
		}
		return each(ctx, len(crds.Items), func(_ context.Context, i int) error { return edit(&crds.Items[i]) })
	})
}

// ageCRDs backdates the CRDs: for a kind's first five seconds, the API server holds each create for two.
func (s *stage) ageCRDs(ctx context.Context) error {
	return s.editCRDs(ctx, func(crd *apiextensionsv1.CustomResourceDefinition) error {
		for i := range crd.Status.Conditions {
			crd.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		}
		return s.client.Status().Update(ctx, crd)
	})
}

// removeWebhooks leaves nothing that calls a program which does not run.
func (s *stage) removeWebhooks(ctx context.Context) error {
	return errors.Join(
		s.client.DeleteAllOf(ctx, &admissionv1.MutatingWebhookConfiguration{}),
		s.client.DeleteAllOf(ctx, &admissionv1.ValidatingWebhookConfiguration{}),
		s.editCRDs(ctx, func(crd *apiextensionsv1.CustomResourceDefinition) error {
			if crd.Spec.Conversion.Webhook == nil {
				return nil
			}
			return s.client.Patch(ctx, crd, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)))
		}))
}

// create makes an object from a manifest, as a user does. It tries again while the API
// server has yet to learn of a webhook's certificate.
func (s *stage) create(ctx context.Context, format string, args ...any) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), object); err != nil {
		return err
	}
	return retry.OnError(wait.Backoff{Steps: 600, Duration: 100 * time.Millisecond}, apierrors.IsInternalError, func() error { return s.client.Create(ctx, object) })
}

// replace sets one field of an object to a value in JSON.
func (s *stage) replace(ctx context.Context, object client.Object, path, value string) error {
	return s.client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":%s}]`, path, value)))
}

// namespace makes one in which pods can be created.
func (s *stage) namespace(ctx context.Context, name string) error {
	return errors.Join(
		s.create(ctx, "apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", name),
		s.create(ctx, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default, namespace: %s}", name))
}

// each calls do for 0 to n-1, as many at once as a service would.
func each(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}
