package system

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit"
)

// edit is a change that a user makes to a service's example.
type edit struct {
	file, old, new string
	// warned is what a plan says of the example until kubectl has first applied it.
	warned string
	// said and held, for a change outside Kubernetes, are what the plan must then name, and
	// how the outside system is asked whether it has that.
	said string
	held func(context.Context, *kit.Sandbox) string
}

var edits = map[string]edit{
	"ytsaurus": {
		file: "cluster.yaml", old: "  httpProxies:\n    - instanceCount: 2", new: "  rpcProxies:\n    - instanceCount: 1\n  httpProxies:\n    - instanceCount: 3",
		warned: "last-applied-configuration on ConfigMap demo-overrides",
	},
	"edge-apps":     {file: "20-till.yaml", old: "pause:3.10", new: "pause:3.9"},
	"dataset-watch": {file: "2-bucket.yaml", old: "quota: 50Gi", new: "quota: 80Gi"},
	"workspace-ops": {
		file: "1-workspace.yaml", old: "description: The web shop\n  members:\n", new: "description: Hats and coats\n  members:\n    - {user: tester, email: tester@example.com, role: viewer}\n",
		said: "Hats and coats",
		held: func(ctx context.Context, s *kit.Sandbox) string {
			return fetch(ctx, http.MethodGet, s.Gitea.URL+"/api/v1/orgs/shop", "token "+s.Gitea.Token, nil)
		},
	},
	"aws-pools": {
		file: "2-pool.yaml", old: "m5.large", new: "c5.xlarge",
		said: "c5.xlarge",
		held: func(ctx context.Context, s *kit.Sandbox) string {
			// moto reads the service and the region from the header, and checks no signature.
			return fetch(ctx, http.MethodPost, s.MotoURL, "AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/ec2/aws4_request", url.Values{
				"Action": {"DescribeLaunchTemplateVersions"}, "Version": {"2016-11-15"}, "LaunchTemplateName": {"demo-workers"},
			})
		},
	},
}

func fetch(ctx context.Context, method, address, authorization string, form url.Values) string {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", authorization)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	Expect(reply.StatusCode, err).To(Equal(http.StatusOK), string(body))
	return string(body)
}

// change is what plan prints of one as JSON.
type change struct {
	Action, System, Kind, Namespace, Name string
	Cause                                 struct{ Kind string }
	Before, After                         json.RawMessage
}

// expectPlanToComeTrue plans an edit with the plugin, applies it with kubectl, and compares the
// plan with the API server's audit log, the objects, and the outside system.
func expectPlanToComeTrue(ctx context.Context, sandbox *kit.Sandbox, cluster client.Client, service string) {
	e := edits[service]
	original := filepath.Join(root, "deploy", "examples", service, e.file)
	text, err := os.ReadFile(original)
	Expect(string(text), err).To(ContainSubstring(e.old))
	file := filepath.Join(sandbox.Dir, "edited-"+service+".yaml")
	Expect(os.WriteFile(file, []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600)).To(Succeed())
	plan := func(file string) outcome {
		return execute(ctx, "kubectl-quintet", "plan", "--kubeconfig", sandbox.Kubeconfig, "-o", "json", "-f", file)
	}
	Eventually(plan).WithArguments(filepath.Dir(original)).ProbeEvery(time.Second).Should(
		And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring(e.warned))), "the example as it stands changes nothing")
	settled := func(g Gomega, file string) {
		g.Expect(sandbox.Writes(service, time.Now().Add(-3*time.Second))).To(BeEmpty(), "it has settled")
		g.Expect(plan(file)).To(HaveField("Code", 0))
	}
	Expect(sandbox.Kubectl(ctx, "", "apply", "--filename", original)).NotTo(BeEmpty())
	Eventually(settled).WithArguments(original).ProbeEvery(time.Second).Should(Succeed(), service)

	planned := plan(file)
	Expect(planned.Stdout).NotTo(ContainSubstring("last-applied-configuration"))
	Expect(planned.Code).To(Equal(2), planned.Stderr)
	var printed struct{ Changes []change }
	Expect(json.Unmarshal([]byte(planned.Stdout), &printed)).To(Succeed())
	var foreseen, applied []string
	var outside string
	var outcomes []func(Gomega)
	for _, c := range printed.Changes {
		if c.System != "" {
			outside += string(c.After)
			continue
		}
		want := &unstructured.Unstructured{}
		state := c.After
		if c.Action == "delete" {
			state = c.Before
		}
		// A revision only repeats the app's template, so the plan leaves its content out.
		if c.Kind == "ControllerRevision" {
			state = fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": %q, "name": %q}}`, c.Kind, c.Namespace, c.Name)
		}
		Expect(want.UnmarshalJSON(state)).To(Succeed(), planned.Stdout)
		// Kubernetes' own controller counts this up afterwards.
		unstructured.RemoveNestedField(want.Object, "metadata", "annotations", "deployment.kubernetes.io/revision")
		mapping, err := cluster.RESTMapper().RESTMapping(want.GroupVersionKind().GroupKind())
		Expect(err).NotTo(HaveOccurred())
		absent := func(from map[string]any) []string {
			return missing(want.Object, from, want.GetKind()+" "+want.GetName())
		}
		var edited []string
		if name := path.Join(mapping.Resource.Resource, want.GetName()); c.Cause.Kind == "" {
			before := &unstructured.Unstructured{}
			Expect(before.UnmarshalJSON(c.Before)).To(Succeed())
			applied, edited = append(applied, name), absent(before.Object)
			Expect(edited).NotTo(BeEmpty(), planned.Stdout)
		} else {
			foreseen = append(foreseen, name)
		}
		outcomes = append(outcomes, func(g Gomega) {
			live := want.DeepCopy()
			err := cluster.Get(ctx, client.ObjectKeyFromObject(want), live)
			if c.Action == "delete" {
				g.Expect(err).To(MatchError(apierrors.IsNotFound, "not found"))
				return
			}
			// Of the user's own object only the edit counts: its controller goes on making notes in the rest.
			wrong := slices.DeleteFunc(absent(live.Object), func(field string) bool { return edited != nil && !slices.Contains(edited, field) })
			g.Expect(wrong, err).To(BeEmpty())
		})
	}
	Expect(applied).To(HaveLen(1), planned.Stdout)
	Expect(outside).To(ContainSubstring(e.said), planned.Stdout)
	if e.held != nil {
		Expect(e.held(ctx, sandbox)).NotTo(ContainSubstring(e.said))
	} else {
		Expect(foreseen).NotTo(BeEmpty(), planned.Stdout)
	}

	since := time.Now()
	Expect(sandbox.Kubectl(ctx, "", "apply", "--filename", file)).To(ContainSubstring("configured"))
	Eventually(func(g Gomega) {
		for _, outcome := range outcomes {
			outcome(g)
		}
		if e.held != nil {
			g.Expect(e.held(ctx, sandbox)).To(ContainSubstring(e.said))
		}
		settled(g, file)
	}).ProbeEvery(time.Second).Should(Succeed(), service)

	writes, err := sandbox.Writes(service, since)
	Expect(err).NotTo(HaveOccurred())
	var written []string
	for _, w := range writes {
		// Reports and admission's dry runs are no changes, nor are a controller's notes on the user's object.
		if name := path.Join(w.Resource, w.Name); w.Code < 300 && !w.DryRun && w.Subresource != "status" && w.Resource != "events" && !slices.Contains(applied, name) {
			written = append(written, name)
		}
	}
	slices.Sort(written)
	slices.Sort(foreseen)
	Expect(slices.Compact(written)).To(ConsistOf(slices.Compact(foreseen)), service)
}
