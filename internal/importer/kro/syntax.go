package kro

import (
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
)

// celParser knows no macros, so that they stay the calls that the author wrote.
var celParser = sync.OnceValues(func() (*parser.Parser, error) {
	return parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
})

func parse(text string) (*ast.AST, error) {
	p, err := celParser()
	if err != nil {
		return nil, err
	}
	tree, problems := p.Parse(common.NewTextSource(text))
	if found := problems.GetErrors(); len(found) > 0 {
		return nil, fmt.Errorf("${%s} is not CEL: %s", strings.TrimSpace(text), found[0].Message)
	}
	return tree, nil
}

// unparse returns an expression on one line. If that fails the text is empty, which the rule's check refuses.
func unparse(e ast.Expr) string {
	text, _ := parser.Unparse(e, ast.NewSourceInfo(nil), parser.WrapOnColumn(math.MaxInt32))
	return text
}

func isOperation(e ast.Expr) bool {
	function := e.AsCall().FunctionName()
	_, isOperator := operators.FindReverse(function)
	return isOperator && function != operators.Index && function != operators.OptIndex && function != operators.OptSelect
}

// operand returns an expression, in parentheses if an operator or a dot could split it.
func operand(e ast.Expr) string {
	if isOperation(e) {
		return "(" + unparse(e) + ")"
	}
	return unparse(e)
}

// primary is operand for text.
func primary(text string) string {
	if tree, err := parse(text); err == nil && isOperation(tree.Expr()) {
		return "(" + text + ")"
	}
	return text
}

// stringOf returns the value of a string literal. e may be nil.
func stringOf(e ast.Expr) (string, bool) {
	if e == nil {
		return "", false
	}
	value, isString := e.AsLiteral().(types.String)
	return string(value), isString
}

// qualifiedName returns a.b for a call a.b(...), and "" for anything else.
func qualifiedName(e ast.Expr) string {
	call := e.AsCall()
	if !call.IsMemberFunction() || call.Target().Kind() != ast.IdentKind {
		return ""
	}
	return call.Target().AsIdent() + "." + call.FunctionName()
}

func childrenOf(e ast.Expr) (children []ast.Expr) {
	switch e.Kind() {
	case ast.SelectKind:
		children = append(children, e.AsSelect().Operand())
	case ast.CallKind:
		if e.AsCall().IsMemberFunction() {
			children = append(children, e.AsCall().Target())
		}
		children = append(children, e.AsCall().Args()...)
	case ast.ListKind:
		children = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			children = append(children, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	default:
	}
	return children
}
