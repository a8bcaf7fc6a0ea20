// Package validate checks the service's kinds, for admission, the controllers and rendering alike.
package validate

import (
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// CompatibleVersion is the release of ytsaurus-k8s-operator whose behaviour we follow,
// and so what requiresOperatorVersion is matched against.
const CompatibleVersion = "0.36.0"

// maxListed bounds a group whose every address is written into configs or into Cypress.
const maxListed = 1000

var specPath = field.NewPath("spec")

// Findings are what is wrong with an object, and what is only doubtful.
type Findings struct {
	Errors   field.ErrorList
	Warnings []string
}

// Join adds other findings to these.
func (f *Findings) Join(other Findings) {
	f.add(other.Errors...)
	f.Warnings = append(f.Warnings, other.Warnings...)
}

func (f *Findings) add(errs ...*field.Error) { f.Errors = append(f.Errors, errs...) }

func (f *Findings) warn(path *field.Path, format string, args ...any) {
	f.Warnings = append(f.Warnings, path.String()+" "+fmt.Sprintf(format, args...))
}

// tolerate adds other findings, with their errors as warnings.
func (f *Findings) tolerate(other Findings) {
	for _, err := range other.Errors {
		f.Warnings = append(f.Warnings, err.Error())
	}
	f.Warnings = append(f.Warnings, other.Warnings...)
}

// Cluster checks a spec by itself.
func Cluster(c layout.Cluster) Findings {
	_, f := Components(c)
	return f
}

// Components is [Cluster], for a caller who goes on to the components. They are of use only if there is no error.
func Components(c layout.Cluster) (parts []component.Component, f Findings) {
	if err := OperatorVersion(c.Ytsaurus); err != nil {
		f.add(err)
	}
	if c.Spec.Spyt != nil {
		f.add(field.Forbidden(specPath.Child("spyt"), "create a Spyt object instead: spec.spyt.sparkVersion goes into its sparkVersions, and spec.spyt.spytVersion is its image's tag"))
	}
	f.add(apivalidation.ValidateAnnotations(c.Spec.ExtraPodAnnotations, specPath.Child("extraPodAnnotations"))...)
	if admin := c.Spec.AdminCredentials; admin != nil && admin.Name == "" {
		f.add(field.Required(specPath.Child("adminCredentials", "name"), "name the Secret, or remove adminCredentials"))
	}
	f.pod(c.Spec.PodOptions, specPath)
	f.nativeTransport(c.Spec.NativeTransport, specPath, c.Features().SecureClusterTransports)
	f.masters(c)
	f.proxies(c)
	f.secureTransports(c)
	f.applications(c)
	f.updatePlan(&c.Spec)
	f.groups(c)
	// Describing the components takes a sound spec: it lists every address and port.
	if len(f.Errors) == 0 {
		parts = component.All(c)
		for _, part := range parts {
			f.names(part)
		}
		f.idleInPlan(c, parts)
	}
	return parts, f
}

// OperatorVersion returns an error if the cluster asks for another operator than this.
func OperatorVersion(yt *ytv1.Ytsaurus) *field.Error {
	wanted, path := yt.Spec.RequiresOperatorVersion, specPath.Child("requiresOperatorVersion")
	if wanted == "" {
		return nil
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return field.Invalid(path, wanted, `write a version range, such as ">= 0.30"`)
	}
	constraint.IncludePrerelease = true
	if !constraint.Check(semver.MustParse(CompatibleVersion)) {
		return field.Invalid(path, wanted, "this operator counts as version "+CompatibleVersion+"; widen the range")
	}
	return nil
}

// Neighbour returns an error if two clusters share a namespace, as their objects' names would collide.
func Neighbour(yt, other *ytv1.Ytsaurus) *field.Error {
	if yt.Namespace != other.Namespace || yt.Name == other.Name {
		return nil
	}
	return field.Forbidden(field.NewPath("metadata", "namespace"),
		fmt.Sprintf("%s already holds Ytsaurus %s; give each cluster a namespace of its own", yt.Namespace, other.Name))
}

func (f *Findings) groups(c layout.Cluster) {
	listed := []ytv1.ComponentType{
		ytv1.ComponentMaster, ytv1.ComponentDiscovery, ytv1.ComponentMasterCache, ytv1.ComponentCypressProxy,
		ytv1.ComponentQueryTracker, ytv1.ComponentQueueAgent, ytv1.ComponentYQLAgent,
	}
	groups := groupsOf(&c.Spec)
	for i, g := range groups {
		if g.nameField != "" && slices.ContainsFunc(groups[:i], g.is) {
			f.add(field.Invalid(g.path.Child(g.nameField), g.name, fmt.Sprintf("an earlier group has this %s; give each its own", g.nameField)))
		}
		if count := g.spec.InstanceCount; count > maxListed && slices.Contains(listed, g.kind) {
			f.add(field.Invalid(g.path.Child("instanceCount"), count, fmt.Sprintf("the cluster's connection lists these servers; use at most %d", maxListed)))
		}
		f.image(g, &c.Spec.CommonSpec)
		f.loggers(g)
		f.delivery(g, c.Spec.Timbertruck)
		if g.lenient() {
			f.tolerate(server(g, &c.Spec.CommonSpec))
		} else {
			f.Join(server(g, &c.Spec.CommonSpec))
		}
		if !ptr.Deref(c.Spec.SetHostnameAsFQDN, true) && ptr.Deref(g.spec.SetHostnameAsFQDN, false) {
			f.warn(specPath.Child("setHostnameAsFqdn"), "has no effect on %s, whose own setting is true by default; set it there too", g.path)
		}
	}
}

// Missing returns an error for each component that lacks one that it needs. Only admission
// refuses these: the rest of such a cluster works, so one that is already stored is served.
func Missing(spec *ytv1.YtsaurusSpec) field.ErrorList {
	has := map[string]bool{
		"execNodes": len(spec.ExecNodes) > 0, "tabletNodes": len(spec.TabletNodes) > 0, "strawberry": spec.Strawberry != nil,
		"schedulers": spec.Schedulers != nil, "controllerAgents": spec.ControllerAgents != nil,
		"queryTrackers": spec.QueryTrackers != nil, "queueAgents": spec.QueueAgents != nil, "yqlAgents": spec.YQLAgents != nil,
	}
	var errs field.ErrorList
	for _, rule := range []struct{ who, needs string }{
		{"execNodes", "schedulers"}, {"strawberry", "schedulers"}, {"schedulers", "controllerAgents"}, {"controllerAgents", "schedulers"},
		{"queryTrackers", "schedulers"}, {"queryTrackers", "tabletNodes"}, {"queueAgents", "tabletNodes"}, {"yqlAgents", "queryTrackers"},
	} {
		if has[rule.who] && !has[rule.needs] {
			errs = append(errs, field.Required(specPath.Child(rule.needs), fmt.Sprintf("the cluster's %s cannot work without them; add these, or remove those", rule.who)))
		}
	}
	return errs
}

// applications checks the UI and Strawberry, which are no YTsaurus servers.
func (f *Findings) applications(c layout.Cluster) {
	var doubtful Findings
	if ui := c.Spec.UI; ui != nil {
		doubtful.pod(ui.PodOptions, specPath.Child("ui"))
		if ptr.Deref(ui.Image, c.Spec.UIImage) == "" {
			doubtful.add(field.Required(specPath.Child("ui", "image"), "set it, or spec.uiImage"))
		}
	}
	if strawberry := c.Spec.Strawberry; strawberry != nil {
		doubtful.pod(strawberry.PodOptions, specPath.Child("strawberry"))
	}
	f.tolerate(doubtful)
}

// names checks what is derived from the cluster's and the group's names.
func (f *Findings) names(part component.Component) {
	label := part.Selector()[layout.LabelSelector]
	if len(part.Jobs()) > 0 {
		label += "-init-job"
	}
	if len(label) > validation.LabelValueMaxLength {
		f.add(field.Invalid(field.NewPath("metadata", "name"), part.Cluster.Name,
			fmt.Sprintf("the label value %q would be over %d characters; shorten the cluster's or the group's name", label, validation.LabelValueMaxLength)))
		return
	}
	if part.Server == nil {
		return
	}
	for _, service := range part.Services() {
		if len(validation.IsDNS1035Label(service.Name)) > 0 {
			f.add(field.Invalid(field.NewPath(part.Field), service.Name,
				"this cannot name a Service; keep the cluster's and the group's names short, and to lower-case letters, digits and dashes"))
			return
		}
	}
}
