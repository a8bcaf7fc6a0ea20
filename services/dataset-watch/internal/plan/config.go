package plan

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	configKey  = "config.json"
	secretsDir = "/etc/fluid/secrets"

	// annotationConfigCounter goes up on a FUSE pod when its config changes. The write
	// makes the kubelet refresh the file at once.
	annotationConfigCounter = "fluid.io/f-update-fuse-config"
	// annotationConfigChange names one change. The config has it until every ready FUSE
	// pod has been told, and a pod gets it as it is told, so none is told twice.
	annotationConfigChange = "quintet.dev/config-change"
)

// fuseConfig is config.json, which FUSE images read.
type fuseConfig struct {
	Mounts                       []fluid.Mount                                `json:"mounts"`
	TargetPath                   string                                       `json:"targetPath,omitempty"`
	RuntimeOptions               map[string]string                            `json:"runtimeOptions,omitempty"`
	PersistentVolumeAttrs        map[string]*corev1.CSIPersistentVolumeSource `json:"persistentVolumeAttrs,omitempty"`
	PersistentVolumeMountOptions map[string][]string                          `json:"persistentVolumeMountOptions,omitempty"`
	AccessModes                  []corev1.PersistentVolumeAccessMode          `json:"accessModes,omitempty"`
}

// secretMount puts a Secret into the FUSE pod, in a folder of secretsDir.
type secretMount struct {
	volume, secret, folder string
}

// NeededSecrets returns the Secrets that the plan reads. The source volume must have been observed.
func (o *Observed) NeededSecrets() []types.NamespacedName {
	var keys []types.NamespacedName
	for _, option := range EncryptOptions(o.Dataset) {
		keys = append(keys, types.NamespacedName{Namespace: o.Key.Namespace, Name: option.ValueFrom.SecretKeyRef.Name})
	}
	if key, ok := o.publishSecret(); ok {
		keys = append(keys, key)
	}
	return lastOfEach(types.NamespacedName.String, keys)
}

// EncryptOptions returns all of a Dataset's, the shared ones first.
func EncryptOptions(dataset *fluid.Dataset) []fluid.EncryptOption {
	options := slices.Clone(dataset.Spec.SharedEncryptOptions)
	for _, mount := range dataset.Spec.Mounts {
		options = append(options, mount.EncryptOptions...)
	}
	return options
}

func accessModes(dataset *fluid.Dataset) []corev1.PersistentVolumeAccessMode {
	return firstList(dataset.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
}

// configInSecret lets what exists decide, since running pods have mounted it.
func (b *builder) configInSecret() bool {
	switch {
	case b.ConfigMap != nil && b.Owns(b.ConfigMap):
		return false
	case b.ConfigSecret != nil && b.Owns(b.ConfigSecret):
		return true
	case b.ownDaemonSet() != nil:
		return slices.ContainsFunc(b.DaemonSet.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volumeConfig && v.Secret != nil })
	}
	return b.settings.ConfigInSecret
}

func (b *builder) planConfig() error {
	config, err := b.config()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", configKey, err)
	}
	// One line, since published images parse only the first.
	text := string(encoded) + "\n"
	meta := b.childMeta(ConfigName(b.Key.Name), b.fuseSelector())

	var existing client.Object
	var was string
	inSecret := b.configInSecret()
	if inSecret && b.ConfigSecret != nil {
		existing, was = b.ConfigSecret, string(b.ConfigSecret.Data[configKey])
	} else if !inSecret && b.ConfigMap != nil {
		existing, was = b.ConfigMap, b.ConfigMap.Data[configKey]
	}
	if existing != nil && b.Owns(existing) {
		changed := was != text && !sameConfig(was, config)
		if changed {
			b.plan.Felt.Config = describeChange(was, config)
		}
		b.announce(&meta, existing, changed)
	}

	var object client.Object = &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{configKey: text}}
	if inSecret {
		object = &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{configKey: []byte(text)}}
	}
	b.plan.Objects = append(b.plan.Objects, apply.Object{Object: object})
	return nil
}

