package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// splitAccess takes .f, .?f, [k], [?k] or has() apart. For anything else operand is nil.
func splitAccess(e ast.Expr) (operand, key ast.Expr, optional bool) {
	if e.Kind() == ast.SelectKind {
		s := e.AsSelect()
		return s.Operand(), ast.NewExprFactory().NewLiteral(0, types.String(s.FieldName())), s.IsTestOnly()
	}
	if e.Kind() == ast.CallKind {
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			return call.Args()[0], call.Args()[1], call.FunctionName() != operators.Index
		}
	}
	return nil, nil, false
}

// pathOf returns e as a path such as self.spec.ports[...], or "" if it is none.
func pathOf(e ast.Expr) string {
	if e.Kind() == ast.IdentKind {
		return e.AsIdent()
	}
	operand, key, _ := splitAccess(e)
	if operand == nil {
		return ""
	}
	prefix := pathOf(operand)
	if name, ok := literalText(key); ok && prefix != "" {
		return join(prefix, name)
	} else if prefix != "" {
		return prefix + "[...]"
	}
	return ""
}

func join(path, key string) string {
	switch {
	case !expr.IsIdentifier(key):
		return fmt.Sprintf("%s[%q]", path, key)
	case path == "":
		return key
	}
	return path + "." + key
}

// subject names the value of e, which has type t, in a message.
func subject(e ast.Expr, t typ) string {
	if path := pathOf(e); path != "" {
		return "`" + path + "`"
	}
	if len(t.members) > 0 && t.members[0].schema != nil && t.members[0].schema.Name != "" {
		return "this " + t.members[0].schema.Name
	}
	return "this value"
}

// keyPos returns the place of the name that the access e reads.
func (w *walker) keyPos(e ast.Expr, name string) source.Pos {
	operand, _, _ := splitAccess(e)
	// has() stands at its own bracket, before its operand.
	from := min(max(w.offset(e), w.offset(operand)+1), len(w.x.Text))
	for at := from; at < len(w.x.Text); at++ {
		if strings.IndexByte(`.?'"`, w.x.Text[at]) < 0 {
			continue
		}
		if rest, ok := strings.CutPrefix(w.x.Text[at+1:], name); ok && (rest == "" || !expr.IsIdentifier("_"+rest[:1])) && (at > from || from == w.offset(e)) {
			return w.at(w.x.Pos(at + 1))
		}
	}
	return w.pos(e)
}

func (w *walker) access(e ast.Expr, vars scope) typ {
	operand, key, optional := splitAccess(e)
	holder := w.infer(operand, vars)
	optional = optional || holder.optional
	var t typ
	if name, ok := literalText(key); ok {
		t = w.field(e, holder, name, optional)
	} else {
		t = w.index(e, holder, w.infer(key, vars))
	}
	if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
		return plain(kindBool)
	}
	return t.wrapped(t.optional || optional)
}

func (w *walker) field(e ast.Expr, holder typ, name string, optional bool) typ {
	var found []typ
	for _, m := range holder.members {
		if m.kind != kindMap && m.kind != kindDyn {
			continue
		}
		if t, ok := m.field(name); ok {
			found = append(found, t.withCertainty(holder.certaintyOf(m)))
		}
		if m.isState && name == "ready" && w.inWhen {
			w.report(Finding{Severity: Warning, Pos: w.keyPos(e, name),
				Message:    "this `when` reads `ready`: whenever that turns false, the step is skipped and what it made is removed",
				Suggestion: "use `waitFor`, which leaves it in place"})
		}
	}
	if len(found) > 0 || holder.isEmpty() {
		return union(found...)
	}
	operand, _, _ := splitAccess(e)
	switch what := subject(operand, holder); {
	case holder.has(kindMap):
		w.missingField(e, what, holder, name, optional)
	case holder.has(kindList):
		w.mismatchf(w.keyPos(e, name), fmt.Sprintf("pick an item with [0], or read them all with .map(x, %s)", join("x", name)), "%s is a list, which has no field `%s`", what, name)
	default:
		w.mismatchf(w.keyPos(e, name), scalarAdvice(operand, name), "%s is %s, which has no field `%s`", what, holder.wrapped(false), name)
	}
	return dyn()
}

