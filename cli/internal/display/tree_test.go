package display

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/shared/inspect"
)

func pod(name string, state inspect.State, children ...inspect.Node) inspect.Node {
	return inspect.Node{Ref: inspect.Ref{Kind: "Pod", Namespace: "shop", Name: name}, State: state, Children: children}
}

func TestTree(t *testing.T) {
	var eleven []inspect.Node
	for i := range 11 {
		eleven = append(eleven, pod(fmt.Sprint(i), inspect.Ready))
	}
	disk := inspect.Node{Ref: inspect.Ref{Kind: "Disk", Namespace: "other", Name: "d"}, State: inspect.Failed, Reason: "Full", Message: "grow it"}
	for name, tc := range map[string]struct {
		root inspect.Node
		want string
	}{
		"leads to the cause": {pod("a", inspect.Waiting, pod("b", inspect.Waiting, disk), pod("c", inspect.Ready)), `
Pod shop/a  Waiting
├─ Pod b  Waiting
│  └─ Disk other/d  Failed  Full: grow it
└─ Pod c  Ready

Blocked: Pod a → Pod b → Disk other/d
Cause: Full: grow it
`},
		"folds many that are healthy, and none that is not": {pod("a", inspect.Ready, append(eleven, pod("z", inspect.Ready, disk))...), `
Pod shop/a  Ready
├─ Pod 0  Ready
├─ Pod 1  Ready
├─ Pod 2  Ready
├─ … 8 more of kind Pod (--all lists them)  Ready
└─ Pod z  Ready
   └─ Disk other/d  Failed  Full: grow it

Nothing blocks it.
`},
		"does not call the unknown unblocked": {pod("a", inspect.Unknown), "\nPod shop/a  Unknown\n\nIts state is not known.\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(printed(g, Screen{}, func(s Screen) error { return s.Tree(tc.root, false) })).To(Equal(tc.want[1:]))
			g.Expect(printed(g, Screen{}, func(s Screen) error { return s.Tree(tc.root, true) })).NotTo(ContainSubstring("more of kind"))
		})
	}
}
