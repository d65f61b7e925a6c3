package lint

import (
	"slices"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// steps checks every step, and returns base with their values and states. Loading
// has refused whatever reads a step that is out of scope.
func (c *checker) steps(base scope) scope {
	states := form{kind: kindMap, positions: map[string]int{}}
	vars := base.with(rule.VarSteps, of(states))
	for _, step := range c.rule.AllSteps() {
		before := len(c.findings)
		vars.own[step.ID] = c.step(step, vars)
		c.noteMistake(step, c.findings[before:])
		states.addIndexed(field{name: step.ID, typ: state(step.ForEach != nil)})
		vars.own[rule.VarSteps] = of(states)
	}
	return vars
}

// step returns the type of the step's value.
func (c *checker) step(step *rule.Step, vars scope) typ {
	if step.ForEach != nil {
		vars = vars.with(step.As, c.wantList(step.ForEach, vars))
	}
	// A deletion that is skipped takes nothing back.
	c.inWhen = !step.Needs.Deletes()
	c.wantTest(step.When, vars)
	c.inWhen = false
	c.wantTest(step.WaitFor, vars)

	value := c.action(step, vars)
	if step.ReadyWhen != nil || step.FailedWhen != nil {
		vars = vars.with(step.ID, value)
		c.wantTest(step.ReadyWhen, vars)
		c.wantTest(step.FailedWhen, vars)
	}
	switch {
	case step.ForEach != nil:
		return listOf(value)
	case step.MayBeSkipped && !step.Needs.YieldsList:
		skipped := plain(kindMap).withCertainty(uncertain)
		return union(value, skipped)
	}
	return value
}

// action checks the templates of a step's action, and returns the type of what it gives.
func (c *checker) action(step *rule.Step, vars scope) typ {
	needs := step.Needs
	value := dyn()
	// The other templates may read what this one gives.
	if i := slices.IndexFunc(step.Slots, func(s rule.Slot) bool { return s.Template == needs.Yields }); i >= 0 {
		value = c.template(needs.Yields, withLocals(vars, step.Slots[i], value))
	}
	others := []*expr.Template{step.ForEach, step.When, step.WaitFor, step.ReadyWhen, step.FailedWhen, needs.Yields, needs.Manifest}
	if needs.Patch != nil {
		others = append(others, needs.Patch.Template)
	}
	for _, slot := range step.Slots {
		if !slices.Contains(others, slot.Template) {
			c.slot(step, slot, withLocals(vars, slot, value))
		}
	}
	switch {
	case len(needs.Children) > 0:
		value = c.children(step, vars)
	case needs.Patch != nil:
		value = c.patch(step, vars)
	case needs.Deletes():
		value = c.deletion(step)
	case len(needs.Lookups) > 0:
		value = c.lookups(step)
	}
	if needs.YieldsList {
		return listOf(value)
	}
	return value
}

func (c *checker) slot(step *rule.Step, slot rule.Slot, vars scope) {
	switch t := slot.Template; {
	case slot.Want == rule.Test:
		c.wantTest(t, vars)
	case slot.Want == rule.List:
		c.wantList(t, vars)
	case slot.Want == rule.Text:
		c.wantText(c.template(t, vars), t.Pos(), false)
	case len(step.Needs.Lookups) > 0 && t.Node() == step.Node.Get(step.ActionName).Get("selector"):
		c.selector(t, vars)
	default:
		c.template(t, vars)
	}
}

// withLocals adds the variables that an action brings. yielded is the type of the step's value.
func withLocals(vars scope, slot rule.Slot, yielded typ) scope {
	for _, local := range slot.Locals {
		t := fromShape(local.Shape)
		if local.IsStepValue {
			t = yielded
		}
		vars = vars.with(local.Name, t)
	}
	return vars
}

// fromShape returns the type of a variable that an action has declared.
func fromShape(shape rule.Shape) typ {
	switch shape.Type {
	case rule.Record:
		var fields []field
		for _, key := range shape.Keys {
			fields = append(fields, field{name: key.Name, typ: fromShape(key.Shape)})
		}
		return builtinRecord(fields...)
	case rule.Dict:
		return of(form{kind: kindMap, element: fromShape(*shape.Elem)})
	case rule.Count:
		return plain(kindInt)
	default:
		return dyn()
	}
}

func (c *checker) selector(t *expr.Template, vars scope) {
	text := &schema.Type{Shape: schema.String}
	requirement := &schema.Type{Shape: schema.Object, Fields: map[string]*schema.Type{
		"key":      text,
		"operator": {Shape: schema.String, Enum: []any{"In", "NotIn", "Exists", "DoesNotExist"}},
		"values":   {Shape: schema.List, Element: text},
	}}
	want := &schema.Type{Shape: schema.Object, Fields: map[string]*schema.Type{
		"matchLabels":      {Shape: schema.Map, Element: text},
		"matchExpressions": {Shape: schema.List, Element: requirement},
	}}
	c.report(checkMembers(c.template(t, vars), func(m member) Findings {
		if m.kind == kindString {
			return nil
		}
		return c.fit(typ{members: []member{m}}, place{want: want, owner: "a selector", pos: t.Pos()})
	})...)
}

// builtinRecord is a map of kindred's own, which never has other fields.
func builtinRecord(fields ...field) typ {
	return of(form{kind: kindMap, fields: fields, isFixed: true})
}

func outcome() typ {
	return builtinRecord(field{name: "failed", typ: plain(kindBool)}, field{name: "message", typ: plain(kindString)}, field{name: "ready", typ: plain(kindBool)})
}

// state is the type of steps.<id>.
func state(isLoop bool) typ {
	record := form{kind: kindMap, isFixed: true, isState: true, fields: []field{{name: "message", typ: plain(kindString)}}}
	for _, name := range []string{"ready", "failed", "skipped", "found"} {
		record.fields = append(record.fields, field{name: name, typ: plain(kindBool)})
	}
	if isLoop {
		record.fields = append(record.fields, field{name: "items", typ: listOf(state(false))})
	}
	return of(record)
}
