package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/system/internal/bench/meter"
)

// scriptFile holds the steps of one phase.
type scriptFile string

// step is an object as our service left it, and which of its parts the service wrote.
type step struct {
	Object                   *unstructured.Unstructured
	Created, Changed, Status bool
}

// record stores the final state of what requests wrote, for the floor to write again.
func (s *stage) record(ctx context.Context, file scriptFile, requests []meter.Request) error {
	written := map[schema.GroupVersionResource]map[client.ObjectKey]step{}
	for _, r := range requests {
		target := r.ObjectRef
		if !r.IsWrite() || r.IsDryRun() || r.ResponseStatus.Code >= http.StatusMultipleChoices || target.Resource == "events" || target.Name == "" {
			continue
		}
		resource := schema.GroupVersionResource{Group: target.APIGroup, Version: target.APIVersion, Resource: target.Resource}
		key := client.ObjectKey{Namespace: target.Namespace, Name: target.Name}
		if target.Resource == "namespaces" {
			key.Namespace = ""
		}
		if written[resource] == nil {
			written[resource] = map[client.ObjectKey]step{}
		}
		st := written[resource][key]
		st.Created = st.Created || r.ResponseStatus.Code == http.StatusCreated
		st.Changed = st.Changed || target.Subresource == ""
		st.Status = st.Status || target.Subresource == "status"
		written[resource][key] = st
	}
	reader, err := dynamic.NewForConfig(s.Config)
	if err != nil {
		return err
	}
	var steps []step
	for resource, wanted := range written {
		list, err := reader.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			if st, ok := wanted[client.ObjectKeyFromObject(&object)]; ok {
				st.Object = portable(&object)
				steps = append(steps, st)
			}
		}
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(steps), writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(string(file), packed.Bytes(), 0o644)
}

// portable removes what an API server has assigned.
func portable(object *unstructured.Unstructured) *unstructured.Unstructured {
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP"); address != "None" {
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIPs")
	}
	if object.GetKind() == "Job" {
		unstructured.RemoveNestedField(object.Object, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	return object
}

// floor is a plain client that knows the outcome in advance.
type floor struct{ client client.Client }

func newFloor(ctx context.Context, s *stage) (*floor, error) {
	kubeconfig, err := s.administrator(ctx, "floor")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	plain, err := client.New(config, client.Options{Mapper: s.client.RESTMapper()})
	return &floor{plain}, err
}

type write func(context.Context) error

// load prepares a phase's writes, so that replay does nothing but send them.
func (f *floor) load(file scriptFile) (replay write, err error) {
	packed, err := os.ReadFile(string(file))
	if err != nil {
		return nil, fmt.Errorf("the floor repeats the first run of the subject quintet, so make that first: %w", err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var steps []step
	if err := json.NewDecoder(reader).Decode(&steps); err != nil {
		return nil, err
	}
	// Namespaces, then the other objects, then statuses.
	var waves [3][]write
	for _, st := range steps {
		if st.Status {
			status, err := json.Marshal(map[string]any{"status": st.Object.Object["status"]})
			if err != nil {
				return nil, err
			}
			waves[2] = append(waves[2], func(ctx context.Context) error {
				return f.client.Status().Patch(ctx, st.Object, client.RawPatch(types.MergePatchType, status))
			})
		}
		if st.Changed {
			w, err := f.writeOf(st)
			if err != nil {
				return nil, err
			}
			wave := 1
			if st.Object.GetKind() == "Namespace" {
				wave = 0
			}
			waves[wave] = append(waves[wave], w)
		}
	}
	return func(ctx context.Context) error {
		for _, wave := range waves {
			if err := each(ctx, len(wave), func(ctx context.Context, i int) error { return wave[i](ctx) }); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// writeOf returns the cheapest write: protobuf for Kubernetes' own kinds, which can also be
// replaced without a read.
func (f *floor) writeOf(st step) (write, error) {
	content := maps.Clone(st.Object.Object)
	delete(content, "status")
	var object client.Object = &unstructured.Unstructured{Object: content}
	typed, unknown := clientgoscheme.Scheme.New(st.Object.GroupVersionKind())
	if unknown == nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed); err != nil {
			return nil, err
		}
		object = typed.(client.Object)
	}
	switch {
	case st.Created:
		return func(ctx context.Context) error { return f.client.Create(ctx, object) }, nil
	case unknown == nil:
		return func(ctx context.Context) error { return f.client.Update(ctx, object) }, nil
	}
	patch, err := json.Marshal(content)
	return func(ctx context.Context) error {
		return f.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	}, err
}
