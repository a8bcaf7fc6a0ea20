package kit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit/internal/process"
)

var nodeNames = []string{"node-1", "node-2", "node-3"}

// stages are the behaviours that kwok ships, and that the sandbox's nodes have.
var stages = []string{
	"node/fast/node-initialize", "node/heartbeat-with-lease/node-heartbeat-with-lease",
	"pod/fast/pod-ready", "pod/fast/pod-complete", "pod/fast/pod-delete",
	"volume/fast/pvc-provision", "volume/fast/pv-bind", "volume/fast/pvc-delete", "volume/fast/pv-delete",
}

// MissingTag is the image tag that no registry has: a pod that uses it stays in ImagePullBackOff.
const MissingTag = "missing"

// missingImages is a query for a pod's images that have that tag.
const missingImages = `.spec.containers.[].image | select(endswith(":` + MissingTag + `"))`

const pullFailsStage = `
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-pull-fails}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: '.metadata.deletionTimestamp', operator: DoesNotExist}
    - {key: '.status.containerStatuses', operator: DoesNotExist}
    - {key: '` + missingImages + `', operator: Exists}
  next:
    statusTemplate: |
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: {waiting: {reason: ImagePullBackOff, message: "the sandbox cannot pull an image with the tag ` + MissingTag + `"}}
      {{ end }}
`

type stageEdit struct{ anchor, addition string }

// unless keeps a stage from the pods of which the query finds anything.
func unless(query string) stageEdit {
	return stageEdit{"    matchExpressions:\n", "    - key: '" + query + "'\n      operator: 'DoesNotExist'\n"}
}

// stageEdits each add a line or two to a stage, after the first anchor.
var stageEdits = map[string][]stageEdit{
	"pod/fast/pod-ready": {
		unless(`.metadata.annotations["` + HoldAnnotation + `"]`),
		unless(missingImages),
		// A kubelet reports this of a running container, and kwok does not.
		{"        ready: true\n", "        started: true\n"},
	},
	"pod/fast/pod-complete": {unless(`.metadata.labels["` + ytsaurusLabel + `"]`)},
}

func (s *Sandbox) startNodes(ctx context.Context) error {
	source, err := s.installer.ToolSource(ctx, "sigs.k8s.io/kwok")
	if err != nil {
		return err
	}
	source = filepath.Join(source, "kustomize", "stage")
	if _, err := writeOnce(s.state("kwok-stages.yaml"), func() ([]byte, error) { return readStages(source) }); err != nil {
		return err
	}
	var nodes strings.Builder
	for _, name := range nodeNames {
		fmt.Fprintf(&nodes, "---\n{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, kubernetes.io/os: linux}}}\n", name)
	}
	objects, err := s.read(filepath.Join(source, "volume", "fast", "storage-class.yaml"))
	if err != nil {
		return err
	}
	nodeObjects, err := decode(nodes.String())
	if err != nil {
		return err
	}
	if err := s.ensure(ctx, append(objects, nodeObjects...)); err != nil {
		return err
	}

	if err := s.run(ctx, process.Spec{Name: "kwok", Path: s.paths["kwok"], Env: []string{"KWOK_WORKDIR=" + s.state("kwok")}, Args: []string{
		"--kubeconfig", s.Kubeconfig, "--config", s.state("kwok-stages.yaml"), "--manage-all-nodes",
		// Without leases the nodes turn NotReady within a minute.
		"--node-lease-duration-seconds", "40", "--cidr", "10.244.0.0/16", "--node-ip", "127.0.0.1",
	}}, nil); err != nil {
		return err
	}
	return s.await(ctx, s.podsCanRun)
}

func readStages(source string) ([]byte, error) {
	var all []byte
	for _, name := range stages {
		content, err := os.ReadFile(filepath.Join(source, name+".yaml"))
		if err != nil {
			return nil, err
		}
		stage := string(content)
		for _, edit := range stageEdits[name] {
			if !strings.Contains(stage, edit.anchor) {
				return nil, fmt.Errorf("kwok's stage %s has no line %q any more", name, edit.anchor)
			}
			stage = strings.Replace(stage, edit.anchor, edit.anchor+edit.addition, 1)
		}
		all = append(all, "\n---\n"+stage...)
	}
	return append(all, pullFailsStage...), nil
}

// podsCanRun shows that kwok and the controller manager are both at work.
func (s *Sandbox) podsCanRun(ctx context.Context) error {
	for _, name := range nodeNames {
		var node corev1.Node
		if err := s.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("node %s is not ready", name)
		}
	}
	return s.client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
}
