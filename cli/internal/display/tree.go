package display

import (
	"cmp"
	"slices"
	"strings"

	"quintet.dev/shared/inspect"
)

// Of more than manySiblings healthy ones of a kind, a tree has the first fewSiblings.
const manySiblings, fewSiblings = 10, 3

// Tree prints a node with all beneath it, and then the way down to what blocks it. Unless all
// is set, it folds many healthy siblings.
func (s Screen) Tree(root inspect.Node, all bool) error {
	t := tree{namespace: root.Namespace, all: all, lines: []line{nodeLine("", root.String(), root)}}
	t.branch("", root.Children)
	t.lines = append(t.lines, nil)

	way := root.Blocker()
	switch {
	case root.State == inspect.Ready:
		return s.print(append(t.lines, line{{bold, "Nothing blocks it."}})...)
	case way == nil:
		return s.print(append(t.lines, line{{bold, "Its state is not known."}})...)
	}
	names := make([]string, len(way))
	for i, step := range way {
		names[i] = t.name(step)
	}
	cause := way[len(way)-1]
	return s.print(append(t.lines,
		line{{bold, "Blocked: "}, {plain, strings.Join(names, " → ")}},
		line{{bold, "Cause: "}, {stateStyles[cause.State], cmp.Or(explain(cause.Reason, cause.Message), string(cause.State))}})...)
}

type tree struct {
	// namespace is the root's, which is not repeated.
	namespace string
	all       bool
	lines     []line
}

func (t *tree) name(node inspect.Node) string {
	if node.Namespace == t.namespace {
		node.Namespace = ""
	}
	return node.String()
}

func (t *tree) branch(indent string, nodes []inspect.Node) {
	kindOf := func(node inspect.Node) inspect.Ref { return inspect.Ref{System: node.System, Kind: node.Kind} }
	well, seen := map[inspect.Ref]int{}, map[inspect.Ref]int{}
	for _, node := range nodes {
		if healthy(node) {
			well[kindOf(node)]++
		}
	}
	var shown []inspect.Node
	for _, node := range nodes {
		kind := kindOf(node)
		if t.all || well[kind] <= manySiblings || !healthy(node) {
			shown = append(shown, node)
		} else if seen[kind]++; seen[kind] <= fewSiblings {
			shown = append(shown, node)
		} else if seen[kind] == fewSiblings+1 {
			shown = append(shown, inspect.Node{Ref: inspect.Ref{Name: more(well[kind]-fewSiblings, kind)}, State: inspect.Ready})
		}
	}
	for i, node := range shown {
		twig, trunk := "├─ ", "│  "
		if i == len(shown)-1 {
			twig, trunk = "└─ ", "   "
		}
		t.lines = append(t.lines, nodeLine(indent+twig, t.name(node), node))
		t.branch(indent+trunk, node.Children)
	}
}

func healthy(node inspect.Node) bool {
	return node.State == inspect.Ready && !slices.ContainsFunc(node.Children, func(child inspect.Node) bool { return !healthy(child) })
}

func nodeLine(twig, name string, node inspect.Node) line {
	l := line{{faint, twig}, {plain, name + "  "}, {stateStyles[node.State], string(node.State)}}
	if text := explain(node.Reason, node.Message); text != "" {
		l = append(l, span{plain, "  " + text})
	}
	return l
}
