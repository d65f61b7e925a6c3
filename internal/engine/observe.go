package engine

import (
	"context"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
)

// observeItem gives a step or an item the value and the state that it has as things stand.
// It changes nothing and reports nothing. A step whose action cannot be observed gets no value.
func (r *stepRunner) observeItem(ctx context.Context, s *Step, scope expr.Vars) {
	step := s.Step
	s.State = Waiting
	observer, ok := step.Action.(action.Observer)
	if !ok || r.interruption(ctx) != nil {
		s.unknown = true
		return
	}
	switch skipped, err := isSkipped(step, scope); {
	case err != nil:
		s.undecided = true
		return
	case skipped:
		s.State, s.value = Skipped, skippedValue(step)
		return
	}
	// A child is there whether or not its step would wait.
	if len(step.Needs.Children) == 0 && checkWaitFor(step, scope) != nil {
		return
	}
	run := r.newRun(s.slot(), s)
	run.Step, run.Vars = step, scope
	result, err := observer.Observe(ctx, run)
	if err != nil {
		return
	}
	s.setResult(result)
	r.hold(step, s.value)
	health := result.Health
	if result.Found || len(step.Needs.Children) == 0 {
		health, err = judge(s, scope, result)
	}
	if err == nil {
		s.State = stateOfHealth(health)
	}
	s.Message = r.report.Redactor.Scrub(health.Message)
}

// observeLoop gives a loop that makes children only those that exist.
func (r *stepRunner) observeLoop(ctx context.Context, loop *Step) {
	items, err := loop.Step.ForEach.Items(r.vars.forSteps())
	r.holdItems(loop.Step, items)
	if err != nil || r.interruption(ctx) != nil {
		loop.State, loop.undecided = Waiting, true
		return
	}
	runItems(loop, items, func(s *Step, item expr.Value) {
		r.observeItem(ctx, s, expr.Bind(r.vars.forSteps(), loop.Step.As, item))
	})
	loop.unknown = slices.ContainsFunc(loop.Items, func(s *Step) bool { return s.unknown })
	if loop.value == nil || len(loop.Step.Needs.Children) == 0 {
		return
	}
	var existing []expr.Value
	for _, item := range loop.Items {
		if item.found {
			existing = append(existing, item.value)
		}
	}
	loop.value = expr.Rooted(expr.List(existing), loop.Step.ID)
}

// observeSteps returns the variables for the status of a parent that is being deleted.
// They are apart from the pass's own, which hold the finalizer's steps.
func (r *stepRunner) observeSteps(ctx context.Context) *variables {
	observer := *r
	observer.report = newReporter(r.rule, nil, r.report.now)
	observer.report.Redactor = r.report.Redactor
	observer.vars = &variables{client: r.vars.client, report: observer.report, self: r.vars.self, params: r.vars.params, budgets: r.vars.budgets, deletion: r.report.Report}
	if r.record.load() == nil {
		observer.restoreResults(false)
	}
	for _, step := range r.rule.Steps {
		if recalled := observer.report.byID[step.ID]; recalled != nil && recalled.found {
			continue
		}
		s := &Step{Step: step}
		switch {
		case observer.prerequisitesOf(step).skipped:
			s.State, s.value = Skipped, skippedValue(step)
		case step.ForEach == nil:
			observer.observeItem(ctx, s, observer.vars.forSteps())
		default:
			observer.observeLoop(ctx, s)
		}
		observer.report.byID[step.ID] = s
	}
	return observer.vars
}
