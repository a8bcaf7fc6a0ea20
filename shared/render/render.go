// Package render is the contract between a service's planner and the command line.
package render

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Func returns what a service would make from some manifests, with no cluster.
//
// The objects are typed and have their CRD's defaults and, if namespaced, a
// namespace. They come from all files, so they include other services' kinds.
// Admission's defaults and refusals are the function's own job.
type Func func(objects []client.Object) (Result, error)

// Result is what manifests would make.
type Result struct {
	// Objects are Kubernetes objects, in the order in which they would be made.
	Objects []client.Object
	// Outside are things in other systems.
	Outside []Outside
	// Warnings are admission's, and say what could not be known without a cluster.
	Warnings []string
}

// Outside is something that a service makes outside Kubernetes.
type Outside struct {
	// System is a lower-case DNS label, such as "aws" or "gitea".
	System string
	// Kind is in the style of a Kubernetes kind, such as "AutoScalingGroup".
	Kind string
	Name string
	// Spec is a value of the service's own type. It is printed as JSON encodes it,
	// so it must hold no secret.
	Spec any
}

// OfType returns those of objects that have type T.
func OfType[T client.Object](objects []client.Object) []T {
	var found []T
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}
