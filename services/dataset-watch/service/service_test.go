package service_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/service"
	"quintet.dev/shared/render"
)

const (
	profile = "{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntimeProfile, metadata: {name: p}, spec: {fileSystemType: nfs, fuse: {image: i}}}"
	dataset = "{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: NAME}, spec: {mounts: [{mountPoint: 's3://b'}]}}"
	thin    = "{apiVersion: data.fluid.io/v1alpha1, kind: ThinRuntime, metadata: {name: NAME}, spec: {profileName: p}}"
)

// decode gives objects as the command line does, with NAME replaced.
func decode(g Gomega, name string, streams ...string) []client.Object {
	scheme := runtime.NewScheme()
	g.Expect([]error{clientgoscheme.AddToScheme(scheme), service.AddToScheme(scheme)}).To(HaveEach(Succeed()))
	var objects []client.Object
	for document := range strings.SplitSeq(strings.ReplaceAll(strings.Join(streams, "\n---\n"), "NAME", name), "\n---") {
		var object client.Object = &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		if typed, err := scheme.New(object.GetObjectKind().GroupVersionKind()); err == nil {
			object = typed.(client.Object)
			g.Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		}
		if _, clusterWide := object.(*fluid.ThinRuntimeProfile); !clusterWide && object.GetNamespace() == "" {
			object.SetNamespace("default")
		}
		objects = append(objects, object)
	}
	return objects
}

func read(g Gomega, pattern string) []string {
	files, err := filepath.Glob(pattern)
	g.Expect(files, err).NotTo(BeEmpty())
	var texts []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		texts = append(texts, string(text))
	}
	return texts
}

func kinds(result render.Result) []string {
	var all []string
	for _, object := range result.Objects {
		all = append(all, reflect.TypeOf(object).Elem().Name())
	}
	return all
}

var children = []string{"PersistentVolume", "PersistentVolumeClaim", "ConfigMap", "DaemonSet"}

// withScripts adds the two ConfigMaps that injected pods mount.
var withScripts = append(children, "ConfigMap", "ConfigMap")

func TestRenderTheExample(t *testing.T) {
	g := NewWithT(t)
	result, err := service.Render(decode(g, "", read(g, "../../../deploy/examples/dataset-watch/*.yaml")...))
	g.Expect(kinds(result), err).To(ContainElements(children))
	g.Expect(result.Warnings).To(BeEmpty())
	g.Expect(json.Marshal(result)).NotTo(ContainSubstring("example-key"))
}

func TestRenderGivesADatasetTheAutomaticRuntime(t *testing.T) {
	g := NewWithT(t)
	result, err := service.Render(decode(g, "d", dataset))
	g.Expect(kinds(result), err).To(Equal(append([]string{"ThinRuntime"}, withScripts[:len(children)+1]...)))
	g.Expect(result.Warnings).To(BeEmpty())
}

func TestRenderSaysWhatItLacks(t *testing.T) {
	secret := strings.Replace(dataset, "spec: {", "spec: {sharedEncryptOptions: [{name: o, valueFrom: {secretKeyRef: {name: s, key: k}}}], ", 1)
	for name, tc := range map[string]struct {
		name    string
		files   []string
		made    []string
		warning string
	}{
		"a runtime":       {"d", []string{strings.Replace(dataset, "s3", "nfs", 1)}, nil, "no ThinRuntime named d"},
		"an allowed path": {"d", []string{strings.Replace(dataset, "s3://b", "local:///etc", 1)}, []string{"ThinRuntime"}, "--local-roots"},
		"a profile":       {"d", []string{dataset, thin}, nil, `no ThinRuntimeProfile "p"`},
		"a Dataset":       {"d", []string{thin, profile}, nil, "no Dataset default/d"},
		"another engine":  {"d", []string{dataset, strings.Replace(thin, "Thin", "Alluxio", 1)}, nil, "AlluxioRuntime is not supported"},
		"a Secret":        {"d", []string{secret, thin, profile}, withScripts, "Secret s"},
		"a UID":           {strings.Repeat("d", 50), []string{dataset, thin, profile}, withScripts, "UID"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result, err := service.Render(decode(g, tc.name, tc.files...))
			g.Expect(kinds(result), err).To(Equal(tc.made))
			g.Expect(result.Warnings).To(ContainElement(ContainSubstring(tc.warning)))
		})
	}
}

func TestRenderRefuses(t *testing.T) {
	g := NewWithT(t)
	g.Expect(service.Render(decode(g, "a.b", dataset))).Error().To(MatchError(ContainSubstring("metadata.name")))
	g.Expect(service.Render(decode(g, "d", dataset, thin, strings.Replace(profile, "image: i", "", 1)))).Error().
		To(MatchError(ContainSubstring("ThinRuntime d: spec.fuse.image")))
}

// Each file renders as it is. Its Datasets and ThinRuntimes then render whole, given what they lack.
func TestCorpusRenders(t *testing.T) {
	corpus := os.Getenv("QUINTET_CORPUS")
	if corpus == "" {
		t.Skip("QUINTET_CORPUS is not set")
	}
	g := NewWithT(t)
	for _, text := range read(g, filepath.Join(corpus, "dataset-watch", "manifests", "*.yaml")) {
		objects := decode(g, "NAME", text)
		g.Expect(service.Render(objects)).Error().NotTo(HaveOccurred())
		for _, object := range objects {
			rest := []string{profile, thin}
			switch object := object.(type) {
			case *fluid.Dataset:
			case *fluid.ThinRuntime:
				object.Spec.ProfileName, rest = "p", []string{profile, dataset}
			default:
				continue
			}
			object.SetNamespace("default")
			result, err := service.Render(append(decode(g, object.GetName(), rest...), object))
			if strings.Contains(text, "pvc://") {
				g.Expect(result.Warnings, err).To(ContainElement(ContainSubstring("no PersistentVolumeClaim")))
			} else {
				g.Expect(kinds(result), err).To(ContainElements(children), text)
			}
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flag, value := range map[string]string{
		"--mount-root": "bad", "--local-roots": "bad", "--fuse-config-storage": "bad", "--sidecar-mode": "bad", "--pod-networks": "bad",
		"--mount-image": "", "--mount-image-pull-secrets": "Bad", "--auto-runtime-delay": "-1s", "--statistics-interval": "0",
	} {
		g, s, flags := NewWithT(t), service.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
		s.AddFlags(flags)
		g.Expect(s.Validate()).To(Succeed())
		g.Expect(flags.Parse([]string{flag, value})).To(Succeed())
		g.Expect(s.Validate()).To(MatchError(HavePrefix(flag)))
	}
}
