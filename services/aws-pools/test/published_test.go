package test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/discovery"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/manifests"
)

// corpusFiles returns the files in a folder of the corpus, or skips the scenario.
func corpusFiles(folder string) []string {
	GinkgoHelper()
	corpus := os.Getenv("QUINTET_CORPUS")
	if corpus == "" {
		Skip("QUINTET_CORPUS is not set")
	}
	files := must(filepath.Glob(filepath.Join(corpus, serviceName, folder, "*.yaml")))
	Expect(files).NotTo(BeEmpty())
	return files
}

// variable matches clusterctl's ${NAME}, ${NAME:=default} and ${NAME:0:length}.
var variable = regexp.MustCompile(`\$\{([A-Z0-9_]+)(?::?[=-]([^}]*)|:0:(\d+))?\}`)

// fillIn gives a variable that has neither a value nor a default its own name.
func fillIn(template, cluster string) string {
	values := map[string]string{
		"CLUSTER_NAME": cluster, "AWS_REGION": region, "AWS_AVAILABILITY_ZONE": region + "b", "AWS_SSH_KEY_NAME": "ops", "AWS_ACCOUNT_ID": "123456789012",
		"KUBERNETES_VERSION": "v1.34.3", "OPENSHIFT_VERSION": "4.18.3", "CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "1",
		"AWS_CONTROL_PLANE_MACHINE_TYPE": "t3.large", "AWS_NODE_MACHINE_TYPE": "t3.large",
		"PRIVATE_SUBNET_ID": example.subnets("private-" + region + "b")[0], "PUBLIC_SUBNET_ID": example.subnets("public-" + region + "b")[0],
	}
	return variable.ReplaceAllStringFunc(template, func(use string) string {
		parts := variable.FindStringSubmatch(use)
		value := cmp.Or(values[parts[1]], parts[2], strings.ReplaceAll(strings.ToLower(parts[1]), "_", "-"))
		if length, err := strconv.Atoi(parts[3]); err == nil {
			value = value[:min(length, len(value))]
		}
		return value
	})
}

// applyPublished applies a published cluster template in a namespace of the cluster's name,
// and returns its typed objects. The sandbox has no conversion webhook for Cluster API, so
// its Cluster and MachinePool are converted here. The provider's objects go in unchanged.
func applyPublished(file, cluster string) (objects []client.Object) {
	GinkgoHelper()
	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cluster}})).To(Succeed())
	decoder := serializer.NewCodecFactory(k8s.Scheme()).UniversalDeserializer()
	var unchanged []string
	var converted []client.Object
	for document := range strings.SplitSeq(fillIn(string(must(os.ReadFile(file))), cluster), "\n---\n") {
		var kind metav1.TypeMeta
		Expect(yaml.Unmarshal([]byte(document), &kind)).To(Succeed())
		if decoded, _, err := decoder.Decode([]byte(document), nil, nil); err == nil {
			object := decoded.(client.Object)
			object.SetNamespace(cluster)
			objects = append(objects, object)
			if kind.Kind == "Cluster" || kind.Kind == "MachinePool" {
				converted = append(converted, manifests.Upgrade(object.DeepCopyObject().(client.Object)))
			}
		}
		if group := kind.GroupVersionKind().Group; strings.HasSuffix(group, "."+clusterv1.GroupVersion.Group) && !strings.HasPrefix(group, "addons.") {
			unchanged = append(unchanged, document)
		}
	}
	output := must(sandbox.Kubectl(ctx, strings.Join(unchanged, "\n---\n"), "create", "-n", cluster, "-f", "-"))
	// The only warning due is that a ROSA pool has yet to be handed over.
	Expect(strings.Split(output, "\n")).NotTo(ContainElement(And(HavePrefix("Warning"), Not(ContainSubstring("quintet.dev/take-over")))), file)
	// Cluster API waits long before it looks again for an object that was missing.
	for _, object := range converted {
		Expect(k8s.Create(ctx, object)).To(Succeed())
	}
	return objects
}

// useOriginalCRDs swaps in the original's schemas until the scenario ends. The labels stay,
// since the corpus's copies lack those that Cluster API needs.
func useOriginalCRDs() {
	GinkgoHelper()
	crds := must(sandbox.NewClient(apiextensionsv1.AddToScheme))
	var originals, ours []apiextensionsv1.CustomResourceDefinition
	for _, file := range corpusFiles("crds") {
		var original, our apiextensionsv1.CustomResourceDefinition
		Expect(yaml.Unmarshal(must(os.ReadFile(file)), &original)).To(Succeed())
		Expect(crds.Get(ctx, client.ObjectKeyFromObject(&original), &our)).To(Succeed())
		originals, ours = append(originals, original), append(ours, our)
	}
	serve := func(all []apiextensionsv1.CustomResourceDefinition) {
		for _, crd := range all {
			change := `{"spec": {"versions": ` + string(must(json.Marshal(crd.Spec.Versions))) + `}}`
			Expect(crds.Patch(ctx, crd.DeepCopy(), client.RawPatch(client.Merge.Type(), []byte(change)))).To(Succeed())
		}
		for _, crd := range all {
			awaitServed(crd)
		}
	}
	DeferCleanup(serve, ours)
	serve(originals)
}

// awaitServed returns once the API server uses a CRD's versions, which its table's columns show.
func awaitServed(crd apiextensionsv1.CustomResourceDefinition) {
	GinkgoHelper()
	want := []string{"Name"}
	for _, version := range crd.Spec.Versions {
		for _, column := range version.AdditionalPrinterColumns {
			if version.Name == infrav1.GroupVersion.Version {
				want = append(want, column.Name)
			}
		}
	}
	api := must(discovery.NewDiscoveryClientForConfig(sandbox.Config)).RESTClient()
	Eventually(func() (columns []string, err error) {
		var table metav1.Table
		body, err := api.Get().AbsPath("/apis", infrav1.GroupVersion.String(), crd.Spec.Names.Plural).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &table)
		}
		for _, column := range table.ColumnDefinitions {
			columns = append(columns, column.Name)
		}
		return columns, err
	}).Should(Equal(want))
}
