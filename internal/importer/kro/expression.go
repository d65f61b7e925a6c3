package kro

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// scope is what the expressions of one place may read besides the resources, and what they did read.
type scope struct {
	// locals maps iterators to what the rule writes for them.
	locals map[string]string
	// reads holds the ids that were read, and probes those that may be empty maps without an error.
	reads, probes map[string]bool
	isStatus      bool
}

func (c *converter) newScope() *scope {
	return &scope{locals: map[string]string{}, reads: map[string]bool{}, probes: map[string]bool{}}
}

// fresh returns a name that stands for nothing else.
func (c *converter) fresh(base string) string {
	for i := 1; ; i++ {
		name := base
		if i > 1 {
			name += strconv.Itoa(i)
		}
		if !c.taken[name] && !regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).Match(c.file.Data) {
			c.taken[name] = true
			return name
		}
	}
}

// expression returns an expression of kro's as kindred's. It keeps the author's spelling unless a function must change.
func (c *converter) expression(n *yaml.Node, text string, s *scope) string {
	tree, err := parse(text)
	if err != nil {
		c.refuse(n, "%v", err)
		return text
	}
	r := renamer{converter: c, node: n, scope: s}
	r.walk(tree.Expr(), nil)
	// The parser counts in code points.
	runes := []rune(text)
	offset := func(e ast.Expr) int {
		place, _ := tree.SourceInfo().GetOffsetRange(e.ID())
		return int(place.Start)
	}
	slices.SortFunc(r.found, func(a, b renaming) int { return offset(b.variable) - offset(a.variable) })
	for _, found := range r.found {
		if s.isStatus {
			found.name = c.onceThere(found.variable.AsIdent(), found.name, s)
		}
		start := offset(found.variable)
		runes = slices.Replace(runes, start, start+len(found.variable.AsIdent()), []rune(found.name)...)
	}
	text = c.replaceFunctions(n, string(runes))
	c.expressions = append(c.expressions, text)
	return text
}

// renamer finds the variables of an expression that no macro binds.
type renamer struct {
	*converter
	node  *yaml.Node
	scope *scope
	found []renaming
}

type renaming struct {
	variable ast.Expr
	name     string
}

func (r *renamer) walk(e ast.Expr, bound []string) {
	switch e.Kind() {
	case ast.IdentKind:
		r.variable(e, bound)
	case ast.CallKind:
		r.call(e, bound)
	default:
		for _, child := range childrenOf(e) {
			r.walk(child, bound)
		}
	}
}

func (r *renamer) variable(e ast.Expr, bound []string) {
	old := e.AsIdent()
	name := cmp.Or(r.scope.locals[old], r.variables[old])
	root, _, _ := strings.Cut(name, ".")
	switch {
	case slices.Contains(bound, old), name == "" && expr.IsReserved(old):
	case name == "":
		known := slices.Concat(slices.Sorted(maps.Keys(r.variables)), slices.Sorted(maps.Keys(r.scope.locals)))
		r.refuse(r.node, "there is no resource or iterator `%s`%s", old, source.Suggest(old, known))
	case slices.Contains(bound, root):
		r.refuse(r.node, "`%s` becomes `%s`, which is a macro's variable here: give that variable another name", old, root)
	default:
		if r.variables[old] != "" && old != "schema" {
			r.scope.reads[old] = true
		}
		r.found = append(r.found, renaming{e, name})
	}
}

func (r *renamer) call(e ast.Expr, bound []string) {
	call := e.AsCall()
	args := call.Args()
	name := qualifiedName(e)
	switch function := call.FunctionName(); {
	case name == "cel.bind" && len(args) == 3:
		r.walk(args[1], bound)
		r.walk(args[2], append(slices.Clip(bound), args[0].AsIdent()))
		return
	case function == operators.Index && args[0].AsCall().FunctionName() == "filter":
		r.note(r.node, "filter(...)[0] fails, and does not wait, while nothing matches: use exists(), or [?0] with orValue()")
	case function == "has" && len(args) == 1:
		r.scope.probes[args[0].AsSelect().Operand().AsIdent()] = true
	case function == operators.OptSelect, function == operators.OptIndex, name == "runtime.condition" && len(args) == 2:
		r.scope.probes[args[0].AsIdent()] = true
	case call.IsMemberFunction() && !isLibraryFunction(name):
		r.walk(call.Target(), bound)
		count := boundBy(call)
		for _, variable := range args[:count] {
			bound = append(slices.Clip(bound), variable.AsIdent())
		}
		args = args[count:]
	}
	for _, arg := range args {
		r.walk(arg, bound)
	}
}

// boundBy returns how many of a call's first arguments declare a macro's variables.
func boundBy(call ast.CallExpr) int {
	count := len(call.Args())
	switch call.FunctionName() {
	case "all", "exists", "exists_one", "existsOne":
		return max(count-1, 0)
	case "map", "filter", "sortBy", "optMap", "optFlatMap":
		return min(count, 1)
	case "transformList", "transformMap", "transformMapEntry":
		return min(count, 2)
	}
	return 0
}

// isLibraryFunction reports whether the first part of a name such as lists.range is no variable.
func isLibraryFunction(name string) bool {
	return expr.Base().HasFunction(name) || slices.Contains(kroFunctions, name) || name == "math.least" || name == "math.greatest"
}

// allOf joins tests, and returns "" for none.
func allOf(tests []string) string {
	parts := slices.Clone(tests)
	for i, test := range tests {
		tree, err := parse(test)
		if err != nil || len(tests) == 1 {
			continue
		}
		if function := tree.Expr().AsCall().FunctionName(); function == operators.LogicalOr || function == operators.Conditional {
			parts[i] = fmt.Sprintf("(%s)", test)
		}
	}
	return strings.Join(parts, " && ")
}
