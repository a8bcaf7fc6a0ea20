// Package inspector answers plan, why, status and check. It runs the controllers' own plans
// on the live cluster, with what status records in place of the Git server and the registry.
package inspector

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

const (
	service = "workspace-ops"
	// home is where the service is taken to run, as the cluster does not record it.
	home = "quintet-system"
)

// New returns the service's side of the commands.
func New() inspect.Service {
	return inspect.Service{
		Name:  service,
		Kinds: []client.Object{&v1alpha1.WorkspaceClass{}, &v1alpha1.Workspace{}, &v1alpha1.Environment{}, &v1alpha1.Repository{}},
		Plan:  planFor, Why: why, Summary: summary, Check: check,
	}
}

// summary counts a Workspace's parts that are ready, and the apps of a Promoted environment
// that run what is on offer.
func summary(object client.Object) inspect.Summary {
	s := inspect.Summarize(object)
	var unit string
	var done []bool
	switch object := object.(type) {
	case *v1alpha1.Workspace:
		unit = "parts"
		for _, c := range object.Status.Conditions {
			if c.Type != condition.Ready && c.Type != condition.Stalled && c.Reason != "NotConfigured" {
				// A member who has no account yet does not hold the Workspace up.
				done = append(done, s.State == inspect.Ready || condition.IsTrue(object, c.Type))
			}
		}
	case *v1alpha1.Environment:
		unit = "apps"
		for _, app := range object.Status.Apps {
			done = append(done, app.Offered == "" || app.Current == app.Offered)
		}
	}
	if len(done) > 0 {
		s.Progress = &inspect.Progress{Total: len(done), Unit: unit}
		for _, is := range done {
			if is {
				s.Progress.Done++
			}
		}
	}
	return s
}

// onGit names a thing on the Git server of a class, which may be nil.
func onGit(class *v1alpha1.WorkspaceClass, kind, name string) inspect.Ref {
	ref := inspect.Ref{System: "git", Kind: kind, Name: name}
	if class != nil && class.Spec.Git != nil {
		ref.System = strings.ToLower(string(class.Spec.Git.Provider))
	}
	return ref
}

func onRegistry(kind, name string) inspect.Ref {
	return inspect.Ref{System: strings.ToLower(string(v1alpha1.RegistryProviderHarbor)), Kind: kind, Name: name}
}
