package lint

import (
	"fmt"

	"github.com/google/cel-go/common/ast"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// walker works out the type of one expression.
//
// CEL's own checker cannot do this. It takes an object for a message, which has
// no size and no keys to loop over, and it refuses branches of two types: both
// work at run time, so correct rules would get errors.
type walker struct {
	*checker
	x    *expr.Expression
	info *ast.SourceInfo
	// narrowed is set once type() has been called. What follows may then run for
	// only some types.
	narrowed bool
}

func (c *checker) expression(x *expr.Expression, vars scope) typ {
	tree, _ := x.Parse()
	if tree == nil {
		return dyn()
	}
	w := walker{checker: c, x: x, info: tree.NativeRep().SourceInfo()}
	t := w.infer(tree.NativeRep().Expr(), vars)
	if w.narrowed {
		return dyn()
	}
	return t
}

// offset returns the index in the expression's text of e: of a name's start, or of an operator.
func (w *walker) offset(e ast.Expr) int {
	span, _ := w.info.GetOffsetRange(e.ID())
	runes := int(span.Start)
	for i := range w.x.Text {
		runes--
		if runes < 0 {
			return i
		}
	}
	return len(w.x.Text)
}

func (w *walker) pos(e ast.Expr) source.Pos { return w.at(w.x.Pos(w.offset(e))) }

// start returns the place of the first name in a chain such as a.b[0].f().
func (w *walker) start(e ast.Expr) source.Pos {
	if operand, _, _ := splitAccess(e); operand != nil {
		return w.start(operand)
	}
	if e.Kind() == ast.CallKind && e.AsCall().IsMemberFunction() {
		return w.start(e.AsCall().Target())
	}
	return w.pos(e)
}

// mismatchf reports an operation on the wrong type.
func (w *walker) mismatchf(pos source.Pos, suggestion, format string, args ...any) {
	if !w.narrowed {
		w.report(Finding{Severity: Error, Pos: pos, Message: fmt.Sprintf(format, args...), Suggestion: suggestion})
	}
}

func (w *walker) infer(e ast.Expr, vars scope) typ {
	if operand, _, _ := splitAccess(e); operand != nil {
		return w.access(e, vars).named().writtenAt(w.start(e))
	}
	switch e.Kind() {
	case ast.LiteralKind:
		if t := fromLiteral(e.AsLiteral().Value(), w.pos(e)); !t.isEmpty() || e.AsLiteral().Type().TypeName() == "null_type" {
			return t
		}
		return plain(kind(e.AsLiteral().Type().TypeName()))
	case ast.IdentKind:
		if t, ok := vars.find(e.AsIdent()); ok {
			return t.named().writtenAt(w.pos(e))
		}
	case ast.CallKind:
		return w.call(e, vars)
	case ast.ListKind:
		var items []typ
		for i, item := range e.AsList().Elements() {
			t := w.infer(item, vars)
			items = append(items, t.wrapped(t.optional && !e.AsList().IsOptional(int32(i))))
		}
		return of(form{kind: kindList, element: union(items...), pos: w.pos(e)})
	case ast.MapKind:
		return w.mapLiteral(e, vars)
	case ast.ComprehensionKind:
		return w.comprehension(e.AsComprehension(), vars)
	default:
	}
	return dyn()
}

func (w *walker) mapLiteral(e ast.Expr, vars scope) typ {
	record := form{kind: kindMap, pos: w.pos(e)}
	for _, item := range e.AsMap().Entries() {
		entry := item.AsMapEntry()
		key, value := w.infer(entry.Key(), vars), w.infer(entry.Value(), vars)
		value.optional = value.optional && !entry.IsOptional()
		if name, ok := literalText(entry.Key()); ok {
			record.fields = append(record.fields, field{name: name, pos: w.pos(entry.Key()), typ: value})
			continue
		}
		record.element = union(record.element, value)
		record.anyKeys = record.anyKeys || len(key.members) != 1 || !key.has(kindString)
	}
	return of(record)
}

// comprehension follows one round of a loop, which is enough for CEL's macros:
// each only adds to its accumulator.
func (w *walker) comprehension(c ast.ComprehensionExpr, vars scope) typ {
	over, initial := w.infer(c.IterRange(), vars), w.infer(c.AccuInit(), vars)
	after := vars.with(c.AccuVar(), initial)
	// cel.bind and optMap never loop.
	if stop := c.LoopCondition(); stop.Kind() == ast.LiteralKind && stop.AsLiteral().Value() == false {
		return w.infer(c.Result(), after)
	}
	var first, second []typ
	for _, m := range over.members {
		switch {
		case m.kind == kindMap && m.hasNoStructure():
			first = append(first, typ{})
		case m.kind == kindList && c.HasIterVar2():
			first, second = append(first, plain(kindInt)), append(second, m.elements())
		case m.kind == kindList:
			first = append(first, m.elements())
		case m.kind == kindMap || m.kind == kindDyn:
			first, second = append(first, m.keys()), append(second, m.values())
		}
	}
	if len(first) == 0 && !over.isEmpty() {
		w.mismatchf(w.start(c.IterRange()), "to count from 0, use lists.range(n); to cut a string, .split(',')", "only a list or map can be looped over, and this is %s", over)
	}
	inside := after.with(c.IterVar(), union(first...))
	inside.own[c.IterVar2()] = union(second...)
	after.own[c.AccuVar()] = w.infer(c.LoopStep(), inside)
	return w.infer(c.Result(), after).writtenAt(w.start(c.IterRange()))
}

func literalText(e ast.Expr) (string, bool) {
	if e == nil || e.Kind() != ast.LiteralKind {
		return "", false
	}
	text, ok := e.AsLiteral().Value().(string)
	return text, ok
}
