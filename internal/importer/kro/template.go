package kro

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/expr"
)

// template rewrites the expressions at and below n.
func (c *converter) template(n *yaml.Node, s *scope) {
	for i, child := range n.Content {
		if !isMap(n) || i%2 == 1 {
			c.template(child, s)
		} else if strings.Contains(child.Value, "${") {
			c.note(child, "kro evaluates no expression in a key, so this one is escaped")
			setText(child, escape(child.Value))
		}
	}
	if strings.Contains(n.Value, "${") {
		setText(n, c.interpolate(n, s))
	}
}

func escape(literal string) string { return strings.ReplaceAll(literal, "${", "$${") }

// interpolate returns a string of kro's in kindred's notation. Unlike kindred, kro gives $${ no meaning.
func (c *converter) interpolate(n *yaml.Node, s *scope) string {
	var out strings.Builder
	literal, rest := "", n.Value
	for {
		open := strings.Index(rest, "${")
		if open < 0 {
			return out.String() + escape(literal+rest)
		}
		end := expr.EndOfExpression(rest, open+2)
		if end < 0 {
			c.refuse(n, "an expression that starts with ${ has no closing }")
			return n.Value
		}
		literal += rest[:open]
		source := rest[open+2 : end]
		rest = rest[end+1:]
		if quoted, isEscape := escapedText(source); isEscape {
			literal += quoted
			continue
		}
		trimmed := strings.TrimRight(literal, "$")
		out.WriteString(escape(trimmed))
		if dollars := literal[len(trimmed):]; dollars != "" {
			out.WriteString("${'" + dollars + "'}")
		}
		literal = ""
		out.WriteString("${" + c.expression(n, source, s) + "}")
	}
}

// escapedText returns the text of an expression such as "${HOME}", which is how kro writes a plain ${.
func escapedText(source string) (string, bool) {
	if !strings.Contains(source, "${") {
		return "", false
	}
	tree, err := parse(source)
	if err != nil {
		return "", false
	}
	return stringOf(tree.Expr())
}

func isStandalone(text string) bool {
	return strings.HasPrefix(text, "${") && expr.EndOfExpression(text, 2) == len(text)-1
}

// standalone returns what is between the braces of a value that must be one expression.
func (c *converter) standalone(n *yaml.Node) string {
	whole := strings.TrimSpace(n.Value)
	if !isStandalone(whole) {
		c.refuse(n, "expected one expression, as ${...}")
		return "false"
	}
	source := whole[2 : len(whole)-1]
	if tree, err := parse(source); err == nil && strings.Contains(source, "\n") {
		// It is joined with others on one line, where a CEL comment would swallow them.
		return unparse(tree.Expr())
	}
	return strings.TrimSpace(source)
}
