package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const finalizer = "specimen.quintet.dev/thing"

// things is a system that counts things by name. A POST makes one more, and a DELETE removes all.
type things struct {
	url    string
	client *http.Client
}

func (t things) call(method, name string) (int, error) {
	request, err := http.NewRequest(method, t.url+"/things/"+name, nil)
	if err != nil {
		return 0, err
	}
	response, err := t.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s %s: %s", method, name, response.Status)
	}
	return strconv.Atoi(string(body))
}

type gadgets struct {
	client client.Client
	things things
	made   sync.Map
}

func (r *gadgets) Reconcile(ctx context.Context, gadget *Gadget) (reconcile.Result, error) {
	if gadget.Labels["quintet.dev/shard"] != *shard {
		return reconcile.Result{}, nil
	}
	if gadget.DeletionTimestamp != nil {
		return reconcile.Result{}, r.finalize(ctx, gadget)
	}
	steps := []func(context.Context, *Gadget) error{r.addFinalizer, r.makeThing, r.makeConfigMap, r.report}
	if *bug == "late-finalizer" {
		steps[0], steps[1] = steps[1], steps[0]
	}
	for _, step := range steps {
		if err := step(ctx, gadget); err != nil && *bug == "gives-up" {
			return reconcile.Result{}, reconcile.TerminalError(err)
		} else if err != nil {
			return reconcile.Result{}, err
		}
	}
	if *bug == "no-watch" || *bug == "gives-up" {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: 500 * time.Millisecond}, nil
}

func (r *gadgets) addFinalizer(ctx context.Context, gadget *Gadget) error {
	if !controllerutil.AddFinalizer(gadget, finalizer) {
		return nil
	}
	return r.client.Update(ctx, gadget)
}

func (r *gadgets) finalize(ctx context.Context, gadget *Gadget) error {
	// A stale Gadget's thing would be its successor's.
	if err := r.client.Update(ctx, gadget, client.DryRunAll); err != nil || !controllerutil.RemoveFinalizer(gadget, finalizer) {
		return client.IgnoreNotFound(err)
	}
	if _, err := r.things.call(http.MethodDelete, gadget.Namespace); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.client.Update(ctx, gadget))
}

func (r *gadgets) makeThing(_ context.Context, gadget *Gadget) error {
	if *bug == "remembers" {
		if _, made := r.made.LoadOrStore(gadget.UID, true); made {
			return nil
		}
	} else if count, err := r.things.call(http.MethodGet, gadget.Namespace); count > 0 || err != nil {
		return err
	}
	_, err := r.things.call(http.MethodPost, gadget.Namespace)
	if err != nil && *bug == "blind-retry" {
		_, err = r.things.call(http.MethodPost, gadget.Namespace)
	}
	return err
}

func (r *gadgets) makeConfigMap(ctx context.Context, gadget *Gadget) error {
	live := &corev1.ConfigMap{}
	err := r.client.Get(ctx, client.ObjectKeyFromObject(gadget), live)
	if err == nil && !metav1.IsControlledBy(live, gadget) {
		if *bug != "deletes-by-name" {
			return nil // A namesake's. It is collected, and then we look again.
		}
		if err := r.client.Delete(ctx, live); client.IgnoreNotFound(err) != nil {
			return err
		}
		err = apierrors.NewNotFound(corev1.Resource("configmaps"), live.Name)
	}
	// The key "note" is the user's to edit.
	want := map[string]string{"note": "first"}
	if err == nil && *bug != "overwrites-kept" {
		want["note"] = live.Data["note"]
	}
	if *bug == "never-removes" {
		maps.Copy(want, live.Data)
	}
	maps.Copy(want, gadget.Spec.Words)

	switch {
	case apierrors.IsNotFound(err):
		return client.IgnoreAlreadyExists(r.client.Create(ctx, &corev1.ConfigMap{Data: want, ObjectMeta: metav1.ObjectMeta{
			Namespace: gadget.Namespace, Name: gadget.Name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(gadget, gadgetKind)},
		}}))
	case err != nil || maps.Equal(live.Data, want):
		return err
	case *bug == "drops-labels":
		live.Labels = nil
	}
	live.Data = want
	return r.client.Update(ctx, live)
}

func (r *gadgets) report(ctx context.Context, gadget *Gadget) error {
	changed := meta.SetStatusCondition(&gadget.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Made"})
	if *bug == "writes-at-start" {
		_, known := r.made.LoadOrStore(gadget.UID, true)
		changed = changed || !known
	}
	if !changed {
		return nil
	}
	return r.client.Status().Update(ctx, gadget)
}
