package expr

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
)

// checkBudget bounds the work of CEL's checker on the expressions of one rule. The checker cannot be interrupted, and
// its time grows with the square of an expression's size and the cube of its types' depth, so it is paid for ahead.
type checkBudget struct{ left int }

const (
	// maxCheckCost is about a second's work.
	maxCheckCost = 10_000_000
	// nodeCost is the part of a node's cost that does not grow with the expression.
	nodeCost = 500
	keyCost  = 20
	// patternFactor leaves no room for a pattern that would be over the cost limit if it were computed.
	patternFactor = maxCheckCost / costLimit
)

// WithBudget bounds the work of compiling in this environment and all that come from it, which may then not compile concurrently.
func (e *Env) WithBudget() *Env {
	next := *e
	next.budget = &checkBudget{left: maxCheckCost}
	return &next
}

func (b *checkBudget) isSpent() bool { return b != nil && b.left < 0 }

// spend reports whether the budget covers e. A nil budget covers everything.
func (b *checkBudget) spend(e ast.Expr) bool {
	if b == nil {
		return true
	}
	nodes := 0
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(node ast.Expr) {
		nodes++
		b.spendOnPatterns(node)
	}))
	depth := typeDepth(e)
	b.left -= nodes * (nodeCost + nodes + depth*depth)
	return b.left >= 0
}

// spendOnPatterns charges for the literal patterns of a call, which are compiled along with it.
func (b *checkBudget) spendOnPatterns(e ast.Expr) {
	if b.left < 0 || e.Kind() != ast.CallKind || !isSearch(e.AsCall().FunctionName()) {
		return
	}
	for _, arg := range e.AsCall().Args() {
		if text, ok := literal(arg).(types.String); ok {
			b.left -= patternFactor * expansionCost(text)
		}
	}
}

// spendOnReads reports whether the budget covers some paths. A short call of a library can bring many.
func (b *checkBudget) spendOnReads(paths [][]string) bool {
	if b == nil {
		return true
	}
	for _, path := range paths {
		b.left -= keyCost * len(path)
	}
	return b.left >= 0
}

func (e *Env) tooLarge() string {
	what := "rule"
	if e.defining != nil {
		what = "library"
	}
	return "the " + what + " is too large: up to here, its expressions are too many, too long or too deeply nested to be checked; shorten them, or split the " + what
}

// typeDepth returns how deeply the types in e can nest at most.
func typeDepth(e ast.Expr) int {
	deepest := func(parts ...ast.Expr) (depth int) {
		for _, part := range parts {
			depth = max(depth, typeDepth(part))
		}
		return depth
	}
	switch e.Kind() {
	case ast.ListKind:
		return 1 + deepest(e.AsList().Elements()...)
	case ast.MapKind:
		depth := 0
		for _, entry := range e.AsMap().Entries() {
			depth = max(depth, deepest(entry.AsMapEntry().Key(), entry.AsMapEntry().Value()))
		}
		return 1 + depth
	case ast.SelectKind:
		return typeDepth(e.AsSelect().Operand())
	case ast.CallKind:
		call := e.AsCall()
		depth := deepest(call.Args()...)
		if call.IsMemberFunction() {
			depth = max(depth, typeDepth(call.Target()))
		}
		if name := call.FunctionName(); name == "of" || name == "ofNonZeroValue" {
			depth++
		}
		return depth
	case ast.ComprehensionKind:
		c := e.AsComprehension()
		return deepest(c.IterRange(), c.AccuInit()) + deepest(c.LoopCondition(), c.LoopStep(), c.Result())
	default:
		return 0
	}
}
