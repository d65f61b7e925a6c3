package lint

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

func (w *walker) call(e ast.Expr, vars scope) typ {
	call := e.AsCall()
	if d := w.definitionOf(call, vars); d != nil {
		return w.use(e, d, vars)
	}
	name := call.FunctionName()
	nodes := call.Args()
	isMember := call.IsMemberFunction()
	if isMember {
		if qualified := pathOf(call.Target()) + "." + name; w.functions[qualified] != nil {
			name, isMember = qualified, false
		} else {
			nodes = append([]ast.Expr{call.Target()}, nodes...)
		}
	}
	args := make([]typ, len(nodes))
	for i, node := range nodes {
		args[i] = w.infer(node, vars)
	}
	switch name {
	case operators.Conditional:
		w.wantBool(nodes[0], args[0])
		return union(args[1], args[2])
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		for i, arg := range args {
			w.wantBool(nodes[i], arg)
		}
		return plain(kindBool).writtenAt(w.start(nodes[0]))
	case operators.Equals, operators.NotEquals:
		w.compare(e, args[0], args[1])
		return plain(kindBool).writtenAt(w.start(nodes[0]))
	case operators.In:
		if key, ok := literalText(nodes[0]); ok && pathOf(nodes[1]) != "" {
			w.tested[join(pathOf(nodes[1]), key)] = true
		}
		if len(args[1].members) == 1 && args[1].has(kindList) {
			w.compare(e, args[0], args[1].items())
		}
	case "merge":
		for i, arg := range args {
			if !arg.mayBe(kindMap) {
				w.mismatchf(w.start(nodes[i]), "join lists with +", "merge takes two maps, and this is %s", arg.wrapped(false))
				return dyn()
			}
		}
	case "type":
		w.narrowed = true
	}
	if t, ok := w.structural(name, args); ok {
		return t
	}
	t, ok := w.overloaded(name, isMember, args)
	if !ok {
		w.noOverload(e, name, args)
		return dyn()
	}
	return t.writtenAt(w.start(e))
}

// structural types the functions whose declarations say less, or demand more, than they do.
func (w *walker) structural(name string, args []typ) (typ, bool) {
	switch name {
	case "or":
		return union(args...), true
	case "orValue":
		return union(args[0].wrapped(false), args[1]), true
	case "optional.of":
		return args[0].wrapped(true), true
	case "optional.none":
		return typ{optional: true}, true
	case "dyn":
		if args[0].isEmpty() {
			return args[0], true
		}
	case "merge":
		if args[1].isEmpty() {
			return union(args[0], plain(kindMap)), true
		}
		return w.merge(args[0], args[1]), true
	case operators.Negate:
		if args[0].has(kindDuration) {
			return args[0], true
		}
	case "flatten":
		if len(args) > 1 || args[0].isUnknown() {
			return listOf(dyn()), true
		}
		return listOf(flattened(args[0].items())), true
	case "math.ceil", "math.floor", "math.round", "math.trunc":
		return of(form{kind: kindDouble, isWhole: true}), args[0].mayBe(kindDouble)
	case "cel.@mapInsert":
		if len(args) == 3 && !args[2].isEmpty() {
			return of(form{kind: kindMap, element: args[2], anyKeys: true}), true
		}
		return of(form{kind: kindMap, element: dyn(), anyKeys: true}), true
	}
	return typ{}, false
}

// overloaded returns the result of the overloads that may apply, if any may.
func (w *walker) overloaded(name string, isMember bool, args []typ) (typ, bool) {
	var result *types.Type
	var bound bindings
	for _, overload := range w.functions[name].OverloadDecls() {
		b := bindings{}
		if overload.IsMemberFunction() != isMember || !slices.EqualFunc(overload.ArgTypes(), args, b.accept) {
			continue
		}
		if result != nil && !result.IsExactType(overload.ResultType()) {
			return dyn(), true
		}
		result = overload.ResultType()
		bound = b
	}
	if result == nil {
		return typ{}, false
	}
	// Other functions pick some of their arguments' items.
	if name != operators.Add {
		for param, t := range bound {
			bound[param] = t.withCertainty(uncertain)
		}
	}
	return bound.resolve(result), true
}

