// Package source reads YAML and JSON files the way kubectl does, and keeps the
// position of every value so that errors can point at it. It knows nothing
// about rules and never talks to a cluster.
package source

import (
	"fmt"
	"slices"
)

// Pos is a place in a file. Line and Column count from 1; 0 means unknown.
type Pos struct {
	File   string
	Line   int
	Column int
	// path is set in a File that is an object.
	path *fieldPath
	// inner is set by Within.
	inner *innerPos
}

type innerPos struct {
	outer    *innerPos
	template string
	pos      Pos
}

// Within returns p, the place where a library's template is used, together with a place in that template.
func (p Pos) Within(template string, pos Pos) Pos {
	p.inner = &innerPos{outer: p.inner, template: template, pos: pos}
	return p
}

// Split returns p without what Within has added, and that as the start of a message, or "".
func (p Pos) Split() (Pos, string) {
	within := ""
	for ; p.inner != nil; p.inner = p.inner.outer {
		within = "in " + p.inner.template + " at " + p.inner.pos.String() + ": " + within
	}
	return p, within
}

// String returns file:line:column, with standard input as <stdin>, or in an object a field path.
func (p Pos) String() string {
	if p.path != nil {
		return p.path.String()
	}
	if p.File == Stdin {
		p.File = "<stdin>"
	}
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Kind is the shape of a Node.
type Kind uint8

// The shapes of a Node.
const (
	Scalar Kind = iota
	List
	Map
)

// Node is a JSON value with its position. Aliases and merge keys are already
// expanded. The accessors accept a nil Node, which stands for an absent key.
type Node struct {
	Kind Kind
	Pos  Pos
	// Value is a Scalar's content: nil, bool, int64, float64 or string.
	Value  any
	Items  []*Node
	Fields []Field

	// locate maps a byte offset in a string Value to its place in the file.
	locate func(offset int) Pos
}

// Field is one entry of a Map, in the order of the file.
type Field struct {
	Key   string
	Pos   Pos
	Value *Node
}

// Get returns the value of a Map's key, or nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, f := range n.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return nil
}

// Elements returns a List's items, or nil.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Entries returns a Map's fields, or nil.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// Text returns a string Scalar's content, or "".
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	s, _ := n.Value.(string)
	return s
}

// True reports whether n is the boolean true.
func (n *Node) True() bool {
	return n != nil && n.Value == true
}

// PosAt returns the place of the byte at offset in a string Scalar.
func (n *Node) PosAt(offset int) Pos {
	if n.locate == nil {
		return n.Pos
	}
	return n.locate(offset)
}

// JSON returns a fresh copy of the value, without positions.
func (n *Node) JSON() any {
	if n == nil {
		return nil
	}
	switch n.Kind {
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.JSON()
		}
		return items
	case Map:
		fields := make(map[string]any, len(n.Fields))
		for _, f := range n.Fields {
			fields[f.Key] = f.Value.JSON()
		}
		return fields
	default:
		return n.Value
	}
}

// NodeOf wraps a JSON value, giving every part of it the position pos.
func NodeOf(value any, pos Pos) *Node {
	switch v := value.(type) {
	case []any:
		n := &Node{Kind: List, Pos: pos}
		for _, item := range v {
			n.Items = append(n.Items, NodeOf(item, pos))
		}
		return n
	case map[string]any:
		n := &Node{Kind: Map, Pos: pos}
		keys := make([]string, 0, len(v))
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			n.Fields = append(n.Fields, Field{Key: key, Pos: pos, Value: NodeOf(v[key], pos)})
		}
		return n
	default:
		return &Node{Pos: pos, Value: value}
	}
}
