package podhook

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/inject"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
)

// lookup reads until its first error, which it keeps.
type lookup struct {
	ctx    context.Context
	reader client.Reader
	err    error
}

func get[T any, P interface {
	*T
	client.Object
}](l *lookup, namespace, name string) P {
	// A new pod has not been validated yet, and may name anything.
	if l.err != nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	var object P
	object, l.err = observe.Get[T, P](l.ctx, l.reader, types.NamespacedName{Namespace: namespace, Name: name})
	return object
}

// lookUp reads what a pod's claims lead to, and those of its sidecars.
func lookUp(ctx context.Context, reader client.Reader, pod *corev1.Pod) (map[string]*inject.Claim, error) {
	l, claims := &lookup{ctx: ctx, reader: reader}, map[string]*inject.Claim{}
	for queue := inject.ClaimNames(pod.Spec.Volumes); len(queue) > 0; queue = queue[1:] {
		if _, seen := claims[queue[0]]; seen {
			continue
		}
		claim := l.claim(pod.Namespace, queue[0])
		claims[queue[0]] = claim
		if claim != nil && claim.Fuse != nil && inject.WantsSidecars(pod) {
			template := &claim.Fuse.Spec.Template.Spec
			queue = append(queue, inject.ClaimNames(template.Volumes)...)
			if plan.IsReference(claim.Dataset) {
				claim.MissingSecrets = l.missingSecrets(pod.Namespace, template)
			}
		}
	}
	return claims, l.err
}

func (l *lookup) claim(namespace, name string) *inject.Claim {
	object := get[corev1.PersistentVolumeClaim](l, namespace, name)
	if object == nil {
		return nil
	}
	claim := &inject.Claim{DatasetName: inject.DatasetOf(object)}
	if claim.Dataset = get[fluid.Dataset](l, namespace, claim.DatasetName); claim.Dataset == nil {
		return claim
	}
	own := l.parts(namespace, claim.DatasetName)
	claim.Volume, claim.Fuse, claim.Blocker = own.volume, own.fuse, l.blocker(claim.Dataset)
	if key, ok := plan.Referent(claim.Dataset); ok {
		own = l.parts(key.Namespace, key.Name)
		claim.Blocker = l.blocker(get[fluid.Dataset](l, key.Namespace, key.Name))
	}
	claim.Cache = own.cache()
	return claim
}

// parts are a Dataset's runtime and what that has made. Whatever is nil is missing or another's.
type parts struct {
	runtime *fluid.ThinRuntime
	volume  *corev1.PersistentVolume
	fuse    *appsv1.DaemonSet
}

func (l *lookup) parts(namespace, name string) parts {
	p := parts{runtime: get[fluid.ThinRuntime](l, namespace, name)}
	if claim := get[corev1.PersistentVolumeClaim](l, namespace, name); claim != nil {
		// Anyone can make a claim that names another's volume, but not one that the volume names.
		volume := get[corev1.PersistentVolume](l, "", claim.Spec.VolumeName)
		if volume != nil && volume.Spec.CSI != nil && volume.Spec.CSI.Driver == "fuse.csi.fluid.io" {
			if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == namespace && ref.Name == name {
				p.volume = volume
			}
		}
	}
	if set := get[appsv1.DaemonSet](l, namespace, plan.DaemonSetName(name)); set != nil && p.runtime != nil && metav1.IsControlledBy(set, p.runtime) {
		p.fuse = set
	}
	return p
}

func (p parts) cache() inject.Cache {
	cache := inject.Cache{NodeSelector: map[string]string{}}
	if p.volume != nil {
		cache.Label = inject.CacheLabel(p.volume)
	}
	if p.fuse != nil {
		// This has the profile's selector too. The node plugin sets the other label once a pod has come.
		maps.Copy(cache.NodeSelector, p.fuse.Spec.Template.Spec.NodeSelector)
		maps.DeleteFunc(cache.NodeSelector, func(key, _ string) bool { return strings.HasPrefix(key, "fluid.io/f-") })
	}
	if p.runtime != nil {
		maps.Copy(cache.NodeSelector, p.runtime.Spec.Fuse.NodeSelector)
		cache.Affinity = p.runtime.Status.CacheAffinity
	}
	return cache
}

// blocker returns the running DataMigrate that has a Dataset to itself, or "".
func (l *lookup) blocker(dataset *fluid.Dataset) string {
	if dataset == nil {
		return ""
	}
	for name := range strings.SplitSeq(dataset.Status.OperationRef["DataMigrate"], ",") {
		if migration := get[fluid.DataMigrate](l, dataset.Namespace, name); migration != nil && migration.Spec.Block {
			return name
		}
	}
	return ""
}

func (l *lookup) missingSecrets(namespace string, template *corev1.PodSpec) []string {
	return slices.DeleteFunc(neededSecrets(template), func(name string) bool {
		err := l.reader.Get(l.ctx, types.NamespacedName{Namespace: namespace, Name: name}, observe.SecretMetadata())
		l.err = cmp.Or(l.err, client.IgnoreNotFound(err))
		return err == nil
	})
}

// neededSecrets returns those without which a template's containers cannot start.
func neededSecrets(template *corev1.PodSpec) []string {
	names := map[string]bool{}
	need := func(name string, optional *bool) {
		if optional == nil || !*optional {
			names[name] = true
		}
	}
	for _, volume := range template.Volumes {
		if secret := volume.Secret; secret != nil {
			need(secret.SecretName, secret.Optional)
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				need(source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	for _, container := range template.Containers {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				need(from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}
