package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	// AnnotationTemplateHash is on each StatefulSet: the hash of its pod and claim templates as we rendered them.
	AnnotationTemplateHash = "quintet.dev/template-hash"
	// LabelRecord marks our ControllerRevisions. Its value is the cluster's name.
	LabelRecord = "quintet.dev/ytsaurus"

	// hashVersion must change whenever the same spec comes to render another template.
	// Hashes of different versions are not compared, so a new release asks for no update.
	hashVersion = "v1-"
)

// record is what a group of servers was started with. Repair restores that, never the
// spec, which may since have changed in ways that only an update may roll out.
//
// It is stored as JSON in a ControllerRevision, whose data cannot be edited.
type record struct {
	Title        string                 `json:"title"`
	Stateless    bool                   `json:"stateless,omitempty"`
	StatefulSet  string                 `json:"statefulSet"`
	Workload     appsv1.StatefulSetSpec `json:"workload"`
	TemplateHash string                 `json:"templateHash"`
	ConfigMap    string                 `json:"configMap"`
	Config       map[string]string      `json:"config"`
	// Ports are the ports that these pods serve, by Service. They have no node ports.
	Ports   map[string][]corev1.ServicePort `json:"ports"`
	Patches string                          `json:"patches"`
}

func recordName(g layout.Group) string { return g.Stem() + "-applied" }

func configHash(spec appsv1.StatefulSetSpec) string {
	return spec.Template.Annotations[component.AnnotationConfigHash]
}

// render returns what a group would be started with now.
func render(part component.Component) (record, error) {
	workload, err := part.Workload()
	if err != nil {
		return record{}, invalidSpec(err, 0)
	}
	data, err := part.ConfigMaps()[0].Data(nil)
	if err != nil {
		return record{}, invalidSpec(err, 0)
	}
	r := record{
		Title: part.Title(), Stateless: part.Server.Stateless,
		StatefulSet: part.StatefulSet(), Workload: workload,
		TemplateHash: hashVersion + component.Hash(workload.Template, workload.VolumeClaimTemplates)[:32],
		ConfigMap:    component.ConfigMapName(part.Group), Config: data,
		Ports:   map[string][]corev1.ServicePort{},
		Patches: yson.Marshal(part.Patches),
	}
	r.Workload.Template.Annotations[component.AnnotationConfigHash] = component.Hash(r.Config)
	for _, service := range part.Services() {
		r.Ports[service.Name] = servedPorts(service)
	}
	return r, nil
}

func servedPorts(service *corev1.Service) []corev1.ServicePort {
	// Not nil: a null is dropped as the record is applied, and the Service's name with it.
	ports := []corev1.ServicePort{}
	for _, port := range service.Spec.Ports {
		ports = append(ports, corev1.ServicePort{Name: port.Name, Port: port.Port, TargetPort: port.TargetPort})
	}
	return ports
}

// recovered returns the record of a running group that has lost its own.
func (p *planner) recovered(wanted record, set *appsv1.StatefulSet) record {
	r := wanted
	r.TemplateHash = set.Annotations[AnnotationTemplateHash]
	if r.TemplateHash == wanted.TemplateHash && configHash(set.Spec) == configHash(wanted.Workload) {
		return r
	}
	r.Workload = *set.Spec.DeepCopy()
	// Never empty, even if someone has removed every annotation.
	r.Workload.Template.Annotations = layout.Merge(map[string]string{component.AnnotationConfigHash: ""}, set.Spec.Template.Annotations)
	delete(r.Workload.Template.Annotations, component.AnnotationPhase)
	if live := p.seen.ConfigMaps[r.ConfigMap]; live != nil {
		r.Config = live.Data
	}
	r.Ports = maps.Clone(r.Ports)
	for name := range r.Ports {
		if live := p.seen.Services[name]; live != nil {
			r.Ports[name] = servedPorts(live)
		}
	}
	return r
}

// differences names what of r is not as wanted. It has no values, since configs may hold secrets.
func (r record) differences(wanted record) []string {
	var found []string
	if strings.HasPrefix(r.TemplateHash, hashVersion) && r.TemplateHash != wanted.TemplateHash {
		found = append(found, "pod template")
	}
	for _, file := range slices.Sorted(maps.Keys(wanted.Config)) {
		if !yson.Same(r.Config[file], wanted.Config[file]) {
			found = append(found, file)
		}
	}
	return found
}

