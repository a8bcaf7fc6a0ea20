// Package validate checks a Ytsaurus, for admission, the controller and rendering alike.
// It knows the components that are built.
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

// maxListed bounds a group whose every address is in every config.
const maxListed = 1000

var specPath = field.NewPath("spec")

// Findings are what is wrong with a cluster, and what is only doubtful.
type Findings struct {
	Errors   field.ErrorList
	Warnings []string
}

func (f *Findings) add(errs ...*field.Error) { f.Errors = append(f.Errors, errs...) }

func (f *Findings) warn(path *field.Path, format string, args ...any) {
	f.Warnings = append(f.Warnings, path.String()+" "+fmt.Sprintf(format, args...))
}

// Cluster checks a spec by itself.
func Cluster(c layout.Cluster) Findings {
	var f Findings
	// Describing the components lists these addresses, so this comes first.
	if f.listedCounts(&c.Spec); len(f.Errors) > 0 {
		return f
	}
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
	f.pod(c.Spec.PodSpec, specPath)
	f.masters(c)
	f.httpProxies(c)
	f.secureTransports(c)
	for _, part := range component.All(c) {
		f.names(part)
		if part.Server != nil {
			f.server(part)
		}
	}
	return f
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

func (f *Findings) listedCounts(spec *ytv1.YtsaurusSpec) {
	check := func(count int32, path *field.Path) {
		if count > maxListed {
			f.add(field.Invalid(path.Child("instanceCount"), count, fmt.Sprintf("every config lists these servers; use at most %d", maxListed)))
		}
	}
	check(spec.Discovery.InstanceCount, specPath.Child("discovery"))
	check(spec.PrimaryMasters.InstanceCount, specPath.Child("primaryMasters"))
	for i, cell := range spec.SecondaryMasters {
		check(cell.InstanceCount, specPath.Child("secondaryMasters").Index(i))
	}
	check(ptr.Deref(spec.MasterCaches, ytv1.MasterCachesSpec{}).InstanceCount, specPath.Child("masterCaches"))
	check(ptr.Deref(spec.CypressProxies, ytv1.CypressProxiesSpec{}).InstanceCount, specPath.Child("cypressProxies"))
}

// names checks what is derived from the cluster's and the group's names.
func (f *Findings) names(part component.Component) {
	label := part.Selector()[layout.LabelSelector]
	if len(part.Jobs) > 0 {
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

func (f *Findings) httpProxies(c layout.Cluster) {
	var roles []string
	for i, proxy := range c.Spec.HTTPProxies {
		path := specPath.Child("httpProxies").Index(i)
		role := proxy.Role
		if role == "" {
			role = layout.DefaultGroup
		}
		if slices.Contains(roles, role) {
			f.add(field.Invalid(path.Child("role"), role, "an earlier group has this role; give each its own"))
		}
		roles = append(roles, role)

		if secret := path.Child("transport", "httpsSecret"); proxy.Transport.HTTPSSecret == nil {
			if c.Features().HTTPProxyHaveHTTPSAddress {
				f.add(field.Required(secret, "spec.clusterFeatures.httpProxyHaveHttpsAddress needs it on every HTTP proxy"))
			} else if proxy.Transport.DisableHTTP {
				f.add(field.Required(secret, "with disableHttp, the proxy would have no port left"))
			}
		}
		if proxy.CHYTProxy != nil && !c.Features().HTTPProxyHaveCHYTAddress {
			f.warn(path.Child("chytProxy"), "has no effect without spec.clusterFeatures.httpProxyHaveChytAddress")
		}
	}
	if !slices.Contains(roles, layout.DefaultGroup) {
		f.add(field.Required(specPath.Child("httpProxies"), `add a group with the role "default"`))
	}
}

func (f *Findings) secureTransports(c layout.Cluster) {
	features := c.Features()
	if !features.SecureClusterTransports {
		return
	}
	need := func(met bool, path *field.Path, what string) {
		if !met {
			f.add(field.Required(path, "spec.clusterFeatures.secureClusterTransports needs "+what))
		}
	}
	verified := func(t *ytv1.BusTransport, path *field.Path) {
		need(t != nil && t.TLSRequired && !t.TLSInsecure, path.Child("nativeTransport"), "tlsRequired, and no tlsInsecure")
	}
	need(features.HTTPProxyHaveHTTPSAddress, specPath.Child("clusterFeatures", "httpProxyHaveHttpsAddress"), "it to be true")
	need(features.RPCProxyHavePublicAddress, specPath.Child("clusterFeatures", "rpcProxyHavePublicAddress"), "it to be true")
	for i, proxy := range c.Spec.HTTPProxies {
		need(proxy.Transport.DisableHTTP, specPath.Child("httpProxies").Index(i).Child("transport", "disableHttp"), "it to be true")
	}
	verified(c.Spec.NativeTransport, specPath)
	for _, part := range component.All(c) {
		if own := part.Spec.NativeTransport; own != nil {
			verified(own, field.NewPath(part.Field))
		}
	}
}
