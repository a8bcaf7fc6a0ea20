package validate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// plannedTypes are those that an entry may name. Manifests also have the last two, which stand for no pods.
var plannedTypes = []ytv1.ComponentType{
	ytv1.ComponentBundleController, ytv1.ComponentControllerAgent, ytv1.ComponentCypressProxy, ytv1.ComponentDataNode,
	ytv1.ComponentDiscovery, ytv1.ComponentExecNode, ytv1.ComponentHTTPProxy, ytv1.ComponentImageHeater,
	ytv1.ComponentKafkaProxy, ytv1.ComponentMaster, ytv1.ComponentMasterCache, ytv1.ComponentQueryTracker,
	ytv1.ComponentQueueAgent, ytv1.ComponentRPCProxy, ytv1.ComponentScheduler, ytv1.ComponentStrawberryController,
	ytv1.ComponentTabletBalancer, ytv1.ComponentTabletNode, ytv1.ComponentTCPProxy,
	ytv1.ComponentUI, ytv1.ComponentYQLAgent, "ClusterConnection", "NativeClientConfig",
}

var bulkOnly = []ytv1.ComponentType{ytv1.ComponentQueryTracker, ytv1.ComponentQueueAgent, ytv1.ComponentYQLAgent}

func (f *Findings) updatePlan(spec *ytv1.YtsaurusSpec) {
	for i, entry := range spec.UpdatePlan {
		path, kind := specPath.Child("updatePlan").Index(i), entry.Component.Type
		rolling := entry.Strategy != nil && entry.Strategy.RollingUpdate != nil
		onDelete := entry.Strategy != nil && entry.Strategy.OnDelete != nil
		switch {
		case (entry.Class != "") == (entry.Component != ytv1.Component{}):
			f.add(field.Invalid(path, field.OmitValueType{}, "set either class or component"))
		case (entry.Class == ytv1.ClassNothing || entry.Class == ytv1.ClassEverything) && len(spec.UpdatePlan) > 1:
			f.add(field.Invalid(path.Child("class"), entry.Class, "this class must be the plan's only entry"))
		case kind == "" && entry.Strategy != nil:
			f.add(field.Forbidden(path.Child("strategy"), "a strategy needs component.type; add an entry for each type"))
		case kind != "" && !slices.Contains(plannedTypes, kind):
			f.add(field.NotSupported(path.Child("component", "type"), kind, plannedTypes))
		case (rolling || onDelete) && slices.Contains(bulkOnly, kind):
			f.add(field.Forbidden(path.Child("strategy"), fmt.Sprintf("%s is updated only in bulk; remove rollingUpdate and onDelete", kind)))
		case rolling && kind == ytv1.ComponentDataNode && entry.Component.Name == "" && entry.Concurrency == nil && len(spec.DataNodes) > 1:
			f.add(field.Required(path.Child("concurrency"), "rolling several groups of data nodes at once may take every replica of a chunk down; say how many may roll"))
		}
	}
}
