package validate

import (
	"fmt"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// neededLocations are the directories without which a server does not start.
var neededLocations = map[ytv1.ComponentType][]ytv1.LocationType{
	ytv1.ComponentMaster:   {ytv1.LocationMasterChangelogs, ytv1.LocationMasterSnapshots},
	ytv1.ComponentDataNode: {ytv1.LocationChunkStore},
	ytv1.ComponentExecNode: {ytv1.LocationChunkCache, ytv1.LocationSlots},
}

// server checks a group's pods and disks.
func server(g group, common *ytv1.CommonSpec) Findings {
	var f Findings
	if g.spec.EnableAntiAffinity != nil {
		f.add(field.Forbidden(g.path.Child("enableAntiAffinity"), "use affinity.podAntiAffinity instead"))
	}
	f.pod(g.spec.PodOptions, g.path)
	f.nativeTransport(g.spec.NativeTransport, g.path, common.ClusterFeatures != nil && common.ClusterFeatures.SecureClusterTransports)
	f.storage(g.spec, g.path)
	for _, needed := range neededLocations[g.kind] {
		if !g.has(needed) {
			f.add(field.Required(g.path.Child("locations"), fmt.Sprintf("add a location of type %s", needed)))
		}
	}
	f.containers(g)
	return f
}

func (f *Findings) image(g group, common *ytv1.CommonSpec) {
	if ptr.Deref(g.spec.Image, common.CoreImage) == "" {
		f.add(field.Required(g.path.Child("image"), "set it, or spec.coreImage"))
	}
}

func (f *Findings) containers(g group) {
	names := []string{component.ServerContainer, component.LocationsContainer, component.PostprocessContainer}
	if g.delivers() {
		names = append(names, component.TimbertruckContainer)
	}
	check := func(texts []string, path *field.Path) {
		for i, text := range texts {
			// The text is not repeated, since a container's environment may hold secrets.
			container, err := component.ParseContainer(text)
			if err != nil {
				f.add(field.Invalid(path.Index(i), field.OmitValueType{}, "write a container as YAML: "+err.Error()))
			} else if slices.Contains(names, container.Name) {
				f.add(field.Invalid(path.Index(i), container.Name, "the pod has a container of this name; choose another"))
			}
			names = append(names, container.Name)
		}
	}
	check(g.initContainers, g.path.Child("initContainers"))
	check(g.sidecars, g.path.Child("sidecars"))
}

func (f *Findings) loggers(g group) {
	for i, logger := range g.spec.StructuredLoggers {
		filter := logger.CategoriesFilter
		if (logger.Category != "") == (filter != nil) || filter != nil && (filter.Type == "" || len(filter.Values) == 0) {
			f.add(field.Invalid(g.path.Child("structuredLoggers").Index(i), logger.Name, "set either category, or a categoriesFilter with type and values"))
		}
	}
}

// delivers reports whether one of a group's loggers asks for delivery, or the group has a sidecar of its own.
func (g group) delivers() bool {
	return g.timbertruck != nil || slices.ContainsFunc(g.spec.StructuredLoggers, func(l ytv1.StructuredLogger) bool { return ptr.Deref(l.EnableDelivery, false) })
}

func (f *Findings) delivery(g group, common *ytv1.Timbertruck) {
	if !g.delivers() {
		return
	}
	hasImage := func(t *ytv1.Timbertruck) bool { return t != nil && ptr.Deref(t.Image, "") != "" }
	if !hasImage(g.timbertruck) && !hasImage(common) {
		f.add(field.Required(specPath.Child("timbertruck", "image"), fmt.Sprintf("logs of %s are to be delivered; name the sidecar's image", g.path)))
	}
	if !g.has(ytv1.LocationLogs) {
		f.add(field.Required(g.path.Child("locations"), "the log sidecar reads files from a volume; add a location of type Logs"))
	}
	if len(g.spec.StructuredLoggers) == 0 {
		f.add(field.Required(g.path.Child("structuredLoggers"), "timbertruck has nothing to deliver; add a logger, or remove it"))
	}
}

func (f *Findings) pod(spec ytv1.PodOptions, path *field.Path) {
	f.add(metavalidation.ValidateLabels(spec.PodLabels, path.Child("podLabels"))...)
	for _, key := range layout.FixedLabels {
		if _, set := spec.PodLabels[key]; set {
			f.warn(path.Child("podLabels").Key(key), "has no effect, since pods are found by that label; choose another")
		}
	}
	f.add(apivalidation.ValidateAnnotations(spec.PodAnnotations, path.Child("podAnnotations"))...)
}

const verifiedTLS = "tlsRequired, and no tlsInsecure"

func verified(t *ytv1.BusTransport) bool { return t.TLSRequired && !t.TLSInsecure }

func (f *Findings) nativeTransport(t *ytv1.BusTransport, parent *field.Path, secure bool) {
	if t == nil {
		return
	}
	at := parent.Child("nativeTransport")
	if t.TLSSecret == nil && (t.TLSRequired || !t.TLSInsecure) {
		f.add(field.Required(at.Child("tlsSecret"), "name the Secret with the servers' certificate"))
	}
	if t.TLSClientSecret == nil && verified(t) {
		f.add(field.Required(at.Child("tlsClientSecret"), "servers will ask clients for a certificate; name its Secret, or set tlsInsecure"))
	}
	if secure && !verified(t) {
		f.add(field.Required(at, secureNeeds+verifiedTLS))
	}
}

func (f *Findings) storage(spec *ytv1.InstanceSpec, path *field.Path) {
	var volumes []string
	for _, volume := range spec.Volumes {
		volumes = append(volumes, volume.Name)
	}
	for _, claim := range spec.VolumeClaimTemplates {
		volumes = append(volumes, claim.Metadata.Name)
	}
	for i, mount := range spec.VolumeMounts {
		at := path.Child("volumeMounts").Index(i)
		if strings.HasSuffix(mount.MountPath, "/") {
			f.add(field.Invalid(at.Child("mountPath"), mount.MountPath, "remove the final slash"))
		}
		for _, earlier := range spec.VolumeMounts[:i] {
			if layout.Within(earlier.MountPath, mount.MountPath) {
				f.add(field.Invalid(at.Child("mountPath"), mount.MountPath, fmt.Sprintf("it hides the earlier mount at %s; list outer mounts first, each once", earlier.MountPath)))
			}
		}
		if !slices.Contains(volumes, mount.Name) {
			f.warn(at.Child("name"), "is %q, which is in neither volumes nor volumeClaimTemplates", mount.Name)
		}
	}
	for i, location := range spec.Locations {
		at := path.Child("locations").Index(i).Child("path")
		if strings.HasSuffix(location.Path, "/") {
			f.add(field.Invalid(at, location.Path, "remove the final slash"))
		}
		if layout.MountOf(spec.VolumeMounts, location.Path) == nil {
			f.add(field.Invalid(at, location.Path, "it lies in none of volumeMounts; mount a volume there"))
		}
	}
}
