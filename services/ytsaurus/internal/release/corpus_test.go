package release

import (
	"path/filepath"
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
				w.Expect(cmp.Diff(fixture.Censor(golden), fixture.Censor(o), cmpopts.EquateEmpty())).To(BeEmpty(), "%s (-golden +ours)", o.GetName())
			}

			w.Expect(w.settle()).To(BeEmpty(), "adoption runs no job")
			w.Expect(w.phases).To(BeEmpty())
			w.Expect(w.last.Blocker).NotTo(HaveOccurred())
		})
	}
}
