package release

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

func TestCorpus(t *testing.T) {
	for _, file := range fixture.Corpus(t, "expected/*/[CS][hp]yt.yaml") {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			var object Object
			if filepath.Base(file) == "Chyt.yaml" {
				object = fixture.Read[ytv1.Chyt](t, file)
			} else {
				object = fixture.Read[ytv1.Spyt](t, file)
			}
			object.SetUID("release")
			w := newWorld(t, &ytv1.Chyt{}, ``, ``)
			w.object, w.Cluster = object, fixture.Read[ytv1.Ytsaurus](t, filepath.Join(folder, "Ytsaurus.yaml"))
			ours, err := Render(object, w.Cluster, layout.DefaultDomain)
			w.Expect(err).NotTo(HaveOccurred())
			w.Expect(filepath.Glob(filepath.Join(folder, "*_yt-"+releaseOf(object).controller+"-*"))).To(HaveLen(len(ours)))

			for _, o := range ours {
				var golden client.Object
				switch name := o.GetName(); o.(type) {
				case *batchv1.Job:
					w.Jobs[name] = fixture.Read[batchv1.Job](t, filepath.Join(folder, "Job_"+name+".yaml"))
					golden = w.Jobs[name]
				case *corev1.ConfigMap:
					golden = fixture.Read[corev1.ConfigMap](t, filepath.Join(folder, "ConfigMap_"+name+".yaml"))
				default:
					golden = fixture.Read[corev1.Secret](t, filepath.Join(folder, "Secret_"+name+".yaml"))
				}
				w.Expect(cmp.Diff(censor(golden), censor(o), cmpopts.EquateEmpty())).To(BeEmpty(), "%s (-golden +ours)", o.GetName())
			}

			w.Expect(w.settle()).To(BeEmpty(), "adoption runs no job")
			w.Expect(w.phases).To(BeEmpty())
			w.Expect(w.last.Blocker).NotTo(HaveOccurred())
		})
	}
}

// censor blanks what the goldens censor or the API server fills in, and the token that our job reads in its pod.
func censor(object client.Object) client.Object {
	object, _ = object.DeepCopyObject().(client.Object)
	object.SetGeneration(0)
	object.SetResourceVersion("")
	for i := range object.GetOwnerReferences() {
		object.GetOwnerReferences()[i].UID = ""
	}
	switch o := object.(type) {
	case *batchv1.Job:
		o.Status = batchv1.JobStatus{}
		container := &o.Spec.Template.Spec.Containers[0]
		container.Command[2] = ""
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == script.EnvToken })
	case *corev1.ConfigMap:
		o.Annotations["ytsaurus.tech/config-hash"] = ""
		for key := range o.Data {
			if strings.HasSuffix(key, ".sh") {
				o.Data[key] = ""
			}
		}
	case *corev1.Secret:
		o.StringData = nil
	}
	return object
}
