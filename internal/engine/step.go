package engine

import (
	"cmp"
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

func (p *pass) runSteps(steps []*rule.Step) {
	for _, step := range steps {
		s := &Step{Step: step}
		if step.ForEach == nil {
			p.runItem(s, vars{pass: p})
		} else {
			p.runLoop(s)
		}
		p.steps[step.ID] = s
		p.report.Steps = append(p.report.Steps, s)
	}
}

func (p *pass) runLoop(loop *Step) {
	step := loop.Step
	items, err := step.ForEach.Items(vars{pass: p})
	if err != nil {
		p.stumble(loop, err)
		p.protectAll(step)
		loop.undecided = true
		return
	}
	var values []expr.Value
	complete, seen := true, make(map[string]int, len(items))
	for _, item := range items {
		s := &Step{Step: step, Item: keyOf(item, step.Secret)}
		if seen[s.Item]++; seen[s.Item] > 1 {
			s.Item += "#" + strconv.Itoa(seen[s.Item])
		}
		p.runItem(s, expr.Bind(vars{pass: p}, step.As, item))
		loop.Items = append(loop.Items, s)
		if s.State != Skipped {
			values, complete, loop.found = append(values, s.value), complete && s.value != nil, loop.found || s.found
		}
	}
	if complete {
		loop.value = expr.Rooted(expr.List(values), step.ID)
	}
	loop.undecided = len(values) > 0 && !slices.ContainsFunc(loop.Items, func(s *Step) bool { return s.State != Skipped && !s.undecided })
	switch first := inTheWay(loop.Items); {
	case first != nil:
		loop.State, loop.Message = first.State, first.Item+": "+first.Message
	case len(items) > 0 && len(values) == 0:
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
		if key = object.Object(v).Text("name"); object.Object(v).Name() != "" {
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

// runItem runs a step, or one item of a loop: when, waitFor, the action, the judgement.
func (p *pass) runItem(s *Step, scope expr.Vars) {
	run := p.newRun(s, scope)
	result, skipped, err := attempt(run)
	switch {
	case err != nil:
		p.stumble(s, err)
		p.protect(s, run)
		s.undecided = skipped
		return
	case skipped:
		s.State, s.value = Skipped, nothing(s.Step)
		return
	}
	s.value, s.found, s.Manifest = result.Value, result.Found, result.Manifest
	if s.value == nil {
		s.value = expr.Data(nil, s.Step.ID)
	}
	p.ran(s)
	health, err := judge(s.Step, expr.Bind(scope, s.Step.ID, s.value), result.Health)
	switch {
	case err != nil:
		p.stumble(s, err)
	case health.Failed:
		s.State, s.Message = Failed, p.report.Redactor.Scrub(health.Message)
		p.notice(Failure, action.ReasonUnhealthy, s.Step.Node.Pos, s.Name()+": "+s.Message)
	case health.Ready:
		s.State = Ready
	default:
		s.State, s.Message, s.alive = Unready, p.report.Redactor.Scrub(health.Message), s.Child.Name != ""
	}
}

// attempt reports skipped with an error if that error is of `when`.
func attempt(run *action.Run) (result action.Result, skipped bool, err error) {
	step := run.Step
	if step.When != nil {
		if holds, err := step.When.Bool(run.Vars); err != nil || !holds {
			return result, true, err
		}
	}
	if step.WaitFor != nil {
		holds, err := step.WaitFor.Bool(run.Vars)
		if err != nil {
			return result, false, err
		}
		if !holds {
			return result, false, action.Waitf("waiting for %s", wording(step.WaitFor))
		}
	}
	runner, ok := step.Action.(action.Action)
	if !ok {
		return result, false, action.Mistakef(step.Node.Pos, "the action `%s` cannot be run", step.ActionName)
	}
	result, err = runner.Run(run)
	return result, false, err
}

// judge lets readyWhen and failedWhen replace the built-in judgement. A field
// that the step's own object does not have yet makes either false.
func judge(step *rule.Step, scope expr.Vars, health object.Health) (object.Health, error) {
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
			return object.Health{Failed: true, Message: "failedWhen holds: " + wording(step.FailedWhen)}, err
		}
		health.Failed = false
	}
	if step.ReadyWhen != nil {
		ready, missing, err := holds(step.ReadyWhen)
		if err != nil || ready {
			return object.Health{Ready: true}, err
		}
		if !health.Failed {
			health = object.Health{Message: cmp.Or(missing, "waiting for "+wording(step.ReadyWhen))}
		}
	}
	return health, nil
}

// wording returns a condition as its author wrote it, on one line.
func wording(t *expr.Template) string {
	if expressions := t.Expressions(); len(expressions) > 0 {
		return strings.Join(strings.Fields(expressions[0].Text), " ")
	}
	return fmt.Sprint(t.Node().JSON())
}
