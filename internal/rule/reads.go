package rule

import (
	"slices"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// reader is Template.Reads or Template.WideReads.
type reader func(*expr.Template) map[string]*object.Projection

// recordReads adds what the slots read to the rule's totals.
func (r *Rule) recordReads(slots []Slot) {
	for _, slot := range slots {
		r.addReads(slot.Template.Reads())
		r.noteWideReads(slot.Template)
	}
}

func (r *Rule) addReads(reads map[string]*object.Projection) {
	for name, fields := range reads {
		r.read(name).Merge(fields)
	}
}

func (r *Rule) read(name string) *object.Projection {
	if r.reads[name] == nil {
		r.reads[name] = &object.Projection{}
	}
	return r.reads[name]
}

func (r *Rule) noteWideReads(t *expr.Template) {
	if r.wideReads == nil {
		r.wideReads = map[string]*object.Projection{}
	}
	for name, fields := range t.WideReads() {
		if r.wideReads[name] == nil {
			r.wideReads[name] = &object.Projection{}
		}
		r.wideReads[name].Merge(fields)
	}
}

// WideReads is Reads without following a variable into loops and through `value` steps.
func (r *Rule) WideReads(variable string) *object.Projection { return r.wideReads[variable] }

// recordStepReads goes from the last step to the first, so that a `value` or a `forEach`
// reads of looked-up objects only what is read of its own result. The status has been recorded.
func (r *Rule) recordStepReads() {
	steps := r.AllSteps()
	// passesOn holds the steps whose value may hold looked-up objects, and objects those whose value is a list of them.
	passesOn, objects := map[string]bool{}, map[string]bool{}
	isObjects := func(s expr.Source) bool { return s.IsItems && objects[s.Variable] }
	for _, step := range steps {
		passesOn[step.ID] = step.onlyLooksUp() || step.valueTemplate() != nil
		sources := step.valueTemplate().Sources()
		switch {
		case step.onlyLooksUp():
			objects[step.ID] = step.Needs.YieldsList != (step.ForEach != nil)
		case step.ForEach == nil && len(sources) > 0:
			objects[step.ID] = all(sources, isObjects)
		}
	}
	for _, step := range slices.Backward(steps) {
		item := &object.Projection{}
		add := func(reads map[string]*object.Projection) {
			item.Merge(reads[step.As])
			r.addReads(reads)
		}
		value := step.valueTemplate()
		for _, slot := range step.Slots {
			r.noteWideReads(slot.Template)
			if slot.Template != value && slot.Template != step.ForEach {
				add(slot.Template.Reads())
			}
		}
		add(value.ReadsFor(func(s expr.Source) *object.Projection {
			if passesOn[s.Variable] || s.Variable == step.As {
				return r.reads[step.ID]
			}
			return object.Whole()
		}))
		// A loop tells objects apart by their names, and other items by all that they hold.
		item.Add("metadata", "name").Add("metadata", "namespace").Add("kind")
		r.addReads(step.ForEach.ReadsFor(func(s expr.Source) *object.Projection {
			if isObjects(s) {
				return item
			}
			return object.Whole()
		}))
	}
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// onlyLooksUp reports whether the step is a `get` or a `list`.
func (s *Step) onlyLooksUp() bool {
	return len(s.Needs.Lookups) > 0 && s.Needs.Patch == nil && !s.Needs.Deletes()
}

// valueTemplate returns the template of a `value` step, or nil.
func (s *Step) valueTemplate() *expr.Template {
	if s.Needs.KeepsState {
		return nil
	}
	return s.Needs.Yields
}

// declare adds the step's value to env, as a list where that lets a cache keep less.
func (s *Step) declare(env *expr.Env) *expr.Env {
	sources := s.valueTemplate().Sources()
	isList := s.ForEach != nil || all(sources, func(s expr.Source) bool { return s.IsList })
	if len(sources) == 0 {
		isList = s.onlyLooksUp() && (s.ForEach != nil || s.Needs.YieldsList)
	}
	if isList {
		return env.WithLists(s.ID)
	}
	return env.With(s.ID)
}
