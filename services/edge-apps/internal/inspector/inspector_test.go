package inspector

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/shared/inspect"
)

func TestSummary(t *testing.T) {
	const three = `nodepools: [a, b, c], conditions: [{type: Ready, `
	pools := func(done, total int) *inspect.Progress {
		return &inspect.Progress{Done: done, Total: total, Unit: "pools"}
	}
	for name, tc := range map[string]struct {
		object   client.Object
		text     string
		state    inspect.State
		progress *inspect.Progress
	}{
		"a ready daemon": {&v1alpha1.YurtAppDaemon{}, `status: {` + three + `status: "True", message: ready in 3 pools}]}`, inspect.Ready, pools(3, 3)},
		"one that rolls out": {&v1alpha1.YurtAppDaemon{},
			`status: {` + three + `status: "False", message: "1 of 3 pools done; waiting for b"}]}`, inspect.Waiting, pools(1, 3)},
		"one that is halted": {&v1alpha1.YurtAppDaemon{}, `status: {` + three + `status: "False"}, {type: Stalled, status: "True"},
 {type: Progressing, status: "False", message: "wave 2 of 2: 1 done, 1 failed, 1 pending"}]}`, inspect.Failed, pools(1, 3)},
		"a set that cannot write": {&v1beta1.YurtAppSet{}, `status: {totalWorkloads: 4, readyWorkloads: 4, updatedWorkloads: 1,
 conditions: [{type: Ready, status: "False", reason: WriteFailed}]}`, inspect.Failed, pools(1, 4)},
		"an empty pool": {&v1beta1.NodePool{}, `{}`, inspect.Waiting, nil},
		"a pool with a node down": {&v1beta1.NodePool{}, `status: {readyNodeNum: 2, unreadyNodeNum: 1}`,
			inspect.Waiting, &inspect.Progress{Done: 2, Total: 3, Unit: "nodes"}},
		"an overrider":           {&v1alpha1.YurtAppOverrider{}, `subject: {kind: YurtAppSet, name: a}`, inspect.Ready, nil},
		"one of an unknown kind": {&v1alpha1.YurtAppOverrider{}, `subject: {kind: Job, name: a}`, inspect.Failed, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(yaml.UnmarshalStrict([]byte(tc.text), tc.object)).To(Succeed())
			g.Expect(Summary(tc.object)).To(And(HaveField("State", tc.state), HaveField("Progress", Equal(tc.progress))))
		})
	}
}

func TestTheNodesShowWhetherPoolsPropagate(t *testing.T) {
	recorded := corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1beta1.PreviousAttributesAnnotation: "{}"}}}
	labelled, counted := v1beta1.NodePoolSpec{Labels: map[string]string{"a": "b"}}, v1beta1.NodePoolStatus{Nodes: []string{"n"}}
	for name, tc := range map[string]struct {
		node      corev1.Node
		pool      v1beta1.NodePool
		on, known bool
	}{
		"a node has the record":    {recorded, v1beta1.NodePool{Spec: labelled, Status: counted}, true, true},
		"a member lacks it":        {corev1.Node{}, v1beta1.NodePool{Spec: labelled, Status: counted}, false, true},
		"there is nothing to put":  {corev1.Node{}, v1beta1.NodePool{Status: counted}, true, false},
		"no member is counted yet": {corev1.Node{}, v1beta1.NodePool{Spec: labelled}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			on, known := propagates([]corev1.Node{tc.node}, []v1beta1.NodePool{tc.pool})
			NewWithT(t).Expect([]bool{on, known}).To(Equal([]bool{tc.on, tc.known}))
		})
	}
}

func TestANewNoExecuteTaintIsSaidToEvict(t *testing.T) {
	tainted := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "closed", Effect: corev1.TaintEffectNoExecute}}}}
	g := NewWithT(t)
	g.Expect(nodeNote(&corev1.Node{}, tainted)).To(Equal("changes its taints; evicts the pods that do not tolerate closed:NoExecute"))
	g.Expect(nodeNote(tainted, &corev1.Node{})).To(Equal("changes its taints"))
}
