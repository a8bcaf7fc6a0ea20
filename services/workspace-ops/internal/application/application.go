// Package application is the kind Application of app.k8s.io/v1beta1. It has the whole spec,
// which is mirrored, and no status, which belongs to another controller.
package application

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CRD is the name of the kind's definition.
const CRD = "applications.app.k8s.io"

var GroupVersion = schema.GroupVersion{Group: "app.k8s.io", Version: "v1beta1"}

// AddToScheme registers the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Application{}, &ApplicationList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Application groups the objects of one app.
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec `json:"spec,omitzero"`
}

type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Application `json:"items"`
}

type Spec struct {
	Selector       *metav1.LabelSelector `json:"selector,omitempty"`
	ComponentKinds []metav1.GroupKind    `json:"componentKinds,omitempty"`
	AddOwnerRef    bool                  `json:"addOwnerRef,omitempty"`
	AssemblyPhase  string                `json:"assemblyPhase,omitempty"`
	Descriptor     Descriptor            `json:"descriptor,omitzero"`
	Info           []Info                `json:"info,omitempty"`
}

type Descriptor struct {
	Type        string    `json:"type,omitempty"`
	Version     string    `json:"version,omitempty"`
	Description string    `json:"description,omitempty"`
	Notes       string    `json:"notes,omitempty"`
	Keywords    []string  `json:"keywords,omitempty"`
	Icons       []Icon    `json:"icons,omitempty"`
	Links       []Link    `json:"links,omitempty"`
	Maintainers []Contact `json:"maintainers,omitempty"`
	Owners      []Contact `json:"owners,omitempty"`
}

type Icon struct {
	Src  string `json:"src"`
	Size string `json:"size,omitempty"`
	Type string `json:"type,omitempty"`
}

type Link struct {
	Description string `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
}

type Contact struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
	URL   string `json:"url,omitempty"`
}

// Info is a fact for people to read, given in place or by reference.
type Info struct {
	Name      string     `json:"name,omitempty"`
	Type      string     `json:"type,omitempty"`
	Value     string     `json:"value,omitempty"`
	ValueFrom InfoSource `json:"valueFrom,omitzero"`
}

// InfoSource holds no pointers, so that it is copied by assignment.
type InfoSource struct {
	Type            string       `json:"type,omitempty"`
	SecretKeyRef    KeyReference `json:"secretKeyRef,omitzero"`
	ConfigMapKeyRef KeyReference `json:"configMapKeyRef,omitzero"`
	ServiceRef      struct {
		corev1.ObjectReference `json:",inline"`
		Port                   int32  `json:"port,omitempty"`
		Path                   string `json:"path,omitempty"`
		Protocol               string `json:"protocol,omitempty"`
	} `json:"serviceRef,omitzero"`
	IngressRef struct {
		corev1.ObjectReference `json:",inline"`
		Host                   string `json:"host,omitempty"`
		Path                   string `json:"path,omitempty"`
		Protocol               string `json:"protocol,omitempty"`
	} `json:"ingressRef,omitzero"`
}

type KeyReference struct {
	corev1.ObjectReference `json:",inline"`
	Key                    string `json:"key,omitempty"`
}

func (a *Application) DeepCopyObject() runtime.Object {
	clone := *a
	a.DeepCopyInto(&clone.ObjectMeta)
	spec, about := &clone.Spec, &clone.Spec.Descriptor
	spec.Selector, spec.ComponentKinds, spec.Info = spec.Selector.DeepCopy(), slices.Clone(spec.ComponentKinds), slices.Clone(spec.Info)
	about.Keywords, about.Icons, about.Links = slices.Clone(about.Keywords), slices.Clone(about.Icons), slices.Clone(about.Links)
	about.Maintainers, about.Owners = slices.Clone(about.Maintainers), slices.Clone(about.Owners)
	return &clone
}

func (l *ApplicationList) DeepCopyObject() runtime.Object {
	clone := &ApplicationList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*Application))
	}
	return clone
}
