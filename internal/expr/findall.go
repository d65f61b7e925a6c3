package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/google/cel-go/common/types"
)

const (
	// shortSearch is the length of a text in which even the worst pattern is quick.
	shortSearch = 64
	// lookahead is how far any search may read past its match. patternEstimator has charged for that.
	lookahead = 4 * utf8.UTFMax
)

// finder is the function findAll for one pattern. One search is linear, but it may read to the end of the text
// before it settles on a short match, and so may each one after it. So a finder charges for what is read again.
type finder struct {
	pattern *regexp.Regexp
	cost    int
	// resumed matches one character and then the pattern, so that ^ and \b see what stands before the search's start.
	resumed func() (*regexp.Regexp, error)
}

// newFinder returns nil unless pattern is a valid regular expression.
func newFinder(pattern Value) *finder {
	text, isText := pattern.(types.String)
	re, err := regexp.Compile(string(text))
	if !isText || err != nil {
		return nil
	}
	return &finder{pattern: re, cost: patternCost(pattern), resumed: sync.OnceValues(func() (*regexp.Regexp, error) {
		// Printing the tree closes a \Q, which would take in the bracket.
		tree, err := syntax.Parse(string(text), syntax.Perl)
		if err != nil {
			return nil, err
		}
		return regexp.Compile(`(?s:.)(?:` + tree.String() + `)`)
	})}
}

// findAllBody returns the body of findAll. known is the pattern, if it is a literal.
func findAllBody(known Value, standard implementation) func(*run, []Value) Value {
	prepared := newFinder(known)
	return func(r *run, args []Value) Value {
		f := prepared
		if f == nil {
			f = newFinder(args[1])
		}
		text, isText := args[0].(types.String)
		most, isCount := types.Int(-1), true
		if len(args) == 3 {
			most, isCount = args[2].(types.Int)
		}
		if f == nil || !isText || !isCount {
			return standard(args) // It has the error.
		}
		matches, err := f.findAll(r, string(text), int(most))
		if err != nil {
			return types.WrapErr(err)
		}
		return types.NewStringList(types.DefaultTypeAdapter, matches)
	}
}

// findAll gives what Regexp.FindAllString does, unless that costs too much.
func (f *finder) findAll(r *run, text string, most int) (matches []string, err error) {
	if len(text) <= shortSearch {
		return f.pattern.FindAllString(text, most), nil
	}
	resumed, err := f.resumed()
	if err != nil {
		return nil, err
	}
	var reader strings.Reader
	lastEnd := -1
	for at := 0; at <= len(text) && len(matches) != most; {
		re := resumed
		if at == 0 {
			re = f.pattern
		}
		_, before := utf8.DecodeLastRuneInString(text[:at])
		reader.Reset(text[at-before:])
		found := re.FindReaderIndex(&reader)
		if found == nil {
			break
		}
		start, end := at-before+found[0], at-before+found[1]
		if at > 0 {
			_, width := utf8.DecodeRuneInString(text[start:])
			start += width
		}
		if readAgain := len(text) - reader.Len() - end - lookahead; readAgain > 0 && !r.addCost(times(1+readAgain/bytesPerUnit, f.cost)) {
			return nil, errTooCostly
		}
		// An empty match right after another does not count.
		if end != lastEnd {
			matches = append(matches, text[start:end])
		}
		lastEnd = end
		if end > at {
			at = end
		} else {
			_, width := utf8.DecodeRuneInString(text[at:])
			at += max(width, 1)
		}
	}
	return matches, nil
}
