package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const (
	// namespaceGracePeriod is how long finalizer steps may wait for others in a namespace that is being deleted.
	namespaceGracePeriod = 20 * time.Second
	// maxAttemptsWhenGone bounds the attempts to clean up after a parent that is gone.
	maxAttemptsWhenGone = 10

	reasonGivenUp = "CleanupGivenUp"
)

// finalize cleans up after a parent that is being deleted.
func (p *pass) finalize(ctx context.Context) {
	p.report.State = Deleting
	if !p.finalizer.isPresent() {
		p.letGo(ctx)
		if p.Rule.Namespace != "" && !p.isOrphaning() {
			// Another finalizer holds the parent, and may do so until this process has ended.
			if err := p.tearDown(ctx); err != nil && p.Rule.IsOrdered() {
				p.report.Message = p.report.blocked("deletion", err).message
			}
			p.record.noteDeletion(ctx)
		}
		if p.Rule.IsOrdered() {
			p.writeDeletingStatus(ctx)
		}
		return
	}
	p.pruner.updateReferences(ctx)
	stages := []func(context.Context) error{p.removeFirst, p.runFinalSteps, p.tearDown, p.removeUnreferenced}
	if p.isOrphaning() {
		stages = []func(context.Context) error{p.orphanRecord, p.runFinalSteps, p.tearDown, p.removeUnreferenced}
	}
	var err error
	for _, stage := range stages {
		err = stage(ctx)
		if err != nil {
			break
		}
	}
	if err == nil {
		p.finishDeletion(ctx)
		return
	}
	stuck := p.report.blocked("deletion", err)
	deadline := p.parent.deletedAt(p.Now).Add(p.Rule.Finalizer.Timeout)
	switch {
	case p.Rule.Finalizer.Timeout > 0 && !p.Now.Before(deadline):
		p.giveUp(ctx, fmt.Sprintf("the finalizer's timeout of %s has passed; %s", p.Rule.Finalizer.Timeout, stuck.message))
	case stuck.wait != nil && stuck.wait.Hopeless:
		p.giveUp(ctx, stuck.message)
	case p.report.undoLacksCredentials && stuck.wait == nil && !stuck.alive && p.isNamespaceGoing(ctx):
		p.giveUp(ctx, "the namespace is being deleted, so the parent goes, and its undo stays owed in its record; "+stuck.message)
	default:
		p.report.wakeAt(deadline)
		p.report.Message = stuck.message
		if !p.report.briefWait && (stuck.wait == nil || !stuck.wait.Brief) {
			p.report.notice(Info, "DeletionWaiting", source.Pos{}, stuck.message)
			p.record.noteDeletion(ctx)
			p.writeDeletingStatus(ctx)
		}
	}
}

// writeDeletingStatus says why the deletion waits. An ordered rule's whole status follows its children as they go.
func (p *pass) writeDeletingStatus(ctx context.Context) {
	isWhole := p.Rule.IsOrdered() && p.Rule.WritesStatus()
	if isWhole {
		p.status.vars = p.runner.observeSteps(ctx)
	}
	p.status.writeDeleting(ctx, isWhole)
}

// finishDeletion removes the finalizer and the record. The record goes last only if it says that the deletion was seen.
func (p *pass) finishDeletion(ctx context.Context) {
	if !p.record.finalized && p.record.deletion == "" {
		p.record.close(ctx)
		p.finalizer.remove(ctx)
	} else if p.finalizer.remove(ctx) {
		p.record.close(ctx)
	}
}

// letGo does what a deletion needs even without a finalizer: it frees the kept children, or orphans the record.
func (p *pass) letGo(ctx context.Context) {
	if p.isOrphaning() {
		_ = p.orphanRecord(ctx) // A failure has been reported, and the pass will be retried.
		return
	}
	p.pruner.prune(ctx, func(child action.Child) bool { return child.Ownership.Labels.Keep == object.KeepHeld })
}

