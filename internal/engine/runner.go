package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	// patchers holds the steps and items with a patch that have come up so far, and were not skipped.
	patchers map[stepItem]bool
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

func (r *stepRunner) runLoop(ctx context.Context, loop *Step, needed prerequisites) {
	step := loop.Step
	items, err := step.ForEach.Items(r.vars.forSteps())
	r.holdItems(step, items)
	if err := cmp.Or(err, r.interruption(ctx)); err != nil {
		r.leaveUndecided(loop, err)
		return
	}
	loop.Items = newItems(step, items)
	if len(step.Needs.Children) > 0 {
		r.wanted.expect(len(items))
	}
	cache := r.newLoopCache(loop, items, needed)
	pace := r.newPace(ctx, loop, items, cache)
	cache.startItems()
	r.eachItem(loop, func(i int) {
		s := loop.Items[i]
		if r.interruption(ctx) != nil {
			s.State = Waiting
			return
		}
		if !cache.reuse(ctx, s) {
			r.runItem(ctx, s, expr.Bind(r.vars.forSteps(), step.As, items[i]), needed, pace.wait(s.position))
			cache.note(s)
		}
		pace.note(s)
	})
	sumUp(loop)
	if pace != nil && pace.mayGoOn {
		r.report.Again = true
	}
	r.keepWhileWaiting(loop, needed)
	if err := r.interruption(ctx); err != nil {
		// The items that never ran would hide the failure of the loop.
		loop.Items = nil
		loop.value = nil
		r.leaveUndecided(loop, err)
	}
}

// eachItem calls run with the index of each item. The requests of a loop that makes or deletes objects overlap, unless it is paced.
func (r *stepRunner) eachItem(loop *Step, run func(int)) {
	if needs := loop.Step.Needs; (len(needs.Children) > 0 || needs.DeletesLookups) && !loop.Step.IsPaced() {
		r.report.batch.run(len(loop.Items), run)
		return
	}
	for i := range loop.Items {
		run(i)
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

// runItems calls run for each item, and sums their outcomes up in loop.
func runItems(loop *Step, items []expr.Value, run func(*Step, expr.Value)) {
	loop.Items = newItems(loop.Step, items)
	for i, s := range loop.Items {
		run(s, items[i])
	}
	sumUp(loop)
}

// newItems gives each item of a loop its key and its position.
func newItems(step *rule.Step, items []expr.Value) []*Step {
	steps := slices.Grow([]*Step(nil), len(items))
	seen := make(map[string]int, len(items))
	for i, item := range items {
		s := &Step{Step: step, Item: keyOf(item, step.HashesItems), position: i + 1}
		if step.Secret && len(step.Needs.Children) > 0 {
			s.label = labelOf(item)
		}
		seen[s.Item]++
		if seen[s.Item] > 1 {
			s.Item += "#" + strconv.Itoa(seen[s.Item])
		}
		steps = append(steps, s)
	}
	return steps
}

// sumUp gives a loop the value and the state that follow from those of its items.
func sumUp(loop *Step) {
	step := loop.Step
	values := make([]expr.Value, 0, len(loop.Items))
	complete := true
	for _, s := range loop.Items {
		if s.State != Skipped {
			values = append(values, s.value)
			complete = complete && s.value != nil
			loop.found = loop.found || s.found
		}
	}
	if complete {
		loop.value = expr.Rooted(expr.List(values), step.ID)
	}
	loop.undecided = len(values) > 0 && !slices.ContainsFunc(loop.Items, func(s *Step) bool { return s.State != Skipped && !s.undecided })
	switch first := firstBlocking(loop.Items); {
	case first != nil:
		loop.State, loop.Message = first.State, first.Label()+": "+first.Message
	case len(loop.Items) > 0 && len(values) == 0:
		loop.State = Skipped
	default:
		loop.State = Ready
	}
}

// maxKey keeps an item's key fit for an annotation and a message.
const maxKey = 320

// keyOf names a loop item by what is least likely to change about it. Children
// and records store the key, so the way it is made may never change.
func keyOf(item expr.Value, secret bool) string {
	// An item that JSON cannot hold is told apart by its place alone.
	value, _ := expr.JSON(item)
	var key string
	switch v := value.(type) {
	case map[string]any:
		key = object.Object(v).Text("name")
		if object.Object(v).Name() != "" {
			key = object.Object(v).ID().Key.String()
		}
	case string, int64, float64, bool:
		key = fmt.Sprint(v)
	}
	if key == "" || len(key) > maxKey || secret {
		if key != "" {
			value = key
		}
		return expr.Hash(value)
	}
	return key
}

// labelOf returns Kind/name for an item that is a manifest, and "" for any other.
func labelOf(item expr.Value) string {
	value, _ := expr.JSON(item)
	fields, _ := value.(map[string]any)
	o := object.Object(fields)
	if o.Text("kind") == "" || o.Name() == "" {
		return ""
	}
	return shorten(o.Text("kind")+"/"+o.Name(), maxKey)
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

// judge returns the health of a step that has its result.
func judge(s *Step, scope expr.Vars, result action.Result) (object.Health, error) {
	if result.IsStale {
		return result.Health, nil
	}
	return healthOf(s.Step, expr.Bind(scope, s.Step.ID, s.value), result.Health)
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

// healthOf lets readyWhen and failedWhen replace the built-in readiness. A field
// that the step's own object does not have yet makes either false.
func healthOf(step *rule.Step, scope expr.Vars, health object.Health) (object.Health, error) {
	holds := func(t *expr.Template) (bool, string, error) {
		result, err := t.Bool(scope)
		if missing, ok := errors.AsType[*expr.MissingError](err); ok && missing.Origin == step.ID {
			return false, "waiting for " + missing.Field, nil
		}
		return result, "", err
	}
	if step.FailedWhen != nil {
		failed, _, err := holds(step.FailedWhen)
		if err != nil || failed {
			return object.Health{Failed: true, Message: "failedWhen holds: " + conditionText(step.FailedWhen)}, err
		}
		health.Failed = false
	}
	if step.ReadyWhen != nil {
		ready, missing, err := holds(step.ReadyWhen)
		if err != nil || ready {
			return object.Health{Ready: true}, err
		}
		if !health.Failed {
			health = object.Health{Message: cmp.Or(missing, "waiting for "+conditionText(step.ReadyWhen))}
		}
	}
	return health, nil
}

func stateOfHealth(health object.Health) State {
	switch {
	case health.Failed:
		return Failed
	case health.Ready:
		return Ready
	}
	return Unready
}

// conditionText returns a condition as its author wrote it, on one line.
func conditionText(t *expr.Template) string {
	if expressions := t.Expressions(); len(expressions) > 0 {
		return strings.Join(strings.Fields(expressions[0].Text), " ")
	}
	return fmt.Sprint(t.Node().JSON())
}