// flattened returns the items that are left of some once each list among them has given way to its own.
func flattened(items typ) typ {
	var inner []typ
	for _, m := range items.members {
		if m.kind == kindList {
			inner = append(inner, m.elements())
		} else {
			inner = append(inner, typ{members: []member{m}})
		}
	}
	return union(inner...).wrapped(false).withCertainty(uncertain)
}

// bindings holds what the type parameters of an overload stand for.
type bindings map[string]typ

func isOptional(t *types.Type) bool { return t.TypeName() == types.OptionalType.TypeName() }

// accept reports whether arg may be a param.
func (b bindings) accept(param *types.Type, arg typ) bool {
	switch {
	case param.Kind() == types.TypeParamKind:
		b[param.TypeName()] = union(b[param.TypeName()], arg)
		return true
	case param.Kind() == types.DynKind || param.Kind() == types.AnyKind:
		return true
	case isOptional(param):
		return b.accept(param.Parameters()[0], arg.wrapped(false))
	case arg.optional:
		return false
	case param.Kind() == types.ListKind:
		return arg.mayBe(kindList) && b.accept(param.Parameters()[0], arg.items())
	}
	return arg.mayBe(kind(param.TypeName()))
}

func (b bindings) resolve(t *types.Type) typ {
	switch t.Kind() {
	case types.TypeParamKind:
		if bound, ok := b[t.TypeName()]; ok {
			return bound
		}
		return dyn()
	case types.DynKind, types.AnyKind, types.TypeKind:
		return dyn()
	case types.ListKind:
		return listOf(b.resolve(t.Parameters()[0]))
	case types.MapKind:
		return of(form{kind: kindMap, element: b.resolve(t.Parameters()[1]), anyKeys: true})
	default:
	}
	if isOptional(t) {
		return b.resolve(t.Parameters()[0]).wrapped(true)
	}
	return plain(kind(t.TypeName()))
}

func (w *walker) noOverload(e ast.Expr, name string, args []typ) {
	if symbol, ok := operators.FindReverse(name); ok && symbol != "" {
		name = symbol
	}
	name = strings.NewReplacer("@sortByAssociatedKeys", "sortBy", "@max", "greatest", "@min", "least").Replace(name)
	described := make([]string, len(args))
	for i, arg := range args {
		described[i] = arg.String()
	}
	w.mismatchf(w.pos(e), conversionAdvice(args...), "`%s` cannot be applied to %s", name, strings.Join(described, " and "))
}

// conversionAdvice says how values of these types can be made to go together.
func conversionAdvice(args ...typ) string {
	has := func(k kind) bool { return slices.ContainsFunc(args, func(t typ) bool { return t.has(k) }) }
	switch {
	case slices.ContainsFunc(args, func(t typ) bool { return t.optional }):
		return "give the optional a default with .orValue()"
	case has(kindString) && (has(kindTimestamp) || has(kindDuration)):
		return "an object holds times as strings: convert with timestamp() or duration()"
	case has(kindTimestamp) && (has(kindInt) || has(kindDouble)):
		return "a span of time has a unit, as in duration('5m')"
	case has(kindInt) && has(kindDouble):
		return "convert one with double() or int()"
	case len(args) == 2 && args[0].has(kindMap) && args[1].has(kindMap):
		return "join maps with merge(a, b)"
	case has(kindList) || has(kindMap):
		return "work on its items with .map(x, ...) or .exists(x, ...), or make text of it with toJson()"
	}
	return "convert with string(), int() or double()"
}

func (w *walker) wantBool(e ast.Expr, t typ) {
	switch {
	case t.optional:
		w.mismatchf(w.start(e), "add .orValue(false)", "true or false is needed here, and this is an optional")
	case !t.mayBe(kindBool):
		w.mismatchf(w.start(e), testAdvice(t.members[0].kind), "true or false is needed here, and %s is %s", subject(e, t), t)
	}
}