func readRecords(revisions map[string]*appsv1.ControllerRevision) (map[string]record, error) {
	records := map[string]record{}
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		var r record
		if err := json.Unmarshal(revisions[name].Data.Raw, &r); err != nil || r.StatefulSet == "" || len(r.Workload.Template.Spec.Containers) == 0 || r.Workload.Template.Annotations == nil {
			return nil, condition.Invalid("BadRecord", "ControllerRevision %s is not a record of a group; delete it, and it is made again", name)
		}
		records[name] = r
	}
	return records, nil
}

func (r record) object(g layout.Group) apply.Object {
	data, err := json.Marshal(r)
	if err != nil {
		panic(fmt.Sprintf("encoding the record of %s: %v", r.Title, err)) // API types always encode
	}
	revision := &appsv1.ControllerRevision{ObjectMeta: component.Meta(g, recordName(g)), Revision: 1, Data: runtime.RawExtension{Raw: data}}
	// With the group's labels, its StatefulSet would take this for one of its own revisions.
	revision.Labels, revision.Annotations = map[string]string{LabelRecord: g.Cluster.Name}, nil
	return apply.Object{Object: revision, Keep: []string{"data"}}
}

// Outdated returns the short names of the started groups that need an update to match the spec.
func Outdated(c layout.Cluster, revisions map[string]*appsv1.ControllerRevision) ([]string, error) {
	records, err := readRecords(revisions)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, part := range component.All(c) {
		started, ok := records[recordName(part.Group)]
		if !ok {
			continue
		}
		wanted, err := render(part)
		if err != nil {
			return nil, err
		}
		if len(started.differences(wanted)) > 0 {
			names = append(names, part.ShortName())
		}
	}
	return names, nil
}

// prune deletes the groups that left the spec, unless they may hold data. It goes by
// records, not by labels, so that no edit of a label can have a group deleted.
func (p *planner) prune(records map[string]record) {
	for _, name := range slices.Sorted(maps.Keys(records)) {
		r := records[name]
		if p.servers[r.Title] != nil {
			continue
		}
		if !r.Stateless && ptr.Deref(r.Workload.Replicas, 0) > 0 {
			p.Blocker = condition.Invalid("GroupRemoved", "%s left the spec but may hold data, so it keeps running; put it back", r.Title)
			continue
		}
		var step Step
		if set := p.seen.StatefulSets[r.StatefulSet]; set != nil {
			step.Delete = append(step.Delete, set)
		}
		if files := p.seen.ConfigMaps[r.ConfigMap]; files != nil {
			step.Delete = append(step.Delete, files)
		}
		for _, service := range slices.Sorted(maps.Keys(r.Ports)) {
			if live := p.seen.Services[service]; live != nil {
				step.Delete = append(step.Delete, live)
			}
		}
		// Last, so that a pass that stops midway is finished by the next.
		step.Delete = append(step.Delete, p.seen.Records[name])
		p.Steps, p.Risky = append(p.Steps, step), true
	}
	p.Steps = append(p.Steps, Step{Forget: p.strayConditions(records)})
}

// strayConditions are those of groups that have neither a place in the spec nor a record:
// pruned ones, and those that left before they started. Only the types of component that the
// spec has are looked for, since other conditions may be someone else's.
func (p *planner) strayConditions(records map[string]record) []string {
	known := map[string]bool{}
	for _, r := range records {
		known[readyCondition(r.Title)] = true
	}
	for _, part := range p.components {
		known[readyCondition(part.Title())] = true
	}
	var stray []string
	for _, c := range p.cluster.Status.Conditions {
		ofItsType := func(part component.Component) bool { return strings.HasPrefix(c.Type, string(part.Kind.Type)+"-") }
		if !known[c.Type] && strings.HasSuffix(c.Type, condition.Ready) && slices.ContainsFunc(p.components, ofItsType) {
			stray = append(stray, c.Type)
		}
	}
	return stray
}

// patches returns the ConfigMap of Cypress patches, which are those of the servers that run.
func (p *planner) patches() (*corev1.ConfigMap, error) {
	data := map[string]string{}
	var texts []string
	for _, part := range p.components {
		text := yson.Marshal(part.Patches)
		if s := p.servers[part.Title()]; s != nil {
			text = s.applied.Patches
		}
		data[part.Stem()+"-cypress-patch.yson"] = text
		texts = append(texts, text)
	}
	whole, err := config.JoinPatches(texts...)
	if err != nil {
		return nil, fmt.Errorf("joining the recorded Cypress patches: %w", err)
	}
	data["cypress-patch.yson"] = whole
	wanted := component.PatchRecord(p.cluster, data)
	return carry(wanted, p.seen.ConfigMaps[wanted.Name]), nil
}
