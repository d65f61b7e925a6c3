package preview

import (
	"context"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

// Inspect plans for one parent of a controller that is at work, and disturbs none of its passes.
// It returns the parent too. Both are nil if there is no such parent.
func (p *Planner) Inspect(ctx context.Context, c *controller.RuleController, key object.Key) (plan *Plan, parent object.Object, err error) {
	defer recoverAs(key, &plan, &err)
	err = c.Inspect(ctx, key, func(in engine.Input, stored object.Object) {
		parent = stored
		plan, _ = p.simulate(ctx, in, job{key: key})
	})
	if err == nil {
		// A plan that was cut short shows too little.
		err = ctx.Err()
	}
	return plan, parent, err
}
