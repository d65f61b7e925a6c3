package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// Severity says how sure it is that a finding is a mistake.
type Severity string

// The severities of a Finding.
const (
	// Error cannot work as written.
	Error Severity = "error"
	// Warning is probably not what was meant, or fails for some parents.
	Warning Severity = "warning"
	// Note names something that could not be checked.
	Note Severity = "note"
)

// Finding is one thing to tell a rule's author.
type Finding struct {
	Severity Severity
	Pos      source.Pos
	// Rule is empty for a problem that kept the rules from loading.
	Rule       string
	Message    string
	Suggestion string
	// within is the start of Message that names places in library templates.
	within string
}

// Findings is a list of findings in the order of the files.
type Findings []Finding

// FromProblems turns the problems that kept files from loading into errors.
func FromProblems(problems source.Problems) Findings {
	var findings Findings
	for _, p := range problems {
		// A problem words its advice after a semicolon.
		message, suggestion, _ := strings.Cut(p.Message, "; ")
		findings = append(findings, Finding{Severity: Error, Pos: p.Pos, Message: message, Suggestion: suggestion})
	}
	return findings
}

// Count returns the number of findings of one severity.
func (fs Findings) Count(severity Severity) int {
	n := 0
	for _, f := range fs {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// sorted orders findings by place. A mistake behind a YAML anchor or in a shared
// value is found once for each use, and kept once.
func (fs Findings) sorted() Findings {
	compare := func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column),
			cmp.Compare(a.within, b.within), cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Suggestion, b.Suggestion))
	}
	slices.SortStableFunc(fs, compare)
	return slices.CompactFunc(fs, func(a, b Finding) bool { return compare(a, b) == 0 })
}

// cut keeps as many findings as are worth reading, errors before all others, and says how many are left out.
func (fs Findings) cut() Findings {
	if len(fs) <= source.MaxProblems {
		return fs
	}
	errors := slices.DeleteFunc(slices.Clone(fs), func(f Finding) bool { return f.Severity != Error })
	others := slices.DeleteFunc(slices.Clone(fs), func(f Finding) bool { return f.Severity == Error })
	kept := append(errors, others...)[:source.MaxProblems].sorted()
	last := kept[len(kept)-1]
	return append(kept, Finding{Severity: Note, Pos: last.Pos, Rule: last.Rule, Message: fmt.Sprintf("%d more findings are not shown", len(fs)-len(kept))})
}

// didYouMean returns a suggestion if word looks like a typo of a candidate.
func didYouMean(word string, candidates []string) string {
	return strings.TrimPrefix(source.Suggest(word, candidates), "; ")
}

// oneOf suggests the nearest candidate, or else lists them after intro.
func oneOf(word string, candidates []string, intro string) string {
	if hint := didYouMean(word, candidates); hint != "" || len(candidates) == 0 {
		return hint
	}
	const most = 12
	if len(candidates) > most {
		return intro + " " + strings.Join(candidates[:most], ", ") + " and others"
	}
	return intro + " " + strings.Join(candidates, ", ")
}
