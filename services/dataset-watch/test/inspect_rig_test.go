package test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	datasetwatch "quintet.dev/services/dataset-watch/service"
	"quintet.dev/shared/inspect"
)

var inspector = datasetwatch.Inspector()

// author is the field manager of what is given to store.
const author = "author"

// store applies a manifest, and returns it as the API server has it or would.
func store(text string, options ...client.ApplyOption) client.Object {
	GinkgoHelper()
	raw := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), raw)).To(Succeed())
	options = append(options, client.FieldOwner(author), client.ForceOwnership)
	Expect(k8s.Apply(ctx, client.ApplyConfigurationFromUnstructured(raw), options...)).To(Succeed())
	typed, err := k8s.Scheme().New(raw.GroupVersionKind())
	Expect(err).NotTo(HaveOccurred())
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed)).To(Succeed())
	return typed.(client.Object)
}

// assuming returns the cluster as a user would see it with the manifests applied.
func assuming(user client.Client, manifests ...string) *inspect.Cluster {
	GinkgoHelper()
	cluster := inspect.NewCluster(user)
	for _, text := range manifests {
		Expect(cluster.Assume(ctx, store(text, client.DryRunAll))).To(Succeed())
	}
	return cluster
}

// discreet passes on an answer of the inspector's. It ends the spec if that has a Secret's value.
func discreet[T any](answer T, err error) (T, error) {
	GinkgoHelper()
	text, encodeErr := json.Marshal([]any{answer, fmt.Sprint(err)})
	Expect(string(text), encodeErr).NotTo(Or(ContainSubstring(password), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(password)))))
	return answer, err
}

func planOf(user client.Client, manifests ...string) (inspect.Plan, error) {
	return discreet(inspector.Plan(ctx, assuming(user, manifests...)))
}

func findings(manifests ...string) ([]inspect.Finding, error) {
	return discreet(inspector.Check(ctx, assuming(k8s, manifests...), ns))
}

// followPlan applies manifests, and expects just what their plan said to happen.
func followPlan(manifests ...string) inspect.Plan {
	GinkgoHelper()
	planned, err := planOf(k8s, manifests...)
	Expect(planned.Changes, err).NotTo(BeEmpty(), "%s", planned.Warnings)
	var said []string
	for _, change := range planned.Changes {
		action := change.Action
		if action == inspect.Restart && change.Kind == "Pod" {
			action = inspect.Delete
		}
		said = append(said, fmt.Sprintf("%s %s %s", action, change.Kind, change.Name))
	}
	before := takeStock()
	for _, text := range manifests {
		store(text)
	}
	Eventually(before.changes).Should(ContainElements(said))
	awaitNoPlan(manifests...)
	Expect(before.changes()).To(ConsistOf(said))

	after := takeStock()
	for _, change := range planned.Changes {
		var foreseen content
		if change.After != nil && change.Kind != "Secret" {
			Expect(json.Unmarshal(change.After, &foreseen)).To(Succeed())
			// The API server adds defaults to what is made.
			got := after[change.Kind+" "+change.Name].content
			Expect(equality.Semantic.DeepDerivative(foreseen, got)).To(BeTrue(), "%s was to be\n%+v\nbut is\n%+v", change.Ref, foreseen, got)
		}
	}
	return planned
}

func awaitNoPlan(manifests ...string) {
	GinkgoHelper()
	Eventually(func() (inspect.Plan, error) { return planOf(k8s, manifests...) }).Should(HaveField("Changes", BeEmpty()))
}

// content is an object apart from its metadata and its status.
type content struct{ Spec, Data map[string]any }

type stocked struct {
	content
	uid apitypes.UID
	// told counts the configs that a FUSE pod has been told of.
	told string
}

// stock has the scenario's objects of the kinds that the service makes, by kind and name. It
// tells what became of them, which unlike the service's writes does not depend on timing.
type stock map[string]stocked

func takeStock() stock {
	GinkgoHelper()
	all := stock{}
	for version, kinds := range map[string][]string{
		"v1":      {"PersistentVolume", "PersistentVolumeClaim", "ConfigMap", "Secret", "Pod"},
		"apps/v1": {"DaemonSet", "StatefulSet"}, "batch/v1": {"Job", "CronJob"}, fluid.GroupVersion.String(): {"ThinRuntime"},
	} {
		for _, kind := range kinds {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(version, kind+"List"))
			Expect(k8s.List(ctx, list, client.InNamespace(ns))).To(Succeed())
			for _, object := range list.Items {
				claimedIn, _, _ := unstructured.NestedString(object.Object, "spec", "claimRef", "namespace")
				usersOwn := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == author })
				if usersOwn || object.GetName() == "kube-root-ca.crt" || kind == "PersistentVolume" && claimedIn != ns {
					continue
				}
				item := stocked{uid: object.GetUID(), told: object.GetAnnotations()["fluid.io/f-update-fuse-config"]}
				encoded, err := object.MarshalJSON()
				Expect(errors.Join(err, json.Unmarshal(encoded, &item.content))).To(Succeed())
				all[kind+" "+object.GetName()] = item
			}
		}
	}
	return all
}

// changes lists what has happened since, such as "update ConfigMap c". New pods are left out,
// since Kubernetes makes them.
func (before stock) changes() (changes []string) {
	after := takeStock()
	for name, was := range before {
		if now := after[name]; now.uid != was.uid {
			changes = append(changes, "delete "+name)
		} else if !reflect.DeepEqual(now, was) {
			changes = append(changes, "update "+name)
		}
	}
	for name, now := range after {
		if before[name].uid != now.uid && !strings.HasPrefix(name, "Pod ") {
			changes = append(changes, "create "+name)
		}
	}
	return changes
}

func beChange(action inspect.Action, kind, name, note string) types.GomegaMatcher {
	return And(HaveField("Action", action), HaveField("Kind", kind), HaveField("Name", name), HaveField("Note", ContainSubstring(note)))
}

func beFinding(kind, name string, verdict inspect.Verdict, message string) types.GomegaMatcher {
	return And(HaveField("Kind", kind), HaveField("Name", name), HaveField("Verdict", verdict), HaveField("Message", ContainSubstring(message)))
}

// causeOf returns the end of the way from an object down to its blocker, or an empty node.
func causeOf[T any, P pointer[T]](name string) (inspect.Node, error) {
	object, err := read[T, P](name)
	if err != nil {
		return inspect.Node{}, err
	}
	tree, err := discreet(inspector.Why(ctx, inspect.NewCluster(k8s), object))
	if way := tree.Blocker(); len(way) > 0 {
		return way[len(way)-1], err
	}
	return inspect.Node{}, err
}

func beCause(kind, reason, message string) types.GomegaMatcher {
	return And(HaveField("Kind", kind), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}
