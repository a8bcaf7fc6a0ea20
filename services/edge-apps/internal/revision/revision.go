// Package revision keeps an app's templates as ControllerRevisions, with the
// names and bytes that OpenYurt gives them, so that either can use the other's.
package revision

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/openyurt/v1beta1"
)

// HashLabel holds the hash that ends a revision's name.
const HashLabel = "controller.kubernetes.io/hash"

// Selector matches apps' revisions. It leaves out those that each of their StatefulSets keeps
// for itself, which have its pods' labels and can outnumber them a thousand to one.
var Selector, _ = labels.Parse(HashLabel + ",!" + v1beta1.RevisionLabel)

// App is what a history needs to know of its app.
type App struct {
	metav1.Object
	Owner      []metav1.OwnerReference
	Collisions int32
	// Data is the present template, encoded.
	Data   []byte
	Labels map[string]string
	// Holds reports whether a revision's data means the present template.
	Holds func(data []byte) bool
}

// Target is the revision of an app's present template.
type Target struct {
	// Revision is as it should be stored. It is new if it has no resourceVersion.
	Revision *appsv1.ControllerRevision
	// Write is false if it is stored so already.
	Write      bool
	Collisions int32
}

// Find picks the target among the revisions of the app's namespace, or makes one.
func Find(app App, all []appsv1.ControllerRevision) Target {
	history := Owned(app, all)
	var last int64
	if len(history) > 0 {
		last = history[len(history)-1].Revision
	}
	for _, r := range slices.Backward(history) {
		if app.Holds(r.Data.Raw) {
			return reuse(app, r, last, app.Collisions)
		}
	}
	for collisions := app.Collisions; ; collisions++ {
		hash := Hash(app.Data, collisions)
		name := app.GetName() + "-" + hash
		i := slices.IndexFunc(all, func(r appsv1.ControllerRevision) bool { return r.Name == name })
		if i < 0 {
			return Target{Write: true, Collisions: collisions, Revision: &appsv1.ControllerRevision{
				TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ControllerRevision"},
				ObjectMeta: metav1.ObjectMeta{
					Namespace: app.GetNamespace(), Name: name, OwnerReferences: app.Owner,
					Labels: labels.Merge(app.Labels, labels.Set{HashLabel: hash}),
				},
				Data:     runtime.RawExtension{Raw: app.Data},
				Revision: last + 1,
			}}
		}
		// An app that was deleted without its children, and made again, finds them orphaned.
		if metav1.GetControllerOf(&all[i]) == nil && app.Holds(all[i].Data.Raw) {
			return reuse(app, &all[i], last, collisions)
		}
	}
}

func reuse(app App, stored *appsv1.ControllerRevision, last int64, collisions int32) Target {
	t := Target{Revision: stored.DeepCopy(), Collisions: collisions}
	orphan := !metav1.IsControlledBy(stored, app)
	if orphan {
		t.Revision.OwnerReferences = append(t.Revision.OwnerReferences, app.Owner...)
		t.Write = true
	}
	if stored.Revision < last || orphan && stored.Revision == last {
		t.Revision.Revision = last + 1
		t.Write = true
	}
	// Without this label the revision is not in our cache.
	if !metav1.HasLabel(stored.ObjectMeta, HashLabel) {
		metav1.SetMetaDataLabel(&t.Revision.ObjectMeta, HashLabel, Hash(stored.Data.Raw, collisions))
		t.Write = true
	}
	return t
}

// Expired returns the app's revisions that are older than the newest limit,
// counting the target as the newest, except those in use.
func Expired(app metav1.Object, all []appsv1.ControllerRevision, target string, limit int, inUse sets.Set[string]) []*appsv1.ControllerRevision {
	older := slices.DeleteFunc(Owned(app, all), func(r *appsv1.ControllerRevision) bool { return r.Name == target })
	surplus := min(len(older), max(0, len(older)+1-limit))
	return slices.DeleteFunc(older[:surplus], func(r *appsv1.ControllerRevision) bool { return inUse.Has(r.Name) })
}

// Owned returns the app's revisions, oldest first.
func Owned(app metav1.Object, all []appsv1.ControllerRevision) []*appsv1.ControllerRevision {
	var history []*appsv1.ControllerRevision
	for i := range all {
		if metav1.IsControlledBy(&all[i], app) {
			history = append(history, &all[i])
		}
	}
	slices.SortFunc(history, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	return history
}

// Hash returns the end of the name of a revision with this data.
func Hash(data []byte, collisions int32) string {
	sum := fnv.New32()
	_, _ = fmt.Fprintf(sum, "%s%d", data, collisions)
	return rand.SafeEncodeString(fmt.Sprint(sum.Sum32()))
}
