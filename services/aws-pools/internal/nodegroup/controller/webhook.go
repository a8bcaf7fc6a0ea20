package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/shared/manager"
)

// The plan has the same defaults and reports what it cannot do, so an update loses nothing
// if these cannot be reached. Cluster API's own writes, and finalizers, then go on.
//
// +kubebuilder:webhook:name=default.awsmanagedmachinepool.quintet.dev,path=/mutate-infrastructure-cluster-x-k8s-io-v1beta2-awsmanagedmachinepool,mutating=true,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmanagedmachinepools,verbs=create;update
// +kubebuilder:webhook:name=create.awsmanagedmachinepool.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsmanagedmachinepool,mutating=false,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmanagedmachinepools,verbs=create
// +kubebuilder:webhook:name=update.awsmanagedmachinepool.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsmanagedmachinepool,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=awsmanagedmachinepools,verbs=update

// SetupWebhooks registers the kind's webhooks.
func SetupWebhooks(_ context.Context, m *manager.Manager, options *link.Options) error {
	return builder.WebhookManagedBy(m, &infrav1.AWSManagedMachinePool{}).WithDefaulter(defaulter{}).
		WithValidator(manager.Validator[*infrav1.AWSManagedMachinePool]{
			Write: func(_ context.Context, pool, before *infrav1.AWSManagedMachinePool) (admission.Warnings, error) {
				return nodegroup.Admit(before, pool, roleOptions(options))
			},
		}).Complete()
}

type defaulter struct{}

func (defaulter) Default(_ context.Context, pool *infrav1.AWSManagedMachinePool) error {
	nodegroup.SetDefaults(pool)
	return nil
}
