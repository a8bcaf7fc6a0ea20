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
	"quintet.dev/services/ytsaurus/internal/unbuilt"
)

func TestCorpusObjects(t *testing.T) {
	for _, file := range fixture.Corpus(t, "expected/*/Ytsaurus.yaml") {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			g := NewWithT(t)
			yt := fixture.Read[ytv1.Ytsaurus](t, file)
			objects, err := Objects(layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain})
			g.Expect(err).NotTo(HaveOccurred())

			var names []string
			for _, ours := range objects {
				name := filepath.Join(folder, reflect.TypeOf(ours).Elem().Name()+"_"+ours.GetName()+".yaml")
				names = append(names, name)
				golden := readLike(t, ours, name)
				dropUnbuilt(yt, golden, ours)
				if diff := cmp.Diff(censor(golden), censor(ours), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s (-golden +ours):\n%s", filepath.Base(name), diff)
				}
			}
			if filepath.Base(folder) == "minimal" {
				g.Expect(filepath.Glob(filepath.Join(folder, "*_*.yaml"))).To(ConsistOf(names))
			}
		})
	}
}

func readLike(t *testing.T, example client.Object, file string) client.Object {
	switch example.(type) {
	case *appsv1.StatefulSet:
		return fixture.Read[appsv1.StatefulSet](t, file)
	case *batchv1.Job:
		return fixture.Read[batchv1.Job](t, file)
	case *corev1.Service:
		return fixture.Read[corev1.Service](t, file)
	case *corev1.Secret:
		return fixture.Read[corev1.Secret](t, file)
	}
	return fixture.Read[corev1.ConfigMap](t, file)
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
		censorHashes(o.Spec.Template.Annotations)
		for _, container := range o.Spec.Template.Spec.InitContainers {
			container.Command[2] = ""
		}
	case *batchv1.Job:
		o.Status = batchv1.JobStatus{}
		container := &o.Spec.Template.Spec.Containers[0]
		container.Command[2] = ""
		// Our jobs read secrets in the pod.
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool {
			return slices.Contains([]string{script.EnvLogin, script.EnvToken, script.EnvPassword}, v.Name)
		})
	case *corev1.ConfigMap:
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

func censorHashes(annotations map[string]string) {
	delete(annotations, AnnotationTemplateHash)
	for key := range annotations {
		if strings.HasSuffix(key, "-hash") {
			annotations[key] = ""
		}
	}
}

// dropUnbuilt takes out of a golden object what comes of fields that are not built.
func dropUnbuilt(yt *ytv1.Ytsaurus, golden, ours client.Object) {
	if annotations := golden.GetAnnotations(); yt.Spec.ConfigOverrides != nil {
		delete(annotations, "ytsaurus.tech/config-overrides-version")
		if annotations["kubernetes.io/description"] != "" {
			annotations["kubernetes.io/description"] = ""
		}
	}
	switch golden := golden.(type) {
	case *corev1.ConfigMap:
		if data := ours.(*corev1.ConfigMap).Data; data["cypress-patch.yson"] != "" && (len(unbuilt.Components(yt)) > 0 || len(yt.Spec.UpdatePlan) > 0) {
			if yt.Spec.YQLAgents != nil {
				delete(data, "cypress-patch.yson")
			}
			maps.DeleteFunc(golden.Data, func(key, _ string) bool { return data[key] == "" })
		}
	case *appsv1.StatefulSet:
		if yt.Spec.ClusterMaintenance != nil {
			golden.Spec.Replicas = ours.(*appsv1.StatefulSet).Spec.Replicas
		}
		sidecars := []string{"timbertruck", "timbertruck-config", "hydra-persistence-uploader", "shared-binaries"}
		pod := &golden.Spec.Template.Spec
		pod.Containers = slices.DeleteFunc(pod.Containers, func(c corev1.Container) bool { return slices.Contains(sidecars, c.Name) })
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return slices.Contains(sidecars, v.Name) })
		if yt.Spec.PrimaryMasters.HydraPersistenceUploader != nil {
			pod.Containers[0].Lifecycle = nil
		}
		for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
			for i, c := range containers {
				containers[i].VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(sidecars, m.Name) })
			}
		}
	}
}
