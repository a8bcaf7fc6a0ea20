package plan

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const templatePath = "spec.template"

// keptFields of a workload are written when it is made. Rewriting the template would
// restart the pods, masters with no snapshot; the others cannot change, or are an update's to set.
var keptFields = []string{templatePath, "spec.volumeClaimTemplates", "spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.updateStrategy", "spec.strategy"}

// workload is a live StatefulSet or Deployment.
type workload struct {
	client.Object
	spec appsv1.StatefulSetSpec
}

// server is a group of servers, as wanted and as found.
type server struct {
	component.Component
	live *workload
	pods []corev1.Pod
	// applied is what the group runs with, or is about to.
	wanted, applied record
	// liveConfig follows the spec under running pods.
	liveConfig []*corev1.ConfigMap
	// badOverride is set if wanted lacks an override that is malformed.
	badOverride error
	// started is set once the group has had a workload.
	started bool
	// outdated names why the group needs an update, and behind is set if applied is not the spec's.
	outdated []string
	behind   bool
	// unborn is set for a new master cell that may not start yet.
	unborn bool
}

func (p *planner) newServer(part component.Component) (*server, error) {
	s := &server{Component: part, live: p.workload(part), pods: podsOf(part.Group, p.seen.Pods)}
	if err := p.render(s); err != nil {
		return nil, err
	}
	r, recorded := p.records[part.Title()]
	s.started = recorded || s.live != nil
	switch {
	case !s.started:
		s.applied = s.wanted
	case !recorded:
		s.applied = p.adopted(s)
	case p.rewritten(s, r):
		s.applied = p.adopted(s).after(r)
		// Our own hash is ahead of the record only if we had written the template.
		hash := s.live.GetAnnotations()[AnnotationTemplateHash]
		s.applied.Updated = r.Updated || hash != "" && hash != r.TemplateHash
	case !strings.HasPrefix(r.TemplateHash, hashVersion):
		// Another release's hash says nothing of later edits, so ours takes its place, as at adoption.
		s.applied = r.after(r)
		s.applied.TemplateHash, _ = foreignHash(s.wanted.Workload, r.Workload)
	default:
		s.applied = r
	}
	if name := p.formerName(s); name != s.wanted.Name {
		return nil, condition.Invalid("InvalidSpec", "spec.useShortNames: StatefulSet %s would become %s, with new claims; change it back", name, s.wanted.Name)
	}

	if !s.applied.sameTemplate(s.wanted) {
		s.outdated = append(s.outdated, "pod template")
	}
	if s.badOverride == nil {
		s.outdated = append(s.outdated, s.applied.changedFiles(s.wanted)...)
	}
	if len(s.outdated) == 0 && s.Server.FixedSize && ptr.Deref(s.applied.Workload.Replicas, 0) != s.Spec.InstanceCount {
		s.outdated = append(s.outdated, "instance count")
	}
	s.behind = len(s.outdated) > 0
	if p.initializing() && recorded && len(s.outdated) == 0 && s.badOverride == nil && !yson.Same(s.applied.Patches, s.wanted.Patches) {
		// No patch has been applied yet, so a new one need not wait for an update.
		s.applied = s.applied.after(r)
		s.applied.Patches = s.wanted.Patches
	}
	return s, nil
}

