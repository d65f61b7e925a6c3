package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// stepRunner runs steps and the cleanup of their state, and lends their actions the other parts of the pass.
type stepRunner struct {
	rule      *rule.Rule
	actions   action.Registry
	client    *recordingClient
	carry     *Carry
	report    *reporter
	parent    *liveParent
	finalizer *finalizer
	record    *record
	wanted    *wantedSet
	vars      *variables
	mistakes  rule.Mistakes
	// patchers holds the position of each step or item with a patch that has ended, and was not skipped.
	patchers map[stepItem]int
	// skipsTurns and cachesItems are those of Input.
	skipsTurns, cachesItems bool
	// lastOutcomes is what the last pass left in the carry.
	lastOutcomes map[string]*outcomes
}

// newRun returns what an action works with. The step is nil for a cleanup.
func (r *stepRunner) newRun(s slot, step *Step) *action.Run {
	client := r.client.forSlot(s)
	if step != nil {
		client.slot.item = step.Label()
	}
	return &action.Run{
		Pass: &stepPass{runner: r, client: client, step: step, slot: s}, Client: client, Rule: r.rule,
		Parent: &r.parent.Parent, Now: r.report.now, Redactor: r.report.Redactor, StepKey: s.step, Item: s.item,
	}
}

func (r *stepRunner) run(ctx context.Context, steps []*rule.Step) {
	for _, step := range steps {
		s := &Step{Step: step}
		needed := r.prerequisitesOf(step)
		switch err := r.interruption(ctx); {
		case err != nil:
			r.leaveUndecided(s, err)
		case r.client.log.parentDeletedBy != "":
			r.leaveUndecided(s, r.client.log.afterOwnDeletion())
		case needed.skipped:
			s.State, s.value = Skipped, skippedValue(step)
		case step.ForEach == nil:
			r.runItem(ctx, s, r.vars.forSteps(), needed, nil)
			r.failIfOverBudget(s)
		default:
			r.runLoop(ctx, s, needed)
		}
		r.keepForFormerReadiness(s)
		r.keepForMistake(s)
		r.report.byID[step.ID] = s
		r.report.Steps = append(r.report.Steps, s)
	}
}

// reserveName implements action.Pass.ReserveName.
func (r *stepRunner) reserveName(s *Step, id object.ID) error {
	r.report.batch.claim(id)
	return r.wanted.reserve(s, id)
}

// leaveUndecided records why a step could not be worked out, and keeps all that it has made.
func (r *stepRunner) leaveUndecided(s *Step, err error) {
	r.report.recordStepError(s, err)
	r.protectAll(s)
	s.undecided = true
}

func (r *stepRunner) protectAll(s *Step) {
	r.wanted.protectAll(s.Step)
	if s.Step.Needs.KeepsState {
		r.record.protectAll(s.slot())
	}
}

// runItem runs a step, or one item of a loop: when, needs, waitFor, the action, and then readiness.
func (r *stepRunner) runItem(ctx context.Context, s *Step, scope expr.Vars, needed prerequisites, notItsTurn error) {
	defer func() { r.hold(s.Step, s.value, map[string]any(s.Manifest), s.Message) }()
	defer r.notePatcher(s)
	run := r.newRun(s.slot(), s)
	run.Step, run.Vars = s.Step, scope
	run.Mistake = r.mistakes[s.Step]
	if s.Step.IsPaced() {
		run.Position, run.NotItsTurn = s.position, notItsTurn
	}
	result, skipped, err := runAction(ctx, run, needed)
	switch {
	case err != nil:
		r.report.recordStepError(s, err)
		r.wanted.protect(s, run)
		if s.Step.Needs.KeepsState {
			r.record.protect(s.slot())
		}
		s.undecided = skipped
		s.awaitsTurn = notItsTurn != nil && errors.Is(err, notItsTurn)
		return
	case skipped:
		s.State, s.value = Skipped, skippedValue(s.Step)
		return
	}
	s.setResult(result)
	if s.Step.Needs.KeepsState {
		r.record.markUsed(s.slot())
		r.record.setOrder(s.slot(), s.Step.Order)
	}
	health, err := judge(s, scope, result)
	switch {
	case err != nil:
		r.report.recordStepError(s, err)
	case health.Failed:
		s.State, s.Message = Failed, r.report.Redactor.Scrub(health.Message)
		r.report.notice(Failure, action.ReasonUnhealthy, s.Step.Node.Pos, s.Name()+": "+s.Message)
	case health.Ready:
		s.State = Ready
	default:
		s.State, s.Message = Unready, r.report.Redactor.Scrub(health.Message)
		s.alive = s.Child.Name != ""
	}
}

func (s *Step) setResult(result action.Result) {
	s.value, s.found, s.Manifest = result.Value, result.Found, result.Manifest
	s.health = result.Health
	s.live = result.Live
	s.Deleted = result.Deleted
	s.Patched = result.Patched
	if s.value == nil {
		s.value = expr.Data(nil, s.Step.ID)
	}
}

// runAction runs the action if `when`, `needs` and `waitFor` allow it. If it is not known whether the step is skipped, skipped is set beside the error.
func runAction(ctx context.Context, run *action.Run, needed prerequisites) (result action.Result, skipped bool, err error) {
	step := run.Step
	if skipped, err := isSkipped(step, run.Vars); skipped {
		return result, true, err
	}
	if needed.wait != nil {
		return result, needed.undecided, needed.wait
	}
	if err := checkWaitFor(step, run.Vars); err != nil {
		return result, false, err
	}
	runner, ok := step.Action.(action.Action)
	if !ok {
		return result, false, action.Mistakef(step.Node.Pos, "the action `%s` cannot be run", step.ActionName)
	}
	result, err = runner.Run(ctx, run)
	return result, false, err
}

// isSkipped evaluates `when`. If that fails, it reports true beside the error.
func isSkipped(step *rule.Step, scope expr.Vars) (bool, error) {
	if step.When == nil {
		return false, nil
	}
	holds, err := step.When.Bool(scope)
	return err != nil || !holds, err
}

// checkWaitFor returns nil if `waitFor` lets the step run.
func checkWaitFor(step *rule.Step, scope expr.Vars) error {
	if step.WaitFor == nil {
		return nil
	}
	holds, err := step.WaitFor.Bool(scope)
	if err == nil && !holds {
		return action.Waitf("waiting for %s", conditionText(step.WaitFor))
	}
	return err
}

// conditionText returns a condition as its author wrote it, on one line.
func conditionText(t *expr.Template) string {
	if expressions := t.Expressions(); len(expressions) > 0 {
		return strings.Join(strings.Fields(expressions[0].Text), " ")
	}
	return fmt.Sprint(t.Node().JSON())
}
