package webhook

import (
	"context"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simulate"
)

// failedSteps makes a pass in an empty cluster, and returns what failed. Its
// warning says why no verdict was reached, if none was.
func (w *write) failedSteps(ctx context.Context, actions action.Registry, catalog *schema.Catalog) (messages []string, warning string) {
	parent := w.parent.Clone()
	// Either would keep the steps from running.
	delete(parent.Map("metadata", "annotations"), object.AnnotationPaused)
	delete(parent.Map("metadata"), "deletionTimestamp")
	session, _, err := simulate.NewStore(catalog, parent.Namespace(), nil).Session(w.rule, actions, parent)
	if err != nil {
		// The server has accepted it: the schema is newer than ours, or lets an old value stay.
		return nil, "the rule's steps were not checked, as the object does not fit the schema that kindred has"
	}
	result := session.FinalPass(ctx, w.now)
	if ctx.Err() != nil {
		return nil, "the rule's steps were not all checked, as they take too long"
	}
	certain := selfContained(w.rule)
	for _, notice := range result.Notices {
		if notice.Severity == engine.Failure && notice.Reason != action.ReasonUnhealthy &&
			slices.ContainsFunc(certain, func(step *rule.Step) bool { return step.Node.Pos == notice.Pos }) {
			messages = append(messages, "step "+w.redactor.Scrub(notice.Message))
		}
	}
	return messages, ""
}

// selfContained returns the steps that depend on no lookup. The others may well
// fail only because the objects that they look for are not at hand.
func selfContained(r *rule.Rule) (steps []*rule.Step) {
	var unsure []string
	for _, step := range r.Steps {
		depends := slices.ContainsFunc(step.Slots, func(slot rule.Slot) bool {
			reads := slot.Template.Reads()
			return slices.ContainsFunc(unsure, func(id string) bool { return reads[id] != nil || reads[rule.VarSteps].At(id) != nil })
		})
		if !depends {
			steps = append(steps, step)
		}
		if depends || len(step.Needs.Lookups) > 0 {
			unsure = append(unsure, step.ID)
		}
	}
	return steps
}