// scalarAdvice is for a field that is read of a scalar, which is how a label's dotted key parses.
func scalarAdvice(operand ast.Expr, name string) string {
	if holder, key, _ := splitAccess(operand); holder != nil {
		first, _ := literalText(key)
		if path := pathOf(holder); slices.ContainsFunc([]string{".labels", ".annotations", ".data"}, func(end string) bool { return strings.HasSuffix(path, end) }) {
			return fmt.Sprintf("write a key with dots in brackets, as in %s['%s.%s']", path, first, name)
		}
	}
	return "take out `" + name + "`"
}

func (w *walker) missingField(e ast.Expr, what string, holder typ, name string, optional bool) {
	var names []string
	var declared *schema.Type
	var settable, isFixed, isState bool
	for _, m := range holder.members {
		if w.searched < maxSearched {
			names = append(names, m.fieldNames()...)
		}
		declared = cmp.Or(declared, m.schema)
		settable, isFixed, isState = settable || m.settable, isFixed || m.isFixed, isState || m.isState
	}
	w.searched += len(names)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	f := Finding{Severity: Error, Pos: w.keyPos(e, name), Message: fmt.Sprintf("%s has no field `%s`", what, name), Suggestion: w.fieldAdvice(name, names, declared)}
	isSlip := didYouMean(name, names) != ""
	operand, _, _ := splitAccess(e)
	switch path := pathOf(e); {
	case isState && name == "items":
		f.Suggestion = "only a step with `forEach` has items"
	case declared != nil && w.within == nil && w.rule.Step(pathOf(operand)) != nil && slices.Contains(rule.StepFields(), name) && name != "items":
		f.Suggestion = "did you mean `" + rule.VarSteps + "." + path + "`?"
	// A library serves parents of several kinds, so that it may ask for a field that this one never has.
	case w.within != nil && (w.tested[path] || optional && !isSlip):
		w.tested[path] = path != ""
		return
	case w.within != nil && optional:
		f.Severity, w.tested[path] = Warning, path != ""
	case declared != nil || isFixed:
	case settable && !isSlip:
		return
	case settable:
		f.Severity = Warning
	// A map of the rule's own may be tested for a key that it does not have yet.
	case w.tested[path]:
		return
	case optional && !isSlip:
		f.Severity, w.tested[path] = Warning, path != ""
	}
	w.report(f)
}

// fieldAdvice looks for a typo, then for the same name further down, as when a
// key is indented too little.
func (c *checker) fieldAdvice(name string, names []string, declared *schema.Type) string {
	if c.searched >= maxSearched {
		return ""
	}
	c.searched += searchBelowCost
	if path := findBelow(declared, name); path != "" && !slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) }) {
		return cmp.Or(didYouMean(name, names), "did you mean `"+path+"`?")
	}
	return cmp.Or(oneOf(name, names, "it has"), "it has no fields at all")
}

// findBelow returns the shortest path to a field of that name below s, or "".
func findBelow(s *schema.Type, name string) string {
	type place struct {
		path string
		typ  *schema.Type
	}
	level := []place{{"", s}}
	for range 4 {
		var next []place
		for _, p := range level {
			if p.typ != nil && p.typ.Shape == schema.List {
				p = place{p.path + "[]", p.typ.Element}
			}
			for _, key := range p.typ.FieldNames() {
				if key == name {
					return join(p.path, key)
				}
				next = append(next, place{join(p.path, key), p.typ.Fields[key]})
			}
		}
		level = next
	}
	return ""
}

func (w *walker) index(e ast.Expr, holder, key typ) typ {
	var found []typ
	for _, m := range holder.members {
		byNumber := key.mayBe(kindInt) || key.has(kindUint) || key.has(kindDouble)
		if m.kind == kindDyn || m.kind == kindList && byNumber || m.kind == kindMap && (m.anyKeys || m.hasNoStructure() || key.mayBe(kindString)) {
			found = append(found, m.values().withCertainty(holder.certaintyOf(m)))
		}
	}
	if len(found) > 0 || holder.isEmpty() {
		return union(found...)
	}
	operand, _, _ := splitAccess(e)
	suggestion := "only a list or map has items"
	if holder.has(kindList) {
		suggestion = "find an item with .filter(x, ...)[0]"
	} else if holder.has(kindMap) {
		suggestion = "its keys are strings"
	}
	w.mismatchf(w.pos(e), suggestion, "%s is %s, which cannot be indexed by %s", subject(operand, holder), holder.wrapped(false), key)
	return dyn()
}