func sameConfig(text string, config *fuseConfig) bool {
	decoded := &fuseConfig{}
	return json.Unmarshal([]byte(text), decoded) == nil && equality.Semantic.DeepEqual(decoded, config)
}

// announce records a change of the config with the write that makes it, and in a later
// pass tells the ready FUSE pods.
func (b *builder) announce(config *metav1.ObjectMeta, existing client.Object, changed bool) {
	change := existing.GetAnnotations()[annotationConfigChange]
	if changed {
		// Not a hash of the content, which may be secret.
		change = existing.GetResourceVersion()
	}
	if change == "" {
		return
	}
	for _, pod := range b.FusePods() {
		if !isReady(pod) || pod.Annotations[annotationConfigChange] == change {
			continue
		}
		metav1.SetMetaDataAnnotation(config, annotationConfigChange, change)
		b.plan.Felt.Told = append(b.plan.Felt.Told, pod)
		if !changed {
			b.plan.Edits = append(b.plan.Edits, edit(pod, func(pod *corev1.Pod) {
				count, _ := strconv.Atoi(pod.Annotations[annotationConfigCounter])
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationConfigCounter, strconv.Itoa(count+1))
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationConfigChange, change)
			}))
		}
	}
}

func (b *builder) config() (*fuseConfig, error) {
	spec := b.Dataset.Spec
	config := &fuseConfig{
		Mounts: []fluid.Mount{}, TargetPath: b.target(),
		RuntimeOptions: b.Runtime.Spec.Fuse.Options, AccessModes: accessModes(b.Dataset),
	}
	// Also with no mounts: an image that mounts dynamically needs these Secrets later.
	shared, err := b.resolve("spec.sharedEncryptOptions", spec.SharedEncryptOptions, nil)
	if err != nil {
		return nil, err
	}
	for i, mount := range spec.Mounts {
		own, err := b.resolve(fmt.Sprintf("spec.mounts[%d].encryptOptions", i), mount.EncryptOptions, shared)
		if err != nil {
			return nil, err
		}
		mount.Options, mount.EncryptOptions = overlay(spec.SharedOptions, mount.Options, shared, own), nil
		config.Mounts = append(config.Mounts, mount)
	}
	return config, b.addSourceVolume(config)
}

// resolve turns encrypted options into plain ones: paths, or in a Secret the values.
func (b *builder) resolve(at string, options []fluid.EncryptOption, shared map[string]string) (map[string]string, error) {
	resolved := map[string]string{}
	for i, option := range options {
		ref := option.ValueFrom.SecretKeyRef
		secret := b.Secrets[types.NamespacedName{Namespace: b.Key.Namespace, Name: ref.Name}]
		if secret == nil {
			return nil, condition.Waiting(ReasonSecretNotFound, "%s[%d]: there is no Secret %s in namespace %s; create it", at, i, ref.Name, b.Key.Namespace)
		}
		value, found := secret.Data[ref.Key]
		if !found && (ref.Key != "" || b.configInSecret()) {
			return nil, condition.Waiting(ReasonSecretNotFound, "%s[%d]: Secret %s has no key %q; add it, or name another key", at, i, ref.Name, ref.Key)
		}
		if !b.configInSecret() {
			resolved[option.Name] = path.Join(secretsDir, ref.Name, ref.Key)
			b.secretMounts = append(b.secretMounts, secretMount{volume: secretVolumeName(ref.Name), secret: ref.Name, folder: ref.Name})
			continue
		}
		_, twice := resolved[option.Name]
		if _, alsoShared := shared[option.Name]; twice || alsoShared {
			return nil, condition.Invalid(ReasonInvalidMount, "%s[%d]: the option %q is given twice; remove one", at, i, option.Name)
		}
		resolved[option.Name] = string(value)
	}
	return resolved, nil
}
