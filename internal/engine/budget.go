package engine

import (
	"cmp"
	"context"
	"time"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
)

// overBudgetDelay is the wait after a pass that was over its budget. Until something changes, which
// brings a pass anyway, the next one will take as long and end the same way.
const overBudgetDelay = 5 * time.Minute

// shortOfMemoryDelay is the first wait after a pass for which the process had no room. That may have been
// due to another parent. The wait doubles up to overBudgetDelay.
const shortOfMemoryDelay = 5 * time.Second

// itemBytes is about the size of a Step with its key.
const itemBytes = 512

// budgets holds what a pass may spend on its steps, and on what is evaluated after them.
type budgets struct{ steps, status *expr.Budget }

func newBudgets(ctx context.Context, in Input) budgets {
	steps := expr.NewBudget(ctx, expr.Limits{IsNamespaced: in.Rule.Namespace != "", OnCostly: in.OnCostly, OnLarge: in.OnLarge})
	return budgets{steps: steps, status: steps.ForStatus()}
}

func (b budgets) areExceeded() bool { return b.steps.Exceeded() != nil || b.status.Exceeded() != nil }

func (b budgets) areShortOfMemory() bool {
	return expr.IsShortOfMemory(b.steps.Exceeded()) || expr.IsShortOfMemory(b.status.Exceeded())
}

// interruption says why no further step or item may run, if none may.
func (r *stepRunner) interruption(ctx context.Context) error {
	return cmp.Or(ctx.Err(), r.vars.budgets.steps.Exceeded())
}

// hold counts values of a step that stay in memory until the pass ends.
func (r *stepRunner) hold(step *rule.Step, values ...any) {
	r.vars.budgets.steps.Hold(step.Node.Pos, values...)
}

// holdItems counts the items of a loop, with what the pass keeps about each, even one that is skipped.
func (r *stepRunner) holdItems(step *rule.Step, items []expr.Value) {
	r.hold(step, expr.List(items))
	r.vars.budgets.steps.HoldBytes(step.Node.Pos, len(items)*itemBytes)
}

// failIfOverBudget fails a step that has run, but whose result has taken the pass over its budget.
func (r *stepRunner) failIfOverBudget(s *Step) {
	if err := r.vars.budgets.steps.Exceeded(); err != nil && s.State != Failed {
		s.value = nil
		r.leaveUndecided(s, err)
	}
}

// slowDownIfOverBudget keeps a pass that was over its budget from being made again soon for no reason.
func (p *pass) slowDownIfOverBudget() {
	if !p.vars.budgets.areExceeded() {
		return
	}
	p.report.Again = false
	delay := overBudgetDelay
	if p.vars.budgets.areShortOfMemory() {
		p.report.IsShortOfMemory = true
		delay = min(shortOfMemoryDelay<<min(p.report.retry("memory ")-1, 16), overBudgetDelay)
	}
	p.report.Retry, p.report.RetryAfter = true, delay
	// A deletion's timers let the parent go.
	if !p.Parent.Deleting {
		p.report.WakeAt = time.Time{}
	}
}
