package controller

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// Subject is the parent that a pass or an Event is about.
type Subject struct {
	Rule string
	Kind object.Kind
	Key  object.Key
	UID  types.UID
	// account is the ServiceAccount that records the Events, or zero for kindred's own.
	account object.Key
}

// Result is a pass that was made.
type Result struct {
	Subject
	*engine.Report
	// Gone is set when the parent no longer exists.
	Gone bool
}

// Pass is one pass over one parent. Its caller runs the engine on Input, and calls Finish.
type Pass struct {
	Subject
	Input engine.Input
	// OnFinish, if set, is called by Finish.
	OnFinish func(*Result)
	client   *client
	// isUnwatched is set for a parent that exists outside the watch.
	isUnwatched bool
}

// BeginPass prepares a pass, which the caller must Close. Passes over one key must not overlap.
// standIn, if set, takes the place of the live parent, and needs a UID.
//
// It returns nil if there is no such parent and nothing to clean up, or if the rule
// cannot run yet: the parent is enqueued when it can.
func (c *RuleController) BeginPass(ctx context.Context, key object.Key, standIn object.Object) (pass *Pass, err error) {
	c.passes.RLock()
	defer func() {
		if pass == nil {
			c.passes.RUnlock()
		}
	}()
	status := c.lifecycle.get()
	watches := status.watches
	if !status.phase.runsPasses() || watches.err != nil {
		return nil, nil
	}
	parents := watches.parents.in(key.Namespace)
	if parents != nil && parents.Err() != nil {
		return nil, nil
	}
	if err := c.refreshUnanswered(ctx, key); err != nil {
		return nil, err
	}
	if err := c.takeFormerRecords(ctx, watches, key); err != nil {
		return nil, err
	}
	if standIn != nil {
		return c.newPass(watches, object.Observe(standIn, watches.parents.transform)), nil
	}
	// These are read first, so that the parent is no older than they are.
	deletions := c.deletionsOf(key)
	var parent *object.Observed
	if parents != nil {
		parent = parents.Get(key)
	}
	if parent == nil {
		return c.beginAbsent(ctx, watches, key, deletions)
	}
	if parent.Deleting && deletions[parent.UID] == "" {
		if !parents.HasHandled(parent) {
			// The event that is still to come may show the `orphan` finalizer. It enqueues the parent.
			return nil, nil
		}
		c.onParentEvent(parent, false)
	}
	delete(deletions, parent.UID)
	if gone := c.beginGone(watches, parent.ID, deletions); gone != nil {
		gone.Input.Replaced = true
		return gone, nil
	}
	return c.newPass(watches, parent), nil
}

// refreshUnanswered learns what became of the writes that got no response: the caches may not show them yet.
func (c *RuleController) refreshUnanswered(ctx context.Context, key object.Key) error {
	var unanswered []target
	c.parents.update(key, func(p *parentState) { unanswered = p.unanswered })
	for _, t := range unanswered {
		if err := t.informers.Refresh(ctx, t.kind, t.key); err != nil && !cluster.IsUnserved(err) {
			return err
		}
	}
	c.parents.update(key, func(p *parentState) { p.unanswered = nil })
	return nil
}

// beginAbsent deals with a parent that the watch does not show. It has gone, or has stopped matching.
func (c *RuleController) beginAbsent(ctx context.Context, watches *watchSet, key object.Key, deletions map[types.UID]action.Deletion) (*Pass, error) {
	kind := watches.parents.kind
	id := object.ID{GroupKind: kind.GroupKind(), Key: key}
	for _, records := range watches.records.all() {
		if err := records.Err(); err != nil && !apierrors.IsForbidden(err) {
			return nil, nil
		}
	}
	records := watches.recordsOf(id)
	mayExist := len(records) > 0 || (c.Rule.Watch.IsNarrow() && watches.hasChildren(id))
	c.parents.update(key, func(p *parentState) {
		mayExist = mayExist || p.mayBeUnwatched || (c.Rule.Watch.IsNarrow() && p.carry.WasSelected())
	})
	if mayExist {
		o, err := c.env.Cluster.Get(ctx, kind, key)
		switch {
		case err != nil:
			if cluster.IsDenied(err) {
				c.denials.set(key, err)
			}
			return nil, err
		case o != nil && c.Rule.Watch.Selects(o):
			// The watch is about to bring it.
			return nil, nil
		case o != nil:
			if o.Get("metadata", "deletionTimestamp") == nil {
				// It has only left the selector.
				c.forgetDeletion(key, o.UID())
			}
			c.parents.update(key, func(p *parentState) { p.mayBeUnwatched = true })
			pass := c.newPass(watches, object.Observe(o, watches.parents.transform))
			pass.isUnwatched = true
			return pass, nil
		}
	}
	c.parents.update(key, func(p *parentState) { p.mayBeUnwatched = false })
	if gone := c.beginGone(watches, id, deletions); gone != nil {
		return gone, nil
	}
	if i := slices.IndexFunc(records, state.ShowsDeletion); i >= 0 {
		return c.newGonePass(watches, id, state.ParentUIDOf(records[i])), nil
	}
	c.noteParentless(watches, id, "", true)
	c.lookups.retain(key, nil)
	c.denials.set(key, nil)
	c.parents.update(key, func(p *parentState) {
		p.carry, p.lost = nil, nil
		p.dropCalls(func(string, *call) bool { return false })
	})
	return nil, nil
}

