package validate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
)

// podless are types that manifests have in their plans, and that stand for nothing to update.
var podless = []ytv1.ComponentType{"ClusterConnection", "NativeClientConfig"}

// plannedTypes are those that an entry may name.
var plannedTypes = append([]ytv1.ComponentType{
	ytv1.ComponentBundleController, ytv1.ComponentControllerAgent, ytv1.ComponentCypressProxy, ytv1.ComponentDataNode,
	ytv1.ComponentDiscovery, ytv1.ComponentExecNode, ytv1.ComponentHTTPProxy, ytv1.ComponentImageHeater,
	ytv1.ComponentKafkaProxy, ytv1.ComponentMaster, ytv1.ComponentMasterCache, ytv1.ComponentQueryTracker,
	ytv1.ComponentQueueAgent, ytv1.ComponentRPCProxy, ytv1.ComponentScheduler, ytv1.ComponentStrawberryController,
	ytv1.ComponentTabletBalancer, ytv1.ComponentTabletNode, ytv1.ComponentTCPProxy,
	ytv1.ComponentUI, ytv1.ComponentYQLAgent,
}, podless...)

var bulkOnly = []ytv1.ComponentType{ytv1.ComponentQueryTracker, ytv1.ComponentQueueAgent, ytv1.ComponentYQLAgent}

func (f *Findings) updatePlan(spec *ytv1.YtsaurusSpec) {
	for i, entry := range spec.UpdatePlan {
		path, kind := specPath.Child("updatePlan").Index(i), entry.Component.Type
		mode := strategy.Asked(entry.Strategy)
		switch {
		case (entry.Class != "") == (entry.Component != ytv1.Component{}):
			f.add(field.Invalid(path, field.OmitValueType{}, "set either class or component"))
		case (entry.Class == ytv1.ClassNothing || entry.Class == ytv1.ClassEverything) && len(spec.UpdatePlan) > 1:
			f.add(field.Invalid(path.Child("class"), entry.Class, "this class must be the plan's only entry"))
		case kind == "" && entry.Strategy != nil:
			f.add(field.Forbidden(path.Child("strategy"), "a strategy needs component.type; add an entry for each type"))
		case kind != "" && !slices.Contains(plannedTypes, kind):
			f.add(field.NotSupported(path.Child("component", "type"), kind, plannedTypes))
		case mode != strategy.Bulk && slices.Contains(bulkOnly, kind):
			f.add(field.Forbidden(path.Child("strategy"), fmt.Sprintf("%s is updated only in bulk; remove rollingUpdate and onDelete", kind)))
		case mode == strategy.Rolling && kind == ytv1.ComponentDataNode && entry.Component.Name == "" && entry.Concurrency == nil && len(spec.DataNodes) > 1:
			f.add(field.Required(path.Child("concurrency"), "rolling several groups of data nodes at once may take every replica of a chunk down; say how many may roll"))
		}
	}
}

// idleInPlan warns of what a sound spec's plan asks for in vain.
func (f *Findings) idleInPlan(c layout.Cluster, parts []component.Component) {
	// decided has the groups whose strategy an earlier entry has given.
	decided := map[string]bool{}
	for i, entry := range c.Spec.UpdatePlan {
		path, kind := specPath.Child("updatePlan").Index(i), entry.Component.Type
		selected, first := false, false
		for _, part := range parts {
			if part.Server != nil && strategy.Selects(entry, part.Group) {
				selected, first = true, first || !decided[part.Title()]
				decided[part.Title()] = decided[part.Title()] || entry.Strategy != nil
			}
		}
		switch {
		case entry.Class == ytv1.ClassNothing:
			f.idle(path, &entry, "with class Nothing", "concurrency=")
		case slices.Contains(podless, kind):
			f.warn(path, "has no effect: %s has no pods, and is updated with the servers that use it", kind)
		case kind == ytv1.ComponentImageHeater:
			if entry.Strategy != nil {
				f.warn(path.Child("strategy"), "has no effect on the image heater")
			}
		case !selected && entry.Component.Name != "":
			f.warn(path.Child("component", "name"), "has no effect: no %s is named %q; use a group's name, a proxy's role, a secondary cell's tag or %q",
				kind, entry.Component.Name, layout.DefaultGroup)
		case entry.Strategy != nil && selected && !first:
			f.warn(path.Child("strategy"), "has no effect, since an earlier entry gives the strategy; put this one first")
		case entry.Strategy != nil:
			f.idleInStrategy(path.Child("strategy"), kind, entry.Strategy)
		}
	}
}

func (f *Findings) idleInStrategy(path *field.Path, kind ytv1.ComponentType, given *ytv1.UpdateStrategy) {
	mode, asked := strategy.Asked(given), path.Child("onDelete")
	if mode == strategy.Rolling {
		if given.OnDelete != nil {
			f.warn(asked, "has no effect beside rollingUpdate")
		}
		asked = path.Child("rollingUpdate")
	}
	if !strategy.Supports(kind, mode) {
		cure := ""
		if strategy.Supports(kind, strategy.OnDelete) {
			cure = "; use onDelete to replace them one at a time"
		}
		f.warn(asked, "has no effect: %s is updated in bulk, so all its pods stop at once%s", kind, cure)
		mode = strategy.Bulk
	}
	if given.RunPreChecks != nil && !strategy.HasPreChecks(kind, mode) {
		f.warn(path.Child("runPreChecks"), "has no effect: %s has no pre-checks with this strategy", kind)
	}
}
