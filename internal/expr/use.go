package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/source"
)

// maxUsePaths keeps templates that pass on one of several fields from multiplying paths without end.
const maxUsePaths = 1024

// Definition returns the library template that a call in the tree from Parse names, or nil.
func (x Expression) Definition(call ast.CallExpr) *Definition {
	name := qualifiedFunction(call)
	for _, d := range x.uses {
		if name == d.String() || (name == d.Name && x.isInLibrary && !Base().HasFunction(name)) {
			return d
		}
	}
	return nil
}

// use binds a call to the library template that it names, and reports whether the call was meant for a library.
// It leaves dyn([arguments]) in its place, which is what CEL's checker needs to know.
func (r *resolver) use(e ast.Expr, bound []string) bool {
	call := e.AsCall()
	library := r.libraryOf(call, bound)
	if library == nil {
		return r.misnamedLibrary(call, bound)
	}
	if r.env.onUse != nil {
		r.env.onUse(library)
	}
	for _, arg := range call.Args() {
		r.walk(arg, bound)
	}
	d := library.byName[call.FunctionName()]
	if objection := r.objectionTo(call, library, d); objection != "" {
		r.report(e.ID(), objection)
		d = nil
	}
	if d == nil || d.isBroken {
		r.uncheckable = true
		return true
	}
	for _, name := range d.calls {
		r.noteCall(name)
	}
	r.uses[e.ID()] = d
	r.lastID++
	factory := ast.NewExprFactory()
	e.SetKindCase(factory.NewCall(0, "dyn", factory.NewList(r.lastID, call.Args(), nil)))
	return true
}

func (r *resolver) libraryOf(call ast.CallExpr, bound []string) *Library {
	name := call.FunctionName()
	if !call.IsMemberFunction() {
		if own := r.env.defining; own != nil && own.library.byName[name] != nil && !Base().HasFunction(name) {
			return own.library
		}
		return nil
	}
	target := dottedName(call.Target())
	library := r.env.libraries[target]
	if library == nil || slices.Contains(bound, target) || (r.env.names.has(target) && library.byName[name] == nil) {
		return nil
	}
	return library
}

// objectionTo says what is wrong with a call of d, which is nil if the library has no such template.
func (r *resolver) objectionTo(call ast.CallExpr, library *Library, d *Definition) string {
	switch {
	case library.isMissing:
		return ""
	case d == nil:
		return unknownTemplate(library, call.FunctionName())
	case r.env.defining == nil && r.env.names.has(Identifier(library.Name)):
		return fmt.Sprintf("`%s` is both a library and a variable here; give one of them another name", Identifier(library.Name))
	case r.env.defining != nil:
		if objection := r.env.defining.require(d); objection != "" {
			return objection
		}
	}
	switch given := len(call.Args()); {
	case given != len(d.Args):
		return fmt.Sprintf("`%s` at %s takes %s, and is given %d; write %s", d, d.Pos, countArguments(len(d.Args)), given, d.signature())
	case !r.env.random && slices.ContainsFunc(d.calls, isRandom):
		return fmt.Sprintf("`%s` at %s calls %s, which %s", d, d.Pos, d.calls[slices.IndexFunc(d.calls, isRandom)], randomLimit)
	}
	return ""
}

