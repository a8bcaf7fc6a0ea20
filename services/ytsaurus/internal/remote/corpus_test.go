package remote

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// readCase returns a world that holds a case's expected objects.
func readCase(t *testing.T, folder string) *world {
	const uid = "the group"
	w := &world{WithT: NewWithT(t)}
	files, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	w.Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		switch kind, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "_"); kind {
		case "RemoteYtsaurus":
			w.Cluster = fixture.Read[ytv1.RemoteYtsaurus](t, file)
		case "RemoteDataNodes":
			w.group = fixture.Read[ytv1.RemoteDataNodes](t, file)
		case "RemoteExecNodes":
			w.group = fixture.Read[ytv1.RemoteExecNodes](t, file)
		case "RemoteTabletNodes":
			w.group = fixture.Read[ytv1.RemoteTabletNodes](t, file)
		case "OffshoreDataGateways":
			w.group = fixture.Read[ytv1.OffshoreDataGateways](t, file)
		case "StatefulSet":
			w.store(fixture.Read[appsv1.StatefulSet](t, file))
		case "ConfigMap":
			w.store(fixture.Read[corev1.ConfigMap](t, file))
		case "Service":
			w.store(fixture.Read[corev1.Service](t, file))
		default:
			t.Fatalf("%s is of no known kind", file)
		}
	}
	w.group.SetUID(uid)
	for _, object := range w.Objects {
		object.GetOwnerReferences()[0].UID = uid
	}
	return w
}

func TestCorpus(t *testing.T) {
	for _, folder := range fixture.Corpus(t, "expected/remote-*") {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			w := readCase(t, folder)
			objects, err := Render(w.group, w.Cluster, nil, layout.DefaultDomain)
			w.Expect(objects, err).To(HaveLen(len(w.Objects)))
			for _, ours := range objects {
				w.Expect(w.keys()).To(ContainElement(keyOf(ours)))
				if diff := cmp.Diff(fixture.Censor(w.get(keyOf(ours))), fixture.Censor(ours), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s (-golden +ours):\n%s", keyOf(ours), diff)
				}
			}
			w.Expect(w.settled().rolls).To(BeZero(), "adoption changes no template")
			w.Expect(w.Objects).To(HaveLen(len(objects)))
		})
	}
}
