// Command generate writes what is derived from the Go types and markers of the services
// named as arguments: deep copies, CRDs, a Helm chart, a kustomize base and a page of the
// reference. It also writes the modules' CI workflows. With -flags it writes only the
// reference's pages of flags. It runs from the root of the repository.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-tools/pkg/deepcopy"
	"sigs.k8s.io/controller-tools/pkg/genall"
)

// namespace is where the kustomize bases put every service.
const namespace = "quintet-system"

// service is one service, and what the generators have found for it so far.
type service struct {
	name string
	// api is its folder under api/.
	api string
	// everywhere lists the namespaced resources that it uses beyond those of --namespace.
	everywhere []string
	// listed has those of its own that it only lists there.
	listed []string
	// templates are those among its extras that its base has as files of their own.
	templates []string
	// certificates names the Secret with its certificates, if that is not named after its webhooks' Service.
	certificates string
	// subcommands are those whose flags a user may set.
	subcommands []string

	crds  []*apiextensionsv1.CustomResourceDefinition
	rules rules
	// webhooks are by the kind of their configuration, or KIND/NAME if that is not named after
	// the service. A validating one's fields are a subset.
	webhooks map[string][]admissionv1.MutatingWebhook
}

var services = map[string]service{
	"aws-pools":     {api: "infrastructure", listed: []string{"awsfargateprofiles", "awsmachinepools", "awsmanagedmachinepools"}},
	"dataset-watch": {api: "fluid", templates: []string{"node.yaml"}, certificates: "fluid-webhook-certs", subcommands: []string{"node-plugin"}},
	"edge-apps":     {api: "openyurt", everywhere: []string{"services"}},
	"workspace-ops": {api: "workspace", everywhere: []string{"secrets", "environments", "repositories", "pagers", "rolebindings", "roles", "serviceaccounts"}},
	"ytsaurus":      {api: "ytsaurus"},
}

// objectName is the name of its ServiceAccount, roles and webhook configurations.
func (s *service) objectName() string { return "quintet-" + s.name }

func (s *service) webhookService() string { return s.objectName() + "-webhook" }

func main() {
	helm := flag.String("helm", "helm", "the `program` that renders a chart into a kustomize base")
	bin := flag.String("flags", "", "write the pages of flags from the binaries in this `folder`")
	flag.Parse()
	var err error
	if *bin != "" {
		err = writeCommandLines(*bin)
	} else {
		err = errors.Join(writeWorkflows(), writeIndex())
	}
	for _, name := range flag.Args() {
		if err == nil {
			err = generate(name, *helm)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(name, helm string) error {
	s, ok := services[name]
	if !ok {
		return errors.New("there is no service " + name)
	}
	s.name = name
	if err := run("./api/"+s.api+"/...", deepcopy.Generator{}, &crdGenerator{service: &s}); err != nil {
		return err
	}
	if err := run("./services/"+name+"/...", deepcopy.Generator{}, &webhookGenerator{service: &s}, &rbacGenerator{service: &s}); err != nil {
		return err
	}
	if err := writeChart(&s); err != nil {
		return err
	}
	return writeBase(&s, helm)
}

func run(pattern string, generators ...genall.Generator) error {
	var all genall.Generators
	for i := range generators {
		all = append(all, &generators[i])
	}
	runtime, err := all.ForRoots(pattern)
	if err != nil {
		return err
	}
	runtime.OutputRules.Default = besideSource{}
	if runtime.Run() {
		return fmt.Errorf("the packages in %s have the errors above", pattern)
	}
	return nil
}
