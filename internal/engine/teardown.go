package engine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// removalSet chooses what is to be removed.
type removalSet struct {
	children func(action.Child) bool
	// states is nil to leave the record alone.
	states func(action.StepState) bool
	// parentPatches is nil to leave the patches of the parent itself alone.
	parentPatches func(object.PatchEntry) bool
	mode          removalMode
}

// removalMode says how the children of a removalSet go.
type removalMode uint8

const (
	// childrenFirst deletes the children whose turn has come, and then sends the undos whose turn has.
	childrenFirst removalMode = iota
	// inForeground is childrenFirst with every child deleted in the foreground, and not only those that others may wait for.
	inForeground
	// undosFirst deletes no child while an undo whose turn has come is unfinished, as it may need that child.
	undosFirst
	// leftToCollector only awaits the children, as the garbage collector deletes them.
	leftToCollector
)

// removalResult is how far the removal of a set got.
type removalResult struct {
	pruneResult
	cleanupErr error
	// patchErr is set if a patch of the parent could not be taken back, which needs no finalizer.
	patchErr error
	// waiting says what the first of the removals that wait their turn is waiting for.
	waiting error
}

// turns is what remains of a removalSet at one moment.
type turns struct {
	heldChildren map[object.ID]bool
	heldStates   map[slot]bool
	heldPatches  map[stepItem]bool
	waiting      error
	// paced holds, for each paced loop that may lose children now, those children from the last to the first.
	paced [][]action.Child
	// left counts the children, states and patches that are still to go.
	left int
}

// removeInOrder removes all of a set whose turn has come, and goes on while that brings the turn of more.
func (p *pass) removeInOrder(ctx context.Context, set removalSet) (result removalResult) {
	triedChildren, triedStates := map[object.ID]bool{}, map[slot]bool{}
	now := p.turnsOf(set)
	for {
		if set.mode == childrenFirst || set.mode == inForeground {
			p.removeDueChildren(ctx, set, now, triedChildren, &result.pruneResult)
		}
		statesBefore := len(p.record.states)
		if set.states != nil {
			result.cleanupErr = cmp.Or(result.cleanupErr, p.runner.cleanUp(ctx, func(state action.StepState) bool {
				s := slotOf(state)
				isDue := set.states(state) && !now.heldStates[s] && !triedStates[s]
				triedStates[s] = triedStates[s] || isDue
				return isDue
			}))
			// An undo is stored as done before what it needed goes, or a restart would send it again without that.
			if err := p.record.flush(ctx); err != nil {
				result.cleanupErr = err
				return result
			}
		}
		if set.parentPatches != nil && !p.NeverPatchedParents && result.patchErr == nil {
			result.patchErr = p.runner.cleanUpParent(ctx, func(entry object.PatchEntry) bool {
				return set.parentPatches(entry) && !now.heldPatches[stepItem{entry.Step, entry.Item}]
			})
		}
		mayFreeUndos := now.waiting != nil && len(p.record.states) < statesBefore
		if set.mode == undosFirst && result.cleanupErr == nil && !mayFreeUndos {
			p.removeDueChildren(ctx, set, now, triedChildren, &result.pruneResult)
		}
		if now.waiting == nil {
			return result
		}
		next := p.turnsOf(set)
		if next.left >= now.left && !mayFreeUndos {
			result.waiting = now.waiting
			return result
		}
		now = next
	}
}

// removeDueChildren removes the children whose turn has come, and that this pass has not tried yet.
func (p *pass) removeDueChildren(ctx context.Context, set removalSet, now turns, tried map[object.ID]bool, result *pruneResult) {
	earlierErr := result.err
	remove := func(children ...action.Child) map[object.ID]bool {
		return p.pruner.remove(ctx, children, func(child action.Child) bool {
			tried[child.ID] = true
			place := placeOfChild(p.Rule, child)
			return set.mode == inForeground || len(place.needs) > 0 || place.isPaced
		}, result)
	}
	due, unseen := p.pruner.choose(ctx, func(child action.Child) bool {
		return set.children(child) && !now.heldChildren[child.ID] && !tried[child.ID]
	})
	isGone := remove(due...)
	// A child that goes at once brings the turn of the one before it, without a new look at all the others.
	for _, children := range now.paced {
		for i := 1; i < len(children) && isGone[children[i-1].ID] && !tried[children[i].ID]; i++ {
			isGone[children[i].ID] = remove(children[i])[children[i].ID]
		}
	}
	result.unseen = unseen
	result.err = cmp.Or(earlierErr, result.err)
}

// hasOrder reports whether the rule, or anything that an earlier form of it has left, orders any removal.
func (p *pass) hasOrder(children []action.Child) bool {
	for _, state := range p.record.states {
		if !state.Order.IsZero() {
			return true
		}
	}
	return p.Rule.IsOrdered() || slices.ContainsFunc(children, func(child action.Child) bool { return !child.Ownership.Labels.Order.IsZero() })
}

