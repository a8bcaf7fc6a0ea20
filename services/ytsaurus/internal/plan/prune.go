package plan

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// dataKinds may hold data, so that they are pruned only once they have no pods.
var dataKinds = []layout.Kind{layout.Master, layout.DataNode, layout.TabletNode}

// optionalTypes are those whose groups can leave the spec.
var optionalTypes = []ytv1.ComponentType{
	ytv1.ComponentBundleController, ytv1.ComponentControllerAgent, ytv1.ComponentCypressProxy, ytv1.ComponentDataNode,
	ytv1.ComponentExecNode, ytv1.ComponentHTTPProxy, ytv1.ComponentImageHeater, ytv1.ComponentKafkaProxy,
	ytv1.ComponentMaster, ytv1.ComponentMasterCache, ytv1.ComponentQueryTracker, ytv1.ComponentQueueAgent,
	ytv1.ComponentRPCProxy, ytv1.ComponentScheduler, ytv1.ComponentStrawberryController, ytv1.ComponentTabletBalancer,
	ytv1.ComponentTabletNode, ytv1.ComponentTCPProxy, ytv1.ComponentTimbertruck, ytv1.ComponentUI, ytv1.ComponentYQLAgent,
}

func selectorOf(set *appsv1.StatefulSet) string {
	if set.Spec.Selector == nil {
		return ""
	}
	return set.Spec.Selector.MatchLabels[layout.LabelSelector]
}

// discard has an object deleted.
func (p *planner) discard(step *Step, object client.Object) {
	if object.GetDeletionTimestamp() == nil {
		step.Delete, p.Risky = append(step.Delete, object), true
	}
}

// kept is what pruning spares. An object is spared by its name as well as by its group's
// label, so that no edit of a label can have it deleted.
type kept struct{ titles, stems, names map[string]bool }

// prune deletes what belongs to groups that left the spec, whether they had a record or not.
// Claims stay, and so do Secrets: their tokens are registered, and older pods may read them.
func (p *planner) prune() {
	keep := p.inSpec()
	for _, name := range slices.Sorted(maps.Keys(p.seen.StatefulSets)) {
		if set := p.seen.StatefulSets[name]; !keep.names[name] && ptr.Deref(set.Spec.Replicas, 1) > 0 {
			p.spareData(set, keep)
		}
	}

	var step Step
	for _, object := range slices.Concat(inOrder(p.seen.StatefulSets), inOrder(p.seen.Deployments), inOrder(p.seen.Jobs), inOrder(p.seen.Services), inOrder(p.seen.ConfigMaps)) {
		if stem := object.GetLabels()[layout.LabelGroup]; stem != "" && !keep.stems[stem] && !keep.names[object.GetName()] {
			p.discard(&step, object)
		}
	}
	for _, part := range p.components {
		if balancer := p.seen.Services[part.Balancer()]; balancer != nil && !keep.names[balancer.Name] {
			p.discard(&step, balancer)
		}
	}
	if ledger := p.ledgerObject(); ledger != nil {
		p.discard(&step, ledger)
	}
	if !keep.titles[string(ytv1.ComponentImageHeater)] {
		for _, heater := range inOrder(p.seen.DaemonSets) {
			p.discard(&step, heater)
		}
		step.Forget = append(step.Forget, heaterComplete)
	}

	// The latest of a group's records goes last, or an older one would take its place.
	latest := map[string]string{}
	for title, r := range p.records {
		latest[r.stored.Name] = title
	}
	var departed []client.Object
	for _, revision := range inOrder(p.seen.Records) {
		if title, ok := latest[revision.GetName()]; !ok {
			p.discard(&step, revision)
		} else if !keep.titles[title] {
			departed = append(departed, revision)
		}
	}
	for _, revision := range departed {
		p.discard(&step, revision)
	}
	step.Forget = append(step.Forget, p.strayConditions(keep)...)
	p.Steps = append(p.Steps, step)
}

func (p *planner) inSpec() kept {
	keep := kept{map[string]bool{}, map[string]bool{}, map[string]bool{component.PatchRecordName(p.cluster): true}}
	for _, part := range p.components {
		keep.titles[part.Title()], keep.stems[part.Stem()] = true, true
		for _, job := range part.Jobs() {
			keep.names[part.JobName(job)], keep.names[part.JobName(job)+"-config"] = true, true
		}
		if part.Server == nil {
			continue
		}
		keep.names[part.WorkloadName()] = true
		for _, files := range part.ConfigMaps() {
			keep.names[files.Name] = true
		}
		for _, service := range part.Services() {
			keep.names[service.Name] = true
		}
	}
	return keep
}

// spareData keeps a group that left the spec with pods that may hold data. It goes by the selector, which cannot be edited.
func (p *planner) spareData(set *appsv1.StatefulSet, keep kept) {
	stem := strings.TrimPrefix(selectorOf(set), p.cluster.Name+"-")
	for _, kind := range dataKinds {
		suffix, ok := strings.CutPrefix(stem, kind.Stem())
		if !ok || stem == layout.MasterCache.Stem() {
			continue
		}
		title := string(kind.Type) + suffix
		keep.titles[title], keep.stems[stem], keep.names[set.Name], keep.names[set.Spec.ServiceName], keep.names[stem+"-config"] = true, true, true, true, true
		p.stall(condition.Invalid("GroupRemoved",
			"%s left the spec but may hold data, so it keeps running; put it back, or scale StatefulSet %s to 0 once it holds none", title, set.Name))
	}
}

// strayConditions are those that tell of groups which have gone, or left before they started.
func (p *planner) strayConditions(keep kept) []string {
	var stray []string
	for _, c := range p.cluster.Status.Conditions {
		title, ok := strings.CutSuffix(c.Type, condition.Ready)
		componentType, _, _ := strings.Cut(title, "-")
		if ok && !keep.titles[title] && slices.Contains(optionalTypes, ytv1.ComponentType(componentType)) {
			stray = append(stray, c.Type)
		}
	}
	return stray
}

func inOrder[P client.Object](byName map[string]P) []client.Object {
	var objects []client.Object
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects
}
