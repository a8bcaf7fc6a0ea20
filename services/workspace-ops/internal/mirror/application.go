package mirror

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/application"
)

// Applications are the [Rules] for app.k8s.io's Applications.
type Applications struct{ Plain }

// Kind implements [Rules].
func (Applications) Kind() v1alpha1.MirroredKind { return v1alpha1.KindApplication }

// New implements [Rules].
func (Applications) New() client.Object { return &application.Application{} }

// NewList implements [Rules].
func (Applications) NewList() client.ObjectList { return &application.ApplicationList{} }

// Clean has nothing to clear: the status is another controller's, and our type lacks it.
func (Applications) Clean(client.Object, *Stage, *Stage) {}

// Settle has the spec be wholly the source's.
func (Applications) Settle(next *Copy, _ client.Object, _ *Stage) *Objection {
	next.Exclusive = []string{"spec"}
	return nil
}
