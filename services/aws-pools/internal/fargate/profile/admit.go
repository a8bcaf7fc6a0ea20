package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/role"
)

// Kind is the kind that this package plans for.
const Kind = "AWSFargateProfile"

// EKS's limits.
const (
	maxSelectors = 5
	maxLabels    = 5
)

var roleName = regexp.MustCompile(`^[\w+=,.@-]{0,64}$`)

// SetDefaults fills in the profile's name and the cluster's label.
func SetDefaults(p *infrav1.AWSFargateProfile) {
	// With generateName, the object has no name until after admission.
	if p.Name != "" {
		p.Spec.ProfileName = Name(p)
	}
	if len(validation.IsValidLabelValue(p.Spec.ClusterName)) == 0 {
		metav1.SetMetaDataLabel(&p.ObjectMeta, clusterv1.ClusterNameLabel, p.Spec.ClusterName)
	}
}

// Admit checks a new profile, for which old is nil, or a change. It refuses only faults
// that a change brings, so that an object stored under laxer rules stays writable.
func Admit(p, old *infrav1.AWSFargateProfile, o role.Options) (warnings []string, err error) {
	faults := validate(p.Spec)
	if old != nil {
		faults = append(admit.NewFaults(validate(old.Spec), faults), frozen(p, old)...)
	}
	request := Role(p, "", o)
	warnings = role.Warnings(request, o)
	if _, err := role.Want(request, o); err != nil {
		warnings = append(warnings, err.Error())
	}
	return warnings, admit.Refusal(Kind, p.Name, faults)
}

func validate(spec infrav1.AWSFargateProfileSpec) field.ErrorList {
	path := field.NewPath("spec")
	faults := admit.Tags(path.Child("additionalTags"), spec.AdditionalTags)
	if n := len(spec.Selectors); n < 1 || n > maxSelectors {
		faults = append(faults, field.Invalid(path.Child("selectors"), n, fmt.Sprintf("a profile takes 1 to %d selectors", maxSelectors)))
	}
	for i, selector := range spec.Selectors {
		at := path.Child("selectors").Index(i)
		if selector.Namespace == "" {
			faults = append(faults, field.Required(at.Child("namespace"), `name the pods' namespace, or "*" for all`))
		}
		if n := len(selector.Labels); n > maxLabels {
			faults = append(faults, field.TooMany(at.Child("labels"), n, maxLabels))
		}
	}
	if len(spec.ProfileName) > maxName {
		faults = append(faults, field.TooLong(path.Child("profileName"), spec.ProfileName, maxName))
	}
	if !roleName.MatchString(spec.RoleName) {
		faults = append(faults, field.Invalid(path.Child("roleName"), spec.RoleName, "must be a role's name, not its ARN: at most 64 letters, digits and _+=,.@-"))
	}
	if p := spec.RolePath; p != "" && (!strings.HasPrefix(p, "/") || !strings.HasSuffix(p, "/")) {
		faults = append(faults, field.Invalid(path.Child("rolePath"), p, "must begin and end with /"))
	}
	return faults
}

// frozen refuses each change that EKS cannot make. An empty name may get its default; a
// role's depends on a flag, which Cluster API Provider AWS may have set otherwise.
func frozen(p, old *infrav1.AWSFargateProfile) (faults field.ErrorList) {
	now, was := p.Spec, old.Spec
	if was.ProfileName == "" && now.ProfileName == defaultName(old) {
		was.ProfileName = now.ProfileName
	}
	defaults := []string{Role(old, "", role.Options{}).Name, Role(old, "", role.Options{EnableIAM: true}).Name}
	if slices.Contains(defaults, now.RoleName) {
		was.RoleName = now.RoleName
	}
	for _, f := range []struct {
		name string
		same bool
	}{
		{"clusterName", now.ClusterName == was.ClusterName},
		{"profileName", now.ProfileName == was.ProfileName},
		{"subnetIDs", slices.Equal(now.SubnetIDs, was.SubnetIDs)},
		{"selectors", equality.Semantic.DeepEqual(now.Selectors, was.Selectors)},
		{"roleName", now.RoleName == was.RoleName},
		{"rolePath", now.RolePath == was.RolePath},
		{"rolePermissionsBoundary", now.RolePermissionsBoundary == was.RolePermissionsBoundary},
	} {
		if !f.same {
			faults = append(faults, field.Forbidden(field.NewPath("spec", f.name),
				"is immutable, since EKS can change only a profile's tags; make a new AWSFargateProfile, then delete this one"))
		}
	}
	return faults
}
