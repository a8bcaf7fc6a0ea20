// Package mirror plans what an environment takes from the others. One plan serves
// every kind; what is special to a kind is in its [Rules]. It has no client and no
// clock.
package mirror

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Chain is a workspace's environments, seen from the one being planned.
type Chain struct {
	WorkspaceID string
	// Stages run from the first environment to the one being planned.
	Stages []*Stage
	// Later are the rest. Only an environment whose sync is Once takes from them.
	Later []*Stage
}

// Target returns the stage being planned.
func (c Chain) Target() *Stage { return c.Stages[len(c.Stages)-1] }

// Stage is what was observed of one environment.
type Stage struct {
	// In its Domain, the workspace's name is filled in.
	v1alpha1.EnvironmentTemplate
	Namespace    string
	NamespaceUID types.UID
	// Unavailable says why the namespace's contents mean nothing, such as "is
	// being deleted". It is empty if they can be trusted.
	Unavailable string

	// Spec and Status are its Environment's.
	Spec   v1alpha1.EnvironmentSpec
	Status v1alpha1.EnvironmentStatus

	Objects     map[v1alpha1.MirroredKind][]client.Object
	Revisions   []appsv1.ControllerRevision
	Autoscalers []autoscalingv2.HorizontalPodAutoscaler
	// ServiceAccounts is nil if they are not known.
	ServiceAccounts sets.Set[string]
}

// NewStage returns one of a workspace's environments, with nothing in it.
func NewStage(workspace, namespace string, template v1alpha1.EnvironmentTemplate) *Stage {
	template.Domain = strings.ReplaceAll(template.Domain, "{workspace}", workspace)
	return &Stage{EnvironmentTemplate: template, Namespace: namespace, Objects: map[v1alpha1.MirroredKind][]client.Object{}}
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
	// Copies are in the order in which to write them.
	Copies []Copy
	// Prune are the copies whose source is gone, and the revisions that are too old.
	Prune []client.Object
	// Release are the copies that outlive their source, and so only lose our marks.
	Release []client.Object
	// Store are the revisions to create or, if they have a resourceVersion, to update.
	Store []*appsv1.ControllerRevision

	Apps       []v1alpha1.AppStatus
	CopiedOnce sets.Set[string]
	Blocked    []v1alpha1.BlockedCopy
	// Problem is what is wrong with the environment or an app, rather than with one copy.
	Problem error
}

// Block records why a copy is not as it should be, if why is not nil.
func (r *Result) Block(kind v1alpha1.MirroredKind, name string, why *Objection) {
	if why != nil {
		r.Blocked = append(r.Blocked, v1alpha1.BlockedCopy{Kind: kind, Name: name, Reason: why.Reason, Message: why.Message})
	}
}
