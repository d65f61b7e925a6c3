package expr

import (
	"errors"
	"maps"
	"slices"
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
	reading
	calls []string
	// uses holds the template of each call of a library.
	uses        []*Definition
	isInLibrary bool
}

// Parse returns a fresh syntax tree, for checking in an extension of Base.
func (x Expression) Parse() (*cel.Ast, *cel.Issues) {
	tree, issues := Base().Parse(x.Text)
	if issues.Err() != nil {
		return nil, issues
	}
	wrapBranchesInDyn(tree.NativeRep())
	return tree, issues
}

// Locate returns the place in the file of a location that CEL reports.
func (x Expression) Locate(at common.Location) source.Pos {
	line, column := 1, 0
	for offset, c := range x.Text {
		if line > at.Line() || line == at.Line() && column >= at.Column() {
			return x.Pos(offset)
		}
		column++
		if c == '\n' {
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
	x.isInLibrary = e.defining != nil
	switch {
	case ps.IsFull(), e.budget.isSpent():
		return x
	case strings.TrimSpace(x.Text) == "":
		ps.Addf(x.start, "the expression is empty; write $${ for a literal ${")
		return x
	}
	tree, issues := x.Parse()
	if tree == nil {
		first := issues.Errors()[0] // The others follow from it.
		ps.Addf(x.Locate(first.Location), "%s", syntaxMessage(first.Message, x.Text))
		return x
	}
	if !e.budget.spend(tree.NativeRep().Expr()) {
		ps.Addf(x.start, "%s", e.tooLarge())
		return x
	}
	if offset, library := e.dashedLibrary(tree.NativeRep(), x.Text); library != nil {
		ps.Addf(x.Pos(offset), "CEL reads the - in `%s` as a minus; write %s", library.Name, Identifier(library.Name))
		return x
	}
	wrapKeysInDyn(tree.NativeRep())
	wrapRangesInDyn(tree.NativeRep())
	before := len(*ps)
	info := tree.NativeRep().SourceInfo()
	names := resolver{env: e, problems: ps, variables: map[int64]string{}, report: func(id int64, message string) {
		ps.Addf(x.Locate(info.GetStartLocation(id)), "%s", message)
	}}
	names.uses = map[int64]*Definition{}
	names.lastID = ast.MaxID(tree.NativeRep())
	names.walk(tree.NativeRep().Expr(), nil)
	x.calls = names.calls
	for _, id := range slices.Sorted(maps.Keys(names.uses)) {
		x.uses = append(x.uses, names.uses[id])
	}
	if names.uncheckable || ps.IsFull() {
		return x
	}
	tree, issues = Base().Check(tree)
	if issues.Err() != nil {
		for _, issue := range issues.Errors() {
			ps.Addf(x.Locate(issue.Location), "%s", TypeMessage(issue.Message))
		}
		return x
	}
	x.reading = findReads(tree.NativeRep().Expr(), &names)
	if len(x.uses) > 0 && !e.budget.spendOnReads(x.paths()) {
		ps.Addf(x.start, "%s", e.tooLarge())
	}
	p := planner{tree: tree.NativeRep(), variables: names.variables, uses: names.uses, report: names.report}
	program := p.plan(tree.NativeRep().Expr(), nil)
	if len(*ps) == before {
		x.program = program
		x.locals = p.locals
		x.result = tree.OutputType()
		for x.result.TypeName() == types.OptionalType.TypeName() && len(x.result.Parameters()) == 1 {
			x.result = x.result.Parameters()[0]
		}
	}
	return x
}

// wrapBranchesInDyn wraps in dyn() a branch that is null, or an optional opposite
// a plain value. `c ? 'a' : null` is how one leaves a key out, and CEL would
// refuse it for having branches of two types.
func wrapBranchesInDyn(tree *ast.AST) {
	id := ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Conditional {
			return
		}
		branches := e.AsCall().Args()[1:]
		mixed := isOptional(branches[0]) != isOptional(branches[1])
		for _, branch := range branches {
			if literal(branch) == types.NullValue || mixed && isOptional(branch) {
				id++
				wrapInDyn(tree, branch, id)
			}
		}
	}))
}

// maxTypedKeys is how many computed map keys of one expression keep their type.
const maxTypedKeys = 3

// wrapKeysInDyn hides the types of the later computed keys from CEL's checker. Each `{x: x}` can double
// the size of a type, so that a short expression would never be done checking.
func wrapKeysInDyn(tree *ast.AST) {
	id, computed := ast.MaxID(tree), 0
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.MapKind {
			return
		}
		for _, entry := range e.AsMap().Entries() {
			key := entry.AsMapEntry().Key()
			if key.Kind() == ast.LiteralKind {
				continue
			}
			computed++
			if computed > maxTypedKeys {
				id++
				wrapInDyn(tree, key, id)
			}
		}
	}))
}

// wrapRangesInDyn wraps in dyn() a loop's list that comes from a function which takes lists of any type. Given dyn,
// CEL leaves the type of the items open, and then settles on the first that fits, such as bytes for `x + x`.
func wrapRangesInDyn(tree *ast.AST) {
	id := ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		over := e.AsComprehension().IterRange()
		if over.Kind() == ast.CallKind && slices.Contains([]string{"slice", "flatten", "distinct", "reverse", "unwrapOpt"}, over.AsCall().FunctionName()) {
			id++
			wrapInDyn(tree, over, id)
		}
	}))
}

// wrapInDyn turns e into dyn(e). The id must be unused.
func wrapInDyn(tree *ast.AST, e ast.Expr, id int64) {
	factory := ast.NewExprFactory()
	inner := factory.NewUnspecifiedExpr(id)
	inner.SetKindCase(e)
	if at, ok := tree.SourceInfo().GetOffsetRange(e.ID()); ok {
		tree.SourceInfo().SetOffsetRange(id, at)
	}
	e.SetKindCase(factory.NewCall(0, "dyn", inner))
}

// isOptional reports whether the form of e shows it to be an optional.
func isOptional(e ast.Expr) bool {
	if isAccess(e) {
		operand, _, optional := splitAccess(e)
		return !isTest(e) && (optional || isOptional(operand))
	}
	if e.Kind() != ast.CallKind {
		return false
	}
	switch call := e.AsCall(); call.FunctionName() {
	case "none", "of", "ofNonZeroValue", "optional.none", "optional.of", "or", "first", "last":
		return true
	case operators.Conditional:
		return isOptional(call.Args()[1]) && isOptional(call.Args()[2])
	}
	return false
}
