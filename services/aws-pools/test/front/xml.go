package front

import (
	"encoding/xml"
	"slices"
)

// node is an element of a reply. The front edits a few and passes on all the others.
type node struct {
	XMLName  xml.Name
	Text     string  `xml:",chardata"`
	Children []*node `xml:",any"`
}

func element(name string, children ...*node) *node {
	return &node{XMLName: xml.Name{Local: name}, Children: children}
}

func text(name, value string) *node { return &node{XMLName: xml.Name{Local: name}, Text: value} }

// at follows a path of names. Where that ends early it returns an empty node.
func (n *node) at(path ...string) *node {
	for _, name := range path {
		i := slices.IndexFunc(n.Children, func(c *node) bool { return c.XMLName.Local == name })
		if i < 0 {
			return &node{}
		}
		n = n.Children[i]
	}
	return n
}

// put adds a child in place of any of the same name.
func (n *node) put(child *node) {
	n.Children = append(slices.DeleteFunc(n.Children, func(c *node) bool { return c.XMLName.Local == child.XMLName.Local }), child)
}

func (n *node) add(child *node) *node {
	n.Children = append(n.Children, child)
	return n
}

// with is put for a text. An empty one leaves no child of that name.
func (n *node) with(name, value string) *node {
	if n.put(text(name, value)); value == "" {
		n.Children = n.Children[:len(n.Children)-1]
	}
	return n
}

// texts returns the text at a path under each child.
func (n *node) texts(path ...string) (values []string) {
	for _, child := range n.Children {
		values = append(values, child.at(path...).Text)
	}
	return values
}
