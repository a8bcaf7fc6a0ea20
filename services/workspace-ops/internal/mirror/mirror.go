// Package mirror plans the copies that an environment takes from those before it.
// One engine serves every kind; what is special to a kind is in its [Rules].
// It has no client and no clock.
package mirror

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Stage is what was observed of one environment.
type Stage struct {
	v1alpha1.EnvironmentTemplate
	Namespace    string
	NamespaceUID types.UID
	// Unavailable says why the namespace's contents mean nothing, such as "is
	// being deleted". It is empty if they can be trusted.
	Unavailable string

	Objects     map[v1alpha1.MirroredKind][]client.Object
	Autoscalers []autoscalingv2.HorizontalPodAutoscaler
	// ServiceAccounts is nil if they are not known.
	ServiceAccounts sets.Set[string]
}

// Objection is why a copy is not as it should be.
type Objection struct {
	Reason, Message string
}

func objection(reason, format string, args ...any) *Objection {
	return &Objection{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Result is the plan for one environment.
type Result struct {
	Copies []Copy
	// Prune are copies whose source is gone.
	Prune   []client.Object
	Blocked []v1alpha1.BlockedCopy
	// Problem is set if the environment can take nothing at all.
	Problem error
}

// Block records why a copy is not as it should be, if why is not nil.
func (r *Result) Block(kind v1alpha1.MirroredKind, name string, why *Objection) {
	if why != nil {
		r.Blocked = append(r.Blocked, v1alpha1.BlockedCopy{Kind: kind, Name: name, Reason: why.Reason, Message: why.Message})
	}
}
