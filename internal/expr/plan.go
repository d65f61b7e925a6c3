package expr

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// operation evaluates one node of an expression. As in CEL, an error is a value.
type operation func(*run) Value

// planner turns a checked expression into operations.
type planner struct {
	tree      *ast.AST
	variables map[int64]string
	uses      map[int64]*Definition
	report    func(id int64, message string)
	locals    int
}

// scope is the variables of the enclosing comprehensions, innermost first.
type scope struct {
	outer *scope
	name  string
	read  operation
}

func constant(v Value) operation { return func(*run) Value { return v } }

func (p *planner) plan(e ast.Expr, s *scope) operation {
	if isAccess(e) {
		return p.chain(e, s)
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return constant(e.AsLiteral())
	case ast.IdentKind:
		return p.identifier(e, s)
	case ast.ListKind:
		return p.list(e.AsList(), s)
	case ast.MapKind:
		return p.mapLiteral(e.AsMap(), s)
	case ast.ComprehensionKind:
		return p.comprehension(e.AsComprehension(), s)
	case ast.CallKind:
		if d := p.uses[e.ID()]; d != nil {
			return p.use(d, e, s)
		}
		return p.call(e, s)
	}
	return p.unsupported(e)
}

func (p *planner) unsupported(e ast.Expr) operation {
	p.report(e.ID(), "this form of expression is not supported")
	return nil
}

func (p *planner) planAll(list []ast.Expr, s *scope) []operation {
	ops := make([]operation, len(list))
	for i, e := range list {
		ops[i] = p.plan(e, s)
	}
	return ops
}

func (p *planner) identifier(e ast.Expr, s *scope) operation {
	if name, ok := p.variables[e.ID()]; ok {
		return func(r *run) Value {
			r.cost++
			v, err := r.vars.Resolve(name)
			if err != nil {
				return types.WrapErr(err)
			}
			return orNull(v)
		}
	}
	for ; s != nil; s = s.outer {
		if s.name == e.AsIdent() {
			return s.read
		}
	}
	if v, ok := Base().CELTypeProvider().FindIdent(dottedName(e)); ok {
		return constant(v)
	}
	return p.unsupported(e)
}

func (p *planner) list(list ast.ListExpr, s *scope) operation {
	ops := p.planAll(list.Elements(), s)
	optional := list.OptionalIndices()
	return func(r *run) Value {
		r.cost += common.ListCreateBaseCost + len(ops)/itemsPerUnit
		items := make([]Value, 0, len(ops))
		for i, op := range ops {
			v := op(r)
			if types.IsError(v) {
				return v
			}
			if slices.Contains(optional, int32(i)) {
				v = present(v)
			}
			if v != nil {
				items = append(items, v)
			}
		}
		return List(items)
	}
}

func (p *planner) mapLiteral(m ast.MapExpr, s *scope) operation {
	type entry struct {
		key, value operation
		optional   bool
	}
	plans := make([]entry, m.Size())
	for i, e := range m.Entries() {
		e := e.AsMapEntry()
		plans[i] = entry{p.plan(e.Key(), s), p.plan(e.Value(), s), e.IsOptional()}
	}
	return func(r *run) Value {
		r.cost += common.MapCreateBaseCost + len(plans)
		entries := make(map[Value]Value, len(plans))
		for _, e := range plans {
			key := e.key(r)
			if err := checkKey(key); err != nil {
				return types.WrapErr(err)
			}
			r.cost += scanCost(key)
			v := e.value(r)
			if types.IsError(v) {
				return v
			}
			if e.optional {
				v = present(v)
			}
			if v != nil {
				entries[key] = v
			}
		}
		return newMap(entries)
	}
}

func checkKey(key Value) error {
	switch key := key.(type) {
	case types.String, types.Int, types.Uint, types.Bool:
		return nil
	case *types.Err:
		return key.Unwrap()
	}
	return fmt.Errorf("a map's key cannot be of type %s", typeName(key))
}

// control plans the calls that do not evaluate all their arguments first, and returns nil for others.
func control(function string, args []operation) operation {
	switch function {
	case operators.LogicalAnd:
		return logical(args, types.False)
	case operators.LogicalOr:
		return logical(args, types.True)
	case operators.NotStrictlyFalse:
		return func(r *run) Value { return types.Bool(args[0](r) != types.False) }
	case operators.Conditional:
		return func(r *run) Value {
			switch v := args[0](r); v {
			case types.True:
				return args[1](r)
			case types.False:
				return args[2](r)
			default:
				return notBool(v)
			}
		}
	case "or", "orValue":
		unwrap := function == "orValue"
		return func(r *run) Value {
			v := args[0](r)
			if present(v) == nil {
				return args[1](r)
			}
			if o, ok := v.(*types.Optional); ok && unwrap {
				return o.GetValue()
			}
			return v
		}
	}
	return nil
}

// logical is && or ||: a decisive term wins even over an error before it.
func logical(terms []operation, decisive types.Bool) operation {
	return func(r *run) Value {
		r.cost++
		var result Value = !decisive
		for _, term := range terms {
			v := term(r)
			if b, ok := v.(types.Bool); ok && b == decisive {
				return v
			} else if !ok && !types.IsError(result) {
				result = notBool(v)
			}
		}
		return result
	}
}

func notBool(v Value) Value {
	if _, ok := v.(*types.Optional); ok {
		return types.NewErr("expected true or false, got optional; add .orValue(false)")
	}
	return types.ValOrErr(v, "expected true or false, got %s", typeName(v))
}
