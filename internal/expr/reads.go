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
	isList bool     // known for certain, or assumed of a library template's argument
}

// tracer finds what an expression reads. trace returns the aliases of a node's
// value, and its caller must pass them on or record how much of them it needs.
type tracer struct {
	variables map[int64]string
	uses      map[int64]*Definition
	names     *names
	reading
	// isInLibrary makes every variable count as a list. Each use of the template makes up for those that are none.
	isInLibrary bool
}

// reading is what an expression needs of its variables.
type reading struct {
	// reads are the paths that are needed whole. Each starts with a variable.
	reads [][]string
	// gives is what the result may be, which is needed only as far as the result is.
	gives []alias
	// lists are the variables that would be needed whole if they were no lists.
	lists []string
}

type aliasScope map[string][]alias

func findReads(e ast.Expr, resolved *resolver) reading {
	t := tracer{variables: resolved.variables, uses: resolved.uses, names: resolved.env.names, isInLibrary: resolved.env.defining != nil}
	t.gives = t.trace(e, nil)
	return t.reading
}

// paths returns what is needed if the whole result is.
func (r reading) paths() [][]string {
	paths := slices.Clip(r.reads)
	for _, a := range r.gives {
		paths = append(paths, a.path)
	}
	return paths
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

// relyOnLists reports whether all are lists, and if so notes that the caller goes by that.
func (t *tracer) relyOnLists(aliases []alias) bool {
	if !allLists(aliases) {
		return false
	}
	for _, a := range aliases {
		if !slices.Contains(t.lists, a.path[0]) {
			t.lists = append(t.lists, a.path[0])
		}
	}
	return true
}

func (t *tracer) trace(e ast.Expr, s aliasScope) []alias {
	if isAccess(e) {
		return t.access(e, s)
	}
	switch e.Kind() {
	case ast.IdentKind:
		if name, ok := t.variables[e.ID()]; ok {
			isList, _ := t.names.find(name)
			return []alias{{path: []string{name}, isList: isList || t.isInLibrary}}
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
	if t.relyOnLists(holder) {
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
		if t.relyOnLists(args[0]) {
			t.touch(args[0])
			return nil
		}
	case operators.Add:
		if t.relyOnLists(slices.Concat(args...)) {
			return t.either(args[0], args[1])
		}
	case "reverse", "slice", "@sortByAssociatedKeys":
		if t.relyOnLists(args[0]) {
			t.read(slices.Concat(args[1:]...))
			return args[0]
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
	if !t.relyOnLists(over) { // Looping over a map reads every key.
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
	if test, item := collected(c); item != nil {
		if test != nil {
			t.read(t.trace(test, inside))
		}
		return t.listOf(t.trace(item, inside))
	}
	t.read(t.trace(c.LoopCondition(), inside))
	t.read(t.trace(c.LoopStep(), inside))
	return t.trace(c.Result(), after)
}

// listOf returns the aliases of a list of items. It follows those that come from a list, and makes no list of lists.
func (t *tracer) listOf(items []alias) (lists []alias) {
	for _, item := range items {
		if item.isList || !slices.Contains(t.lists, item.path[0]) {
			t.read([]alias{item})
			continue
		}
		// An item that is missing fails the loop, whether or not anything reads the result.
		t.touch([]alias{item})
		lists = append(lists, alias{path: item.path, isList: true})
	}
	return lists
}

// collected takes apart a filter() or a map(), whose step is `result + [item]` or
// `test ? result + [item] : result`. For any other loop, item is nil.
func collected(c ast.ComprehensionExpr) (test, item ast.Expr) {
	step := c.LoopStep().AsCall()
	if step.FunctionName() == operators.Conditional {
		test = step.Args()[0]
		step = step.Args()[1].AsCall()
	}
	if step.FunctionName() != operators.Add || c.Result().AsIdent() != c.AccuVar() {
		return nil, nil
	}
	added := step.Args()[1].AsList().Elements()
	if len(added) != 1 {
		return nil, nil
	}
	return test, added[0]
}
