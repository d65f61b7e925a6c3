package kro

import (
	"fmt"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"go.yaml.in/yaml/v3"
)

const stateExpression = "${has(self.metadata.deletionTimestamp) ? 'DELETING' : outcome.failed ? 'ERROR' : outcome.ready ? 'ACTIVE' : 'IN_PROGRESS'}"

func (c *converter) status(from *yaml.Node) *yaml.Node {
	if from != nil && !isMap(from) {
		c.refuse(from, "expected a map of status fields")
	}
	out := newMap(0)
	for key, value := range entries(from) {
		switch key.Value {
		case "conditions":
		case "state":
			c.note(key, "this field is left out, as kro too writes its own `state` over it")
		default:
			c.template(value, c.statusScope())
			out.Content = append(out.Content, key, value)
		}
	}
	put(out, "state", scalar(stateExpression))
	return out
}

func (c *converter) statusScope() *scope {
	s := c.newScope()
	s.isStatus = true
	return s
}

// onceThere returns what the status writes for a resource. There, a step that has made or found nothing reads as [] or {},
// so that all() would be true and orValue() would give its default. kro gives no value, and neither does an expression that first reads a missing name.
func (c *converter) onceThere(id, name string, s *scope) string {
	for _, r := range c.resources {
		switch {
		case r.id != id:
		case get(r.node, "forEach") != nil:
			return fmt.Sprintf("(steps.%[1]s.ready || %[1]s[0].metadata.name != '' ? %[1]s : [])", name)
		case s.probes[id] && (r.isGet() || get(r.node, "template") != nil):
			return fmt.Sprintf("(%[1]s.metadata.name != '' ? %[1]s : %[1]s)", name)
		}
	}
	return name
}

// conditions returns the author's own conditions. A rule with a schema has Ready in any case.
func (c *converter) conditions(from *yaml.Node) *yaml.Node {
	out := newList(0)
	for _, n := range c.items(from) {
		if condition := c.condition(n); condition != nil {
			out.Content = append(out.Content, condition)
		}
	}
	if len(out.Content) > 0 {
		return out
	}
	c.note(nil, "of kro's conditions only Ready is written, and not InstanceManaged, GraphResolved or ResourcesReady")
	return nil
}

func (c *converter) condition(n *yaml.Node) *yaml.Node {
	tree, err := parse(c.standalone(n))
	if err != nil {
		c.refuse(n, "%v", err)
		return nil
	}
	fields := conditionFields(tree.Expr())
	conditionType, isFixed := stringOf(fields["type"])
	if !isFixed || fields["status"] == nil {
		c.note(n, "this condition is left out: only runtime.newCondition with a fixed type can be carried over")
		return nil
	}
	translated := func(source string) *yaml.Node {
		out := scalar("${" + c.expression(n, source, c.statusScope()) + "}")
		out.Line = n.Line
		return out
	}
	out := newMap(0)
	put(out, "type", scalar(conditionType))
	test, isExact := testOf(fields["status"])
	if !isExact {
		c.note(n, "condition %s is False wherever its status is not 'True', also for 'Unknown'", conditionType)
	}
	put(out, "status", translated(test))
	for _, key := range []string{"reason", "message"} {
		switch value, isFixed := stringOf(fields[key]); {
		case isFixed && value != "":
			put(out, key, scalar(escape(value)))
		case !isFixed && fields[key] != nil:
			put(out, key, translated(unparse(fields[key])))
		}
	}
	return out
}

// conditionFields returns the fields of a call of runtime.newCondition, whose keys may be bare words.
func conditionFields(e ast.Expr) map[string]ast.Expr {
	args := e.AsCall().Args()
	if qualifiedName(e) != "runtime.newCondition" || len(args) != 1 {
		return nil
	}
	fields := map[string]ast.Expr{}
	for _, entry := range args[0].AsMap().Entries() {
		key := entry.AsMapEntry().Key()
		name, isString := stringOf(key)
		if !isString {
			name = key.AsIdent()
		}
		fields[name] = entry.AsMapEntry().Value()
	}
	return fields
}

// testOf turns a condition's status into a test, and reports whether it can only be True or False.
func testOf(status ast.Expr) (test string, isExact bool) {
	if call := status.AsCall(); call.FunctionName() == operators.Conditional {
		then, _ := stringOf(call.Args()[1])
		otherwise, _ := stringOf(call.Args()[2])
		if then == "True" && otherwise == "False" {
			return unparse(call.Args()[0]), true
		}
		isExact = then == "False" && otherwise == "True"
	}
	if fixed, _ := stringOf(status); fixed == "True" || fixed == "False" {
		isExact = true
	}
	return operand(status) + " == 'True'", isExact
}
