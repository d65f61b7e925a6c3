package lint

import (
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// scope holds the variables in scope. One that it lacks is dynamic.
type scope struct {
	own map[string]typ
	// outer is shared and not copied, as it may hold every step of the rule.
	outer *scope
}

func (s scope) with(name string, t typ) scope {
	return scope{own: map[string]typ{name: t}, outer: &s}
}

func (s scope) find(name string) (typ, bool) {
	if t, ok := s.own[name]; ok || s.outer == nil {
		return t, ok
	}
	return s.outer.find(name)
}

// template checks the expressions of t, and returns the type of its result.
func (c *checker) template(t *expr.Template, vars scope) typ {
	if t == nil {
		return typ{}
	}
	switch t.Node().Kind {
	case source.List:
		list := form{kind: kindList, pos: c.at(t.Pos())}
		// Not a union, which would give up on a long list.
		for _, item := range t.Elements() {
			list.element.members = append(list.element.members, c.template(item, vars).members...)
		}
		return of(list)
	case source.Map:
		return c.mapTemplate(t, vars)
	case source.Scalar:
	}
	if value, ok := t.Constant(); ok {
		return fromLiteral(value, c.at(t.Pos()))
	}
	parts := t.Parts()
	if len(parts) == 1 {
		return c.expression(parts[0].Expression, vars).wrapped(false)
	}
	for _, part := range parts {
		if x := part.Expression; x != nil {
			c.wantText(c.expression(x, vars), c.at(x.Pos(0)), soleExpression(t) != nil)
		}
	}
	return of(form{kind: kindString, pos: c.at(t.Pos()), isPadded: soleExpression(t) != nil})
}

func (c *checker) mapTemplate(t *expr.Template, vars scope) typ {
	record := form{kind: kindMap, pos: c.at(t.Pos())}
	for _, entry := range t.Entries() {
		key, value := c.template(entry.Key, vars), c.template(entry.Value, vars)
		constant, _ := entry.Key.Constant()
		if name, ok := constant.(string); ok {
			record.fields = append(record.fields, field{name: name, pos: c.at(entry.Key.Pos()), typ: value})
			continue
		}
		c.wantText(key, c.at(entry.Key.Pos()), false)
		record.element = union(record.element, value)
	}
	return of(record)
}

// trimmed is template for places where the newline that ends a YAML block does
// not turn an expression into a string.
func (c *checker) trimmed(t *expr.Template, vars scope) typ {
	if x := soleExpression(t); x != nil {
		return c.expression(x, vars).wrapped(false)
	}
	return c.template(t, vars)
}

// soleExpression returns the expression of a string that has nothing else but white space.
func soleExpression(t *expr.Template) *expr.Expression {
	var found *expr.Expression
	for _, part := range t.Parts() {
		switch {
		case part.Expression != nil && found == nil:
			found = part.Expression
		case part.Expression != nil || strings.TrimSpace(part.Literal) != "":
			return nil
		}
	}
	return found
}

const paddingAdvice = "white space around ${...} makes it a string: start the YAML block with >- or |-"

func (c *checker) wantText(t typ, pos source.Pos, isPadded bool) {
	c.want(t, pos, func(m member) (message, suggestion string) {
		if m.kind != kindList && m.kind != kindMap {
			return "", ""
		}
		suggestion = "pick one of its fields, or use toJson()"
		switch {
		case isPadded:
			suggestion = paddingAdvice
		case m.kind == kindList:
			suggestion = "use .join(',') or toJson()"
		}
		return m.kind.String() + " cannot be part of a string", suggestion
	})
}

func (c *checker) wantTest(t *expr.Template, vars scope) {
	c.want(c.trimmed(t, vars), t.Pos(), func(m member) (message, suggestion string) {
		if m.kind == kindBool {
			return "", ""
		}
		return "a condition must give true or false, and this gives " + m.kind.String(), testAdvice(m.kind)
	})
}

func testAdvice(k kind) string {
	switch k {
	case kindString:
		return "compare it, as in `!= ''`, or test for it with has()"
	case kindList:
		return "test its length, as in `size(...) > 0`"
	case kindMap:
		return "test for it with has(), or read steps.<id>.found or steps.<id>.ready"
	}
	return "compare it with something, or test for it with has()"
}

// wantList returns the type of the items.
func (c *checker) wantList(t *expr.Template, vars scope) typ {
	list := c.trimmed(t, vars)
	c.want(list, t.Pos(), func(m member) (message, suggestion string) {
		switch m.kind {
		case kindList:
			return "", ""
		case kindMap:
			suggestion = "make a list of it with .transformList(k, v, {'key': k, 'value': v})"
		case kindInt:
			suggestion = "to count from 0, use lists.range(n)"
		case kindString:
			suggestion = "cut it into a list with .split(',')"
		default:
			suggestion = "put it in a list: [...]"
		}
		return "a list is needed here, and this gives " + m.kind.String(), suggestion
	})
	return union(list.items()).wrapped(false)
}

// want reports the members of t of which objection has something to say.
func (c *checker) want(t typ, pos source.Pos, objection func(member) (message, suggestion string)) {
	c.report(checkMembers(t, func(m member) Findings {
		if m.kind == kindDyn {
			return nil
		}
		if message, suggestion := objection(m); message != "" {
			return Findings{{Severity: Error, Pos: m.where(pos), Message: message, Suggestion: suggestion}}
		}
		return nil
	})...)
}
