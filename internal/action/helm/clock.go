package helm

import (
	"bytes"
	"slices"
	gotemplate "text/template/parse"
)

// later is a time that differs from `now` in every part: by a year, a month, two days, an hour, a minute and a second.
const later = `(now | dateModify "9553h1m1s")`

// shiftClock returns a template in which `now` is later. Two runs in a row would agree on a date, and then differ tomorrow.
func shiftClock(text []byte) []byte {
	if !bytes.Contains(text, []byte("now")) {
		return text
	}
	tree := gotemplate.New("")
	tree.Mode = gotemplate.SkipFuncCheck
	defined := map[string]*gotemplate.Tree{}
	if _, err := tree.Parse(string(text), "", "", defined); err != nil {
		// Helm reports that.
		return text
	}
	var offsets []int
	for _, t := range defined {
		offsets = append(offsets, clockCalls(t.Root)...)
	}
	slices.Sort(offsets)
	for _, at := range slices.Backward(offsets) {
		text = slices.Concat(text[:at], []byte(later), text[at+len("now"):])
	}
	return text
}

// clockCalls returns where `now` is called within some nodes.
func clockCalls[N gotemplate.Node](nodes ...N) (offsets []int) {
	branch := func(b gotemplate.BranchNode) []int {
		return append(clockCalls(b.Pipe), clockCalls(b.List, b.ElseList)...)
	}
	for _, node := range nodes {
		var found []int
		switch n := any(node).(type) {
		case *gotemplate.IdentifierNode:
			if n.Ident == "now" {
				found = []int{int(n.Pos)}
			}
		case *gotemplate.ListNode:
			if n != nil {
				found = clockCalls(n.Nodes...)
			}
		case *gotemplate.PipeNode:
			if n != nil {
				found = clockCalls(n.Cmds...)
			}
		case *gotemplate.CommandNode:
			found = clockCalls(n.Args...)
		case *gotemplate.ChainNode:
			found = clockCalls(n.Node)
		case *gotemplate.ActionNode:
			found = clockCalls(n.Pipe)
		case *gotemplate.TemplateNode:
			found = clockCalls(n.Pipe)
		case *gotemplate.IfNode:
			found = branch(n.BranchNode)
		case *gotemplate.RangeNode:
			found = branch(n.BranchNode)
		case *gotemplate.WithNode:
			found = branch(n.BranchNode)
		}
		offsets = append(offsets, found...)
	}
	return offsets
}
