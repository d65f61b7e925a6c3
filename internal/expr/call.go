package expr

import (
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
)

// implementation is a function's body. It may not keep args.
type implementation func(args []Value) Value

// call is a call of a function that needs all its arguments.
type call struct {
	function      string
	args          []operation
	costEstimator costEstimator
	body          implementation
	// meteredBody takes the place of body for a function whose cost shows only as it works.
	meteredBody func(*run, []Value) Value
}

// operands returns a call's arguments, its target first.
func operands(c ast.CallExpr) []ast.Expr {
	if c.IsMemberFunction() {
		return append([]ast.Expr{c.Target()}, c.Args()...)
	}
	return c.Args()
}

func (p *planner) call(e ast.Expr, s *scope) operation {
	name := e.AsCall().FunctionName()
	args := operands(e.AsCall())
	c := &call{function: name, args: p.planAll(args, s), costEstimator: estimatorOf(name, args)}
	if op := control(name, c.args); op != nil {
		return op
	}
	overload := language().overloads[name]
	if ids := p.tree.GetOverloadIDs(e.ID()); len(ids) == 1 && language().overloads[ids[0]] != nil {
		overload = language().overloads[ids[0]]
	}
	c.body = replacement(name, bound(overload))
	if isSearch(name) {
		c.meteredBody = searchBody(name, literal(args[1]), c.body)
	}
	return c.evaluate
}

func (c *call) evaluate(r *run) Value {
	base := len(r.stack)
	v := c.apply(r, base)
	r.stack = r.stack[:base]
	return v
}

func (c *call) apply(r *run, base int) Value {
	for _, arg := range c.args {
		v := arg(r)
		if types.IsError(v) {
			return v
		}
		r.stack = append(r.stack, v)
	}
	args := r.stack[base:]
	// Counting the cost first stops a call that would take too long or build too much.
	cost, err := c.costEstimator(args)
	if err != nil {
		return types.WrapErr(err)
	}
	if !r.addCost(1 + cost) {
		return types.WrapErr(errTooCostly)
	}
	var v Value
	switch {
	case c.meteredBody != nil:
		v = c.meteredBody(r, args)
	case mayBuildMuch(c.function, cost):
		v = r.buildLarge(c.body, args)
	default:
		v = c.body(args)
	}
	if err := failure(v); err != nil {
		return c.explain(err, args)
	}
	if c.function == "fromYaml" { // Aliases make its result larger than its input.
		cost, _ = traversalCost(v)
		r.cost += cost
	}
	return v
}

// explain rewords the errors of cel-go that say too little, and those that
// quote an argument, which could be secret.
func (c *call) explain(err error, args []Value) Value {
	// cel-go has no type for this error.
	if strings.HasPrefix(err.Error(), "no such overload") {
		return mismatch(c.function, args)
	}
	switch c.function {
	case "timestamp":
		return types.NewErr("timestamp: not an RFC 3339 time in the years 1 to 9999, such as 2030-01-02T15:04:05Z")
	case "duration":
		return types.NewErr("duration: not a duration, such as 1h30m")
	case "url", "quantity", "semver":
		return types.NewErr("%s: the text is not a valid %[1]s", c.function)
	case "ip", "ip.isCanonical", "containsIP":
		return types.NewErr("%s: the text is not a valid IP address", c.function)
	case "cidr", "containsCIDR":
		return types.NewErr("%s: the text is not a valid CIDR", c.function)
	case "matches", "find", "findAll":
		return types.NewErr("%s: the pattern is not a valid regular expression", c.function)
	case "unwrapOpt", "optional.unwrap":
		return types.NewErr("%s: an item is not an optional", c.function)
	case mapInsert:
		return types.NewErr("two entries of the new map have the same key")
	}
	if takesTimeZone(c.function) {
		return types.NewErr("%s: unknown time zone", c.function)
	}
	return types.WrapErr(err)
}

func takesTimeZone(function string) bool {
	switch function {
	case "getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek",
		"getHours", "getMinutes", "getSeconds", "getMilliseconds":
		return true
	}
	return false
}

func mismatch(function string, args []Value) Value {
	operands := make([]string, len(args))
	for i, arg := range args {
		operands[i] = typeName(arg)
	}
	return types.NewErr("%s", mismatchMessage(function, operands))
}

// bound adapts one of cel-go's bindings.
func bound(o *functions.Overload) implementation {
	return func(args []Value) Value {
		switch {
		case o == nil || o.OperandTrait != 0 && !args[0].Type().HasTrait(o.OperandTrait):
		case len(args) == 1 && o.Unary != nil:
			return o.Unary(args[0])
		case len(args) == 2 && o.Binary != nil:
			return o.Binary(args[0], args[1])
		case o.Function != nil:
			return o.Function(args...)
		}
		return types.NoSuchOverloadErr()
	}
}

const mapInsert = "cel.@mapInsert"

// replacement returns the body to use for function, which for most is standard.
func replacement(function string, standard implementation) implementation {
	switch function {
	case operators.Equals:
		return func(args []Value) Value { return types.Equal(args[0], args[1]) }
	case operators.NotEquals:
		return func(args []Value) Value { return types.Bool(types.Equal(args[0], args[1]) != types.True) }
	case operators.Add:
		// cel-go joins lists lazily, so that doubling one would be free until it is read.
		return func(args []Value) Value {
			a, aIsList := args[0].(traits.Lister)
			b, bIsList := args[1].(traits.Lister)
			if _, inPlace := a.(traits.MutableLister); inPlace || !aIsList || !bIsList {
				return standard(args)
			}
			return List(appendItems(appendItems(make([]Value, 0, length(a)+length(b)), a), b))
		}
	case "string":
		return func(args []Value) Value {
			if f, ok := args[0].(types.Double); ok {
				return types.String(doubleText(float64(f)))
			}
			return standard(args)
		}
	case "trim": // A part of a text would keep all of it in memory, uncounted.
		return func(args []Value) Value { return copyText(standard(args)) }
	case "split":
		return func(args []Value) Value {
			v := standard(args)
			list, isList := v.(traits.Lister)
			if !isList {
				return v
			}
			pieces := appendItems(make([]Value, 0, length(list)), list)
			for i, piece := range pieces {
				pieces[i] = copyText(piece)
			}
			return types.NewRefValList(types.DefaultTypeAdapter, pieces)
		}
	case "json.encode":
		return func(args []Value) Value { return toJSON(args[0]) }
	}
	return standard
}

func copyText(v Value) Value {
	if text, ok := v.(types.String); ok {
		return types.String(strings.Clone(string(text)))
	}
	return v
}
