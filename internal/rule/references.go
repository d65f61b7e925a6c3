package rule

import (
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// StepFields returns the fields of steps.<id>.
func StepFields() []string {
	return []string{"ready", "failed", "skipped", "found", "message", "items"}
}

// explainUnknown says why a variable is not in scope, if it exists elsewhere in the rule.
func (c *compiler) explainUnknown(name string) string {
	isID := func(n *source.Node) bool { return n.Get("id").Text() == name }
	ordinary := slices.ContainsFunc(c.spec.Get("steps").Elements(), isID)
	final := slices.ContainsFunc(c.spec.Get("finalizer").Get("steps").Elements(), isID)
	inFinal := c.current != nil && c.current.Final
	switch {
	case name == VarOutcome:
		return "`outcome` is known only in status, conditions and wakeAt"
	case !ordinary && !final:
		return ""
	case c.current != nil && c.current.ID == name:
		return fmt.Sprintf("a step can read its own id, `%s`, only in readyWhen and failedWhen", name)
	case ordinary && inFinal:
		return fmt.Sprintf("step `%s` no longer runs once the parent is being deleted: finalizer steps see self, params, each other and remembered results", name)
	case final && !inFinal:
		return fmt.Sprintf("`%s` is a finalizer step, which only later finalizer steps can read", name)
	case c.current == nil:
		return fmt.Sprintf("step `%s` cannot be read here", name)
	}
	return fmt.Sprintf("step `%s` comes later: move it above this one", name)
}

// checkStepReferences refuses steps.<id> for a step that is not in scope, and
// fields that steps.<id> and outcome do not have.
func (c *compiler) checkStepReferences(slots []Slot) {
	for _, slot := range slots {
		reads := slot.Template.Reads()
		for _, id := range reads[VarSteps].Keys() {
			if c.problems.IsFull() {
				return
			}
			if !slices.Contains(c.visible, id) {
				message := c.explainUnknown(id)
				if message == "" || id == VarOutcome {
					message = fmt.Sprintf("there is no step `%s`%s", id, source.Suggest(id, c.visible))
				}
				if c.current != nil && c.current.ID == id {
					message = fmt.Sprintf("step `%s` cannot read its own state", id)
				}
				c.problems.Addf(locate(slot.Template, VarSteps, id), "%s", message)
				continue
			}
			c.checkFields(slot.Template, reads[VarSteps].At(id), StepFields(), VarSteps+"."+id)
		}
		c.checkFields(slot.Template, reads[VarOutcome], []string{"ready", "failed", "message"}, VarOutcome)
	}
}

func (c *compiler) checkFields(t *expr.Template, reads *object.Projection, fields []string, of string) {
	for _, field := range reads.Keys() {
		if !slices.Contains(fields, field) && !c.problems.IsFull() {
			hint := source.Suggest(field, fields)
			if hint == "" {
				hint = "; it has " + strings.Join(fields, ", ")
			}
			c.problems.Addf(locate(t, of, field), "`%s` has no `%s`%s", of, field, hint)
		}
	}
}

// locate finds where a template reads field of prefix.
func locate(t *expr.Template, prefix, field string) source.Pos {
	for _, separator := range []string{".", ".?", "['", `["`} {
		for _, e := range t.Expressions() {
			if i := strings.Index(e.Text, prefix+separator+field); i >= 0 {
				return e.Pos(i + len(prefix) + len(separator))
			}
		}
	}
	return t.Pos()
}