func (p *planner) workload(part component.Component) *workload {
	if part.Server.Deployment == nil {
		if set := p.seen.StatefulSets[part.WorkloadName()]; set != nil {
			return &workload{set, set.Spec}
		}
	} else if d := p.seen.Deployments[part.WorkloadName()]; d != nil {
		return &workload{d, appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
	}
	return nil
}

// formerName returns the name under which a group's pods run, even if it has no record yet.
func (p *planner) formerName(s *server) string {
	for _, name := range slices.Sorted(maps.Keys(p.seen.StatefulSets)) {
		if !s.started && selectorOf(p.seen.StatefulSets[name]) == s.Selector()[layout.LabelSelector] {
			return name
		}
	}
	return s.applied.Name
}

func (s *server) replicas() int32 { return s.size(s.applied) }

// size is how many pods the group is to have while it runs as in a record.
func (s *server) size(r record) int32 {
	switch {
	case s.stopped():
		return 0
	case s.Server.FixedSize:
		return ptr.Deref(r.Workload.Replicas, 0)
	}
	return s.Spec.InstanceCount
}

// refusal says why the group cannot take the spec, if it cannot.
func (s *server) refusal() error {
	if s.badOverride != nil || !s.behind || s.Server.Deployment != nil {
		return s.badOverride
	}
	// By the record if the StatefulSet has gone, since its claims have not.
	set := &appsv1.StatefulSet{Spec: s.applied.Workload}
	if s.live != nil {
		set.Spec = s.live.spec
	}
	set.Name, set.Spec = s.applied.Name, *set.Spec.DeepCopy()
	for i := range set.Spec.VolumeClaimTemplates {
		claim := &set.Spec.VolumeClaimTemplates[i].Spec
		claim.VolumeMode = new(ptr.Deref(claim.VolumeMode, corev1.PersistentVolumeFilesystem))
	}
	if err := validate.Claims(field.NewPath(s.Field), s.Spec.VolumeClaimTemplates, set); err != nil {
		return invalidSpec(err, 0)
	}
	return nil
}

// workloadTitle is for messages.
func (s *server) workloadTitle() string {
	if s.Server.Deployment != nil {
		return "Deployment " + s.applied.Name
	}
	return "StatefulSet " + s.applied.Name
}

// server keeps a group's objects, and judges its pods.
func (p *planner) server(s *server, step *Step) verdict {
	if s.badOverride != nil && !s.started {
		return blocked("%v", s.badOverride)
	}
	// Deleting the workload of a group that never came up is how a user corrects its claim templates.
	if s.live == nil && len(s.outdated) > 0 && p.initializing() && !p.everWorked(s) {
		p.discard(step, s.applied.stored)
		return pending("it starts again with the new spec")
	}

	if p.followMasters(s, step) {
		return pending("it is being given the masters' new addresses")
	}
	if p.mayRestart(s) {
		p.restart(s, s.size(s.wanted), atOnce(), step)
		return pending("it has no ready pod, and starts again with the new spec")
	}

	object, template := s.workloadObject(s.replicas())
	set := apply.Object{Object: object, Keep: keptFields}
	restart := s.Server.RestartAfter != "" && p.initializing()
	reached := condition.IsTrue(p.cluster, s.Server.RestartAfter)
	switch {
	case restart && !reached && s.live == nil:
		template.Annotations[component.AnnotationPhase] = component.CellsInitialization
	case restart && reached && s.live != nil && s.live.spec.Template.Annotations[component.AnnotationPhase] != "":
		// The masters are read-only, and have just written a snapshot.
		*template = *s.live.spec.Template.DeepCopy()
		delete(template.Annotations, component.AnnotationPhase)
		set.Overwrite, p.Risky = []string{templatePath}, true
	}

	p.keepAs(s, set, s.replicas(), step)

	switch {
	case s.live == nil || s.live.GetDeletionTimestamp() != nil:
		return pending("%s is being made", s.workloadTitle())
	case set.Overwrite != nil || restart && reached && slices.ContainsFunc(s.pods, inFirstPhase):
		return pending("its pods restart once, to learn the cells' roles")
	}
	return s.judgePods()
}

// serverObjects puts a group's objects in order. A pod must not start before its config and
// its DNS name exist. A new group's record follows its workload, so that a spec which the API
// server refuses is not pinned. An adopted one's comes first, while its objects are as found.
func (p *planner) serverObjects(s *server, set apply.Object) []apply.Object {
	services, record := p.services(s), []apply.Object{s.applied.object(s.Group)}
	pods := slices.Concat(p.configMaps(s), services[:1], []apply.Object{set})
	if s.live != nil {
		return slices.Concat(record, pods, services[1:])
	}
	return slices.Concat(pods, record, services[1:])
}

func (p *planner) configMaps(s *server) []apply.Object {
	var files []*corev1.ConfigMap
	recorded := s.applied.configMaps()
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		files = append(files, withVersion(component.ConfigMap(s.Group, name, recorded[name]), s.applied.OverridesVersion))
	}
	if s.badOverride == nil {
		files = append(files, s.liveConfig...)
	}
	objects := apply.Objects(files...)
	for i, m := range files {
		if live := p.seen.ConfigMaps[m.Name]; live != nil {
			// A cached record may be older than the config that an update has written.
			objects[i].IfVersion, p.Risky = live.ResourceVersion, p.Risky || !maps.Equal(live.Data, m.Data)
			carry(m, live)
		}
	}
	return objects
}

// everWorked reports whether there is any sign that a group has served.
func (p *planner) everWorked(s *server) bool {
	return condition.IsTrue(p.cluster, readyCondition(s.Title())) || condition.IsTrue(p.cluster, s.Server.RestartAfter) ||
		slices.ContainsFunc(s.pods, s.ready)
}

func inFirstPhase(pod corev1.Pod) bool { return pod.Annotations[component.AnnotationPhase] != "" }

// workloadObject returns the group's StatefulSet or Deployment, and the template in it.
func (s *server) workloadObject(replicas int32) (object client.Object, template *corev1.PodTemplateSpec) {
	spec := s.applied.Workload
	spec.Replicas = &replicas
	if s.Server.Deployment != nil {
		d := component.NewDeployment(s.Group, s.applied.Name, spec)
		object, template = d, &d.Spec.Template
	} else {
		set := component.StatefulSet(s.Group, spec)
		object, template = set, &set.Spec.Template
	}
	object.GetAnnotations()[AnnotationTemplateHash] = s.applied.TemplateHash
	if s.live != nil {
		keepAnnotation(object, s.live, component.AnnotationGeneration)
	}
	return object, template
}

// services follow the spec in type and node ports, but lead only to ports that the running pods serve.
func (p *planner) services(s *server) []apply.Object {
	services := s.Services()
	for _, service := range services {
		carry(service, p.seen.Services[service.Name])
		served, ok := s.applied.Ports[service.Name]
		if !ok || len(s.outdated) == 0 && s.badOverride == nil && !s.applied.Drifted {
			continue
		}
		ports := slices.Clone(served)
		for i := range ports {
			if j := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == ports[i].Name }); j >= 0 {
				ports[i].NodePort = service.Spec.Ports[j].NodePort
			}
		}
		service.Spec.Ports = ports
	}
	return apply.Objects(services...)
}

// withUpdate adds to a verdict that the group is behind its spec. Sick pods matter more.
func (s *server) withUpdate(v verdict) verdict {
	if len(s.outdated) == 0 {
		return v
	}
	change := "the spec changes its " + strings.Join(s.outdated, ", ")
	if v.works() {
		return verdict{status: statusNeedUpdate, message: change}
	}
	v.message += "; " + change + ", which takes an update"
	return v
}