func (p *pass) turnsOf(set removalSet) (t turns) {
	children, unseen := p.Client.Children()
	order := &removalOrder{unknown: p.record.load()}
	if !p.hasOrder(children) {
		return t
	}
	for kind, err := range unseen {
		order.addUnseen(p.Rule, kind, err)
	}
	var leaving []action.Child
	for _, child := range children {
		place := order.placeOfChild(p.Rule, child)
		switch isChosen := set.children(child); {
		case p.SkipsTurns && (child.Deleting || set.mode == leftToCollector):
		case isChosen && !p.pruner.isKept(child):
			order.addLeaving(place, child)
			leaving = append(leaving, child)
		case !isChosen:
			p.holdForUnfinished(order, place)
		}
	}
	var states []action.StepState
	for _, state := range p.record.sorted() {
		switch place := placeOfState(p.Rule, state); {
		case state.Inherited:
		case set.states != nil && set.states(state):
			order.add(place, action.Waitf("waiting for the undo of %s", slotOf(state).name()))
			states = append(states, state)
		case state.NeedsCleanup:
			p.holdForUnfinished(order, place)
		}
	}
	var patches []object.PatchEntry
	for _, entry := range p.Rule.ParentPatches(p.parent.latest) {
		if set.parentPatches != nil && !p.NeverPatchedParents && set.parentPatches(entry) && !entry.Keep {
			order.add(placeOf(p.Rule, entry.Step, object.Order{}), action.Waitf("waiting for the patch of step %s to be taken back", entry.Step))
			patches = append(patches, entry)
		}
	}

	t.left = len(leaving) + len(states) + len(patches)
	for _, entry := range patches {
		if wait := order.waitOf(placeOf(p.Rule, entry.Step, object.Order{})); wait != nil {
			put(&t.heldPatches, stepItem{entry.Step, entry.Item}, true)
			t.waiting = cmp.Or(t.waiting, wait)
		}
	}
	for _, child := range leaving {
		if wait := order.waitOfChild(order.placeOfChild(p.Rule, child), child); wait != nil && !child.Deleting && set.mode != leftToCollector {
			put(&t.heldChildren, child.ID, true)
			t.waiting = cmp.Or(t.waiting, wait)
		}
	}
	t.paced = order.pacedChildren(p.Rule, leaving)
	for _, state := range states {
		if wait := order.waitOf(placeOfState(p.Rule, state)); wait != nil {
			put(&t.heldStates, slotOf(state), true)
			t.waiting = cmp.Or(t.waiting, wait)
		}
	}
	return t
}

// holdForUnfinished holds up the removals of the steps that a step needs, while that step cannot run.
// What it has made may still use a child that they no longer ask for.
func (p *pass) holdForUnfinished(order *removalOrder, place place) {
	if s := p.report.byID[place.step]; s != nil && s.value == nil && !p.SkipsTurns {
		order.add(place, action.Waitf("waiting for step %s to run", place.step))
	}
}

// noteWaitingRemoval says what holds up the pruning of a parent that is not being deleted.
func (p *pass) noteWaitingRemoval(wait error) {
	if wait == nil {
		return
	}
	if known := p.report.asWait(wait); known == nil || known.Brief {
		// A cache that fills brings another pass, and one that fails is reported elsewhere.
		return
	}
	message := "a removal is " + wait.Error()
	p.report.Message = cmp.Or(p.report.Message, message)
	p.report.notice(Info, "RemovalWaiting", source.Pos{}, message)
}

// isToBeTornDown reports whether kindred deletes a child of a deleted parent itself, as the garbage collector knows no order.
func (p *pass) isToBeTornDown(child action.Child) bool {
	return placeOfChild(p.Rule, child).isOrdered() && (isFinal(child) || !p.isOrphaning()) && p.parent.takesAlong(child)
}

// tearDown sends the undos of a parent that is being deleted, removes the children that have an order, and awaits both.
func (p *pass) tearDown(ctx context.Context) error {
	result := p.removeInOrder(ctx, removalSet{children: p.isToBeTornDown, states: needsCleanup, mode: undosFirst})
	if result.lingering.Name != "" && result.waiting == nil && result.cleanupErr == nil && !p.isOrphaning() {
		// No order is left to keep, and the last child may stay for as long as another uses it, as a claim does for a Pod.
		p.pruner.prune(ctx, func(child action.Child) bool {
			return !isFinal(child) && !p.isToBeTornDown(child) && p.parent.takesAlong(child)
		})
	}
	return result.unfinished(func(kind schema.GroupKind) bool {
		return slices.ContainsFunc(p.Rule.AllSteps(), func(step *rule.Step) bool { return step.IsOrdered() && step.Needs.Makes(kind) })
	})
}

// undoAfterCollector sends the undos of a parent that is gone, each once the garbage collector has removed what needed it.
func (p *pass) undoAfterCollector(ctx context.Context) error {
	result := p.removeInOrder(ctx, removalSet{children: p.parent.controls, states: needsCleanup, mode: leftToCollector})
	return cmp.Or(result.cleanupErr, result.waiting)
}

// unfinished says why not all of a set is known to be gone, given the kinds that it may hold.
func (r removalResult) unfinished(mayHold func(schema.GroupKind) bool) error {
	if r.cleanupErr == nil && r.lingering.Name != "" {
		return waitToGo(r.lingering)
	}
	return cmp.Or(r.cleanupErr, r.err, r.waiting, r.firstUnseen(mayHold))
}
