package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/source"
)

// Expression is one ${...}.
type Expression struct {
	// Text is what stands between the braces.
	Text string
	// Pos returns the place in the file of the byte at offset in Text.
	Pos func(offset int) source.Pos

	start   source.Pos  // of the ${
	result  *types.Type // optionals unwrapped
	program operation
	locals  int
	reads   [][]string // each a variable and a path
	calls   []string
}

// Parse returns a fresh syntax tree, for checking in an extension of Base.
func (x Expression) Parse() (*cel.Ast, *cel.Issues) {
	tree, issues := Base().Parse(x.Text)
	if issues.Err() != nil {
		return nil, issues
	}
	loosenBranches(tree.NativeRep())
	return tree, issues
}

// Locate returns the place in the file of a location that CEL reports.
func (x Expression) Locate(at common.Location) source.Pos {
	line, column := 1, 0
	for offset, c := range x.Text {
		if line > at.Line() || line == at.Line() && column >= at.Column() {
			return x.Pos(offset)
		}
		if column++; c == '\n' {
			line, column = line+1, 0
		}
	}
	return x.Pos(len(x.Text))
}

func (x *Expression) fail(err error) error {
	return &Error{Pos: x.start, Expression: x.Text, Err: err}
}

// newExpression returns an expression that fails until it is given a program.
func newExpression(n *source.Node, s span) *Expression {
	return &Expression{
		Text:    s.text,
		Pos:     func(offset int) source.Pos { return n.PosAt(s.offset + offset) },
		start:   n.PosAt(s.offset - len("${")),
		result:  types.DynType,
		program: func(*run) Value { return types.WrapErr(errors.New("the expression did not compile")) },
	}
}

func (e *Env) compile(n *source.Node, s span, ps *source.Problems) *Expression {
	x := newExpression(n, s)
	if strings.TrimSpace(x.Text) == "" {
		ps.Addf(x.start, "the expression is empty; write $${ for a literal ${")
		return x
	}
	tree, issues := x.Parse()
	if tree == nil {
		first := issues.Errors()[0] // The others follow from it.
		ps.Addf(x.Locate(first.Location), "%s", syntaxMessage(first.Message, x.Text))
		return x
	}
	before := len(*ps)
	info := tree.NativeRep().SourceInfo()
	names := resolver{env: e, variables: map[int64]string{}, report: func(id int64, message string) {
		ps.Addf(x.Locate(info.GetStartLocation(id)), "%s", message)
	}}
	names.walk(tree.NativeRep().Expr(), nil)
	x.calls = names.calls
	if names.uncheckable {
		return x
	}
	tree, issues = Base().Check(tree)
	if issues.Err() != nil {
		for _, issue := range issues.Errors() {
			ps.Addf(x.Locate(issue.Location), "%s", issue.Message)
		}
		return x
	}
	x.reads = findReads(tree.NativeRep().Expr(), names.variables, e.lists)
	p := planner{tree: tree.NativeRep(), variables: names.variables, report: names.report}
	program := p.plan(tree.NativeRep().Expr(), nil)
	if len(*ps) == before {
		x.program, x.locals, x.result = program, p.locals, tree.OutputType()
		for x.result.TypeName() == types.OptionalType.TypeName() && len(x.result.Parameters()) == 1 {
			x.result = x.result.Parameters()[0]
		}
	}
	return x
}

// syntaxMessage drops the parser's list of every token that could have come next.
func syntaxMessage(message, text string) string {
	message = strings.TrimPrefix(message, "Syntax error: ")
	message, _, _ = strings.Cut(message, " expecting {")
	message = strings.Replace(message, "mismatched input '<EOF>'", "the expression ends too soon", 1)
	if looksLikeShell(text) {
		message += shellAdvice
	}
	return fmt.Sprintf("syntax error: %s", message)
}

const shellAdvice = "; if this is meant for a shell, write $${"

// looksLikeShell recognises HOME, PORT:-80, #list[@] and their like.
func looksLikeShell(text string) bool {
	end := strings.IndexAny(text, ":#%/@*!^,")
	if end < 0 {
		return text == strings.ToUpper(text) && IsIdentifier(text)
	}
	return end == 0 || IsIdentifier(text[:end])
}

// loosenBranches wraps a branch that is null or optional.none() in dyn().
// `c ? 'a' : null` is how one leaves a key out, and CEL would refuse it for
// having branches of two types.
func loosenBranches(tree *ast.AST) {
	id, factory := ast.MaxID(tree), ast.NewExprFactory()
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Conditional {
			return
		}
		for _, branch := range e.AsCall().Args()[1:] {
			id += 2
			switch {
			case branch.Kind() == ast.LiteralKind && branch.AsLiteral() == types.NullValue:
				branch.SetKindCase(factory.NewCall(0, "dyn", factory.NewLiteral(id, types.NullValue)))
			case branch.Kind() == ast.CallKind && qualifiedFunction(branch.AsCall()) == "optional.none" && len(branch.AsCall().Args()) == 0:
				branch.SetKindCase(factory.NewCall(0, "dyn", factory.NewCall(id, "optional.none")))
			}
		}
	}))
}
