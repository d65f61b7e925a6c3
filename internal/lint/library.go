package lint

import (
	"github.com/google/cel-go/common/ast"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// maxExpanded bounds the nodes of library templates that are looked at for one rule.
const maxExpanded = 100_000

// use is a call of a library's template whose body is being checked.
type use struct {
	pos        source.Pos
	definition *expr.Definition
}

// definitionOf returns the template that a call names, unless a loop's variable hides its library.
func (w *walker) definitionOf(call ast.CallExpr, vars scope) *expr.Definition {
	if call.IsMemberFunction() {
		if _, isVariable := vars.find(pathOf(call.Target())); isVariable {
			return nil
		}
	}
	return w.x.Definition(call)
}

// use checks the body of a template with the arguments of one call, and returns the type of its result.
func (w *walker) use(e ast.Expr, d *expr.Definition, vars scope) typ {
	args := map[string]typ{}
	for i, node := range e.AsCall().Args() {
		args[d.Args[i]] = w.infer(node, vars)
	}
	w.expanded += d.Size
	if w.narrowed || w.expanded > maxExpanded {
		return dyn()
	}
	outer, tested := w.within, w.tested
	w.within = &use{pos: w.start(e), definition: d}
	w.tested = map[string]bool{}
	t := w.template(d.Body, scope{own: args})
	w.within, w.tested = outer, tested
	return t
}

// at returns a place as findings name it: one in a library's template goes with the use that led there.
func (c *checker) at(pos source.Pos) source.Pos {
	if c.within == nil {
		return pos
	}
	return c.within.pos.Within(c.within.definition.String(), pos)
}

func (c *checker) unusedImports() {
	for _, i := range c.rule.Imports {
		if !i.IsUsed {
			c.report(Finding{Severity: Warning, Pos: i.Pos, Message: "nothing uses the library `" + i.Library.Name + "`",
				Suggestion: "take it out, as each change of it makes a new revision of this rule"})
		}
	}
}
