package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const keyConditions = "conditions"

// statusWriter writes the parent's status when it differs from what the rule says.
type statusWriter struct {
	rule   *rule.Rule
	client action.Client
	carry  *Carry
	report *reporter
	parent *liveParent
	vars   *variables
	// dropped is Input.DroppedConditions.
	dropped map[string]time.Time
}

// statusBuilder works out the new status from the old. It writes nothing.
type statusBuilder struct {
	rule       *rule.Rule
	kind       object.Kind
	report     *reporter
	scope      expr.Vars
	generation int64
	// quiet is set when the same errors have been reported already.
	quiet bool
}

// write reports whether the status is now as the rule says.
func (w *statusWriter) write(ctx context.Context) bool {
	if !w.rule.WritesStatus() {
		return true
	}
	owned := w.parent.observed.Fields()
	leftOver := w.leftOverConditions(owned)
	isWritten := w.update(ctx, func(b *statusBuilder, status object.Object) {
		before := status.Maps(keyConditions)
		b.fill(status, w.rule.Status, owned, "status")
		b.setConditions(status, before, owned, leftOver)
	})
	if isWritten && len(leftOver) > 0 {
		w.carry.removedConditions = true
	}
	return isWritten
}

// update writes what change makes of the status, if that differs.
func (w *statusWriter) update(ctx context.Context, change func(*statusBuilder, object.Object)) bool {
	current := w.parent.latest.Map("status")
	build := func(generation int64, quiet bool) object.Object {
		b := &statusBuilder{rule: w.rule, kind: w.parent.Kind, report: w.report, scope: w.vars.afterSteps(), generation: generation, quiet: quiet}
		if w.carry.generation != nil {
			b.scope = expr.Bind(b.scope, rule.VarSelf, expr.Data(atGeneration(w.parent.Object, generation), rule.VarSelf))
		}
		status := object.Object{}
		maps.Copy(status, current.Clone())
		change(b, status)
		dropped := w.client.Schema(w.parent.Kind).FitStatus(status)
		if !quiet {
			w.warnDropped(dropped)
		}
		return status
	}
	generation, _ := w.parent.latest.Int("metadata", "generation")
	compared := generation
	if w.carry.generation != nil {
		compared = w.carry.generation.forStatus
	}
	desired := build(compared, false)
	w.report.Status = desired
	if w.isStored(desired, current) {
		return true
	}
	if w.carry.generation != nil {
		// The write itself makes a new generation.
		generation++
		desired = build(generation, true)
	}
	if err := w.parent.patch(ctx, object.Object{"status": object.MergePatch(current, desired)}, true); err != nil {
		w.report.recordError("status", w.rule.Status.Pos(), err, w.rule.StatusIsSecret)
		return false
	}
	if w.carry.generation != nil {
		w.carry.generation.forStatus = generation
	}
	stored := w.parent.latest.Map("status")
	w.report.WroteStatus = true
	w.report.Status = stored
	w.carry.sent, w.carry.stored = "", ""
	if !equal(desired, stored) {
		w.carry.sent, w.carry.stored = object.Digest(map[string]any(desired)), object.Digest(map[string]any(stored))
		w.warnDropped(droppedFields(desired, stored))
	}
	readsChange := !equal(current, stored) && w.rule.Reads(rule.VarSelf).At("status") != nil
	awaitsRetry := w.report.Retry && w.carry.wording.keepsChanging(w.report.Notices)
	w.report.Again = w.report.Again || (readsChange && !awaitsRetry)
	return true
}

func equal(a, b object.Object) bool {
	return len(a)+len(b) == 0 || object.Equal(map[string]any(a), map[string]any(b))
}

// isStored reports whether writing desired would change nothing.
func (w *statusWriter) isStored(desired, current object.Object) bool {
	return equal(desired, current) ||
		(w.carry.sent != "" && w.carry.sent == object.Digest(map[string]any(desired)) && w.carry.stored == object.Digest(map[string]any(current)))
}

// droppedFields returns the fields that the server has dropped, apart from the zero values that built-in kinds omit.
func droppedFields(desired, stored object.Object) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(desired)) {
		switch value := desired[key]; {
		case stored[key] != nil, value == "", value == false, value == int64(0):
		default:
			paths = append(paths, "status."+key)
		}
	}
	return paths
}

func (w *statusWriter) warnDropped(dropped []string) {
	if len(dropped) > 0 {
		w.report.notice(RuleWarning, "StatusFieldDropped", w.rule.Status.Pos(), w.parent.Kind.Kind+" has no place for "+strings.Join(dropped, ", ")+"; left out")
	}
}

// fill changes fields to what the map template t says. A field that the template
// does not name stays, unless this rule wrote it.
func (b *statusBuilder) fill(fields object.Object, t *expr.Template, owned object.FieldSet, path string) {
	keys, isLiteral := t.Keys()
	if t != nil && !isLiteral {
		value, known := b.evaluate(t, path)
		computed, isMap := value.(map[string]any)
		if known && value != nil && !isMap {
			b.recordError(path, t, &expr.Error{Pos: t.Pos(), Err: errNotMap})
		}
		if !known || (value != nil && !isMap) {
			return
		}
		maps.Copy(fields, computed)
		keys = slices.Collect(maps.Keys(computed))
	}
	for _, name := range owned.FieldNames() {
		if !slices.Contains(keys, name) && (name != keyConditions || path != "status") {
			below, _ := owned.Field(name)
			removeOwned(fields, name, below)
		}
	}
	if !isLiteral {
		return
	}
	for _, key := range keys {
		field := t.Field(key)
		if _, isMap := field.Keys(); isMap {
			inner := map[string]any{}
			maps.Copy(inner, fields.Map(key))
			below, _ := owned.Field(key)
			b.fill(inner, field, below, path+"."+key)
			fields[key] = inner
		} else if value, known := b.evaluate(field, path+"."+key); known && value != nil {
			fields[key] = value
		} else if known {
			delete(fields, key)
		}
	}
}

// removeOwned removes what this rule wrote at and below a field.
func removeOwned(fields object.Object, name string, owned object.FieldSet) {
	inner := fields.Map(name)
	names := owned.FieldNames()
	for _, key := range names {
		below, _ := owned.Field(key)
		removeOwned(inner, key, below)
	}
	if len(names) == 0 || len(inner) == 0 {
		delete(fields, name)
	}
}

// evaluate returns a copy of a field's value, nil if it is to be left out, and false if it is to keep what it had.
func (b *statusBuilder) evaluate(t *expr.Template, path string) (value any, known bool) {
	value, _, err := t.PartialJSON(b.scope)
	return object.CloneValue(value), b.isKnown(path, t, err)
}

func (b *statusBuilder) isKnown(path string, t *expr.Template, err error) bool {
	if err != nil && !isAbsent(err) && !isUnknown(err) {
		b.recordError(path, t, err)
	}
	return err == nil || isAbsent(err)
}

func (b *statusBuilder) recordError(path string, t *expr.Template, err error) {
	if !b.quiet {
		b.report.recordError(path, t.Pos(), err, b.rule.StatusIsSecret)
	}
}
