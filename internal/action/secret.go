package action

import (
	"slices"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// IsSecret reports whether a template of the step may give something made from
// a Secret's values. The Redactor knows only the values themselves.
func (r *Run) IsSecret(t *expr.Template) bool { return r.Rule.StepReadsSecret(r.Step, t) }

// Trace notes that text came out of t, for Quotable.
func (r *Run) Trace(t *expr.Template, text string) {
	if r.IsSecret(t) {
		r.withheld = append(r.withheld, text)
	}
}

// Quotable returns a traced text as an error may quote it.
func (r *Run) Quotable(text string) string {
	if slices.Contains(r.withheld, text) {
		return object.Hidden
	}
	return text
}
