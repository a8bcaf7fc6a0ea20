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

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	// AnnotationTemplateHash is on each group's workload: the hash of its pod and claim templates as we rendered them.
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
// It is stored as JSON in a ControllerRevision, whose data cannot be edited. To replace
// one is to store the next revision: the highest counts, and the others are then pruned.
type record struct {
	Title     string `json:"title"`
	Stateless bool   `json:"stateless,omitempty"`
	// Name is the StatefulSet's or the Deployment's.
	Name         string                 `json:"statefulSet"`
	Workload     appsv1.StatefulSetSpec `json:"workload"`
	TemplateHash string                 `json:"templateHash"`
	ConfigMap    string                 `json:"configMap"`
	Config       map[string]string      `json:"config"`
	// MoreConfig has the data of the other ConfigMaps that are read only at the start.
	MoreConfig       map[string]map[string]string `json:"moreConfig,omitempty"`
	OverridesVersion string                       `json:"overridesVersion,omitempty"`
	// Ports are the ports that these pods serve, by Service. They have no node ports.
	Ports   map[string][]corev1.ServicePort `json:"ports"`
	Patches string                          `json:"patches"`
	// Drifted is set if the template was already behind the spec when it was adopted.
	Drifted bool `json:"drifted,omitempty"`
	// Updated is set once the group has taken a new spec. Its jobs then follow its image, so that a migration which was skipped is made up.
	Updated bool `json:"updated,omitempty"`
	// Serial counts the group's records before this one.
	Serial int64 `json:"serial,omitempty"`

	// stored is nil until this revision has been written.
	stored *appsv1.ControllerRevision
}

func configHash(spec appsv1.StatefulSetSpec) string {
	return spec.Template.Annotations[component.AnnotationConfigHash]
}

func templateHash(spec appsv1.StatefulSetSpec) string {
	template := spec.Template.DeepCopy()
	delete(template.Annotations, component.AnnotationConfigHash)
	return hashVersion + component.Hash(template, spec.VolumeClaimTemplates)[:32]
}

// configMaps returns the data of all the record's ConfigMaps, by name.
func (r record) configMaps() map[string]map[string]string {
	all := map[string]map[string]string{r.ConfigMap: r.Config}
	maps.Copy(all, r.MoreConfig)
	return all
}

func (r *record) setConfig(name string, data map[string]string) {
	if name == r.ConfigMap {
		r.Config = data
		return
	}
	// A copy, since records are passed by value.
	more := map[string]map[string]string{}
	maps.Copy(more, r.MoreConfig)
	more[name] = data
	r.MoreConfig = more
}

// render sets what a group would be started with now. A malformed override is left out, and noted.
func (p *planner) render(s *server) error {
	workload, err := s.Workload()
	if err != nil {
		return invalidSpec(err, 0)
	}
	r := record{
		Title: s.Title(), Stateless: s.Server.Stateless,
		Name: s.WorkloadName(), Workload: workload, TemplateHash: templateHash(workload),
		ConfigMap: component.ConfigMapName(s.Group), OverridesVersion: p.overridesVersion(),
		Ports: map[string][]corev1.ServicePort{},
	}
	for _, files := range s.ConfigMaps() {
		data, err := files.Data(p.overrides())
		if err != nil {
			s.badOverride = p.badOverride(err)
			if data, err = files.Data(nil); err != nil {
				return invalidSpec(err, 0)
			}
		}
		if files.Live {
			s.liveConfig = append(s.liveConfig, withVersion(component.ConfigMap(s.Group, files.Name, data), r.OverridesVersion))
		} else {
			r.setConfig(files.Name, data)
		}
	}
	if r.Patches, err = p.wantedPatches(s.Component); err != nil {
		s.badOverride = err
	}
	r.Workload.Template.Annotations[component.AnnotationConfigHash] = component.Hash(r.Config)
	for _, service := range s.Services() {
		r.Ports[service.Name] = servedPorts(service)
	}
	s.wanted = r
	return nil
}

func servedPorts(service *corev1.Service) []corev1.ServicePort {
	// Not nil: a null is dropped as the record is applied, and the Service's name with it.
	ports := []corev1.ServicePort{}
	for _, port := range service.Spec.Ports {
		ports = append(ports, corev1.ServicePort{Name: port.Name, Port: port.Port, TargetPort: port.TargetPort})
	}
	return ports
}

func (r record) sameTemplate(wanted record) bool {
	return !strings.HasPrefix(r.TemplateHash, hashVersion) || r.TemplateHash == wanted.TemplateHash
}

// changedFiles names the files of r that are not as wanted. It has no values, since configs may hold secrets.
func (r record) changedFiles(wanted record) []string {
	var found []string
	have := r.configMaps()
	for name, data := range wanted.configMaps() {
		for file, text := range data {
			if !yson.Same(have[name][file], text) {
				found = append(found, file)
			}
		}
	}
	slices.Sort(found)
	return found
}

// after returns the record as the revision that replaces old.
func (r record) after(old record) record {
	r.Serial, r.stored = old.Serial+1, nil
	return r
}

// readRecords returns each group's latest record, by title.
func readRecords(revisions map[string]*appsv1.ControllerRevision) (map[string]record, error) {
	records := map[string]record{}
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		r := record{stored: revisions[name]}
		if err := json.Unmarshal(r.stored.Data.Raw, &r); err != nil || r.Name == "" || len(r.Workload.Template.Spec.Containers) == 0 || r.Workload.Template.Annotations == nil {
			return nil, condition.Invalid("BadRecord", "ControllerRevision %s is not a record of a group; delete it, and it is made again", name)
		}
		if other, ok := records[r.Title]; !ok || r.Serial > other.Serial {
			records[r.Title] = r
		}
	}
	return records, nil
}

func (r record) object(g layout.Group) apply.Object {
	data, err := json.Marshal(r)
	if err != nil {
		panic(fmt.Sprintf("encoding the record of %s: %v", r.Title, err)) // API types always encode
	}
	name := g.Stem() + "-applied"
	if r.Serial > 0 {
		name = fmt.Sprintf("%s-%d", name, r.Serial+1)
	}
	revision := &appsv1.ControllerRevision{ObjectMeta: component.Meta(g, name), Revision: r.Serial + 1, Data: runtime.RawExtension{Raw: data}}
	// With the group's labels, its StatefulSet would take this for one of its own revisions.
	revision.Labels, revision.Annotations = map[string]string{LabelRecord: g.Cluster.Name}, nil
	return apply.Object{Object: revision, Keep: []string{"data"}}
}
