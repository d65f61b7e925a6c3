package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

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

// eachItem calls run with the index of each item. The requests of a loop that makes, patches or deletes objects overlap, unless it is paced.
func (r *stepRunner) eachItem(loop *Step, run func(int)) {
	needs := loop.Step.Needs
	patchesOthers := needs.Patch != nil && len(needs.Patch.Kinds) > 0
	if (len(needs.Children) > 0 || patchesOthers || needs.DeletesLookups) && !loop.Step.IsPaced() {
		r.report.batch.run(len(loop.Items), run)
		return
	}
	for i := range loop.Items {
		run(i)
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
	all := make([]Step, len(items))
	seen := make(map[string]int, len(items))
	for i, item := range items {
		s := &all[i]
		*s = Step{Step: step, Item: keyOf(item, step.HashesItems), position: i + 1}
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
		key, _ = v["name"].(string)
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
