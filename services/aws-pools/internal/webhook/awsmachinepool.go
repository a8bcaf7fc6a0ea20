package webhook

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/admit"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/shared/manager"
)

// The plan has the same defaults and refuses what it cannot do, so an update loses nothing
// if these cannot be reached. Cluster API's own writes, and finalizers, then go on.
//
// +kubebuilder:webhook:name=default.awsmachinepool.quintet.dev,path=/mutate-infrastructure-cluster-x-k8s-io-v1beta2-awsmachinepool,mutating=true,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmachinepools,verbs=create
// +kubebuilder:webhook:name=create.awsmachinepool.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsmachinepool,mutating=false,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmachinepools,verbs=create
// +kubebuilder:webhook:name=update.awsmachinepool.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsmachinepool,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmachinepools,verbs=update

func setupPools(_ context.Context, m *manager.Manager, _ *link.Options) error {
	return builder.WebhookManagedBy(m, &infrav1.AWSMachinePool{}).WithDefaulter(pools{}).WithValidator(pools{}).Complete()
}

type pools struct{}

func (pools) Default(_ context.Context, pool *infrav1.AWSMachinePool) error {
	admit.SetDefaults(pool)
	return nil
}

func (pools) ValidateCreate(_ context.Context, pool *infrav1.AWSMachinePool) (admission.Warnings, error) {
	return admit.Create(pool)
}

func (pools) ValidateUpdate(_ context.Context, before, after *infrav1.AWSMachinePool) (admission.Warnings, error) {
	return admit.Update(before, after)
}

func (pools) ValidateDelete(context.Context, *infrav1.AWSMachinePool) (admission.Warnings, error) {
	return nil, nil
}
