package engine

import (
	"cmp"
	"context"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// PatchKind is the Kind of a Removal that takes a patch back.
const PatchKind = "patch"

// PatchFields is the one way in which a pass sets or takes back the fields of a patch.
func (c *recordingClient) PatchFields(ctx context.Context, patch action.FieldPatch) (written object.Object, err error) {
	id := patch.ID()
	isParent := id == c.parent.ID && patch.Kind == c.parent.Kind
	if isParent && patch.Body.ResourceVersion() != c.parent.latest.ResourceVersion() {
		// The steps have judged an older parent.
		return nil, parentChanged()
	}
	var pos source.Pos
	if step := stepByKey(c.log.rule, c.slot.step); step != nil {
		pos = step.Node.Pos
	}
	if err := c.log.streaks.admit(id, pos); err != nil {
		return nil, err
	}
	if isParent {
		put(&c.parent.triedBy, c.slot.step, true)
	}
	change := c.explained(action.Patched, id, "")
	if patch.TakesBack {
		if err := c.log.allow(PatchKind, PatchKind, id.Encode(), c.slot.step, c.slot.item); err != nil {
			return nil, err
		}
		change.Cause, change.Why = c.log.cause, c.log.whyRemoved(c.log.cause, c.slot.step)
	}
	_, err = c.write(change, func() (*object.Observed, error) {
		written, err = c.Client.PatchFields(c.overlapping(ctx), patch)
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	// With no cluster, objects have no version.
	isChanged := written.ResourceVersion() == "" || written.ResourceVersion() != patch.Body.ResourceVersion()
	if isChanged {
		c.log.streaks.count(id)
	}
	if isParent {
		c.parent.isPatched = c.parent.isPatched || isChanged
		c.parent.latest = written
	}
	return written, nil
}

func (s *stepPass) Claim(id object.ID) {
	if id == s.runner.parent.ID {
		// Any other item may write to the parent too, to add the finalizer.
		s.runner.report.batch.claimAll()
	}
	s.runner.report.batch.claim(id)
}

func (s *stepPass) StoreState(ctx context.Context) error {
	if s.runner.record.changed {
		// The items that run beside this one save their states first, so that one write stores them all.
		s.runner.report.batch.yield()
	}
	return s.runner.record.store(ctx)
}

func (s *stepPass) HasRun(stepKey, item string) bool {
	position, hasEnded := s.runner.patchers[stepItem{stepKey, item}]
	// A later item of the same loop may have ended while this one waited for a request.
	isLater := s.step != nil && stepKey == s.slot.step && position > s.step.position
	return hasEnded && !isLater
}

func (s *stepPass) LatestParent() object.Object { return s.runner.parent.latest }

func (r *stepRunner) notePatcher(s *Step) {
	if s.Step.Needs.Patch != nil && s.State != Skipped {
		put(&r.patchers, stepItem{s.Step.Key(), s.Item}, s.position)
	}
}

// hasDropped reports whether an entry is that of the step, or of one of its items, and is no longer asked for.
func (s *Step) hasDropped(entry object.PatchEntry) bool {
	if entry.Step != s.Step.Key() {
		return false
	}
	if s.Step.ForEach == nil {
		return s.State == Skipped || (entry.Item != "" && s.value != nil)
	}
	isKnown := len(s.Items) > 0 || s.State == Ready || s.State == Skipped
	return isKnown && !slices.ContainsFunc(s.Items, func(item *Step) bool { return item.Item == entry.Item && item.State != Skipped })
}

// isUnwanted reports whether the steps that have run no longer ask for a patch of the parent.
func (r *stepRunner) isUnwanted(entry object.PatchEntry) bool {
	if step := stepByKey(r.rule, entry.Step); step != nil && step.Needs.PatchesParent() {
		s := r.report.byID[step.ID]
		return s != nil && r.mistakes[step] == nil && s.hasDropped(entry)
	}
	// A step that cannot be worked out may be this one, renamed.
	return !slices.ContainsFunc(r.report.Steps, func(s *Step) bool {
		return s.Step.Needs.PatchesParent() && (s.State == Waiting || r.mistakes[s.Step] != nil || (s.State == Failed && !r.hasTried(s)))
	})
}

// hasTried reports whether a step has got as far as a write to the parent, which the entries of others may have made invalid.
func (r *stepRunner) hasTried(s *Step) bool { return r.parent.triedBy[s.Step.Key()] }

// cleanUpParent takes back the chosen patches of the parent itself. It returns nil once none is left.
func (r *stepRunner) cleanUpParent(ctx context.Context, chosen func(object.PatchEntry) bool) error {
	var first error
	for _, entry := range r.rule.ParentPatches(r.parent.latest) {
		for _, t := range r.actions {
			if t.CleanupParent == nil || !chosen(entry) {
				continue
			}
			s := slot{action: t.Key.Name, step: entry.Step, item: entry.Item}
			if err := t.CleanupParent(ctx, r.newCleanupRun(ctx, s), entry); err != nil {
				first = cmp.Or[error](first, r.report.blocked("undo of "+s.name(), err))
			}
		}
	}
	return first
}
