package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var gadgetKind = schema.GroupVersionKind{Group: "specimen.quintet.dev", Version: "v1", Kind: "Gadget"}

type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Words map[string]string `json:"words,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	clone := *g
	g.DeepCopyInto(&clone.ObjectMeta)
	clone.Spec.Words, clone.Status.Conditions = maps.Clone(g.Spec.Words), slices.Clone(g.Status.Conditions)
	return &clone
}

type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Gadget `json:"items"`
}

func (l *GadgetList) DeepCopyObject() runtime.Object {
	clone := GadgetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*Gadget))
	}
	return &clone
}

func addGadget(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(gadgetKind.GroupVersion(), &Gadget{}, &GadgetList{})
	metav1.AddToGroupVersion(scheme, gadgetKind.GroupVersion())
}
