package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"

	"yamtam.io/kindred/internal/source"
)

// resolver checks the names in a parsed expression, and replaces each of the
// rule's variables with anyVariable.
type resolver struct {
	env      *Env
	problems *source.Problems
	report   func(id int64, message string)

	variables   map[int64]string      // the names replaced, by node
	uses        map[int64]*Definition // the calls of libraries, by node
	lastID      int64
	calls       []string
	uncheckable bool // CEL's checker would only repeat a problem
}

// walk visits e, in which the names in bound belong to comprehensions.
func (r *resolver) walk(e ast.Expr, bound []string) {
	if r.problems.IsFull() {
		return
	}
	switch e.Kind() {
	case ast.IdentKind:
		r.identifier(e, bound)
	case ast.SelectKind:
		name := dottedName(e)
		root, _, _ := strings.Cut(name, ".")
		if slices.Contains(bound, root) || r.env.names.has(root) || !isTypeName(name) {
			r.walk(e.AsSelect().Operand(), bound)
		}
	case ast.CallKind:
		r.call(e, bound)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			r.walk(item, bound)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			r.walk(entry.AsMapEntry().Key(), bound)
			r.walk(entry.AsMapEntry().Value(), bound)
		}
	case ast.ComprehensionKind:
		c := e.AsComprehension()
		r.walk(c.IterRange(), bound)
		r.walk(c.AccuInit(), bound)
		inner := append(slices.Clip(bound), c.AccuVar(), c.IterVar(), c.IterVar2())
		r.walk(c.LoopCondition(), inner)
		r.walk(c.LoopStep(), inner)
		r.walk(c.Result(), inner[:len(bound)+1])
	case ast.StructKind:
		r.report(e.ID(), "messages cannot be built here; write a map, such as {'key': value}")
		r.uncheckable = true
	}
}

func (r *resolver) identifier(e ast.Expr, bound []string) {
	if slices.Contains(bound, e.AsIdent()) {
		return
	}
	name := strings.TrimPrefix(e.AsIdent(), ".")
	if !r.env.names.has(name) {
		if isTypeName(name) {
			return
		}
		r.report(e.ID(), r.unknownVariable(name, bound))
	}
	r.variables[e.ID()] = name
	e.SetKindCase(ast.NewExprFactory().NewIdent(e.ID(), anyVariable))
}

func (r *resolver) unknownVariable(name string, bound []string) string {
	if library := r.env.libraries[name]; library != nil {
		example := name + ".name(self)"
		if len(library.definitions) > 0 {
			example = library.definitions[0].signature()
		}
		return fmt.Sprintf("`%s` is a library; call one of its templates, as in %s", name, example)
	}
	if r.env.hint != nil {
		if message := r.env.hint(name); message != "" {
			return message
		}
	}
	advice := source.Suggest(name, callableNames(slices.Concat(r.env.names.sorted(), bound)))
	if advice == "" && looksLikeShell(name) {
		advice = shellAdvice
	}
	return fmt.Sprintf("unknown variable `%s`%s", name, advice)
}

func (r *resolver) call(e ast.Expr, bound []string) {
	if r.use(e, bound) {
		return
	}
	call := e.AsCall()
	name := qualifiedFunction(call)
	if !Base().HasFunction(name) {
		qualified := name
		name = call.FunctionName()
		known := Base().HasFunction(name)
		if !known {
			r.report(e.ID(), unknownFunction(name, qualified))
			r.uncheckable = true
		}
		// The target of a misspelt lists.range is no unknown variable.
		if call.IsMemberFunction() && (known || !isNamespace(dottedName(call.Target()))) {
			r.walk(call.Target(), bound)
		}
	}
	if isRandom(name) && !r.env.random {
		r.report(e.ID(), name+" "+randomLimit)
	}
	r.noteCall(name)
	for _, arg := range call.Args() {
		r.walk(arg, bound)
	}
}

const randomLimit = "is allowed only in a `createOnly` step, and never in a name or namespace"

func (r *resolver) noteCall(function string) {
	if !slices.Contains(r.calls, function) {
		r.calls = append(r.calls, function)
	}
}

func unknownFunction(name, qualified string) string {
	if slices.Contains(language().functions, name) {
		return fmt.Sprintf("`%s` is called with the wrong arguments", name)
	}
	if namespace, _, _ := strings.Cut(qualified, "."); isNamespace(namespace) {
		name = qualified
	}
	return fmt.Sprintf("unknown function `%s`%s", name, source.Suggest(name, callableNames(language().functions)))
}

// callableNames leaves out the names that only operators and macros use.
func callableNames(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !IsIdentifier(strings.ReplaceAll(name, ".", ""))
	})
}

func isNamespace(name string) bool {
	return slices.ContainsFunc(language().functions, func(f string) bool { return strings.HasPrefix(f, name+".") })
}

func isTypeName(name string) bool {
	_, ok := Base().CELTypeProvider().FindIdent(name)
	return ok
}

// qualifiedFunction returns the name that call has if its target is a namespace.
func qualifiedFunction(call ast.CallExpr) string {
	if !call.IsMemberFunction() {
		return strings.TrimPrefix(call.FunctionName(), ".")
	}
	return dottedName(call.Target()) + "." + call.FunctionName()
}

// dottedName returns e as a.b.c, or "" if it is not of that form.
func dottedName(e ast.Expr) string {
	if e.Kind() == ast.IdentKind {
		return strings.TrimPrefix(e.AsIdent(), ".")
	}
	if e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() {
		if prefix := dottedName(e.AsSelect().Operand()); prefix != "" {
			return prefix + "." + e.AsSelect().FieldName()
		}
	}
	return ""
}
