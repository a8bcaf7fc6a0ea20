package mirror

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

const (
	// RevisionPrefix and a hash make the name of a ControllerRevision.
	RevisionPrefix = "quintet-"

	appNameLabel = "app.kubernetes.io/name"
	// sharedApp holds the objects that name no app.
	sharedApp = "shared"
)

// snapshot is a revision's data. It names no namespace, so the same app has the same
// hash in every environment unless its hosts differ.
type snapshot struct {
	App     string         `json:"app"`
	Objects []storedObject `json:"objects"`
}

type storedObject struct {
	Kind   v1alpha1.MirroredKind `json:"kind"`
	Object json.RawMessage       `json:"object"`
}

// appOf goes by our own label first, since an override may change the other.
func appOf(object client.Object) string {
	return cmp.Or(object.GetLabels()[v1alpha1.AppLabel], object.GetLabels()[appNameLabel], sharedApp)
}

func hashOf(revision *appsv1.ControllerRevision) string {
	return strings.TrimPrefix(revision.Name, RevisionPrefix)
}

// newRevision stores an app's objects for the target. It has no number yet.
func (c Chain) newRevision(app string, objects map[slot]client.Object) (*appsv1.ControllerRevision, error) {
	content := snapshot{App: app, Objects: []storedObject{}}
	for _, at := range inOrder(objects) {
		object := clone(objects[at])
		object.SetNamespace("")
		object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		if secret, ok := object.(*corev1.Secret); ok {
			Blank(secret)
		}
		encoded, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		content.Objects = append(content.Objects, storedObject{Kind: at.kind, Object: encoded})
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	data, hash, err := canonical(encoded)
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Name: RevisionPrefix + hash, Namespace: c.Target().Namespace, Labels: map[string]string{v1alpha1.AppLabel: app}},
		Data:       runtime.RawExtension{Raw: data},
	}
	revision.Annotations = map[string]string{v1alpha1.CopyOfAnnotation: c.proof(revision)}
	return revision, err
}

// canonical sorts the keys of a JSON text, as a backup or a patch may reorder them,
// and returns it with its hash. It knows no kind, so a hash outlives upgrades.
func canonical(text []byte) ([]byte, string, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, "", err
	}
	sorted, err := json.Marshal(value)
	return sorted, fmt.Sprintf("%.5x", sha256.Sum256(sorted)), err
}

var errNoRevision = errors.New("there is no such revision")

// readRevision returns the objects of one of an app's revisions, less those of the
// kinds that are not mirrored now.
func (p planner) readRevision(stage *Stage, app, hash string) (map[slot]client.Object, error) {
	i := slices.IndexFunc(stage.Revisions, func(r appsv1.ControllerRevision) bool { return r.Name == RevisionPrefix+hash })
	if i < 0 {
		return nil, errNoRevision
	}
	revision := &stage.Revisions[i]
	if !p.MayWrite(revision) {
		return nil, fmt.Errorf("ControllerRevision %s lacks this workspace's mark", revision.Name)
	}
	return p.decode(revision, app)
}

func (p planner) decode(revision *appsv1.ControllerRevision, app string) (map[slot]client.Object, error) {
	var content snapshot
	_, hash, err := canonical(revision.Data.Raw)
	if err != nil || hash != hashOf(revision) || json.Unmarshal(revision.Data.Raw, &content) != nil {
		return nil, fmt.Errorf("ControllerRevision %s does not hold what its hash says", revision.Name)
	}
	if content.App != app {
		return nil, fmt.Errorf("it is a revision of app %q", content.App)
	}
	objects := map[slot]client.Object{}
	for _, stored := range content.Objects {
		rules, mirrored := p.kinds[stored.Kind]
		if !mirrored {
			continue
		}
		object := rules.New()
		if err := json.Unmarshal(stored.Object, object); err != nil {
			return nil, fmt.Errorf("ControllerRevision %s holds a %s that cannot be read", revision.Name, stored.Kind)
		}
		// Anyone can work out a hash, so a revision gets no more trust than a source.
		object = cleanMetadata(object, revision.Namespace)
		if secret, ok := object.(*corev1.Secret); ok && (!keysOnly(secret) || bringsValues(secret)) {
			return nil, fmt.Errorf("ControllerRevision %s holds more of Secret %s than its keys", revision.Name, secret.Name)
		}
		objects[slot{stored.Kind, object.GetName()}] = object
	}
	return objects, nil
}
