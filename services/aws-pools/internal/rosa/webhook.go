package rosa

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/rosa/admit"
	"quintet.dev/shared/manager"
)

// These see pools that Cluster API Provider AWS serves too, and must never hold those up.
// The plan has the same defaults and refuses what it cannot do, so nothing is lost without them.
//
// +kubebuilder:webhook:name=default.rosamachinepool.quintet.dev,path=/mutate-infrastructure-cluster-x-k8s-io-v1beta2-rosamachinepool,mutating=true,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=rosamachinepools,verbs=create
// +kubebuilder:webhook:name=validate.rosamachinepool.quintet.dev,path=/validate-infrastructure-cluster-x-k8s-io-v1beta2-rosamachinepool,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1,groups=infrastructure.cluster.x-k8s.io,versions=v1beta2,resources=rosamachinepools,verbs=create;update

// Setup registers the kind's admission.
func Setup(_ context.Context, m *manager.Manager, options *link.Options) error {
	w := webhook{exclusive: options.ROSAExclusive}
	return builder.WebhookManagedBy(m, &infrav1.ROSAMachinePool{}).WithDefaulter(w).
		WithValidator(manager.Validator[*infrav1.ROSAMachinePool]{Write: w.judge}).Complete()
}

type webhook struct{ exclusive bool }

func (w webhook) Default(_ context.Context, pool *infrav1.ROSAMachinePool) error {
	if Claim(pool, w.exclusive) != link.Theirs {
		admit.SetDefaults(pool)
	}
	return nil
}

func (w webhook) judge(_ context.Context, pool, old *infrav1.ROSAMachinePool) (admission.Warnings, error) {
	switch theirs := Claim(pool, w.exclusive) == link.Theirs; {
	case theirs && (old == nil || pool.Annotations[TakeOverAnnotation] != "" || Claim(old, w.exclusive) != link.Theirs):
		return admission.Warnings{NotHandedOver}, nil
	case theirs:
		return nil, nil
	case old == nil:
		return admit.Create(pool)
	}
	return admit.Update(old, pool)
}

// NotHandedOver says how a pool that is not ours becomes so.
const NotHandedOver = "Quintet leaves this pool to Cluster API Provider AWS; to hand it over, give it the annotations cluster.x-k8s.io/paused and " +
	TakeOverAnnotation + `: "true", or start aws-pools with --rosa-exclusive`
