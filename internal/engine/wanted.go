package engine

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// wantedSet is the set of children that must stay. kindred never deletes a child
// because of an error: while a step is failing or waiting, its children are in the set.
type wantedSet struct {
	rule   *rule.Rule
	client action.Client
	parent *liveParent

	// reserved holds the step that each name belongs to.
	reserved map[object.ID]*Step
	// named holds the names that steps which could not run would have reserved.
	named map[object.ID]*Step
	// blocked holds the steps and items that could not run.
	blocked map[stepItem]bool
	// unnamed holds, for each kind, the steps that could not even name their child.
	unnamed map[schema.GroupKind][]string
	// pendingNamespaces holds the Namespaces that a step applies, and that are not this parent's yet.
	pendingNamespaces map[string]*Step
	// unnamedNamespaceStep is a step that applies some Namespace, and could not name it.
	unnamedNamespaceStep string
}

// stepItem is a step and a loop item, as a child's annotations name them.
type stepItem struct{ step, item string }

// put sets a key in a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func namespaceKind() schema.GroupKind { return schema.GroupKind{Kind: "Namespace"} }

// expect makes room for the names of a loop, as growing step by step would hash each many times.
func (w *wantedSet) expect(names int) {
	if names > len(w.reserved) {
		reserved := make(map[object.ID]*Step, len(w.reserved)+names)
		maps.Copy(reserved, w.reserved)
		w.reserved = reserved
	}
}

// reserve gives a name to a step, unless another has it or its namespace is still to be made.
func (w *wantedSet) reserve(s *Step, id object.ID) error {
	if first := w.reserved[id]; first != nil && first != s {
		return action.Failf(action.ReasonTaken, "%s is already made by step %s", id, first.Name())
	}
	if step := w.pendingNamespaces[id.Namespace]; step != nil {
		return action.Waitf("waiting for step %s to make Namespace %s", step.Name(), id.Namespace)
	}
	if w.unnamedNamespaceStep != "" && id.Namespace != "" && id.Namespace != w.parent.ID.Namespace && !w.ownsNamespace(id.Namespace) {
		return action.Waitf("waiting for step %s, which may make Namespace %s", w.unnamedNamespaceStep, id.Namespace)
	}
	s.Child = id
	put(&w.reserved, id, s)
	return nil
}

func (w *wantedSet) ownsNamespace(name string) bool {
	kind, err := w.client.Kind(namespaceKind().WithVersion("v1"))
	return err == nil && w.ownChild(kind, object.Key{Name: name}) != nil
}

func (w *wantedSet) ownChild(kind object.Kind, key object.Key) *object.Observed {
	if child, _ := w.client.Child(kind, key); child != nil && child.ChildOf(w.parent.Owner) {
		return child
	}
	return nil
}

// protect keeps what a step that could not run has made, and what it names.
func (w *wantedSet) protect(s *Step, run *action.Run) {
	namer, ok := s.Step.Action.(action.Namer)
	if !ok {
		return
	}
	put(&w.blocked, stepItem{s.Step.Key(), s.Item}, true)
	kind, key, err := namer.Name(run)
	if err != nil {
		w.protectAll(s.Step)
		return
	}
	s.Child = object.ID{GroupKind: kind.GroupKind(), Key: key}
	put(&w.named, s.Child, s)
	child := w.ownChild(kind, key)
	if child != nil && child.Ownership.Labels.Step == s.Step.Key() && child.Ownership.Labels.Item == s.Item && w.reserved[s.Child] == nil {
		put(&w.reserved, s.Child, s)
	}
	if child == nil && s.Child.GroupKind == namespaceKind() {
		put(&w.pendingNamespaces, key.Name, s)
	}
}

// protectAll is protect for a step that cannot say what it would make.
func (w *wantedSet) protectAll(step *rule.Step) {
	for _, use := range step.Needs.Children {
		if steps := w.unnamed[use.GroupKind()]; !slices.Contains(steps, step.Key()) {
			put(&w.unnamed, use.GroupKind(), append(steps, step.Key()))
		}
	}
	if step.Needs.Makes(namespaceKind()) {
		w.unnamedNamespaceStep = step.ID
	}
}

// stepByKey returns the step that a child's step annotation names, or nil.
func stepByKey(r *rule.Rule, mark string) *rule.Step {
	for _, steps := range [...][]*rule.Step{r.Steps, r.Finalizer.Steps} {
		for _, step := range steps {
			if step.Key() == mark {
				return step
			}
		}
	}
	return nil
}

// stepOf returns the step that has reserved a name or would have, or nil.
func (w *wantedSet) stepOf(id object.ID) *Step { return cmp.Or(w.reserved[id], w.named[id]) }

// has reports whether a child must stay.
func (w *wantedSet) has(id object.ID, labels object.OwnershipLabels) bool {
	if w.stepOf(id) != nil || w.blocked[stepItem{labels.Step, labels.Item}] {
		return true
	}
	step := stepByKey(w.rule, labels.Step)
	if step != nil && !step.Needs.Makes(id.GroupKind) {
		step = nil
	}
	if unnamed := w.unnamed[id.GroupKind]; len(unnamed) > 0 && (step == nil || slices.Contains(unnamed, labels.Step)) {
		return true
	}
	return step != nil && step.Needs.Accumulates
}
