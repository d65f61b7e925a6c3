package engine

import (
	"context"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
)

// pace decides whose turn it is in a loop with maxUnavailable. It goes by the live children alone, so a restart changes nothing.
// A nil pace holds nothing up.
type pace struct {
	limit int
	// before holds the items as they stood before the loop ran.
	before []*Step
	// earlier holds the items that have run and are not ready, and later those that are not ready and have yet to run.
	earlier, later []*Step
	// first is the first ready item that waits to be changed. No ready item overtakes it.
	first *Step
	// mayGoOn is set when a later item has been made and is ready at once, so that first may have its turn now.
	mayGoOn bool
}

func (r *stepRunner) newPace(ctx context.Context, loop *Step, items []expr.Value, cache *loopCache) *pace {
	step := loop.Step
	if !step.IsPaced() || r.skipsTurns {
		return nil
	}
	p := &pace{limit: step.Needs.MaxUnavailable}
	for i, unrun := range loop.Items {
		item := new(*unrun)
		if !cache.observe(item) {
			r.observeItem(ctx, item, expr.Bind(r.vars.forSteps(), step.As, items[i]))
		}
		p.before = append(p.before, item)
		if isUnavailable(item) {
			p.later = append(p.later, item)
		}
	}
	return p
}

func isUnavailable(item *Step) bool { return item.State != Ready && item.State != Skipped }

// wait returns what an item must wait for before it is made or changed, or nil.
func (p *pace) wait(position int) error {
	if p == nil {
		return nil
	}
	item := p.before[position-1]
	unavailable := len(p.earlier)
	switch {
	case item.found && isUnavailable(item):
		// A fix must be able to reach it.
		return nil
	case item.found:
		unavailable += len(p.later)
	}
	if unavailable < p.limit {
		if item.found && p.first != nil {
			return action.Waitf("waiting for its turn, which comes after that of %s", p.first.Name())
		}
		return nil
	}
	awaited := p.earlier
	if len(awaited) == 0 {
		awaited = p.later
	}
	return action.Waitf("waiting for its turn, as %s is not ready and maxUnavailable is %d", awaited[0].Name(), p.limit)
}

// note takes in the outcome of an item that has run.
func (p *pace) note(item *Step) {
	if p == nil {
		return
	}
	before := p.before[item.position-1]
	if isUnavailable(before) {
		p.later = p.later[1:]
		p.mayGoOn = p.mayGoOn || (p.first != nil && item.State == Ready && !before.found)
	} else if item.awaitsTurn && p.first == nil {
		p.first = item
	}
	// An item that only waits to be changed is still serving.
	if isUnavailable(item) && (isUnavailable(before) || !item.awaitsTurn) {
		p.earlier = append(p.earlier, item)
	}
}
