package rule

import (
	"slices"
	"time"

	"yamtam.io/kindred/internal/expr"
)

// ShortestTimer is the shortest `wakeAt` or `every` that does not count as asking for a pass at once.
const ShortestTimer = 100 * time.Millisecond

// Inputs is what some templates read, themselves or through value steps.
type Inputs struct {
	// Now is set when they read the time.
	Now bool
	// Lookups holds the `get` and `list` steps that they read.
	Lookups []*Step
}

// Templates returns every template of the step.
func (s *Step) Templates() []*expr.Template {
	templates := make([]*expr.Template, len(s.Slots))
	for i, slot := range s.Slots {
		templates[i] = slot.Template
	}
	return templates
}

// InputsOf returns what templates of this rule read.
func (r *Rule) InputsOf(templates ...*expr.Template) (inputs Inputs) {
	read := map[string]bool{}
	add := func(templates ...*expr.Template) {
		for _, t := range templates {
			for name := range t.Reads() {
				read[name] = true
			}
		}
	}
	add(templates...)
	// A step reads only those before it.
	for _, step := range slices.Backward(r.AllSteps()) {
		switch {
		case !read[step.ID]:
		case len(step.Needs.Lookups) > 0 && !step.Needs.Deletes():
			inputs.Lookups = append(inputs.Lookups, step)
		case step.Needs.Yields != nil:
			add(step.ForEach, step.Needs.Yields)
		}
	}
	inputs.Now = read[VarNow]
	return inputs
}

// LookupOf returns one of the lookups that is of a kind which the step makes or patches, or nil.
func (in Inputs) LookupOf(step *Step) *Step {
	for _, lookup := range in.Lookups {
		if kind := lookup.Needs.Lookups[0].GroupKind(); step.Needs.Makes(kind) || step.Needs.Patches(kind) {
			return lookup
		}
	}
	return nil
}
