package plan

import (
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/edge-apps/internal/workload"
)

// estate is a namespace that does what plans say. Its pods never start by themselves.
type estate struct {
	Seen
	t      testing.TB
	writes int
}

// newEstate has the app running in these pools.
func newEstate(t testing.TB, app *App, pools ...string) *estate {
	e := &estate{t: t, Seen: Seen{Now: time.Unix(1e9, 0)}}
	for _, name := range pools {
		e.Pools = append(e.Pools, store(name))
	}
	e.pass(app)
	e.finish()
	return e
}

func (e *estate) plan(app *App) Plan { return app.Plan(e.Seen) }

func (e *estate) in(pool string) *deployment {
	e.t.Helper()
	i := slices.IndexFunc(e.Workloads, func(w workload.Workload) bool { return till(e.t).PoolOf(w) == pool })
	NewWithT(e.t).Expect(i).NotTo(Equal(-1), "pool %s has no workload", pool)
	return &deployment{e.Workloads[i], e.Workloads[i].Object().(*appsv1.Deployment)}
}

type deployment struct {
	workload.Workload
	raw *appsv1.Deployment
}

func (d deployment) Image() string { return d.Pod().Spec.Containers[0].Image }

func (e *estate) images() []string {
	var images []string
	for _, p := range e.Pools {
		images = append(images, e.in(p.Name).Image())
	}
	return images
}

// pass makes a plan and carries it out.
func (e *estate) pass(app *App) Plan {
	p := e.plan(app)
	if p.Invalid != nil {
		return p
	}
	if stored := *p.Target.Revision; p.Target.Write {
		e.Revisions = append(slices.DeleteFunc(e.Revisions, func(r appsv1.ControllerRevision) bool { return r.Name == stored.Name }), stored)
	}
	for _, step := range p.Steps {
		if step.Action != Leave {
			e.store(step)
		}
	}
	return p
}

func (e *estate) store(step Step) {
	w := workload.Clone(step.Want)
	if step.Action == Claim {
		w = workload.Clone(step.Live)
		delete(w.GetAnnotations(), RenderedAnnotation)
		delete(w.GetAnnotations(), DriftedAnnotation)
	}
	d := w.Object().(*appsv1.Deployment)
	if step.Action != Patch {
		owned := map[string]struct{}{}
		for key := range d.Labels {
			owned["f:"+key] = struct{}{}
		}
		fields := &metav1.FieldsV1{}
		NewWithT(e.t).Expect(fields.UnmarshalJSON(workload.Marshal(map[string]any{"f:metadata": map[string]any{"f:labels": owned}}))).To(Succeed())
		d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: FieldManager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: fields}}
	}
	e.writes++
	d.ResourceVersion = strconv.Itoa(e.writes)
	if step.Live == nil {
		e.Workloads = append(e.Workloads, w)
		return
	}
	d.Status = step.Live.Object().(*appsv1.Deployment).Status
	if step.Restart && step.Action != Claim {
		d.Status.UpdatedReplicas = 0
	}
	e.Workloads[slices.Index(e.Workloads, step.Live)] = w
}

// finish has every workload's pods come up.
func (e *estate) finish() {
	for _, w := range e.Workloads {
		e.writes++
		w.SetResourceVersion(strconv.Itoa(e.writes))
		w.Object().(*appsv1.Deployment).Status = appsv1.DeploymentStatus{Replicas: w.Replicas(), ReadyReplicas: w.Replicas(), UpdatedReplicas: w.Replicas()}
	}
}
