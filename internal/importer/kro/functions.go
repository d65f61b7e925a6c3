package kro

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/rule"
)

// kroFunctions are those with a dot in their names that kindred lacks.
var kroFunctions = []string{
	"hash.fnv64a", "hash.sha256", "hash.md5", "json.marshal", "json.unmarshal", "random.seededString", "random.seededInt",
	"lists.setAtIndex", "lists.insertAtIndex", "lists.removeAtIndex", "runtime.newCondition", "runtime.condition",
}

// replaceFunctions writes kro's own functions with kindred's.
func (c *converter) replaceFunctions(n *yaml.Node, text string) string {
	tree, err := parse(text)
	if err != nil {
		c.refuse(n, "%v", err)
		return text
	}
	changed := false
	replace := func(e ast.Expr, with string) {
		if with != "" {
			// The unparser prints a variable's name as it is, so one can stand for any text.
			e.SetKindCase(ast.NewExprFactory().NewIdent(e.ID(), with))
			changed = true
		}
	}
	var walk func(e ast.Expr, isResult bool)
	walk = func(e ast.Expr, isResult bool) {
		if inner, format := idiom(e); inner != nil {
			walk(inner, false)
			replace(e, format(inner))
			return
		}
		for i, child := range childrenOf(e) {
			walk(child, isResult && i > 0 && e.AsCall().FunctionName() == operators.Conditional)
		}
		replace(e, c.replacement(n, e, isResult))
	}
	walk(tree.Expr(), true)
	if !changed {
		return text
	}
	return unparse(tree.Expr())
}

// idiom recognizes the uses of a function that can be carried over although the function alone cannot.
func idiom(e ast.Expr) (inner ast.Expr, format func(ast.Expr) string) {
	call := e.AsCall()
	if pattern, _ := stringOf(call.Target()); pattern == "%x" && call.FunctionName() == "format" && len(call.Args()) == 1 {
		items := call.Args()[0].AsList().Elements()
		if len(items) == 1 && qualifiedName(items[0]) == "hash.sha256" && len(items[0].AsCall().Args()) == 1 {
			return items[0].AsCall().Args()[0], func(text ast.Expr) string { return "sha256(" + unparse(text) + ")" }
		}
	}
	lookup := e.AsSelect().Operand()
	if args := lookup.AsCall().Args(); e.AsSelect().FieldName() == "status" && qualifiedName(lookup) == "runtime.condition" && len(args) == 2 {
		if name, _ := stringOf(args[1]); args[0].AsIdent() == rule.VarSelf && (name == "Ready" || name == "ResourcesReady") {
			return args[1], func(ast.Expr) string { return `(outcome.ready ? "True" : "False")` }
		}
	}
	return nil, nil
}

// replacement returns the text for a call of one of kro's functions, and "" for anything else.
func (c *converter) replacement(n *yaml.Node, e ast.Expr, isResult bool) string {
	call := e.AsCall()
	args := call.Args()
	name := qualifiedName(e)
	if !slices.Contains(kroFunctions, name) {
		name = call.FunctionName()
	}
	switch isMethod := call.IsMemberFunction(); {
	case name == "omit" && !isMethod && len(args) == 0:
		if !isResult || !isStandalone(n.Value) {
			c.refuse(n, "omit() can be carried over only as the whole value of a field, or as a branch of ?:")
		}
		return "dyn(null)"
	case name == "json.marshal" && len(args) == 1:
		c.note(n, "json.marshal becomes toJson, which leaves out nulls, and whose text may differ in how it escapes characters such as < and &")
		return "toJson(" + unparse(args[0]) + ")"
	case name == "json.unmarshal" && len(args) == 1:
		c.note(n, "json.unmarshal becomes fromJson, which reads a whole number as an int")
		return "fromJson(" + unparse(args[0]) + ")"
	case name == "deepMerge" && isMethod && len(args) == 1, name == "merge" && isMethod && len(args) == 1 && (isFlat(call.Target()) || isFlat(args[0])):
		return fmt.Sprintf("merge(%s, %s)", unparse(call.Target()), unparse(args[0]))
	case name == "merge" && isMethod && len(args) == 1:
		// kindred's merge goes to every depth, so the keys that both have are first taken out of the loser.
		return fmt.Sprintf("merge(%[1]s.transformMap(%[3]s, %[4]s, !(%[3]s in %[2]s), %[4]s), %[2]s)", operand(call.Target()), operand(args[0]), c.fresh("k"), c.fresh("v"))
	case name == "lists.setAtIndex" && len(args) == 3:
		return fmt.Sprintf("(%[1]s.slice(0, %[2]s) + [%[3]s] + %[1]s.slice(%[2]s + 1, size(%[1]s)))", operand(args[0]), operand(args[1]), unparse(args[2]))
	case name == "lists.insertAtIndex" && len(args) == 3:
		return fmt.Sprintf("(%[1]s.slice(0, %[2]s) + [%[3]s] + %[1]s.slice(%[2]s, size(%[1]s)))", operand(args[0]), operand(args[1]), unparse(args[2]))
	case name == "lists.removeAtIndex" && len(args) == 2:
		return fmt.Sprintf("(%[1]s.slice(0, %[2]s) + %[1]s.slice(%[2]s + 1, size(%[1]s)))", operand(args[0]), operand(args[1]))
	case name == "runtime.condition" && len(args) == 2 && args[0].AsIdent() != rule.VarSelf:
		return fmt.Sprintf(`(%s.?status.?conditions.orValue([]).filter(%[2]s, %[2]s.type == %[3]s) + [dyn({"type": "", "status": "", "reason": "", "message": ""})])[0]`,
			operand(args[0]), c.fresh("c"), operand(args[1]))
	case name == "random.seededString", name == "random.seededInt":
		c.refuse(n, "%s has no equivalent in kindred, and another function would change live children: use a field of the spec, or hash(), or randomString() in a createOnly step", name)
	case name == "hash.sha256", name == "hash.fnv64a", name == "hash.md5":
		c.refuse(n, `%s has no equivalent in kindred, and another function would change live children: only "%%x".format([hash.sha256(s)]) is carried over, as sha256(s)`, name)
	case slices.Contains(kroFunctions, name):
		c.refuse(n, "this use of %s cannot be carried over: see docs/migrating.md", name)
	}
	return ""
}

// isFlat reports whether e is a map that is written out and holds only scalars.
func isFlat(e ast.Expr) bool {
	return e.Kind() == ast.MapKind && !slices.ContainsFunc(childrenOf(e), func(child ast.Expr) bool { return child.Kind() != ast.LiteralKind })
}
