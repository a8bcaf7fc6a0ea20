package manager

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/shared/internal/named"
)

const (
	// lookTimeout covers reading a CRD and filling the cache of its objects.
	lookTimeout = time.Minute
	// A read of the cache starts an informer if there is none, and one for a kind that has
	// gone would never fill. So the old one stays until the passes that began before have ended.
	informerGrace = 30 * time.Second
)

// follower is the runnable behind an Optional.
type follower struct{ *Optional }

// NeedLeaderElection is false so that a standby's caches are as warm as its others.
func (follower) NeedLeaderElection() bool { return false }

func (f follower) Start(ctx context.Context) error {
	edits := make(chan struct{}, 1)
	named.Watch(ctx, f.manager.metadata, edits, apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), client.ObjectKey{Name: f.kind.CRD})
	var cached client.Object
	backoff := firstBackoff
	for ctx.Err() == nil {
		var retry, release <-chan time.Time
		before, _ := f.current()
		switch err := f.look(ctx, &cached); {
		case err == nil:
			backoff = firstBackoff
		case ctx.Err() == nil:
			log.FromContext(ctx).Info("Cannot follow an optional kind yet", "crd", f.kind.CRD, "error", err.Error())
			retry, backoff = time.After(backoff), min(2*backoff, preflightTimeout)
		}
		now, _ := f.current()
		if now.version != before.version {
			log.FromContext(ctx).Info("An optional kind came or went", "crd", f.kind.CRD, "version", now.version)
		}
		if cached != nil && now.informer == nil {
			release = time.After(informerGrace)
		}
		select {
		case <-edits:
		case <-retry:
		case <-release:
			f.forget(ctx, &cached)
		case <-ctx.Done():
		}
	}
	return nil
}

// look publishes what the cluster serves now. Cached is the object whose informer runs, if any.
func (f follower) look(ctx context.Context, cached *client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	before, _ := f.current()
	next, err := f.served(ctx)
	switch {
	case err != nil && before.informer != nil:
		// The informer still runs, and is the best that we know.
		return err
	case err != nil || next.object == nil:
		f.publish(presence{err: err})
		return err
	case next.crd == before.crd && next.version == before.version:
		return nil
	}
	if before.informer != nil {
		f.publish(presence{err: fmt.Errorf("CRD %s has changed, and its objects are being read again", f.kind.CRD)})
	}
	// An informer that outlived its CRD may be deep in its backoff, and so out of date.
	f.forget(ctx, cached)
	*cached = next.object
	next.informer, err = f.kind.Cache.GetInformer(ctx, next.object)
	// GetInformer does not wait if the cache has yet to start.
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), next.informer.HasSynced) {
		err = ctx.Err()
	}
	if err != nil {
		// Left unfilled, it would keep the whole service from being ready.
		f.forget(ctx, cached)
		next = presence{err: fmt.Errorf("listing %s: %w", f.kind.CRD, err)}
	}
	f.publish(next)
	return next.err
}

// served picks the best version that the cluster has.
func (f follower) served(ctx context.Context) (presence, error) {
	crd, err := f.definition(ctx)
	if crd == nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return presence{}, err
	}
	for _, object := range f.kind.Versions {
		kind, err := f.manager.GetClient().GroupVersionKindFor(object)
		if err != nil {
			return presence{}, err
		}
		if apihelpers.HasServedCRDVersion(crd, kind.Version) {
			return presence{crd: crd.UID, version: kind.Version, object: object}, nil
		}
	}
	return presence{}, nil
}

func (f follower) forget(ctx context.Context, cached *client.Object) {
	if *cached == nil {
		return
	}
	if err := f.kind.Cache.RemoveInformer(ctx, *cached); err != nil {
		log.FromContext(ctx).V(1).Info("Cannot stop watching an optional kind", "crd", f.kind.CRD, "error", err.Error())
	}
	*cached = nil
}
