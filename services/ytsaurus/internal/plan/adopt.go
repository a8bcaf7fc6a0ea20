package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// versionedSidecars are those whose images, like the server's, ytsaurus-k8s-operator keeps in step with the spec.
var versionedSidecars = []string{component.TimbertruckContainer, component.UploaderContainer}

// rewritten reports whether a group was updated after its record: by another operator, or in a pass that was cut short.
func (p *planner) rewritten(s *server, r record) bool {
	if s.live == nil {
		return false
	}
	if running, files := configHash(s.live.spec), p.seen.ConfigMaps[r.ConfigMap]; files != nil && running != configHash(r.Workload) && running == component.Hash(files.Data) {
		return true
	}
	if hash := s.live.GetAnnotations()[AnnotationTemplateHash]; hash != "" {
		// A hash of an earlier release is only waiting to be replaced.
		return strings.HasPrefix(hash, hashVersion) && hash != r.TemplateHash
	}
	return !holds(s.live.spec.Template, r.Workload.Template)
}

// adopted returns the record of a running group that another operator made, or that has lost its own.
func (p *planner) adopted(s *server) record {
	r, live := s.wanted, s.live.spec
	r.TemplateHash = s.live.GetAnnotations()[AnnotationTemplateHash]
	if r.TemplateHash == "" {
		r.TemplateHash, r.Drifted = foreignHash(s.wanted.Workload, live)
	}
	if r.TemplateHash != s.wanted.TemplateHash || !holds(live.Template, r.Workload.Template) {
		r.Workload = *live.DeepCopy()
		r.Workload.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{}
		// Never empty, even if someone has removed every annotation.
		r.Workload.Template.Annotations = layout.Merge(map[string]string{component.AnnotationConfigHash: ""}, live.Template.Annotations)
		delete(r.Workload.Template.Annotations, component.AnnotationPhase)
	}
	// A group that an update or a shutdown has stopped does not show its size.
	r.Workload.Replicas = s.wanted.Workload.Replicas
	if s.liveReplicas() > 0 {
		r.Workload.Replicas = live.Replicas
	}
	for name := range s.wanted.configMaps() {
		// The pods' own hash vouches for our rendering, even against a ConfigMap that was edited.
		if files := p.seen.ConfigMaps[name]; files != nil && (name != r.ConfigMap || configHash(live) != configHash(s.wanted.Workload)) {
			r.setConfig(name, files.Data)
		}
	}
	if files := p.seen.ConfigMaps[r.ConfigMap]; files != nil {
		r.OverridesVersion = files.Annotations[component.AnnotationOverridesVersion]
	}
	if id := s.Server.PodLabels[component.LabelCellID]; id != "" && s.liveReplicas() == 0 {
		// Masters must come back as many as their config says, even if the spec has moved on.
		r.Workload.Replicas = new(config.PeerCount(r.Config[masterConfig], id))
	}
	r.Ports = maps.Clone(r.Ports)
	for name := range r.Ports {
		if service := p.seen.Services[name]; service != nil && len(r.changedFiles(s.wanted)) > 0 {
			r.Ports[name] = servedPorts(service)
		}
	}
	r.Patches = cmp.Or(p.storedPatches(stemOf(s.Component)+patchKey), r.Patches)
	return r
}

// foreignHash returns the hash that stands for a template of ytsaurus-k8s-operator's: that of
// our own rendering, with the images that run. So the group is outdated only where that operator
// would say so too. It never compares the rest, which may therefore have drifted from the spec.
func foreignHash(wanted, live appsv1.StatefulSetSpec) (hash string, drifted bool) {
	wanted = *wanted.DeepCopy()
	pod, running := &wanted.Template.Spec, live.Template.Spec
	imageOf := func(containers []corev1.Container, name string) string {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return containers[i].Image
		}
		return ""
	}
	server := pod.Containers[0]
	for _, name := range versionedSidecars {
		if (imageOf(pod.Containers, name) == "") != (imageOf(running.Containers, name) == "") {
			return templateHash(live), false
		}
	}
	serverImage := cmp.Or(imageOf(running.Containers, server.Name), running.Containers[0].Image)
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i, c := range containers {
			if slices.Contains(versionedSidecars, c.Name) {
				containers[i].Image = imageOf(running.Containers, c.Name)
			} else if c.Image == server.Image && serverImage != server.Image {
				containers[i].Image = cmp.Or(imageOf(slices.Concat(running.InitContainers, running.Containers), c.Name), serverImage)
			}
		}
	}
	hash = templateHash(wanted)

	// Its scripts are never ours.
	delete(wanted.Template.Annotations, component.AnnotationConfigHash)
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers[1:]} {
		for i := range containers {
			containers[i].Command = nil
		}
	}
	pod.Containers[0].Lifecycle = nil
	return hash, !holds(live.Template, wanted.Template)
}
