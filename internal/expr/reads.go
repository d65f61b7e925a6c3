package expr

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

const (
	// shapeOnly ends a path of which only the presence matters. Reading a key
	// that nobody uses keeps the field itself, and nothing that is in it.
	shapeOnly = ""
	// maxAliases keeps nested conditionals from multiplying paths without end.
	maxAliases = 16
)

// alias is a part of a variable that an expression's value may be.
type alias struct {
	path   []string // starts with the variable; lists are transparent, as in a Projection
	isList bool     // known for certain
}

// tracer finds what an expression reads. trace returns the aliases of a node's
// value, and its caller must pass them on or record how much of them it needs.
type tracer struct {
	variables map[int64]string
	uses      map[int64]*Definition
	names     *names
	reads     [][]string
}

type aliasScope map[string][]alias

// findReads returns the paths that e reads, and how many at their end are what its value may be.
func findReads(e ast.Expr, resolved *resolver) (reads [][]string, given int) {
	t := tracer{variables: resolved.variables, uses: resolved.uses, names: resolved.env.names}
	result := t.trace(e, nil)
	t.read(result)
	return t.reads, len(result)
}

func (t *tracer) read(aliases []alias) {
	for _, a := range aliases {
		t.reads = append(t.reads, a.path)
	}
}

func (t *tracer) touch(aliases []alias) { t.read(below(aliases, shapeOnly)) }

func below(aliases []alias, keys ...string) []alias {
	out := make([]alias, len(aliases))
	for i, a := range aliases {
		out[i] = alias{path: slices.Concat(a.path, keys)}
	}
	return out
}

func allLists(aliases []alias) bool {
	return !slices.ContainsFunc(aliases, func(a alias) bool { return !a.isList })
}

func (t *tracer) trace(e ast.Expr, s aliasScope) []alias {
	if isAccess(e) {
		return t.access(e, s)
	}
	switch e.Kind() {
	case ast.IdentKind:
		if name, ok := t.variables[e.ID()]; ok {
			isList, _ := t.names.find(name)
			return []alias{{path: []string{name}, isList: isList}}
		}
		return s[e.AsIdent()]
	case ast.CallKind:
		if d := t.uses[e.ID()]; d != nil {
			return t.use(d, useArguments(e), s)
		}
		return t.call(e.AsCall(), s)
	case ast.ComprehensionKind:
		return t.comprehension(e.AsComprehension(), s)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			t.read(t.trace(item, s))
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			t.read(t.trace(entry.AsMapEntry().Key(), s))
			t.read(t.trace(entry.AsMapEntry().Value(), s))
		}
	}
	return nil
}

func (t *tracer) access(e ast.Expr, s aliasScope) []alias {
	operand, key, _ := splitAccess(e)
	holder := t.trace(operand, s)
	t.read(t.trace(key, s))
	switch key := literal(key).(type) {
	case types.String:
		if isTest(e) {
			t.touch(below(holder, string(key)))
			return nil
		}
		return below(holder, string(key))
	case types.Int:
		return below(holder)
	}
	if allLists(holder) {
		return below(holder)
	}
	t.read(holder)
	return nil
}

func (t *tracer) call(call ast.CallExpr, s aliasScope) []alias {
	nodes := operands(call)
	args := make([][]alias, len(nodes))
	for i, node := range nodes {
		args[i] = t.trace(node, s)
	}
	switch call.FunctionName() {
	case "dyn", "value", "optional.of":
		return args[0]
	case "or", "orValue":
		return t.either(args[0], args[1])
	case operators.Conditional:
		t.read(args[0])
		return t.either(args[1], args[2])
	case "hasValue":
		t.touch(args[0])
		return nil
	case "first", "last":
		return below(args[0])
	case "size":
		if allLists(args[0]) {
			t.touch(args[0])
			return nil
		}
	case operators.In:
		if key, ok := literal(nodes[0]).(types.String); ok {
			t.touch(below(args[1], string(key)))
			return nil
		}
	}
	for _, arg := range args {
		t.read(arg)
	}
	return nil
}

func (t *tracer) either(a, b []alias) []alias {
	both := slices.Concat(a, b)
	if len(both) > maxAliases {
		t.read(both)
		return nil
	}
	return both
}

func (t *tracer) comprehension(c ast.ComprehensionExpr, s aliasScope) []alias {
	after := aliasScope{}
	maps.Copy(after, s)
	after[c.AccuVar()] = t.trace(c.AccuInit(), s)
	over := t.trace(c.IterRange(), s)
	if !allLists(over) { // Looping over a map reads every key.
		t.read(over)
		over = nil
	}
	t.touch(over)
	if literal(c.LoopCondition()) == types.False { // cel.bind and optMap never loop.
		return t.trace(c.Result(), after)
	}
	inside := maps.Clone(after)
	inside[c.IterVar()] = below(over)
	if c.HasIterVar2() {
		inside[c.IterVar()] = nil
		inside[c.IterVar2()] = below(over)
	}
	if test := filterTest(c); test != nil {
		t.read(t.trace(test, inside))
		return over
	}
	t.read(t.trace(c.LoopCondition(), inside))
	t.read(t.trace(c.LoopStep(), inside))
	return t.trace(c.Result(), after)
}

// filterTest returns the test of a filter(), whose step is `test ? result + [item] : result`, or nil.
func filterTest(c ast.ComprehensionExpr) ast.Expr {
	step := c.LoopStep().AsCall()
	if c.HasIterVar2() || step.FunctionName() != operators.Conditional || c.Result().AsIdent() != c.AccuVar() {
		return nil
	}
	add := step.Args()[1].AsCall()
	if add.FunctionName() != operators.Add {
		return nil
	}
	if added := add.Args()[1].AsList().Elements(); len(added) != 1 || added[0].AsIdent() != c.IterVar() {
		return nil
	}
	return step.Args()[0]
}