func countArguments(n int) string {
	if n == 1 {
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", n)
}

func unknownTemplate(library *Library, name string) string {
	const mostListed = 12
	names := slices.Sorted(maps.Keys(library.byName))
	advice := source.Suggest(name, names)
	if advice == "" && len(names) > 0 && len(names) <= mostListed {
		advice = "; it has " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("the library `%s` has no template `%s`%s", library.Name, name, advice)
}

// misnamedLibrary reports a call such as sdt.labels(self) once, in place of an unknown variable and an unknown function.
func (r *resolver) misnamedLibrary(call ast.CallExpr, bound []string) bool {
	if !call.IsMemberFunction() || call.Target().Kind() != ast.IdentKind || Base().HasFunction(call.FunctionName()) {
		return false
	}
	name := call.Target().AsIdent()
	if r.env.names.has(name) || slices.Contains(bound, name) || isNamespace(name) {
		return false
	}
	var message string
	switch advice := source.Suggest(name, slices.Sorted(maps.Keys(r.env.libraries))); {
	case r.env.isImportable != nil && r.env.isImportable(name):
		message = fmt.Sprintf("the library `%s` is not imported; add it to `imports`", strings.ReplaceAll(name, "_", "-"))
	case advice != "":
		message = fmt.Sprintf("unknown library `%s`%s", name, advice)
	case r.env.defining != nil:
		message = fmt.Sprintf("`%s` is not an argument, and a template can use only the templates of its own library", name)
	default:
		return false
	}
	r.report(call.Target().ID(), message)
	r.uncheckable = true
	return true
}

// Importable tells which names are libraries that have not been imported, for messages.
func (e *Env) Importable(is func(identifier string) bool) *Env {
	next := *e
	next.isImportable = is
	return &next
}

// dashedLibrary finds a library that an expression calls by a name with dashes, which CEL takes for a subtraction.
func (e *Env) dashedLibrary(tree *ast.AST, text string) (offset int, library *Library) {
	for _, identifier := range slices.Sorted(maps.Keys(e.libraries)) {
		library := e.libraries[identifier]
		first, _, hasDash := strings.Cut(library.Name, "-")
		offset := strings.Index(text, library.Name+".")
		if !hasDash || offset < 0 || e.names.has(first) {
			continue
		}
		isFirst := func(n ast.NavigableExpr) bool { return n.Kind() == ast.IdentKind && n.AsIdent() == first }
		if len(ast.MatchDescendants(ast.NavigateAST(tree), isFirst)) > 0 {
			return offset, library
		}
	}
	return 0, nil
}

// useArguments returns the arguments of a call that resolver.use has bound.
func useArguments(e ast.Expr) []ast.Expr { return e.AsCall().Args()[0].AsList().Elements() }

// use moves what a template reads of its arguments onto what they are.
func (t *tracer) use(d *Definition, nodes []ast.Expr, s aliasScope) []alias {
	args := map[string][]alias{}
	for i, node := range nodes {
		args[d.Args[i]] = t.trace(node, s)
	}
	paths := 0
	for _, path := range d.reads {
		paths += len(args[path[0]])
	}
	if paths > maxUsePaths {
		for _, name := range d.Args {
			t.read(args[name])
		}
		return nil
	}
	for _, path := range d.reads {
		t.read(below(args[path[0]], path[1:]...))
	}
	for _, name := range d.lists {
		if !t.relyOnLists(args[name]) {
			t.read(args[name])
		}
	}
	var given []alias
	for _, gift := range d.gives {
		from := args[gift.path[0]]
		moved := below(from, gift.path[1:]...)
		for i := range moved {
			moved[i].isList = gift.isList && allLists(from)
		}
		given = t.either(given, moved)
	}
	return given
}

// use evaluates a template in a run of its own, so that it sees nothing of the caller's. The cost is the caller's.
func (p *planner) use(d *Definition, e ast.Expr, s *scope) operation {
	ops := p.planAll(useArguments(e), s)
	isWhole := e.ID() == p.tree.Expr().ID()
	return func(r *run) Value {
		if !r.addCost(1 + d.cost + len(ops)) {
			return types.WrapErr(errTooCostly)
		}
		args := &arguments{names: d.Args, ops: ops, values: make([]Value, len(ops)), caller: r}
		args.callee = newRun(args)
		args.callee.isUse = true
		args.callee.cost = r.cost
		args.callee.lastPattern = r.lastPattern
		var v Value
		var err error
		if isWhole && r.missing != nil {
			v, err = args.callee.partial(d.Body, r.missing)
		} else {
			v, err = args.callee.value(d.Body)
		}
		r.lastPattern = args.callee.lastPattern
		r.cost = args.callee.cost + args.callee.out.bytes/bytesPerUnit
		if err != nil {
			return explainUse(d, err)
		}
		return orNull(v)
	}
}

// arguments evaluates each when it is first read, so that one that is not needed reads nothing.
type arguments struct {
	names          []string
	ops            []operation
	values         []Value
	caller, callee *run
}

func (a *arguments) Resolve(name string) (Value, error) {
	i := slices.Index(a.names, name)
	if a.values[i] == nil {
		a.caller.cost = a.callee.cost
		a.values[i] = a.ops[i](a.caller)
		a.callee.cost = a.caller.cost
	}
	if failure(a.values[i]) != nil {
		return nil, &argumentError{value: a.values[i]}
	}
	return a.values[i], nil
}

// argumentError carries the failure of an argument out of the template, which is not at fault.
type argumentError struct{ value Value }

func (e *argumentError) Error() string { return failure(e.value).Error() }
func (e *argumentError) Unwrap() error { return failure(e.value) }

func explainUse(d *Definition, err error) Value {
	if argument, ok := errors.AsType[*argumentError](err); ok {
		return argument.value
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		err = &useError{definition: d, pos: inner.Pos, err: inner.Err}
	}
	return types.WrapErr(err)
}

// useError is a failure inside a library's template.
type useError struct {
	definition *Definition
	pos        source.Pos
	err        error
}

func (e *useError) where() string { return fmt.Sprintf("in %s at %s", e.definition, e.pos) }
func (e *useError) Error() string { return e.where() + ": " + e.err.Error() }
func (e *useError) Unwrap() error { return e.err }

// Where returns the place of the error, followed by those in library templates. It quotes no value.
func (e *Error) Where() string {
	where := e.Pos.String()
	for use, ok := errors.AsType[*useError](e.Err); ok; use, ok = errors.AsType[*useError](use.err) {
		where += ": " + use.where()
	}
	return where
}
