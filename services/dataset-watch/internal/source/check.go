package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

var specPath = field.NewPath("spec")

// Report is what the built-in profile makes of some mounts.
type Report struct {
	Volumes  []Volume
	Warnings []string
	Errors   field.ErrorList
}

func (r *Report) refuse(at *field.Path, format string, args ...any) {
	err := field.Forbidden(at, fmt.Sprintf(format, args...))
	// A shared option is looked at once for each mount.
	if !slices.ContainsFunc(r.Errors, func(other *field.Error) bool { return other.Error() == err.Error() }) {
		r.Errors = append(r.Errors, err)
	}
}

func (r *Report) warn(at *field.Path, message string) {
	if warning := at.String() + ": " + message; !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// Writable reports whether a Dataset with these access modes and mounts takes writes.
func Writable(modes []corev1.PersistentVolumeAccessMode, mounts []fluid.Mount) bool {
	return slices.ContainsFunc(modes, func(mode corev1.PersistentVolumeAccessMode) bool { return mode != corev1.ReadOnlyMany }) &&
		slices.ContainsFunc(mounts, func(mount fluid.Mount) bool { return !mount.ReadOnly })
}

// Check says whether the built-in profile can serve a Dataset, and which volumes that takes.
// Values in Secrets are checked later, by Build.
func Check(dataset *fluid.Dataset, policy Policy) Report {
	var r Report
	spec := dataset.Spec
	if len(spec.Mounts) == 0 {
		r.Errors = append(r.Errors, field.Required(specPath.Child("mounts"), "name at least one source, such as s3://BUCKET/PREFIX"))
	}
	writable := Writable(spec.AccessModes, spec.Mounts)
	shared := collect(specPath.Child("sharedOptions"), spec.SharedOptions, specPath.Child("sharedEncryptOptions"), spec.SharedEncryptOptions, true)

	var leaves []*leaf
	for i, mount := range spec.Mounts {
		at := specPath.Child("mounts").Index(i)
		options := collect(at.Child("options"), mount.Options, at.Child("encryptOptions"), mount.EncryptOptions, false)
		for name, given := range shared {
			// As in config.json, an encrypted option beats a plain one, even the mount's own.
			if own, set := options[name]; !set || (given.hidden && !own.hidden) {
				options[name] = given
			}
		}
		l := r.understand(at, at.Child("mountPoint"), mount, options, policy)
		if l == nil {
			continue
		}
		if l.volume != nil && l.volume.Claim == dataset.Name {
			r.refuse(at.Child("mountPoint"), "this is the Dataset's own claim; name another, or rename the Dataset")
		}
		r.addVolume(at.Child("mountPoint"), l, !writable, policy)
		leaves = append(leaves, l)
	}
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		if len(r.Errors) == 0 && !slices.ContainsFunc(leaves, func(l *leaf) bool { return keyOf(l.scheme.backend, name) != "" }) {
			r.warn(shared[name].at, "the built-in profile ignores this option here")
		}
	}
	r.checkPlaces(leaves)
	if writable {
		r.checkWrites(leaves)
	}
	return r
}

// CheckMount is Check for a source outside a Dataset, whose address is the field uri of at.
func CheckMount(at *field.Path, mount fluid.Mount, policy Policy) Report {
	var r Report
	options := collect(at.Child("options"), mount.Options, at.Child("encryptOptions"), mount.EncryptOptions, false)
	if l := r.understand(at, at.Child("uri"), mount, options, policy); l != nil {
		r.addVolume(at.Child("uri"), l, mount.ReadOnly, policy)
	}
	return r
}

// Fingerprint changes with anything in a Dataset that a running mount does not follow.
func Fingerprint(dataset *fluid.Dataset) string {
	spec := dataset.Spec
	// These fields hold only strings and booleans, so they always encode.
	inputs, _ := json.Marshal(struct {
		Mounts    []fluid.Mount         `json:"mounts,omitempty"`
		Plain     map[string]string     `json:"plain,omitempty"`
		Encrypted []fluid.EncryptOption `json:"encrypted,omitempty"`
		Writable  bool                  `json:"writable,omitempty"`
	}{spec.Mounts, spec.SharedOptions, spec.SharedEncryptOptions, Writable(spec.AccessModes, spec.Mounts)})
	return digest(string(inputs))
}

func collect(plainAt *field.Path, plain map[string]string, encryptedAt *field.Path, encrypted []fluid.EncryptOption, shared bool) map[string]option {
	options := map[string]option{}
	for name, value := range plain {
		options[name] = option{at: plainAt.Key(name), value: value, shared: shared}
	}
	for _, given := range encrypted {
		options[given.Name] = option{at: encryptedAt.Key(given.Name), hidden: true, shared: shared}
	}
	return options
}

// understand returns nil if it refuses the mount's address or path.
func (r *Report) understand(at, addressAt *field.Path, mount fluid.Mount, options map[string]option, policy Policy) *leaf {
	l, err := parse(mount.MountPoint)
	if err != nil {
		r.refuse(addressAt, "%v", err)
		return nil
	}
	if l.place, err = placeOf(mount.Name, mount.Path); err != nil {
		r.refuse(at.Child("path"), "%v", err)
		return nil
	}
	l.at, l.readOnly = at, mount.ReadOnly
	r.configure(l, options, policy)
	return l
}

func (r *Report) addVolume(at *field.Path, l *leaf, readOnly bool, policy Policy) {
	if l.volume == nil {
		return
	}
	volume := *l.volume
	volume.ReadOnly = readOnly
	switch {
	case volume.HostPath != "" && !slices.ContainsFunc(policy.LocalRoots, func(root string) bool { return root != "" && isUnder(volume.HostPath, root) }):
		r.refuse(at, "%s is not under the service's --local-roots (%s); choose a path that is, or have an administrator add its folder",
			volume.HostPath, strings.Join(policy.LocalRoots, ", "))
	case !slices.Contains(r.Volumes, volume):
		r.Volumes = append(r.Volumes, volume)
	}
}

func (r *Report) checkPlaces(leaves []*leaf) {
	for i, l := range leaves {
		if slices.ContainsFunc(leaves[:i], func(other *leaf) bool { return other.place == l.place }) {
			r.refuse(l.at.Child("path"), "an earlier mount appears at %s; give each its own path or name", l.place)
		}
	}
}

// checkWrites refuses trees in which the cache would accept a write that can never be uploaded.
func (r *Report) checkWrites(leaves []*leaf) {
	const cure = "use accessModes: [ReadOnlyMany], or give this mount a Dataset of its own"
	for _, l := range leaves {
		outer := slices.IndexFunc(leaves, func(other *leaf) bool { return other.place != l.place && isUnder(l.place, other.place) })
		switch {
		case l.readOnly:
			r.refuse(l.at.Child("readOnly"), "in a writable Dataset all mounts must be writable; %s", cure)
		case l.scheme.backend == backendHTTP:
			r.refuse(l.at.Child("mountPoint"), "an HTTP source takes no writes; %s", cure)
		case outer >= 0:
			r.refuse(l.at.Child("path"), "%s lies inside the mount at %s, which a writable Dataset does not allow; %s", l.place, leaves[outer].place, cure)
		}
	}
}
