package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// The states that only a tree has.
const (
	// Pending is a step or a child for which kindred has work to do.
	Pending engine.State = "pending"
	// Kept is a child that the rule has let go of.
	Kept engine.State = "kept"
)

// Node is a step, a loop item or a child.
type Node struct {
	Name   string
	State  engine.State
	Reason string
	Below  []*Node
	// child is set for a child.
	child object.ID
}

// explain shows the cluster as it is: what the pass has only pretended to do is pending.
func (pc *planClient) explain(report *engine.Report, children []action.Child) (nodes []*Node) {
	pc.changes = report.Changes
	rest := map[object.ID]action.Child{}
	for _, child := range children {
		rest[child.ID] = child
	}
	byMark := map[string]*Node{}
	for _, step := range report.Steps {
		node := pc.stepNode(step, step.Step.ID, rest)
		nodes, byMark[step.Step.Key()] = append(nodes, node), node
	}
	for _, child := range children {
		if _, unnamed := rest[child.ID]; !unnamed {
			continue
		}
		node := pc.childNode(child.ID, child, pc.stepLabeled(child.Ownership.Labels.Step))
		if step := byMark[child.Ownership.Labels.Step]; step != nil {
			step.Below = append(step.Below, node)
		} else {
			nodes = append(nodes, node)
		}
	}
	for _, request := range pc.plan.Requests {
		if !slices.ContainsFunc(report.Leaves(), func(step *engine.Step) bool { return slotOf(step) == request.Step }) {
			nodes = append(nodes, &Node{Name: "undo of " + request.Step, State: Pending, Reason: request.Title + " has yet to succeed"})
		}
	}
	return append(nodes, pc.takeBackNodes()...)
}

// slotOf returns the name under which a step makes its requests.
func slotOf(step *engine.Step) string {
	return step.Step.Key() + strings.TrimPrefix(step.KeyedName(), step.Step.ID)
}

// deletionReason says what holds a parent whose deletion the pass could finish, as it takes every request to succeed.
func (pc *planClient) deletionReason() string {
	var awaited []string
	for _, request := range pc.plan.Requests {
		awaited = append(awaited, request.Title)
	}
	if len(awaited) == 0 {
		if finalizers := pc.origin.Strings("metadata", "finalizers"); len(finalizers) > 0 {
			return "waiting for these finalizers to be removed: " + few(finalizers)
		}
		return ""
	}
	reason := "waiting for " + few(awaited)
	for _, condition := range pc.origin.Maps("status", "conditions") {
		if condition.Text("reason") == "Deleting" {
			return reason + "; its status says: " + pc.scrub(condition.Text("message"))
		}
	}
	return reason
}

func (pc *planClient) stepNode(step *engine.Step, name string, rest map[object.ID]action.Child) *Node {
	node := &Node{Name: name, State: step.State, Reason: pc.scrub(step.Message)}
	for _, item := range step.Items {
		node.Below = append(node.Below, pc.stepNode(item, "["+pc.scrub(item.Label())+"]", rest))
	}
	if child, exists := rest[step.Child]; exists || pc.entries[step.Child] != nil {
		node.Below = append(node.Below, pc.childNode(step.Child, child, step.Step))
		delete(rest, step.Child)
	}
	if step.Deleted.Name != "" {
		node.Below = append(node.Below, pc.childNode(step.Deleted, rest[step.Deleted], step.Step))
		delete(rest, step.Deleted)
	}
	if step.Patched.Name != "" {
		node.Below = append(node.Below, pc.patchNode(step))
	}
	for _, request := range pc.plan.Requests {
		if request.Step == slotOf(step) {
			node.Below = append(node.Below, &Node{Name: request.Title, State: Pending, Reason: "no record in namespace " + pc.env.State.Namespace + " shows that it has succeeded"})
		}
	}
	isPending := slices.ContainsFunc(node.Below, func(n *Node) bool { return n.State == Pending })
	switch {
	case isPending && (node.State == engine.Ready || node.State == engine.Unready):
		node.State, node.Reason = Pending, ""
	case len(step.Items) > 0, len(node.Below) == 1 && strings.HasSuffix(node.Reason, ": "+node.Below[0].Reason):
		// What is below says it.
		node.Reason = ""
	case node.State == engine.Skipped && step.Step.When != nil:
		node.Reason = "`when` is false"
		if expressions := step.Step.When.Expressions(); len(expressions) > 0 {
			node.Reason += ": " + strings.Join(strings.Fields(expressions[0].Text), " ")
		}
	case node.State == engine.Ready && step.Step.ForEach != nil && step.Item == "":
		node.Reason = "no items"
	case node.State == engine.Ready && len(step.Step.Needs.Lookups) > 0 && !step.Found():
		node.Reason = "found nothing"
	}
	return node
}

// childNode is given a zero child for one that does not exist.
func (pc *planClient) childNode(id object.ID, child action.Child, maker *rule.Step) *Node {
	shown := id
	if maker != nil {
		shown = pc.shown(id, pc.rule.SecretFields(maker))
	}
	if shown.Namespace == pc.plan.Parent.Namespace {
		shown.Namespace = ""
	}
	node := &Node{Name: shown.String(), State: engine.Ready, child: id}
	if e := pc.entries[id]; e != nil {
		if change, changes := pc.describe(id, e); changes {
			node.State, node.Reason = Pending, pendingReason(change)
			return node
		}
	}
	if child.Observed == nil {
		return node
	}
	switch health := object.HealthOf(child.Kind, child.Object()); {
	case child.Deleting:
		node.State = engine.Deleting
	case child.Ownership.Labels.Keep == object.KeepLeft:
		node.State, node.Reason = Kept, "no step names it any more"
	case health.Failed:
		node.State, node.Reason = engine.Failed, pc.scrub(health.Message)
	case !health.Ready:
		node.State, node.Reason = engine.Unready, pc.scrub(health.Message)
	}
	return node
}

func pendingReason(c Change) string {
	switch c.Verb {
	case Create:
		return "it has yet to be created"
	case Delete:
		return "it has yet to be deleted"
	case Replace:
		return "it has yet to be replaced"
	default:
		var paths []string
		for _, field := range c.Fields() {
			paths = append(paths, field.Path)
		}
		return fmt.Sprintf("it has yet to be changed: %s", cmp.Or(few(paths), "kindred's own labels and annotations"))
	}
}

// few joins the first few of some words.
func few(words []string) string {
	const limit = 4
	if len(words) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:limit], ", "), len(words)-limit)
	}
	return strings.Join(words, ", ")
}
