package expr

import (
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
)

// Compiling a pattern that is not a literal costs this much, and that for each of its bytes.
const compileCost, compileCostPerByte = 100, 5

const (
	// tableCost is that of compiling a class such as \pL, and foldedTableCost that of one which ignores case.
	tableCost, foldedTableCost = 200, 2000
	instructionsPerUnit        = 16
	// lastFolded is about the last character that has another case.
	lastFolded = 0x1ffff
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	rangeEnd    = regexp.MustCompile(`-(?:\\x\{([[:xdigit:]]+)|[^[:ascii:]])`)
)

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
		start := `(?s:.)(?:` + string(text)
		if resumed, err := regexp.Compile(start + `)`); err == nil {
			return resumed, nil
		}
		// An open \Q has taken in the bracket.
		return regexp.Compile(start + `\E)`)
	})}
}

// pattern compiles v, and is charged for that, unless it is the pattern that the run has used last.
func (r *run) pattern(v Value) (*pattern, error) {
	text, isText := v.(types.String)
	if !isText {
		return nil, nil
	}
	if r.lastPattern == nil || r.lastPattern.compiled.String() != string(text) {
		if !r.addCost(compileCost+times(len(text), compileCostPerByte)) || !r.addCost(expansionCost(text)) {
			return nil, errTooCostly
		}
		r.lastPattern = newPattern(v)
	}
	return r.lastPattern, nil
}

func isSearch(function string) bool {
	return function == "matches" || function == "find" || function == "findAll"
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
		return types.String(strings.Clone(p.compiled.FindString(string(text))))
	}
	matches, err := p.findAll(r, string(text), most)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.NewStringList(types.DefaultTypeAdapter, matches)
}

// expansionCost is that of compiling what is short to write and long to hold: repetitions and large classes.
func expansionCost(text types.String) int {
	cost := classCost(string(text))
	if cost > costLimit || !strings.Contains(string(text), "{") {
		return cost
	}
	return cost + times(patternCost(text), 2*instructionsPerUnit)
}

// classCost is that of compiling the large character classes of a pattern.
func classCost(text string) int {
	tables := strings.Count(text, `\p`) + strings.Count(text, `\P`)
	if !ignoresCase.MatchString(text) {
		return times(tables, tableCost)
	}
	cost := times(tables, foldedTableCost)
	// The parser looks up the other case of each character in a range.
	for _, match := range rangeEnd.FindAllStringSubmatch(text, -1) {
		last := int64([]rune(match[0])[1])
		if match[1] != "" {
			last, _ = strconv.ParseInt(match[1], 16, 32) // Too large a number gives the largest.
		}
		cost = min(cost+int(min(last, lastFolded))/4, overLimit)
	}
	return cost
}

// patternCost follows Kubernetes in going by a pattern's length, unless
// repetitions such as {1000} make its program far longer than that.
func patternCost(pattern Value) int {
	text, _ := pattern.(types.String)
	cost := 1 + len(text)/4
	if cost < overLimit/10 && strings.Contains(string(text), "{") {
		if tree, err := syntax.Parse(string(text), syntax.Perl); err == nil {
			cost = max(cost, programSize(tree)/instructionsPerUnit)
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
