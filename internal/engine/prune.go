package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// pruner deletes children, or leaves behind those that are to be kept.
type pruner struct {
	rule   *rule.Rule
	client action.Client
	carry  *Carry
	report *reporter
	parent *liveParent
	wanted *wantedSet
}

// pruneResult is how far a removal got.
type pruneResult struct {
	// lingering is a child that was deleted and is still there, or zero.
	lingering object.ID
	// err is set if a child could not be deleted.
	err    error
	unseen map[schema.GroupKind]error
}

// prune removes the chosen children, and lets go of those that are to be kept.
func (p *pruner) prune(ctx context.Context, chosen func(action.Child) bool) pruneResult {
	due, unseen := p.choose(ctx, chosen)
	result := pruneResult{unseen: unseen}
	p.remove(ctx, due, func(action.Child) bool { return false }, &result)
	return result
}

// remove removes some children side by side, and returns those that are gone. Those
// for which foreground holds stay until what they own is gone. The first that lingers, and any error, go into result.
func (p *pruner) remove(ctx context.Context, children []action.Child, foreground func(action.Child) bool, result *pruneResult) map[object.ID]bool {
	isGone, errs := make(map[object.ID]bool, len(children)), make([]error, len(children))
	p.report.batch.run(len(children), func(i int) {
		switch child := children[i]; {
		case p.isKept(child):
			isGone[child.ID], errs[i] = true, p.leaveBehind(ctx, child)
		case !child.Deleting:
			isGone[child.ID], errs[i] = p.client.Delete(ctx, child, foreground(child))
		}
	})
	for i, child := range children {
		switch err := errs[i]; {
		case apierrors.IsConflict(err):
			result.err = &action.Wait{Message: child.ID.String() + " has just changed", Brief: true, Retry: true}
			p.report.recordRemovalError(result.err)
		case err != nil:
			result.err = fmt.Errorf("%s: %w", child.ID, err)
			p.report.recordRemovalError(result.err)
		default:
			delete(p.carry.histories, child.ID)
			if !isGone[child.ID] && result.lingering.Name == "" {
				result.lingering = child.ID
			}
		}
	}
	return isGone
}

// choose returns the chosen children, also those that have lost their labels, and why any kind cannot be seen.
func (p *pruner) choose(ctx context.Context, chosen func(action.Child) bool) (due []action.Child, unseen map[schema.GroupKind]error) {
	children, unseen := p.client.Children()
	for _, child := range children {
		if chosen(child) {
			due = append(due, child)
		}
	}
	due = append(due, p.unlabelled(ctx, children, chosen)...)
	// The history of a name that no step wants is dropped.
	maps.DeleteFunc(p.carry.histories, func(id object.ID, h *action.History) bool {
		return h.Lost == nil && !h.Patched && !h.WasJustDeleted(p.report.now) && !p.wanted.has(id, object.OwnershipLabels{})
	})
	return due, unseen
}

// unlabelled returns the chosen children that left the watch by losing their labels, not by being deleted.
func (p *pruner) unlabelled(ctx context.Context, watched []action.Child, chosen func(action.Child) bool) (strays []action.Child) {
	var isWatched map[object.ID]bool
	for id, h := range p.carry.histories {
		lost := h.Lost
		if lost == nil {
			continue
		}
		kind, err := p.client.Kind(schema.FromAPIVersionAndKind(lost.APIVersion, id.Kind))
		child := action.Child{Kind: kind, Observed: lost}
		if err != nil || !chosen(child) {
			if p.wanted.stepOf(id) == nil && !p.parent.observed.Deleting {
				h.Lost = nil
			}
			continue
		}
		if isWatched == nil {
			for _, c := range watched {
				put(&isWatched, c.ID, true)
			}
		}
		if lost.Deleting || p.isKept(child) || isWatched[id] {
			h.Lost = nil
			continue
		}
		whole, err := p.client.Read(ctx, kind, id.Key)
		if err != nil {
			p.report.retry("strays ")
			continue
		}
		h.Lost = nil
		if whole.UID() == lost.UID {
			if owner := object.Observe(whole, object.Transform{Ownership: true}).Ownership.Owner; owner.Rule == "" || owner == p.parent.Owner {
				strays = append(strays, child)
			}
		}
	}
	slices.SortFunc(strays, func(a, b action.Child) int { return a.ID.Compare(b.ID) })
	return strays
}

func (p *pruner) isKept(child action.Child) bool {
	if child.Ownership.Labels.Keep != "" {
		return true
	}
	// Without its ownership labels, a child that has no reference may well be a kept one.
	if !child.Ownership.Intact && child.Ownership.Controller.UID == "" {
		return true
	}
	step := stepByKey(p.rule, child.Ownership.Labels.Step)
	return step != nil && step.Needs.Keeps && step.Needs.Makes(child.ID.GroupKind)
}

// leaveBehind marks a kept child as free for others to adopt.
func (p *pruner) leaveBehind(ctx context.Context, child action.Child) error {
	if child.Ownership.Labels.Keep == object.KeepLeft {
		return nil
	}
	return p.markKept(ctx, child, object.KeepLeft)
}

// detachKept takes the owner reference off the children of steps that were given
// `keep` and could not apply since. The garbage collector would delete them with the parent.
func (p *pruner) detachKept(ctx context.Context) {
	if !slices.ContainsFunc(p.rule.Steps, func(step *rule.Step) bool { return step.Needs.Keeps }) {
		return
	}
	children, _ := p.client.Children()
	for _, child := range children {
		step := stepByKey(p.rule, child.Ownership.Labels.Step)
		if s := p.wanted.stepOf(child.ID); s != nil {
			step = s.Step
		}
		if step == nil || !step.Needs.Keeps || !p.parent.controls(child) || !p.wanted.has(child.ID, child.Ownership.Labels) {
			continue
		}
		if err := p.markKept(ctx, child, object.KeepHeld); apierrors.IsConflict(err) {
			p.report.retry("keep ")
		} else if err != nil {
			p.report.recordError("keep", step.Node.Pos, fmt.Errorf("%s: %w", child.ID, err), false)
		}
	}
}

// markKept sets a child's keep annotation, and removes the parent's owner reference.
func (p *pruner) markKept(ctx context.Context, child action.Child, value string) error {
	if child.Deleting {
		return nil
	}
	patch := object.Object{}
	patch.Set(value, "metadata", "annotations", object.AnnotationKeep)
	patch.Set(child.ResourceVersion, "metadata", "resourceVersion")
	if p.parent.controls(child) {
		whole, err := p.client.Read(ctx, child.Kind, child.ID.Key)
		if whole == nil {
			return err
		}
		references, _ := whole.Get("metadata", "ownerReferences").([]any)
		patch.Set(slices.DeleteFunc(references, func(reference any) bool {
			fields, _ := reference.(map[string]any)
			return fields["uid"] == string(p.parent.Owner.ParentUID)
		}), "metadata", "ownerReferences")
	}
	_, err := p.client.Patch(ctx, child.Kind, child.ID.Key, patch)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// firstUnseen returns the error of the first of the chosen kinds that cannot be seen.
func (r pruneResult) firstUnseen(chosen func(schema.GroupKind) bool) error {
	kinds := slices.SortedFunc(maps.Keys(r.unseen), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	for _, kind := range kinds {
		if chosen(kind) {
			return r.unseen[kind]
		}
	}
	return nil
}
