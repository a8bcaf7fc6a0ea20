package plan

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const templatePath = "spec.template"

// keptFields of a StatefulSet are written when it is made. Rewriting the template would
// restart the pods, masters with no snapshot; the others cannot change, or are an update's to set.
var keptFields = []string{templatePath, "spec.volumeClaimTemplates", "spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.updateStrategy"}

// server is a group of servers, as wanted and as found.
type server struct {
	component.Component
	live *appsv1.StatefulSet
	pods []corev1.Pod
	// applied is what the group runs with, or is about to.
	applied record
	// started is set once the group has had a StatefulSet.
	started bool
	// outdated names what of applied is behind the spec.
	outdated []string
}

func (p *planner) newServer(part component.Component, records map[string]record) (*server, error) {
	wanted, err := render(part)
	if err != nil {
		return nil, err
	}
	s := &server{Component: part, live: p.seen.StatefulSets[wanted.StatefulSet], pods: podsOf(part.Group, p.seen.Pods), applied: wanted}
	if r, ok := records[recordName(part.Group)]; ok {
		s.applied, s.started = r, true
	} else if s.live != nil {
		s.applied, s.started = p.recovered(wanted, s.live), true
	}
	if s.applied.StatefulSet != wanted.StatefulSet {
		return nil, condition.Invalid("InvalidSpec",
			"spec.useShortNames: StatefulSet %s would become %s, with new claims; change it back", s.applied.StatefulSet, wanted.StatefulSet)
	}
	s.outdated = s.applied.differences(wanted)
	return s, nil
}

func (s *server) replicas() int32 {
	if s.Server.FixedSize {
		return ptr.Deref(s.applied.Workload.Replicas, 0)
	}
	return s.Spec.InstanceCount
}

// server keeps a group's objects, and judges its pods.
func (p *planner) server(s *server, step *Step) verdict {
	stored := p.seen.Records[recordName(s.Group)]
	// Deleting the StatefulSet of a group that never came up is how a user corrects, say, its image.
	if s.live == nil && len(s.outdated) > 0 && p.initializing() && !p.everWorked(s) {
		step.Delete, p.Risky = append(step.Delete, stored), true
		return pending("it starts again with the new spec")
	}

	set := apply.Object{Object: s.statefulSet(), Keep: keptFields}
	if s.live != nil {
		// If it goes during this pass, only a risky plan may make it again.
		set.IfVersion = s.live.ResourceVersion
	}
	restart := s.Server.RestartAfter != "" && p.initializing()
	reached := condition.IsTrue(p.cluster, s.Server.RestartAfter)
	switch template := &set.Object.(*appsv1.StatefulSet).Spec.Template; {
	case restart && !reached && s.live == nil:
		template.Annotations[component.AnnotationPhase] = component.CellsInitialization
	case restart && reached && s.live != nil && s.live.Spec.Template.Annotations[component.AnnotationPhase] != "":
		// The one change ever made to a template. The masters are read-only, and have just written a snapshot.
		*template = *s.live.Spec.Template.DeepCopy()
		delete(template.Annotations, component.AnnotationPhase)
		set.Overwrite, p.Risky = []string{templatePath}, true
	}

	step.Apply = append(step.Apply, p.serverObjects(s, set)...)
	p.Risky = p.Risky || stored == nil || s.live == nil

	switch {
	case s.live == nil || s.live.DeletionTimestamp != nil:
		return pending("StatefulSet %s is being made", s.applied.StatefulSet)
	case set.Overwrite != nil || restart && reached && slices.ContainsFunc(s.pods, inFirstPhase):
		return pending("its pods restart once, to learn the cells' roles")
	}
	return s.judgePods()
}

// serverObjects puts a group's objects in order. A pod must not start before its config and
// its DNS name exist. The record follows the StatefulSet, so that a spec which the API server
// refuses is not pinned.
func (p *planner) serverObjects(s *server, set apply.Object) []apply.Object {
	services := p.services(s)
	files := carry(component.ConfigMap(s.Group, s.applied.ConfigMap, s.applied.Config), p.seen.ConfigMaps[s.applied.ConfigMap])
	return slices.Concat(apply.Objects(files), services[:1], []apply.Object{set, s.applied.object(s.Group)}, services[1:])
}

// everWorked reports whether there is any sign that a group has served.
func (p *planner) everWorked(s *server) bool {
	return condition.IsTrue(p.cluster, readyCondition(s.Title())) || condition.IsTrue(p.cluster, s.Server.RestartAfter) ||
		slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool { _, ready := s.health(pod); return ready })
}

func inFirstPhase(pod corev1.Pod) bool { return pod.Annotations[component.AnnotationPhase] != "" }

func (s *server) statefulSet() *appsv1.StatefulSet {
	set := carry(component.StatefulSet(s.Group, s.applied.Workload), s.live)
	set.Spec.Replicas = new(s.replicas())
	set.Annotations[AnnotationTemplateHash] = s.applied.TemplateHash
	return set
}

// services follow the spec in type and node ports, but lead only to ports that the running pods serve.
func (p *planner) services(s *server) []apply.Object {
	services := s.Services()
	for _, service := range services {
		carry(service, p.seen.Services[service.Name])
		served, ok := s.applied.Ports[service.Name]
		if !ok {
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
func (s *server) withUpdate(v verdict, initializing bool) verdict {
	if len(s.outdated) == 0 {
		return v
	}
	change := "the spec changes its " + strings.Join(s.outdated, ", ")
	switch {
	case v.works():
		return verdict{status: statusNeedUpdate, message: change + ", and updates are not built yet"}
	case initializing && v.status != statusPending:
		v.message += fmt.Sprintf("; %s, which a group that never came up takes once you delete StatefulSet %s", change, s.applied.StatefulSet)
	default:
		v.message += "; " + change + ", but updates are not built yet"
	}
	return v
}
