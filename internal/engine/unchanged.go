package engine

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// minCachedItems is the length from which a loop's outcomes are worth their memory.
const minCachedItems = 16

// outcomes holds how the items of a loop came out in one pass. The key is a fingerprint
// of all that an outcome depends on: the item, the other variables and the version of the child.
type outcomes struct {
	seed  maphash.Seed
	items map[uint64]outcome
}

// outcome is that of an item whose child was as its manifest says.
type outcome struct {
	usage expr.Usage
	// verdict is nil for an item that is simply ready.
	verdict *verdict
}

type verdict struct {
	state   State
	message string
	health  object.Health
}

// loopCache spares a loop from rendering and comparing the items for which nothing has changed since the last pass.
// Any edit of a child changes its resourceVersion, so no drift is missed. A nil loopCache spares nothing.
type loopCache struct {
	runner     *stepRunner
	last, next *outcomes
	// inputs holds, for each item, the fingerprint of the variables that it reads, or zero if there is none.
	inputs []uint64
	// children holds the step's children by the key of their item.
	children map[string]*action.Child
	// unread stands in for the value of each item, if no expression reads the step.
	unread expr.Value
	// usage is that of the budget when the last item ended. While items overlap, one is charged for another, and the sum is right.
	usage expr.Usage
}

// newLoopCache takes the outcomes of the last pass from the carry, and leaves this pass's there.
func (r *stepRunner) newLoopCache(loop *Step, items []expr.Value, needed prerequisites) *loopCache {
	step := loop.Step
	if !r.cachesItems || len(items) < minCachedItems || len(step.Needs.Children) == 0 || needed.wait != nil {
		return nil
	}
	last := r.lastOutcomes[step.Key()]
	if last == nil {
		last = &outcomes{seed: maphash.MakeSeed()}
	}
	hasher := &expr.Fingerprinter{Seed: last.seed}
	shared, ok := r.fingerprintVars(loop, hasher)
	children, unseen := r.client.Children()
	if !ok || len(unseen) > 0 {
		return nil
	}
	c := &loopCache{
		runner: r, last: last, next: &outcomes{seed: last.seed, items: make(map[uint64]outcome, len(items))},
		inputs: make([]uint64, len(items)), children: make(map[string]*action.Child, len(last.items)),
	}
	whole := object.Whole()
	for i, item := range items {
		if own, ok := hasher.Of(item, whole); ok {
			c.inputs[i] = maphash.Comparable(last.seed, [...]uint64{shared, own})
		}
	}
	for i := range children {
		if labels := &children[i].Ownership.Labels; labels.Step == step.Key() {
			c.children[labels.Item] = &children[i]
		}
	}
	if r.rule.Reads(step.ID) == nil {
		c.unread = expr.Data(map[string]any{}, step.ID)
	}
	put(&r.carry.outcomes, step.Key(), c.next)
	return c
}

// fingerprintVars covers what every item of a loop reads, apart from the item and its own child.
func (r *stepRunner) fingerprintVars(loop *Step, hasher *expr.Fingerprinter) (uint64, bool) {
	step := loop.Step
	sum := maphash.Comparable(hasher.Seed, r.parent.Depth)
	for _, use := range step.Needs.Children {
		// A change of a CRD can change how its objects are read and judged.
		kind, err := r.client.Kind(use.GroupVersionKind)
		if err != nil {
			return 0, false
		}
		sum = maphash.Comparable(hasher.Seed, [...]uint64{sum, maphash.Comparable(hasher.Seed, kind), maphash.Comparable(hasher.Seed, r.client.Schema(kind))})
	}
	for _, slot := range step.Slots {
		if slot.Template == step.ForEach {
			continue
		}
		if slot.Template.IsRandom() {
			return 0, false
		}
		// Reads takes a `value` step for a list if one of its branches is, but another may give a map.
		reads := slot.Template.WideReads()
		delete(reads, step.As)
		delete(reads, step.ID)
		for _, name := range slices.Sorted(maps.Keys(reads)) {
			value, err := r.vars.forSteps().Resolve(name)
			if err != nil {
				return 0, false
			}
			part, ok := hasher.Of(value, reads[name])
			if !ok {
				return 0, false
			}
			sum = maphash.Comparable(hasher.Seed, [...]uint64{sum, part})
		}
	}
	return sum, true
}

