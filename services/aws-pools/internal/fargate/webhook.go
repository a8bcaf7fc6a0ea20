package fargate

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/shared/manager"
)

// The controller has the same defaults, and reports a profile that differs from its spec.
// So updates, and with them finalizers, go on if these cannot be reached.
//
// +kubebuilder:webhook:name=default.awsfargateprofile.quintet.dev,path=/mutate-infrastructure-cluster-x-k8s-io-v1beta2-awsfargateprofile,mutating=true,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsfargateprofiles,verbs=create;update
// +kubebuilder:webhook:name=create.awsfargateprofile.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsfargateprofile,mutating=false,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsfargateprofiles,verbs=create
// +kubebuilder:webhook:name=update.awsfargateprofile.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsfargateprofile,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsfargateprofiles,verbs=update

// Setup registers the webhooks of AWSFargateProfiles.
func Setup(_ context.Context, m *manager.Manager, options *link.Options) error {
	return builder.WebhookManagedBy(m, &infrav1.AWSFargateProfile{}).WithDefaulter(defaulter{}).
		WithValidator(manager.Validator[*infrav1.AWSFargateProfile]{
			Write: func(_ context.Context, object, old *infrav1.AWSFargateProfile) (admission.Warnings, error) {
				return profile.Admit(object, old, roleOptions(options))
			},
			Judged: func(object *infrav1.AWSFargateProfile) any { return object.Spec },
		}).Complete()
}

type defaulter struct{}

func (defaulter) Default(_ context.Context, object *infrav1.AWSFargateProfile) error {
	profile.SetDefaults(object)
	return nil
}
