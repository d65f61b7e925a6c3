package kro

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// wantedField is a field that an expression reads. The test fills it in, as the object's controller would.
type wantedField struct {
	root string
	path []pathStep
	// value would make the expression true. It is nil if any will do.
	value any
	// sameAs is the path of a field of the same object that this one should equal.
	sameAs []pathStep
}

type pathStep struct {
	key     string
	index   int
	isIndex bool
}

func (s pathStep) typeIn(t *schema.Type) *schema.Type {
	if s.isIndex && t != nil {
		return t.Element
	}
	return t.Field(s.key)
}

// wantedFields returns what some expressions read: those with a value first, and longer paths before shorter ones.
func wantedFields(expressions []string) []wantedField {
	var valued, plain []wantedField
	var walk func(e ast.Expr, aliases map[string]wantedField)
	walk = func(e ast.Expr, aliases map[string]wantedField) {
		if field, isField := fieldOf(e, aliases); isField {
			plain = append(plain, field)
			return
		}
		call := e.AsCall()
		valued = append(valued, comparedFields(call, aliases)...)
		if list, isField := fieldOf(call.Target(), aliases); isField && boundBy(call) == 1 {
			if len(list.path) > 0 {
				list.path = append(list.path, pathStep{isIndex: true})
			}
			for _, arg := range call.Args()[1:] {
				walk(arg, map[string]wantedField{call.Args()[0].AsIdent(): list})
			}
			return
		}
		for _, child := range childrenOf(e) {
			walk(child, aliases)
		}
	}
	for _, text := range expressions {
		if tree, err := parse(text); err == nil {
			walk(tree.Expr(), nil)
		}
	}
	slices.SortStableFunc(plain, func(a, b wantedField) int { return len(b.path) - len(a.path) })
	return append(valued, plain...)
}

// comparedFields returns the fields of a comparison, each with a value for which it holds.
func comparedFields(call ast.CallExpr, aliases map[string]wantedField) []wantedField {
	function := call.FunctionName()
	if !slices.Contains([]string{operators.Equals, operators.Greater, operators.GreaterEquals, operators.Multiply}, function) {
		return nil
	}
	left, isLeft := fieldOf(call.Args()[0], aliases)
	right, isRight := fieldOf(call.Args()[1], aliases)
	if isLeft && isRight && left.root == right.root {
		left.sameAs = right.path
		right.sameAs = left.path
		return []wantedField{left, right}
	}
	switch value := call.Args()[1].AsLiteral().(type) {
	case types.String, types.Bool:
		left.value = value.Value()
	case types.Int:
		left.value = int64(value)
		if function == operators.Greater {
			left.value = int64(value) + 1
		}
	}
	if !isLeft || left.value == nil {
		return nil
	}
	return []wantedField{left}
}

// fieldOf returns the field that e is, if it is nothing but a path.
func fieldOf(e ast.Expr, aliases map[string]wantedField) (field wantedField, isField bool) {
	var step pathStep
	switch function, args := e.AsCall().FunctionName(), e.AsCall().Args(); {
	case e.Kind() == ast.IdentKind:
		if alias, found := aliases[e.AsIdent()]; found {
			return alias, true
		}
		return wantedField{root: e.AsIdent()}, true
	case e.Kind() == ast.SelectKind:
		field, isField = fieldOf(e.AsSelect().Operand(), aliases)
		step.key = e.AsSelect().FieldName()
	case function == operators.Index:
		const maxIndex = 16
		field, isField = fieldOf(args[0], aliases)
		key, isKey := stringOf(args[1])
		index, isIndex := args[1].AsLiteral().(types.Int)
		step = pathStep{key: key, index: int(index), isIndex: isIndex}
		isField = isField && (isKey || (isIndex && index >= 0 && index < maxIndex))
	default:
		return field, false
	}
	field.path = append(slices.Clip(field.path), step)
	return field, isField
}

func valueAt(value any, path []pathStep) any {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		value = fields[step.key]
		if step.isIndex && step.index < len(items) {
			value = items[step.index]
		}
	}
	return value
}

// addTo sets the field in an object of type t, which may be nil, unless it is set.
func (f wantedField) addTo(o object.Object, t *schema.Type) {
	path := f.path
	if len(path) > 0 && path[0].isIndex {
		// The variable is a collection, and o is one of its items.
		path = path[1:]
	}
	if len(path) == 0 || path[0].isIndex {
		return
	}
	value := f.value
	if f.sameAs != nil {
		value = valueAt(map[string]any(o), f.sameAs)
		if value == nil {
			return
		}
	}
	if value == nil {
		name := ""
		for _, step := range path {
			t = step.typeIn(t)
			if !step.isIndex {
				name = step.key
			}
		}
		value = madeUp(name, t)
	}
	withValue(map[string]any(o), path, value)
}

func madeUp(name string, t *schema.Type) any {
	switch {
	case t == nil || t.Shape == schema.Any:
		return textFor(name)
	case t.Shape == schema.List:
		return []any{}
	case t.Shape == schema.Object:
		return map[string]any{}
	}
	return filled(name, t)
}

// withValue returns current with a value at the path. It changes nothing that is there.
func withValue(current any, path []pathStep, value any) any {
	fields, isMap := current.(map[string]any)
	items, isList := current.([]any)
	switch {
	case len(path) == 0 && current == nil:
		return value
	case len(path) == 0:
	case path[0].isIndex && (isList || current == nil):
		for len(items) <= path[0].index {
			items = append(items, withValue(nil, path[1:], value))
		}
		items[path[0].index] = withValue(items[path[0].index], path[1:], value)
		return items
	case path[0].isIndex:
	case current == nil:
		return map[string]any{path[0].key: withValue(nil, path[1:], value)}
	case isMap:
		fields[path[0].key] = withValue(fields[path[0].key], path[1:], value)
	}
	return current
}