// keyOf returns the key of an item's outcome, or zero if it can have none.
func (c *loopCache) keyOf(s *Step, child *object.Observed) uint64 {
	type key struct {
		inputs                            uint64
		position                          int
		uid                               types.UID
		item, apiVersion, resourceVersion string
	}
	k := key{inputs: c.inputs[s.position-1], uid: child.UID, item: s.Item, apiVersion: child.APIVersion, resourceVersion: child.ResourceVersion}
	// A Secret is rendered in every pass, as that is how its values come to be hidden in messages.
	if k.inputs == 0 || k.resourceVersion == "" || object.IsSecret(child.ID.GroupKind) {
		return 0
	}
	if s.Step.IsPaced() {
		k.position = s.position
	}
	return maphash.Comparable(c.next.seed, k)
}

// find returns the child of an item for which nothing has changed, or nil, and the key of its outcome.
func (c *loopCache) find(s *Step) (*action.Child, uint64) {
	if c == nil {
		return nil, 0
	}
	child := c.children[s.Item]
	// The action keeps a child's history up to date.
	if child == nil || c.runner.carry.histories[child.ID] != nil {
		return nil, 0
	}
	key := c.keyOf(s, child.Observed)
	if _, isKnown := c.last.items[key]; !isKnown {
		return nil, 0
	}
	return child, key
}

// observe gives an unchanged item its last state, and reports whether it has.
func (c *loopCache) observe(s *Step) bool {
	child, key := c.find(s)
	if child != nil {
		c.restore(s, key)
	}
	return child != nil
}

func (c *loopCache) restore(s *Step, key uint64) {
	s.State, s.health, s.found = Ready, object.Health{Ready: true}, true
	if v := c.last.items[key].verdict; v != nil {
		s.State, s.Message, s.health = v.state, v.message, v.health
	}
	s.alive = s.State == Unready
}

// reuse does for an unchanged item all that running it would, and reports whether it has.
func (c *loopCache) reuse(ctx context.Context, s *Step) bool {
	child, key := c.find(s)
	if child == nil {
		return false
	}
	r := c.runner
	if r.reserveName(s, child.ID) != nil {
		return false
	}
	if r.parent.lacksOwnerRef(*child) && child.Ownership.Labels.Keep == "" && r.finalizer.add(ctx) != nil {
		return false
	}
	c.restore(s, key)
	c.next.items[key] = c.last.items[key]
	s.value = c.unread
	if s.value == nil {
		run := action.Run{Client: r.client, Redactor: r.report.Redactor}
		s.value = expr.Data(run.Content(child.Kind, child.Observed), s.Step.ID)
	}
	r.vars.budgets.steps.Charge(s.Step.Node.Pos, c.last.items[key].usage)
	c.usage = c.usage.Plus(c.last.items[key].usage)
	return true
}

// note keeps the outcome of an item that has run. A failure is reported in every pass, so it is not kept.
func (c *loopCache) note(s *Step) {
	if c == nil {
		return
	}
	now := c.runner.vars.budgets.steps.Usage()
	o := outcome{usage: now.Since(c.usage)}
	c.usage = now
	if s.live == nil || s.live.Deleting || (s.State != Ready && s.State != Unready) {
		return
	}
	if s.State != Ready || s.health != (object.Health{Ready: true}) {
		o.verdict = &verdict{state: s.State, message: s.Message, health: s.health}
	}
	if key := c.keyOf(s, s.live); key != 0 {
		c.next.items[key] = o
	}
}

// startItems leaves out of the items' usage what the loop has spent before them.
func (c *loopCache) startItems() {
	if c != nil {
		c.usage = c.runner.vars.budgets.steps.Usage()
	}
}
