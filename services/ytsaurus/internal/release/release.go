// Package release installs CHYT and SPYT into a cluster: it plans and reconciles Chyt and Spyt objects.
package release

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
)

// Object is a Chyt or a Spyt.
type Object interface {
	client.Object
	condition.Object
}

// release is what the two kinds have in common.
type release struct {
	Object
	status         *ytv1.ReleaseStatus
	cluster, image string
	// settings are the other fields that decide what is uploaded.
	settings    []string
	wantsClique bool
	problems    field.ErrorList
	describe    func(layout.Cluster) component.Component
	// controller is the kind in lower case.
	controller string
	newList    func() client.ObjectList
}

func releaseOf(object client.Object) release {
	var r release
	var cluster *corev1.LocalObjectReference
	switch o := object.(type) {
	case *ytv1.Chyt:
		cluster = o.Spec.Ytsaurus
		r = release{
			Object: o, status: &o.Status, image: o.Spec.Image, problems: validate.Chyt(o),
			wantsClique: ptr.Deref(o.Spec.CreatePublicClique, false),
			describe:    func(c layout.Cluster) component.Component { return component.Chyt(c, o) },
			controller:  "chyt", newList: func() client.ObjectList { return &ytv1.ChytList{} },
		}
		if o.Spec.MakeDefault {
			r.settings = append(r.settings, "makeDefault")
		}
	case *ytv1.Spyt:
		cluster = o.Spec.Ytsaurus
		r = release{
			Object: o, status: &o.Status, image: o.Spec.Image, problems: validate.Spyt(o),
			describe:   func(c layout.Cluster) component.Component { return component.Spyt(c, o) },
			controller: "spyt", newList: func() client.ObjectList { return &ytv1.SpytList{} },
		}
		if len(o.Spec.SparkVersions) > 0 {
			r.settings = append(r.settings, fmt.Sprintf("sparkVersions %q", o.Spec.SparkVersions))
		}
		if o.Spec.SparkDistribOffline {
			r.settings = append(r.settings, "sparkDistribOffline")
		}
	default:
		panic(fmt.Sprintf("a %T is no release", object))
	}
	r.cluster = ptr.Deref(cluster, corev1.LocalObjectReference{}).Name
	return r
}

// request says what is to be uploaded, and destination begins it. The text is stored
// and compared: to reword it is to upload every release again.
func (r release) request() string {
	return r.destination() + strings.Join(append([]string{fmt.Sprintf("image %q", r.image)}, r.settings...), ", ")
}

func (r release) destination() string { return "Ytsaurus " + r.cluster + ": " }

func (r release) check() error {
	if len(r.problems) > 0 {
		return condition.Invalid("InvalidSpec", "%v", r.problems.ToAggregate())
	}
	return nil
}

// ClusterName returns the name of the Ytsaurus that a Chyt or a Spyt is for.
func ClusterName(object client.Object) string { return releaseOf(object).cluster }

// Describe returns a Chyt or a Spyt as a component of its cluster.
func Describe(object client.Object, c layout.Cluster) component.Component {
	return releaseOf(object).describe(c)
}

// Status returns the status of a Chyt or a Spyt, not a copy.
func Status(object client.Object) *ytv1.ReleaseStatus { return releaseOf(object).status }

// Render returns what a Chyt or a Spyt consists of once it has finished. Its Secret has no token.
func Render(object client.Object, yt *ytv1.Ytsaurus, domain string) ([]client.Object, error) {
	r, c := releaseOf(object), layout.Cluster{Ytsaurus: yt, Domain: domain}
	if err := r.check(); err != nil {
		return nil, err
	}
	if yt == nil {
		return nil, r.clusterMissing()
	}
	target, err := plan.RunningTarget(c, nil)
	if err != nil {
		return nil, err
	}
	part := r.describe(c)
	secret := part.Secret(part.TokenSecrets()[0], nil)
	secret.Data = nil
	objects := []client.Object{secret}
	for _, job := range part.Jobs() {
		objects = append(objects, part.JobConfigMap(job, target), part.Job(job, target))
	}
	return objects, nil
}

func (r release) clusterMissing() error {
	return condition.Waiting("YtsaurusNotFound", "spec.ytsaurus.name: there is no Ytsaurus %s in this namespace; create it, or name another", r.cluster)
}
