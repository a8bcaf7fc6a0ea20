package mirror_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/shared/apply"
)

// world carries plans out on a workspace's stages, for tests of what takes several passes.
// Objects are named ENVIRONMENT/KIND/NAME.
type world struct {
	stages []*mirror.Stage
	// last has each environment's latest plan.
	last map[string]mirror.Result
}

// newWorld takes environments such as "dev" and "prod:Promoted".
func newWorld(environments ...string) *world {
	w := &world{last: map[string]mirror.Result{}}
	for _, environment := range environments {
		name, mode, found := strings.Cut(environment, ":")
		s := stage(name)
		if found {
			s.Sync = v1alpha1.SyncMode(mode)
		}
		s.Spec.Revisions = map[string]string{}
		w.stages = append(w.stages, s)
	}
	return w
}

func (w *world) in(environment string) *mirror.Stage {
	return w.stages[slices.IndexFunc(w.stages, func(s *mirror.Stage) bool { return s.Name == environment })]
}

func kindOf(object client.Object) v1alpha1.MirroredKind {
	_, kind, _ := strings.Cut(fmt.Sprintf("%T", object), ".")
	return v1alpha1.MirroredKind(kind)
}

func (w *world) get(path string) client.Object {
	parts := strings.Split(path, "/")
	for _, object := range w.in(parts[0]).Objects[v1alpha1.MirroredKind(parts[1])] {
		if object.GetName() == parts[2] {
			return object
		}
	}
	return nil
}

func (w *world) drop(path string) {
	parts := strings.Split(path, "/")
	s, kind := w.in(parts[0]), v1alpha1.MirroredKind(parts[1])
	s.Objects[kind] = slices.DeleteFunc(s.Objects[kind], func(object client.Object) bool { return object.GetName() == parts[2] })
}

func pathOf(environment string, object client.Object) string {
	return environment + "/" + string(kindOf(object)) + "/" + object.GetName()
}

func (w *world) put(environment string, objects ...client.Object) {
	s := w.in(environment)
	for _, object := range objects {
		object.SetNamespace(s.Namespace)
		w.drop(pathOf(environment, object))
		s.Objects[kindOf(object)] = append(s.Objects[kindOf(object)], object)
	}
}

// pass carries out one environment's plan. Its Deployments roll out at once.
func (w *world) pass(environment string) mirror.Result {
	s := w.in(environment)
	i := slices.Index(w.stages, s)
	next := mirror.Plan(mirror.Chain{WorkspaceID: "id", Stages: w.stages[:i+1], Later: w.stages[i+1:]}, s.Spec.Overrides, mirror.All())
	for _, c := range next.Copies {
		written := c.Planned.DeepCopyObject().(client.Object)
		if c.Once {
			next.CopiedOnce.Insert(c.Entry())
		} else {
			hash, _ := apply.Object{Object: c.Planned, Keep: c.Keep}.Hash()
			written.GetAnnotations()[apply.HashAnnotation] = hash
		}
		if deployment, ok := written.(*appsv1.Deployment); ok {
			available(deployment)
		}
		w.put(environment, written)
	}
	named := func(name string) func(appsv1.ControllerRevision) bool {
		return func(r appsv1.ControllerRevision) bool { return r.Name == name }
	}
	revisions := slices.Clone(s.Revisions)
	for _, object := range next.Prune {
		w.drop(pathOf(environment, object))
		revisions = slices.DeleteFunc(revisions, named(object.GetName()))
	}
	for _, object := range next.Release {
		w.put(environment, mirror.Unmarked(object))
	}
	for _, revision := range next.Store {
		revisions = append(slices.DeleteFunc(revisions, named(revision.Name)), *revision)
	}
	s.Revisions, s.Status = revisions, v1alpha1.EnvironmentStatus{Sync: s.Sync, Apps: next.Apps, CopiedOnce: sets.List(next.CopiedOnce)}
	w.last[environment] = next
	return next
}

func (w *world) settle() {
	for range 3 {
		for _, s := range w.stages {
			w.pass(s.Name)
		}
	}
}

func (w *world) app(environment, name string) v1alpha1.AppStatus {
	for _, app := range w.in(environment).Status.Apps {
		if app.Name == name {
			return app
		}
	}
	return v1alpha1.AppStatus{}
}

// promote pins what is on offer, and returns its hash.
func (w *world) promote(environment, app string) string {
	w.settle()
	return w.pin(environment, app, w.app(environment, app).Offered)
}

func (w *world) pin(environment, app, hash string) string {
	w.in(environment).Spec.Revisions[app] = hash
	w.settle()
	return hash
}

// image returns that of a Deployment, or "" if there is none.
func (w *world) image(environment, name string) string {
	if deployment, ok := w.get(environment + "/Deployment/" + name).(*appsv1.Deployment); ok {
		return deployment.Spec.Template.Spec.Containers[0].Image
	}
	return ""
}

func available(d *appsv1.Deployment) {
	n := *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, AvailableReplicas: n}
}

func partOf(app, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/name": app, "version": "v1"}}
}

// release is a Deployment, named like its app, that has rolled out.
func release(app string, version int, edits ...edit) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: partOf(app, app), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: app, Image: app + ":" + strconv.Itoa(version)}}
	available(d)
	for _, e := range edits {
		e(d)
	}
	return d
}

func mountsData(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
}

func cartData() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: partOf("cart", "data")}
}

func cartLogin(mode, password string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: partOf("cart", "login"), Data: map[string][]byte{"password": []byte(password)}}
	if mode != "" {
		secret.Annotations = map[string]string{v1alpha1.MirrorAnnotation: mode}
	}
	return secret
}
