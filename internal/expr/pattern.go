package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
)

// Compiling a pattern that is not a literal costs this much, and that for each of its bytes.
const compileCost, compileCostPerByte = 100, 5

// pattern is a regular expression.
type pattern struct {
	compiled *regexp.Regexp
	// cost is that of searching one unit of text.
	cost int
	// resumed matches one character and then the pattern, so that ^ and \b see what stands before a search's start.
	resumed func() (*regexp.Regexp, error)
}

// newPattern returns nil unless v is a valid regular expression.
func newPattern(v Value) *pattern {
	text, isText := v.(types.String)
	re, err := regexp.Compile(string(text))
	if !isText || err != nil {
		return nil
	}
	return &pattern{compiled: re, cost: patternCost(v), resumed: sync.OnceValues(func() (*regexp.Regexp, error) {
		// Printing the tree closes a \Q, which would take in the bracket.
		tree, err := syntax.Parse(string(text), syntax.Perl)
		if err != nil {
			return nil, err
		}
		return regexp.Compile(`(?s:.)(?:` + tree.String() + `)`)
	})}
}

// pattern compiles v, and is charged for that, unless it is the pattern that the run has used last.
func (r *run) pattern(v Value) (*pattern, error) {
	text, isText := v.(types.String)
	if !isText {
		return nil, nil
	}
	if r.lastPattern == nil || r.lastPattern.compiled.String() != string(text) {
		if !r.addCost(compileCost+times(len(text), compileCostPerByte)) || !r.addCost(patternCost(v)) {
			return nil, errTooCostly
		}
		r.lastPattern = newPattern(v)
	}
	return r.lastPattern, nil
}

// searchBody returns the body of matches, find or findAll. known is the pattern, if it is a literal.
func searchBody(function string, known Value, standard implementation) func(*run, []Value) Value {
	prepared := newPattern(known)
	return func(r *run, args []Value) Value {
		p := prepared
		if p == nil {
			var err error
			if p, err = r.pattern(args[1]); err != nil {
				return types.WrapErr(err)
			}
		}
		text, isText := args[0].(types.String)
		most, isCount := types.Int(-1), true
		if len(args) == 3 {
			most, isCount = args[2].(types.Int)
		}
		if p == nil || !isText || !isCount {
			return standard(args) // It has the error.
		}
		return p.search(r, function, text, int(most))
	}
}

func (p *pattern) search(r *run, function string, text types.String, most int) Value {
	cost := times(1+textCost(text), p.cost)
	if function == "findAll" { // Every byte may start a match.
		cost += len(text) / 2
	}
	switch {
	case !r.addCost(cost):
		return types.WrapErr(errTooCostly)
	case function == "matches":
		return types.Bool(p.compiled.MatchString(string(text)))
	case function == "find":
		return types.String(p.compiled.FindString(string(text)))
	}
	matches, err := p.findAll(r, string(text), most)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.NewStringList(types.DefaultTypeAdapter, matches)
}

// patternCost follows Kubernetes in going by a pattern's length, unless
// repetitions such as {1000} make its program far longer than that.
func patternCost(pattern Value) int {
	text, _ := pattern.(types.String)
	cost := 1 + len(text)/4
	if cost < overLimit/10 && strings.Contains(string(text), "{") {
		if tree, err := syntax.Parse(string(text), syntax.Perl); err == nil {
			cost = max(cost, programSize(tree)/16)
		}
	}
	return cost
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return times(size, max(1, re.Min, re.Max))
}