func (c *RuleController) newPass(watches *watchSet, parent *object.Observed) *Pass {
	client := c.newClient(watches, parent)
	pass := &Pass{Subject: client.subject(), client: client, Input: client.input(parent)}
	c.parents.update(pass.Key, func(p *parentState) {
		if p.uid == parent.UID {
			pass.Input.Carry = p.carry
		}
		pass.Input.Orphaned = p.deletions[parent.UID] == action.DeletionOrphan
		pass.Input.Lost = slices.DeleteFunc(p.lost, func(child action.Child) bool { return !child.ChildOf(client.owner) })
		p.lost, p.carry = nil, nil
	})
	return pass
}

func (c *client) input(parent *object.Observed) engine.Input {
	watches := c.watches
	return engine.Input{
		Rule: c.Rule, Actions: c.actions, Client: c, Kind: watches.parents.kind, Parent: parent,
		NeverPatchedParents: !watches.inventory.PatchesParents && !c.Rule.PatchesParent(),
		FormerFinalizers:    watches.inventory.Finalizers, Now: c.now,
		DroppedConditions: watches.inventory.DroppedConditions,
		Mistakes:          watches.mistakes, FarKinds: watches.farKinds(), ForbiddenKinds: watches.forbiddenKinds(parent.ID.Namespace),
	}
}

func (c *RuleController) newClient(watches *watchSet, parent *object.Observed) *client {
	return &client{RuleController: c, watches: watches, id: parent.ID, owner: object.Owner{Rule: c.Rule.Name, ParentUID: parent.UID}, now: time.Now()}
}

// Finish keeps what the next pass over this parent needs.
func (p *Pass) Finish(report *engine.Report) *Result {
	c := p.client
	c.parents.update(p.Key, func(s *parentState) {
		s.uid, s.carry = p.UID, report.Carry
		s.dropCalls(func(slot string, call *call) bool { return call.isNeededAfter(report, c.polled[slot]) })
		if report.State == engine.Unmatched && !report.Retry && !report.Working && len(s.calls) == 0 {
			s.mayBeUnwatched = false
			if p.isUnwatched {
				delete(s.deletions, p.UID)
			}
		}
	})
	if p.isUnwatched && report.State == engine.Paused {
		// No watch will show it being resumed or deleted.
		report.Retry, report.RetryAfter = true, pollInterval
	}
	result := &Result{Subject: p.Subject, Report: report, Gone: p.Input.Gone}
	if result.Gone {
		p.finishGone(report)
	} else {
		c.noteParentless(c.watches, c.id, p.UID, !report.Working)
	}
	if p.OnFinish != nil {
		p.OnFinish(result)
	}
	return result
}

// Close ends the pass, also after a panic.
func (p *Pass) Close() {
	p.client.lookups.retain(p.Key, p.client.asked)
	p.client.denials.set(p.Key, p.client.denial)
	p.client.passes.RUnlock()
}

// recordsOf returns the records of the parents that have had an identity. Those of a kind
// that the rule no longer watches are left for `kindred release`.
func (s *watchSet) recordsOf(parent object.ID) []*object.Observed {
	byParent := cache.Index{Name: "parent", Value: func(o *object.Observed) (string, bool) { return state.ParentOf(o).Encode(), true }}
	return s.records.byIndex(byParent, parent.Encode())
}

func (s *watchSet) hasChildren(parent object.ID) bool {
	return slices.ContainsFunc(s.allChildren(), func(children *kindCaches) bool {
		return slices.ContainsFunc(children.byIndex(byParent(), parent.Encode()), func(child *object.Observed) bool {
			return !child.Deleting && child.Ownership.Labels.Keep != object.KeepLeft
		})
	})
}
