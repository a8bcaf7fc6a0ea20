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

// server checks what every group of servers has.
func (f *Findings) server(part component.Component) {
	spec, path := part.Spec, field.NewPath(part.Field)
	if part.Image() == "" {
		f.add(field.Required(path.Child("image"), "set it, or spec.coreImage"))
	}
	if spec.EnableAntiAffinity != nil {
		f.add(field.Forbidden(path.Child("enableAntiAffinity"), "use affinity.podAntiAffinity instead"))
	}
	f.pod(spec.PodSpec, path)
	f.storage(spec, path)
	if !ptr.Deref(part.Cluster.Spec.SetHostnameAsFQDN, true) && *part.Pod().SetHostnameAsFQDN {
		f.warn(specPath.Child("setHostnameAsFqdn"), "has no effect on %s, whose own setting is true by default; set it there too", path)
	}

	for i, logger := range spec.StructuredLoggers {
		filter := logger.CategoriesFilter
		if (logger.Category != "") == (filter != nil) || filter != nil && (filter.Type == "" || len(filter.Values) == 0) {
			f.add(field.Invalid(path.Child("structuredLoggers").Index(i), logger.Name, "set either category, or a categoriesFilter with type and values"))
		}
	}
	names := []string{component.ServerContainer, component.LocationsContainer, component.PostprocessContainer}
	for i, text := range part.Server.Sidecars {
		// The text is not repeated, since a container's environment may hold secrets.
		sidecar, err := component.ParseContainer(text)
		if at := path.Child("sidecars").Index(i); err != nil {
			f.add(field.Invalid(at, field.OmitValueType{}, "write a container as YAML: "+err.Error()))
		} else if slices.Contains(names, sidecar.Name) {
			f.add(field.Invalid(at, sidecar.Name, "the pod has a container of this name; choose another"))
		}
		names = append(names, sidecar.Name)
	}
}

func (f *Findings) pod(spec ytv1.PodSpec, path *field.Path) {
	f.add(metavalidation.ValidateLabels(spec.PodLabels, path.Child("podLabels"))...)
	f.add(apivalidation.ValidateAnnotations(spec.PodAnnotations, path.Child("podAnnotations"))...)
	t, at := spec.NativeTransport, path.Child("nativeTransport")
	if t == nil {
		return
	}
	if t.TLSSecret == nil && (t.TLSRequired || !t.TLSInsecure) {
		f.add(field.Required(at.Child("tlsSecret"), "name the Secret with the servers' certificate"))
	}
	if t.TLSClientSecret == nil && t.TLSRequired && !t.TLSInsecure {
		f.add(field.Required(at.Child("tlsClientSecret"), "servers will ask clients for a certificate; name its Secret, or set tlsInsecure"))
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
