package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// unknownError is the cause of an evaluation that read a step with no value.
type unknownError string

func (e unknownError) Error() string { return "waiting for step " + string(e) }

func isUnknown(err error) bool {
	_, ok := errors.AsType[unknownError](err)
	return ok
}

func isAbsent(err error) bool {
	_, ok := errors.AsType[*expr.MissingError](err)
	return ok
}

// variables gives expressions the variables of a pass.
type variables struct {
	client       action.Client
	report       *reporter
	self, params expr.Value
	budgets      budgets
	// children is filled in on first use, after the steps have run.
	children *childIndex
	// former holds the steps that the first release's readiness may give another outcome, with that outcome.
	former map[string]*Step
	// deletion, if set, gives `outcome` for a parent that is being deleted.
	deletion *Report
}

// forSteps returns the variables as steps see them.
func (v *variables) forSteps() expr.Vars { return v.budgets.steps.Over(scope{variables: v}) }

// afterSteps returns them for status, conditions and wakeAt. There, a step that could not run shows the children that exist.
func (v *variables) afterSteps() expr.Vars {
	return v.budgets.status.Over(scope{variables: v, stepsDone: true})
}

// formerly returns them as steps would see them under the first release's readiness.
func (v *variables) formerly() expr.Vars {
	return v.budgets.steps.Over(scope{variables: v, isFormer: true})
}

type scope struct {
	*variables
	stepsDone bool
	isFormer  bool
}

func (v scope) step(id string) *Step {
	if v.isFormer && v.former[id] != nil {
		return v.former[id]
	}
	return v.report.byID[id]
}

func (v scope) Resolve(name string) (expr.Value, error) {
	if s := v.step(name); s != nil {
		value, _ := v.valueOf(s)
		if value == nil {
			return nil, unknownError(name)
		}
		return value, nil
	}
	switch name {
	case rule.VarSelf:
		return v.self, nil
	case rule.VarParams:
		return v.params, nil
	case rule.VarNow:
		return expr.Time(v.report.now), nil
	case rule.VarSteps:
		return expr.Lazy(name, slices.Sorted(maps.Keys(v.report.byID)), func(id string) (expr.Value, error) { return v.stateOf(v.step(id)), nil }), nil
	case rule.VarOutcome:
		state, message := outcomeOf(v.report.Steps)
		if v.deletion != nil {
			state, message = v.deletion.State, v.report.Redactor.Scrub(v.deletion.Message)
		}
		return expr.Data(map[string]any{"ready": state == Ready, "failed": state == Failed, "message": message}, name), nil
	}
	return nil, fmt.Errorf("`%s` has no value here", name)
}

// valueOf returns a step's value, which is nil if it has none, and whether it found anything.
func (v scope) valueOf(s *Step) (expr.Value, bool) {
	if s.value != nil || !v.stepsDone || len(s.Step.Needs.Children) == 0 {
		return s.value, s.found
	}
	if s.Step.ForEach != nil && s.Item == "" && len(s.Items) > 0 {
		var values []expr.Value
		for _, item := range s.Items {
			switch value, found := v.valueOf(item); {
			case value == nil:
				return nil, false
			case found:
				values = append(values, value)
			}
		}
		if len(values) == 0 {
			// With the step as its origin, an item of this list is missing, which is no failure.
			return expr.Data([]any{}, s.Step.ID), false
		}
		return expr.List(values), true
	}
	existing, seen := v.existing(s)
	switch {
	case !seen:
		return nil, false
	case s.Step.ForEach != nil && s.Item == "":
		return expr.Data(existing, s.Step.ID), len(existing) > 0
	}
	return expr.Data(append(existing, object.Object{})[0], s.Step.ID), len(existing) > 0
}

// childIndex holds the parent's children once the steps have run.
type childIndex struct {
	byID map[object.ID]action.Child
	// byStep holds each child under its step, and under its step and item.
	byStep map[stepItem][]action.Child
	unseen map[schema.GroupKind]error
}

func indexChildren(children []action.Child, unseen map[schema.GroupKind]error) *childIndex {
	s := &childIndex{byID: map[object.ID]action.Child{}, byStep: map[stepItem][]action.Child{}, unseen: unseen}
	for _, child := range children {
		s.byID[child.ID] = child
		if labels := child.Ownership.Labels; labels.Keep != object.KeepLeft {
			for _, key := range slices.Compact([]stepItem{{labels.Step, ""}, {labels.Step, labels.Item}}) {
				s.byStep[key] = append(s.byStep[key], child)
			}
		}
	}
	return s
}

// existing returns the child that a step names or, failing that, those it made.
func (v *variables) existing(s *Step) (objects []object.Object, seen bool) {
	if v.children == nil {
		v.children = indexChildren(v.client.Children())
	}
	for _, use := range s.Step.Needs.Children {
		if v.children.unseen[use.GroupKind()] != nil {
			return nil, false
		}
	}
	children := v.children.byStep[stepItem{s.Step.Key(), s.Item}]
	if child, named := v.children.byID[s.Child]; named {
		children = []action.Child{child}
	}
	run := action.Run{Client: v.client, Redactor: v.report.Redactor}
	for _, child := range children {
		objects = append(objects, run.Content(child.Kind, child.Observed))
	}
	return objects, true
}

// stateOf returns steps.<id>.
func (v scope) stateOf(s *Step) expr.Value {
	if s == nil {
		return nil
	}
	origin := rule.VarSteps + "." + s.Step.ID
	fields := []string{"failed", "found", "message", "ready", "skipped"}
	if s.Step.ForEach != nil && s.Item == "" {
		fields = slices.Insert(fields, 2, "items")
	}
	return expr.Lazy(origin, fields, func(field string) (expr.Value, error) {
		if s.unknown && field != "skipped" && field != "items" {
			return nil, unknownError(s.Step.ID)
		}
		switch field {
		case "message":
			return expr.Data(s.Message, origin), nil
		case "skipped":
			// To answer false would have the other branch of a choice remove its child.
			if s.undecided && !v.stepsDone {
				return nil, unknownError(s.Step.ID)
			}
		case "found":
			value, found := v.valueOf(s)
			if value == nil {
				return nil, unknownError(s.Step.ID)
			}
			return expr.Data(found, origin), nil
		case "items":
			if s.value == nil && len(s.Items) == 0 {
				return nil, unknownError(s.Step.ID)
			}
			items := make([]expr.Value, len(s.Items))
			for i, item := range s.Items {
				items[i] = v.stateOf(item)
			}
			return expr.List(items), nil
		}
		// The other fields are named after states.
		return expr.Data(s.State == State(field), origin), nil
	})
}

// skippedValue is the value of a skipped step.
func skippedValue(step *rule.Step) expr.Value {
	if step.ForEach != nil || step.Needs.YieldsList {
		return expr.Data([]any{}, step.ID)
	}
	return expr.Data(map[string]any{}, step.ID)
}