// giveUp lets the parent go. Its record stays, for a few more tries at its cleanup.
func (p *pass) giveUp(ctx context.Context, why string) {
	p.report.notice(Warning, reasonGivenUp, source.Pos{}, "giving up: "+why)
	orphaning := p.isOrphaning()
	result := p.pruner.prune(ctx, func(child action.Child) bool { return isFinal(child) || (!orphaning && p.outlivesOrIsKept(child)) })
	if child, ok := p.endangered(); ok && !orphaning {
		p.report.notice(Warning, "DeletionWaiting", source.Pos{}, "the finalizer stays, as the kept "+child.String()+" would be deleted with its parent")
		p.report.retry("keep ")
		return
	}
	if left := cmp.Or(result.err, result.firstUnseen(p.needsCleanupOf)); left != nil {
		p.report.notice(Warning, reasonGivenUp, source.Pos{}, "children may be left behind: "+left.Error())
	}
	p.letGo(ctx)
	p.record.noteDeletion(ctx)
	p.finalizer.remove(ctx)
}

// removeFirst deletes the children of the steps that the finalizer lists under removeFirst, after all that needs them, and waits until they are gone.
func (p *pass) removeFirst(ctx context.Context) error {
	first := p.Rule.Finalizer.RemoveFirst
	if len(first) == 0 {
		return nil
	}
	makes := func(kind schema.GroupKind) bool {
		return slices.ContainsFunc(first, func(id string) bool { return p.Rule.Step(id).Needs.Makes(kind) })
	}
	needsFirst := func(place place) bool {
		return slices.ContainsFunc(place.needs, func(id string) bool { return slices.Contains(first, id) })
	}
	set := removalSet{mode: inForeground, children: func(child action.Child) bool {
		// A child whose step has left the rule may be that of one of these, renamed.
		mark := child.Ownership.Labels.Step
		isFirst := slices.Contains(first, mark) || (stepByKey(p.Rule, mark) == nil && !isFinal(child) && makes(child.ID.GroupKind))
		return (isFirst || needsFirst(placeOfChild(p.Rule, child))) && p.parent.takesAlong(child)
	}}
	if p.record.load() == nil {
		set.states = func(state action.StepState) bool {
			return needsCleanup(state) && needsFirst(placeOfState(p.Rule, state))
		}
	}
	return p.removeInOrder(ctx, set).unfinished(makes)
}

// runFinalSteps runs the finalizer's steps, until the record says that they are over.
func (p *pass) runFinalSteps(ctx context.Context) error {
	if len(p.Rule.Finalizer.Steps) == 0 {
		return nil
	}
	if err := p.record.load(); err != nil || p.record.finalized {
		return err
	}
	p.runner.restoreResults(p.isOrphaning())
	p.runner.run(ctx, p.Rule.Finalizer.Steps)
	state, message := outcomeOf(p.report.Steps)
	if state != Ready && p.isHopeless(ctx) {
		p.report.notice(Warning, reasonGivenUp, source.Pos{}, "giving up, as the namespace is being deleted: "+message)
		state = Ready
	}
	if state == Ready {
		p.record.markFinalized()
	}
	if err := p.record.flush(ctx); err != nil || state == Ready {
		return err
	}
	if !p.report.briefWait && !p.vars.budgets.areExceeded() {
		p.pruner.prune(ctx, func(child action.Child) bool {
			return isFinal(child) && !p.wanted.has(child.ID, child.Ownership.Labels)
		})
	}
	if state == Failed {
		p.report.State = Failed
	}
	return blockedError{errorClass{state: state, message: message}}
}

// isHopeless reports whether the finalizer steps can never finish, because the namespace is being deleted.
func (p *pass) isHopeless(ctx context.Context) bool {
	leaves := p.report.Leaves()
	switch {
	case p.vars.budgets.areShortOfMemory(), slices.ContainsFunc(leaves, func(s *Step) bool { return s.alive }):
		return false
	case slices.ContainsFunc(leaves, func(s *Step) bool { return s.hopeless }):
		return true
	case p.parent.ID.Namespace == "":
		return false
	}
	if due := p.parent.deletedAt(p.Now).Add(namespaceGracePeriod); p.Now.Before(due) {
		p.report.wakeAt(due)
		return false
	}
	// No watch shows the namespace.
	p.report.wakeAt(p.Now.Add(action.MaxBackOff))
	return p.isNamespaceGoing(ctx)
}

