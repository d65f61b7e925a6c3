package engine

import (
	"cmp"
	"context"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
)

// invalidateUnused stops unused state from counting as done, before the calls of this pass can
// overwrite what it stands for. Its own cleanup calls wait until the status has been written.
// A state that others need is left out, as it counts as done until its turn has come.
func (r *stepRunner) invalidateUnused(ctx context.Context) {
	calls := r.record.dueCalls
	if len(calls) == 0 {
		return
	}
	for _, state := range r.record.sorted() {
		if t, _ := r.actions.Find(state.Action); t.Cleanup != nil && !r.record.inUse(state) && !placeOfState(r.rule, state).isNeeded {
			_ = t.Cleanup(ctx, r.newCleanupRun(ctx, slotOf(state))) // cleanUp reports the error.
			r.record.markUnused(slotOf(state))
		}
	}
	r.record.dueCalls = calls
}

// cleanUp runs the actions' Cleanup on the chosen states, side by side, and drops them. It returns nil once none is left.
func (r *stepRunner) cleanUp(ctx context.Context, chosen func(action.StepState) bool) error {
	if err := r.record.load(); err != nil {
		return r.report.blocked("record", err)
	}
	states := slices.DeleteFunc(r.record.sorted(), func(state action.StepState) bool { return state.Inherited || !chosen(state) })
	errs := make([]error, len(states))
	r.report.batch.run(len(states), func(i int) { errs[i] = r.cleanUpState(ctx, states[i]) })
	var first error
	for i, err := range errs {
		if err != nil {
			first = cmp.Or[error](first, r.report.blocked("undo of "+slotOf(states[i]).name(), err))
		}
	}
	return first
}

func (r *stepRunner) cleanUpState(ctx context.Context, state action.StepState) error {
	s := slotOf(state)
	switch t, known := r.actions.Find(state.Action); {
	case t.Cleanup != nil:
		if err := t.Cleanup(ctx, r.newCleanupRun(ctx, s)); err != nil {
			return err
		}
	case !known && state.NeedsCleanup:
		return action.Failf(action.ReasonCall, "its record is of the action `%s`, which this build does not have", state.Action)
	}
	r.record.drop(s)
	return nil
}

// restoreResults gives finalizer steps the values that ordinary steps stored. Those of an earlier
// parent are left out, as a finalizer step could destroy what they name. An orphaning marks all as inherited.
func (r *stepRunner) restoreResults(isOrphaning bool) {
	for _, step := range r.rule.Steps {
		if !step.Needs.KeepsState {
			continue
		}
		s := &Step{Step: step, State: Skipped, value: skippedValue(step)}
		r.report.byID[step.ID] = s
		recaller, ok := step.Action.(action.Recaller)
		if !ok {
			continue
		}
		var values []any
		for _, state := range r.record.sorted() {
			if state.Action == step.ActionName && state.Step == step.Key() && (isOrphaning || !state.Inherited) {
				if value := recaller.Recall(state.Data); value != nil {
					values = append(values, value)
				}
			}
		}
		if len(values) > 0 {
			s.State, s.found = Ready, true
			s.value = expr.Data(values[0], step.ID)
			if step.ForEach != nil {
				s.value = expr.Data(values, step.ID)
			}
		}
	}
}
