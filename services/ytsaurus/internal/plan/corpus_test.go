package plan

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/shared/condition"
)

// eachCase runs a test on each cluster of the corpus. Remote groups and releases are checked in their own packages.
func eachCase(t *testing.T, test func(*testing.T, fixture.Case)) {
	for _, file := range fixture.Corpus(t, "expected/*/Ytsaurus.yaml") {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, fixture.ReadCase(t, folder)) })
	}
}

func byName(objects []client.Object) map[string]client.Object {
	named := map[string]client.Object{}
	for _, object := range objects {
		named[reflect.TypeOf(object).Elem().Name()+" "+object.GetName()] = object
	}
	return named
}

func TestCorpusObjects(t *testing.T) {
	eachCase(t, func(t *testing.T, c fixture.Case) {
		g := NewWithT(t)
		objects, err := Render(layout.Cluster{Ytsaurus: c.Cluster, Domain: layout.DefaultDomain}, c.Overrides)
		g.Expect(err).NotTo(HaveOccurred())
		ours, golden := byName(objects), byName(c.Children)
		g.Expect(ours).To(HaveLen(len(objects)))
		g.Expect(slices.Collect(maps.Keys(ours))).To(ConsistOf(slices.Collect(maps.Keys(golden))))
		for name := range golden {
			if diff := cmp.Diff(censor(golden[name]), censor(ours[name]), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s (-golden +ours):\n%s", name, diff)
			}
		}
	})
}

func TestCorpusIsAdopted(t *testing.T) {
	eachCase(t, func(t *testing.T, c fixture.Case) {
		w := newWorld(t, c.Cluster)
		w.domain, w.Overrides = layout.DefaultDomain, c.Overrides
		for _, object := range c.Children {
			w.add(object.DeepCopyObject().(client.Object))
		}
		w.Expect(w.settle()).To(BeEmpty(), "nothing is started, restarted, run or deleted")
		w.Expect(w.last.Blocker).NotTo(HaveOccurred())
		w.Expect(w.yt.Status.State).To(Equal(fixture.Read[ytv1.Ytsaurus](t, c.File).Status.State))
		w.Expect(w.reason("PodTemplatesIntact")).To(Equal("AsWritten"))
		w.Expect(w.Records).To(HaveLen(len(w.StatefulSets) + len(w.Deployments)))
		now := byName(w.objects())
		for name, before := range byName(c.Children) {
			w.Expect(cmp.Diff(fixture.Substance(before), fixture.Substance(now[name]), cmpopts.EquateEmpty())).To(BeEmpty(), name)
		}
		for _, theirs := range fixture.Read[ytv1.Ytsaurus](t, c.File).Status.Conditions {
			w.Expect(condition.Get(w.yt, theirs.Type)).To(And(HaveField("Status", theirs.Status), HaveField("Reason", theirs.Reason)), theirs.Type)
		}
	})
}

// censor blanks what the goldens censor, what the API server fills in, and our own additions.
func censor(object client.Object) client.Object {
	object = object.DeepCopyObject().(client.Object)
	object.SetGeneration(0)
	object.SetResourceVersion("")
	object.SetOwnerReferences(nil)
	censorHashes(object.GetAnnotations())
	switch o := object.(type) {
	case *appsv1.StatefulSet:
		o.Status = appsv1.StatefulSetStatus{}
		censorPod(&o.Spec.Template)
	case *appsv1.Deployment:
		o.Status = appsv1.DeploymentStatus{}
		censorPod(&o.Spec.Template)
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{}
	case *batchv1.Job:
		o.Status = batchv1.JobStatus{}
		censorPod(&o.Spec.Template)
		// Our jobs read secrets in the pod.
		container := &o.Spec.Template.Spec.Containers[0]
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool {
			return slices.Contains([]string{script.EnvLogin, script.EnvToken, script.EnvSecondToken, script.EnvPassword}, v.Name)
		})
	case *corev1.ConfigMap:
		for key := range o.Data {
			if strings.HasSuffix(key, ".sh") {
				o.Data[key] = ""
			}
		}
	case *corev1.Secret:
		o.Data = nil
	}
	return object
}

func censorPod(template *corev1.PodTemplateSpec) {
	censorHashes(template.Annotations)
	censorScript := func(command []string) {
		if len(command) == 3 && strings.HasSuffix(command[0], "sh") {
			command[2] = ""
		}
	}
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		censorScript(container.Command)
		if hooks := container.Lifecycle; hooks != nil && hooks.PostStart != nil && hooks.PostStart.Exec != nil {
			censorScript(hooks.PostStart.Exec.Command)
		}
	}
}

func censorHashes(annotations map[string]string) {
	delete(annotations, AnnotationTemplateHash)
	for key := range annotations {
		if strings.HasSuffix(key, "-hash") {
			annotations[key] = ""
		}
	}
}