// isNamespaceGoing reports whether a parent that is being deleted holds up the deletion of a namespace.
func (p *pass) isNamespaceGoing(ctx context.Context) bool {
	if p.parent.ID.Namespace == "" {
		return p.Kind.GroupKind() == namespaceKind()
	}
	kind, err := p.Client.Kind(namespaceKind().WithVersion("v1"))
	if err != nil {
		return false
	}
	namespace, _ := p.Client.Read(ctx, kind, object.Key{Name: p.parent.ID.Namespace})
	return namespace.Get("metadata", "deletionTimestamp") != nil
}

// removeUnreferenced deletes the children that the garbage collector will not, the finalizer steps' own last.
func (p *pass) removeUnreferenced(ctx context.Context) error {
	orphaning := p.isOrphaning()
	result := p.pruner.prune(ctx, func(child action.Child) bool {
		return !orphaning && !isFinal(child) && (p.parent.lacksOwnerRef(child) || p.pruner.isKept(child))
	})
	if result.err == nil {
		result = p.pruner.prune(ctx, isFinal)
	}
	return cmp.Or(result.err, result.firstUnseen(p.needsCleanupOf))
}

// cleanUpUnmatched cleans up after a parent that the rule no longer matches.
func (p *pass) cleanUpUnmatched(ctx context.Context) {
	if p.isOrphaning() {
		if p.orphanRecord(ctx) == nil {
			p.finalizer.remove(ctx)
		}
		return
	}
	result := p.removeInOrder(ctx, removalSet{
		children: func(child action.Child) bool {
			return !p.Parent.Deleting || p.outlivesOrIsKept(child) || p.isToBeTornDown(child)
		},
		states:        func(action.StepState) bool { return true },
		parentPatches: func(object.PatchEntry) bool { return !p.Parent.Deleting },
	})
	if result.cleanupErr != nil || result.patchErr != nil || result.err != nil {
		return
	}
	if result.waiting != nil {
		p.report.Message = p.report.blocked("removal", result.waiting).message
		return
	}
	// No watch brings a parent back that has left the selector, so it is tried again until all its children were seen.
	mustSeeAll := p.finalizer.isPresent() || !p.Rule.Watch.Selects(p.parent.Object)
	if unseen := result.firstUnseen(func(schema.GroupKind) bool { return true }); unseen != nil && mustSeeAll {
		p.report.retry("unseen ")
		p.report.recordError("removal", source.Pos{}, unseen, false)
		return
	}
	p.finalizer.remove(ctx)
}

// cleanUpGone cleans up after a deleted parent that had no finalizer, or whose finalizer was removed by hand.
func (p *pass) cleanUpGone(ctx context.Context) {
	p.report.State = Deleting
	if p.record.load() == nil && p.record.deletion == action.DeletionConfirmed {
		p.Orphaned = false
		for s := range p.record.states {
			p.record.setInherited(s, false)
		}
	}
	p.letGo(ctx)
	if p.Replaced && slices.ContainsFunc(p.record.sorted(), needsCleanup) {
		// An undo would most likely take back the work of the present parent, which gets the record.
		p.record.noteDeletion(ctx)
		return
	}
	err := p.undoAfterCollector(ctx)
	// A NamespacedRule has had no finalizer under which to try, so its undos stay owed for as long as it takes.
	// So do those that wait for credentials, which have not been tried at all.
	if stuck, ok := errors.AsType[blockedError](err); ok && p.record.loadErr == nil && p.Rule.Namespace == "" && !p.report.undoLacksCredentials {
		tries := p.report.earlierFailures[""]
		if stuck.wait == nil {
			tries++
		}
		put(&p.report.failures, "", tries)
		// An attempt takes one pass to start and one to end.
		if tries > 2*maxAttemptsWhenGone {
			p.report.notice(Warning, reasonGivenUp, source.Pos{}, "giving up, as the parent is gone: "+stuck.message)
			err = nil
		}
	}
	if err == nil {
		p.record.close(ctx)
	} else {
		p.record.noteDeletion(ctx)
	}
}
