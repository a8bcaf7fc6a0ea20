package profile

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

type spec = infrav1.AWSFargateProfileSpec

func sample(edits ...func(*spec)) *infrav1.AWSFargateProfile {
	p := &infrav1.AWSFargateProfile{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "jobs.v2"},
		Spec:       spec{ClusterName: "prod", Selectors: []infrav1.FargateSelector{{Namespace: "a"}, {Namespace: "b", Labels: map[string]string{"k": "v"}}}},
	}
	for _, edit := range edits {
		edit(&p.Spec)
	}
	return p
}

func parent() capa.Parent {
	return capa.Parent{Spec: capa.ParentSpec{Region: "eu-west-1", EKSClusterName: "team_prod", Network: capa.Network{Subnets: []capa.Subnet{
		{ID: "private", ResourceID: "subnet-2", AvailabilityZone: "a"},
		{ID: "subnet-1", AvailabilityZone: "b", ZoneType: "availability-zone"},
		{ID: "subnet-public", AvailabilityZone: "a", IsPublic: true},
		{ID: "subnet-edge", AvailabilityZone: "c", ZoneType: "local-zone"},
	}}}}
}

func inEKS(status string, edits ...func(*resource.FargateProfile)) *resource.FargateProfile {
	have := Want(sample(), parent(), "arn:aws:iam::1:role/path/pods")
	have.Status = status
	for _, edit := range edits {
		edit(&have)
	}
	return &have
}

func untagged(have *resource.FargateProfile) { have.Tags = nil }

func reason(err error) string {
	if problem := condition.AsProblem(err); problem != nil {
		return problem.Reason
	}
	return ""
}

func TestWant(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Want(sample(func(s *spec) { s.AdditionalTags = infrav1.Tags{"cost": "1"} }), parent(), "arn")).To(Equal(resource.FargateProfile{
		Name: "team_jobs_v2", Cluster: "team_prod", RoleARN: "arn", Subnets: []string{"subnet-1", "subnet-2"},
		Selectors: []resource.PodSelector{{Namespace: "a"}, {Namespace: "b", Labels: map[string]string{"k": "v"}}},
		Tags:      map[string]string{"cost": "1", "kubernetes.io/cluster/prod": "owned"},
	}))
	g.Expect(Want(sample(func(s *spec) { s.SubnetIDs = []string{"y", "x", "y"} }), parent(), "").Subnets).To(HaveExactElements("x", "y"))
	g.Expect(reason(Creatable(sample(), Want(sample(), capa.Parent{}, "")))).To(Equal("NoSubnets"))
	g.Expect(Creatable(sample(func(s *spec) { s.Selectors = nil }), *inEKS(""))).To(MatchError(ContainSubstring("spec.selectors")))
}

func TestDescribe(t *testing.T) {
	type profile = resource.FargateProfile
	pinned := sample(func(s *spec) { s.RoleName, s.SubnetIDs = "pods", []string{"subnet-2", "subnet-1"} })
	for name, tc := range map[string]struct {
		have            *profile
		active          bool
		reason, message string
	}{
		"active":                     {inEKS("ACTIVE"), true, "", ""},
		"selectors in another order": {inEKS("ACTIVE", func(p *profile) { slices.Reverse(p.Selectors) }), true, "", ""},
		"missing":                    {nil, false, "NotCreated", "team_jobs_v2"},
		"creating":                   {inEKS("CREATING"), false, "Creating", ""},
		"deleted by someone":         {inEKS("DELETING"), false, "Deleting", ""},
		"someone else's":             {inEKS("ACTIVE", untagged), false, "NameTaken", "kubernetes.io/cluster/prod=owned"},
		"failed":                     {inEKS("CREATE_FAILED", func(p *profile) { p.Issues = []string{"no role"} }), false, "Failed", "CREATE_FAILED (no role)"},
		"with fewer selectors":       {inEKS("ACTIVE", func(p *profile) { p.Selectors = p.Selectors[:1] }), true, "ProfileDiffers", "spec.selectors"},
		"in other subnets":           {inEKS("ACTIVE", func(p *profile) { p.Subnets = []string{"x"} }), true, "ProfileDiffers", "spec.subnetIDs"},
		"with another role":          {inEKS("ACTIVE", func(p *profile) { p.RoleARN += "2" }), true, "ProfileDiffers", "spec.roleName"},
	} {
		t.Run(name, func(t *testing.T) {
			g, state := NewWithT(t), Describe(pinned, tc.have)
			g.Expect(state.Active).To(Equal(tc.active))
			g.Expect(reason(state.Problem)).To(Equal(tc.reason))
			g.Expect(state.Conditions).To(ContainElement(And(HaveField("Type", ProfileReady), HaveField("Message", ContainSubstring(tc.message)))))
		})
	}
}

func TestRemove(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		have      *resource.FargateProfile
		failedAgo time.Duration
		delete    bool
		reason    string
	}{
		"is done once the profile is gone":     {},
		"leaves someone else's alone":          {have: inEKS("ACTIVE", untagged)},
		"deletes an active one":                {have: inEKS("ACTIVE"), delete: true},
		"deletes one that was never made":      {have: inEKS("CREATE_FAILED"), delete: true, reason: "Failed"},
		"waits out its creation":               {have: inEKS("CREATING"), reason: "Creating"},
		"waits until it is gone":               {have: inEKS("DELETING"), reason: "Deleting"},
		"reports a failed deletion":            {have: inEKS("DELETE_FAILED"), reason: "Failed"},
		"keeps reporting it during the pause":  {have: inEKS("DELETE_FAILED"), failedAgo: 59 * time.Second, reason: "Failed"},
		"tries again when the pause has ended": {have: inEKS("DELETE_FAILED"), failedAgo: time.Minute, delete: true, reason: "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			g, p := NewWithT(t), sample()
			if tc.failedAgo > 0 {
				condition.Set(p, now.Add(-tc.failedAgo), Remove(p, tc.have, now, time.Minute).Conditions...)
			}
			removal := Remove(p, tc.have, now, time.Minute)
			g.Expect(removal.Delete).To(Equal(tc.delete))
			g.Expect(reason(removal.Problem)).To(Equal(tc.reason))
		})
	}
}

