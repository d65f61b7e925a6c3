package expr

import (
	"strings"
	"unicode/utf8"
)

const (
	// shortSearch is the length of a text in which even the worst pattern is quick.
	shortSearch = 64
	// lookahead is how far any search may read past its match. search has charged for that.
	lookahead = 4 * utf8.UTFMax
)

// findAll gives what Regexp.FindAllString does, unless that costs too much. One search is linear, but it may read to
// the end of the text before it settles on a short match, and so may each one after it. So it charges for what is read again.
func (p *pattern) findAll(r *run, text string, most int) (matches []string, err error) {
	if len(text) <= shortSearch {
		return p.compiled.FindAllString(text, most), nil
	}
	resumed, err := p.resumed()
	if err != nil {
		return nil, err
	}
	var reader strings.Reader
	lastEnd := -1
	for at := 0; at <= len(text) && len(matches) != most; {
		re := resumed
		if at == 0 {
			re = p.compiled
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
		if readAgain := len(text) - reader.Len() - end - lookahead; readAgain > 0 && !r.addCost(times(1+readAgain/bytesPerUnit, p.cost)) {
			return nil, errTooCostly
		}
		// An empty match right after another does not count.
		if end != lastEnd {
			matches = append(matches, strings.Clone(text[start:end]))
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
