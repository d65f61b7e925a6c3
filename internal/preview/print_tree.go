package preview

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/engine"
)

// rootOf returns how a plan's parent stands, with its steps below it.
func rootOf(plan *Plan) *Node {
	nodes := withFollowed(plan, plan.Steps)
	isPending := len(plan.Requests) > 0 || slices.ContainsFunc(plan.Changes, func(c Change) bool { return c.Verb != Status && c.Verb != Finalizers })
	for _, c := range plan.Changes {
		// With other work pending, the parent's part would be that of a cluster in which it is done.
		if !isPending && (c.Verb == Status || c.Verb == Finalizers) {
			nodes = append(nodes, &Node{Name: "(" + string(c.Verb) + ")", State: Pending, Reason: pendingReason(c)})
		}
	}
	state, reason := plan.State, plan.Message
	if (isPending && state == engine.Waiting) || (len(plan.Changes)+len(plan.Requests) > 0 && state == engine.Ready) {
		state, reason = Pending, "kindred has work to do; if this lasts, check that kindred is running with this rule, and read its log"
		if plan.OtherRevision != "" {
			reason = ""
		}
	}
	return &Node{Name: "rule " + plan.Rule, State: state, Reason: reason, Below: nodes}
}

// withFollowed returns a copy of some nodes of a plan, with a node below each child for each rule that it is a parent of.
func withFollowed(plan *Plan, nodes []*Node) []*Node {
	copies := make([]*Node, len(nodes))
	for i, node := range nodes {
		copies[i] = new(*node)
		copies[i].Below = withFollowed(plan, node.Below)
		for _, below := range plan.below {
			if below.id.parent != node.child {
				continue
			}
			root := rootOf(below)
			if root.State == Pending || below.OtherRevision != "" {
				// The steps say what is in the way.
				root.Reason = below.OtherRevision
			}
			copies[i].Below = append(copies[i].Below, root)
		}
	}
	return copies
}

// Tree returns the steps of a plan from Explain, and the children below them.
func (p Printer) Tree(plan *Plan) string {
	root := rootOf(plan)
	var out strings.Builder
	p.line(&out, "", "    ", span{bold, plan.Parent.String()}, span{faint, " (rule " + plan.Rule + ")"},
		span{colourOf(root.State), "  " + string(root.State)}, span{none, after("  ", root.Reason)})
	if plan.OtherRevision != "" {
		p.line(&out, "│  ", "│  ", span{yellow, plan.OtherRevision})
	}
	p.branches(&out, "", root.Below)
	return out.String()
}

func (p Printer) branches(out *strings.Builder, indent string, nodes []*Node) {
	for i, node := range nodes {
		branch, below := indent+"├─ ", indent+"│  "
		if i == len(nodes)-1 {
			branch, below = indent+"└─ ", indent+"   "
		}
		rest, shade := below+"  ", none
		if len(node.Below) > 0 {
			rest = below + "│ "
		}
		if colourOf(node.State) == faint {
			shade = faint
		}
		p.line(out, branch, rest, span{shade, node.Name}, span{colourOf(node.State), "  " + string(node.State)}, span{shade, after("  ", node.Reason)})
		p.branches(out, below, node.Below)
	}
}
