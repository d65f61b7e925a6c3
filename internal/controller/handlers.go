package controller

import (
	"slices"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// enqueue asks for a pass for a cause from outside.
func (c *RuleController) enqueue(key object.Key, priority Priority) {
	c.enqueueAfter(nil, key, priority)
}

// causeOf returns what has led to a change, if a pass has.
func (c *RuleController) causeOf(change cache.Change) chain {
	return c.env.loops.writes.causeOf(change, time.Now())
}

// enqueueAfter does nothing while no pass could run: all parents are enqueued when one can.
func (c *RuleController) enqueueAfter(cause chain, key object.Key, priority Priority) {
	if key.Name != "" && c.Phase().runsPasses() && c.covers(key) {
		c.env.loops.addCause(item{c.Rule.Name, key}, cause)
		c.hooks.Enqueue(key, priority)
	}
}

// enqueueAll enqueues the parents, and those that only a child, a record or an earlier pass still names.
func (c *RuleController) enqueueAll(watches *watchSet) {
	for _, key := range c.Parents() {
		c.enqueue(key, Backlog)
	}
	others := c.parents.keys()
	for _, record := range watches.records.objects() {
		others = append(others, state.ParentOf(record).Key)
	}
	for _, children := range watches.allChildren() {
		for _, child := range children.objects() {
			others = append(others, object.DecodeID(child.Ownership.Labels.Parent).Key)
		}
	}
	for _, key := range others {
		if parents := watches.parents.in(key.Namespace); parents == nil || parents.Get(key) == nil {
			c.enqueue(key, Backlog)
		}
	}
}

// isLeading is true also while the controller is blocked, so that what happens meanwhile is not forgotten.
func (c *RuleController) isLeading() bool { return c.lifecycle.get().role == leading }

func (c *RuleController) onParent(change cache.Change) {
	if c.hooks.OnParent != nil {
		c.hooks.OnParent(change)
	}
	if change.New == nil && c.isLeading() && c.Rule.Watch.IsNarrow() && c.needsCleanup(change.Old.Object()) {
		c.parents.update(change.Key(), func(p *parentState) { p.mayBeUnwatched = true })
	}
	if change.Matters() {
		c.enqueueAfter(c.causeOf(change), change.Key(), Priority(!change.Initial))
	}
}

// needsCleanup reports whether a parent shows that the rule has work to do when it stops matching.
func (c *RuleController) needsCleanup(o object.Object) bool {
	return c.hasFinalizer(o) || len(c.Rule.ParentPatches(o)) > 0
}

func (c *RuleController) hasFinalizer(o object.Object) bool {
	return slices.ContainsFunc(o.Strings("metadata", "finalizers"), func(name string) bool {
		return name == c.Rule.Finalizer.Name || slices.Contains(c.watches().inventory.Finalizers, name)
	})
}

func (c *RuleController) onChild(kind object.Kind, change cache.Change) {
	before, after := change.Old, change.New
	// A dry run repairs nothing, so a second edit of the same field changes its plan too.
	matters := change.Matters() || (c.env.ReadOnly && after.Ownership.Editor != "")
	if !matters || !c.isLeading() {
		return
	}
	// A status that moves on can wait its turn; a child that needs repair should not.
	needsRepair := before != nil && (after == nil || before.Fields() != after.Fields() || !after.Ownership.Intact)
	for _, child := range [...]*object.Observed{before, after} {
		if child == nil {
			continue
		}
		isOurs := child.Ownership.Owner.Rule == c.Rule.Name
		if !isOurs && !child.Ownership.Marked {
			continue
		}
		key := c.parentOf(child)
		if key.Name == "" || !c.covers(key) {
			continue
		}
		if isOurs && child == before && (after == nil || after.UID != before.UID || after.Ownership.Owner.Rule == "") {
			c.parents.update(key, func(p *parentState) { p.lost = append(p.lost, action.Child{Kind: kind, Observed: before}) })
		}
		c.enqueueAfter(c.causeOf(change), key, Priority(needsRepair))
	}
}

// parentOf also finds the parent of a child whose annotation no longer names it.
func (c *RuleController) parentOf(child *object.Observed) object.Key {
	if key := object.DecodeID(child.Ownership.Labels.Parent).Key; key.Name != "" {
		return key
	}
	byUID := cache.Index{Name: "uid", Value: func(o *object.Observed) (string, bool) { return string(o.UID), true }}
	if found := c.watches().parents.byIndex(byUID, string(child.Ownership.Owner.ParentUID)); len(found) > 0 {
		return found[0].ID.Key
	}
	return object.Key{}
}

func (c *RuleController) onRecord(change cache.Change) {
	for _, record := range [...]*object.Observed{change.Old, change.New} {
		if record != nil && change.Matters() {
			c.enqueueAfter(c.causeOf(change), state.ParentOf(record).Key, Backlog)
		}
	}
}
