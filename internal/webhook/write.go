package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const (
	maxMessage = 1000
	withheld   = "(the details are withheld, as they may quote a Secret)"
)

// write is a create or an update of a parent, as one rule sees it.
type write struct {
	rule *rule.Rule
	// old is nil on create.
	parent, old object.Object
	now         time.Time
	vars        expr.Vars
	redactor    object.Redactor
}

func newWrite(ctx context.Context, r *rule.Rule, parent, old object.Object, now time.Time) *write {
	w := &write{rule: r, parent: parent, old: old, now: now}
	var oldSelf expr.Value = types.OptionalNone
	if old != nil {
		oldSelf = types.OptionalOf(expr.Data(map[string]any(old), rule.VarOldSelf))
	}
	w.vars = expr.NewBudget(ctx, expr.Limits{}).Over(expr.Bindings{
		rule.VarSelf: expr.Data(map[string]any(parent), rule.VarSelf), rule.VarOldSelf: oldSelf,
		rule.VarParams: expr.Data(r.Params, rule.VarParams), rule.VarNow: expr.Time(now),
	})
	w.redactor.Learn(parent)
	w.redactor.Learn(old)
	return w
}

// concernsRule reports whether admission has a say. A `when` that fails is no way around it.
func (w *write) concernsRule() bool {
	if w.rule.Admission == nil || !w.rule.Watch.Selects(w.parent) || w.isHousekeeping() {
		return false
	}
	if w.rule.Watch.When == nil {
		return true
	}
	matches, err := w.rule.Watch.When.Bool(w.vars)
	return matches || err != nil
}

// isHousekeeping is true of what matchCondition leaves out, and of pausing.
func (w *write) isHousekeeping() bool {
	if w.old == nil {
		return false
	}
	left := w.parent.Strings("metadata", "finalizers")
	if w.old.Get("metadata", "deletionTimestamp") != nil &&
		slices.ContainsFunc(w.old.Strings("metadata", "finalizers"), func(name string) bool { return !slices.Contains(left, name) }) {
		return true
	}
	return object.Equal(authored(w.old), authored(w.parent))
}

// authored returns the part of a parent that admission judges.
func authored(parent object.Object) map[string]any {
	labels, annotations := map[string]any{}, map[string]any{}
	maps.Copy(labels, parent.Map("metadata", "labels"))
	maps.Copy(annotations, parent.Map("metadata", "annotations"))
	delete(annotations, object.AnnotationPaused)
	part := maps.Clone(parent)
	delete(part, "status")
	part["metadata"] = map[string]any{"labels": labels, "annotations": annotations}
	return part
}

// failedChecks returns the message of each check that does not hold.
func (w *write) failedChecks() (messages []string) {
	for _, check := range w.rule.Admission.Checks {
		switch holds, err := check.Test.Bool(w.vars); {
		case expr.IsOverBudget(err):
			// The other checks would all say the same.
			return append(messages, w.explain(err))
		case err != nil:
			messages = append(messages, w.explain(err))
		case !holds:
			messages = append(messages, w.messageOf(check))
		}
	}
	return messages
}

func (w *write) messageOf(check rule.Check) string {
	plain := fmt.Sprintf("the check at %s does not hold", check.Test.Pos())
	if expressions := check.Test.Expressions(); len(expressions) > 0 {
		plain += ": " + expressions[0].Text
	}
	// A value that has been cut or re-encoded is one that the redactor would not know.
	if reads := check.Message.Reads(); w.isSecret() && (reads[rule.VarSelf].At("data") != nil || reads[rule.VarOldSelf].At("data") != nil) {
		return plain + " " + withheld
	}
	text, _, err := check.Message.Text(w.vars)
	if err != nil || text == "" {
		return plain
	}
	return shorten(w.redactor.Scrub(text))
}

func (w *write) isSecret() bool { return object.IsSecret(w.parent.ID().GroupKind) }

// explain words an evaluation's error.
func (w *write) explain(err error) string {
	text := err.Error()
	if expr.IsOverBudget(err) {
		return text
	}
	if _, isMissing := errors.AsType[*expr.MissingError](err); isMissing {
		text += "; if it is optional, the rule must read it with .?"
	} else if evaluation, ok := errors.AsType[*expr.Error](err); ok && w.isSecret() {
		return fmt.Sprintf("%s: the expression failed %s", evaluation.Where(), withheld)
	} else if w.isSecret() {
		return fmt.Sprintf("%s: the expression failed %s", rule.ProblemOf(err, w.rule.Node.Pos).Pos, withheld)
	}
	return shorten(w.redactor.Scrub(text))
}

func shorten(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return fmt.Sprintf("%.*s ...", maxMessage, text)
}
