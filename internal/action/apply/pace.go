package apply

import (
	"context"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

func parseMaxUnavailable(scope *rule.Scope, step *source.Node) int {
	n := step.Get("maxUnavailable")
	limit, isGiven := n.JSON().(int64)
	switch {
	case !isGiven:
	case step.Get("forEach") == nil:
		scope.Problemf(n.Pos, "`maxUnavailable` paces the items of a `forEach`, and this step has none")
	case limit == 0:
		scope.Problemf(n.Pos, "`maxUnavailable` is at least 1, or no item could ever be made")
	}
	return int(limit)
}

// Observe implements action.Observer.
func (a *apply) Observe(_ context.Context, r *action.Run) (action.Result, error) {
	t, err := a.locate(r)
	if err != nil {
		return action.Result{}, err
	}
	live, err := r.Client.Child(t.kind, t.id.Key)
	if err != nil {
		return action.Result{}, err
	}
	c := a.newChild(r, t)
	if live == nil || (!c.owns(live) && !c.mayTakeBack(live)) {
		return action.Result{Value: expr.Data(map[string]any{}, r.Step.ID), Health: object.Health{Message: t.id.String() + " does not exist"}}, nil
	}
	return c.result(live), nil
}

// result returns the step's value and health for a live child.
func (c *child) result(live *object.Observed) action.Result {
	content := c.run.Content(c.kind, live)
	// Copies of one Secret are then held once. Other kinds cannot share: a loop skips the rendering of their unchanged items.
	if object.IsSecret(c.id.GroupKind) {
		content.ShareData(c.content)
	}
	health := object.HealthOf(c.kind, content)
	var stale string
	if c.maxUnavailable > 0 {
		stale = object.WhyStale(c.id.GroupKind, content)
	}
	if live.Deleting {
		stale = "it is being deleted"
	}
	if stale != "" {
		health = object.Health{Message: stale}
	}
	if !health.Ready {
		health.Message = c.id.Kind + " " + c.id.Name + ": " + health.Message
	}
	return action.Result{Value: expr.Data(content, c.run.Step.ID), Found: true, Health: health, IsStale: stale != "", Manifest: c.content, Live: live}
}

// mustWait reports whether the write that live needs could disturb it, while it is not this item's turn.
func (c *child) mustWait(live *object.Observed) bool {
	switch {
	case c.run.NotItsTurn == nil:
		return false
	case live == nil:
		return true
	case c.createOnly:
		return false
	case !c.owns(live):
		// Taking back a restored child changes only its marks.
		return live.Ownership.Labels.Hash != c.labels.Hash
	}
	return !c.isCurrentButForOrder(live)
}

// isCurrentButForOrder reports whether applying would change nothing but the child's place among the removals.
func (c *child) isCurrentButForOrder(live *object.Observed) bool {
	unmoved := *c
	unmoved.labels.Order = live.Ownership.Labels.Order
	return unmoved.isCurrent(live)
}