func TestRefusalsNameTheFieldAndSpareOldObjects(t *testing.T) {
	for field, edit := range map[string]func(*spec){
		"spec.selectors: Invalid value: 0": func(s *spec) { s.Selectors = nil },
		"spec.selectors: Invalid value: 6": func(s *spec) { s.Selectors = slices.Repeat(s.Selectors, 3) },
		"spec.selectors[1].namespace":      func(s *spec) { s.Selectors[1].Namespace = "" },
		"spec.selectors[0].labels": func(s *spec) {
			s.Selectors[0].Labels = map[string]string{"a": "", "b": "", "c": "", "d": "", "e": "", "f": ""}
		},
		"spec.additionalTags": func(s *spec) { s.AdditionalTags = infrav1.Tags{"aws:x": ""} },
		"spec.profileName":    func(s *spec) { s.ProfileName = strings.Repeat("a", 101) },
		"spec.roleName":       func(s *spec) { s.RoleName = "arn:aws:iam::1:role/pods" },
		"spec.rolePath":       func(s *spec) { s.RolePath = "/team" },
	} {
		g := NewWithT(t)
		g.Expect(Admit(sample(edit), nil, role.Options{EnableIAM: true})).Error().To(MatchError(ContainSubstring(field)))
		g.Expect(Admit(sample(edit), sample(edit), role.Options{EnableIAM: true})).To(BeEmpty(), field)
	}
}

func TestOnlyTagsAndEmptyNamesMayChange(t *testing.T) {
	g := NewWithT(t)
	for field, edit := range map[string]func(*spec){
		"clusterName": func(s *spec) { s.ClusterName = "x" }, "profileName": func(s *spec) { s.ProfileName = "x" },
		"subnetIDs": func(s *spec) { s.SubnetIDs = []string{"x"} }, "selectors": func(s *spec) { s.Selectors[1].Labels["k"] = "x" },
		"roleName": func(s *spec) { s.RoleName = "x" }, "rolePath": func(s *spec) { s.RolePath = "/x/" },
		"rolePermissionsBoundary": func(s *spec) { s.RolePermissionsBoundary = "x" },
	} {
		g.Expect(Admit(sample(edit), sample(), role.Options{EnableIAM: true})).Error().To(MatchError(ContainSubstring("spec." + field + ": Forbidden")))
	}
	made := sample(func(s *spec) { s.ProfileName, s.RoleName = "team_jobs_v2", "prod-team_jobs_v2_fargate" })
	shared := sample(func(s *spec) {
		s.ProfileName, s.RoleName = "team_jobs_v2", "eks-fargate.cluster-api-provider-aws.sigs.k8s.io"
	})
	for _, changed := range []*infrav1.AWSFargateProfile{made, shared, sample(func(s *spec) { s.AdditionalTags = infrav1.Tags{"a": "b"} })} {
		g.Expect(Admit(changed, sample(), role.Options{})).To(BeEmpty())
	}
	g.Expect(Admit(made, shared, role.Options{})).Error().To(MatchError(ContainSubstring("spec.roleName")))
}

func TestRoleFieldsGetAWarningWithoutIAM(t *testing.T) {
	p := sample(func(s *spec) { s.RolePath, s.RolePermissionsBoundary = "/a/", "arn" })
	NewWithT(t).Expect(Admit(p, nil, role.Options{})).To(HaveExactElements(HavePrefix("spec.rolePath "), HavePrefix("spec.rolePermissionsBoundary ")))
}

func TestDefaults(t *testing.T) {
	g, named, generated := NewWithT(t), sample(), sample()
	generated.Name = ""
	SetDefaults(named)
	SetDefaults(generated)
	g.Expect(named.Spec.ProfileName).To(Equal("team_jobs_v2"))
	g.Expect(named.Labels).To(HaveKeyWithValue(clusterv1.ClusterNameLabel, "prod"))
	g.Expect(generated.Spec.ProfileName).To(BeEmpty())
}

func TestRender(t *testing.T) {
	g, meta := NewWithT(t), metav1.ObjectMeta{Namespace: "team", Name: "prod"}
	cluster := &clusterv1.Cluster{ObjectMeta: meta}
	cluster.Spec.ControlPlaneRef.Kind, cluster.Spec.ControlPlaneRef.Name = capa.KindAWSManagedControlPlane, "prod"
	objects := []client.Object{cluster, &capa.AWSManagedControlPlane{ObjectMeta: meta, Spec: parent().Spec}}

	outside, _, err := Render(sample(), objects)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(outside).To(HaveExactElements(And(
		HaveField("Name", "team_jobs_v2"), HaveField("Spec.Region", "eu-west-1"), HaveField("Spec.Subnets", HaveExactElements("subnet-1", "subnet-2")))))

	outside, warnings, err := Render(sample(), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(outside).To(HaveExactElements(HaveField("Spec.Subnets", HaveExactElements("<the cluster's private subnets>"))))
	g.Expect(warnings).To(ContainElement(ContainSubstring("Cluster prod")))

	cluster.Spec.ControlPlaneRef.Kind, cluster.Spec.InfrastructureRef.Kind = "KubeadmControlPlane", capa.KindAWSCluster
	g.Expect(Render(sample(), objects)).Error().To(MatchError(ContainSubstring("needs an EKS cluster")))
}
