// Package lint finds the mistakes in a compiled rule that only schemas reveal:
// fields that do not exist, results of the wrong type, kinds that are not served.
// It uses no client, network or clock.
//
// What it cannot know is dynamic, and never an error: a correct rule gets none.
package lint

import (
	"github.com/google/cel-go/common/decls"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// maxWork bounds the comparisons for one rule. Steps that each use the one before
// twice make types of exponential size.
const maxWork = 200_000

// maxSearched bounds the search for suggestions in one rule.
const maxSearched = 100_000

// searchBelowCost is about how many names a search through a schema meets.
const searchBelowCost = 200

// checker holds what is learnt on the way through one rule.
type checker struct {
	rule      *rule.Rule
	catalog   *schema.Catalog
	functions map[string]*decls.FunctionDecl
	parent    known
	findings  Findings
	mistakes  rule.Mistakes

	// inWhen is set while a step's `when` is checked.
	inWhen bool
	// tested holds the paths whose presence the rule has asked about.
	tested map[string]bool
	// claimed holds the step that always makes a child, by the child's identity as written.
	claimed map[string]string
	work    int
	// searched counts the names among which a misspelt field has been looked for.
	searched int
	// within is set while a library's template is checked; expanded adds up the sizes of those.
	within   *use
	expanded int
}

// Check returns the findings for one rule, in the order of its file.
func Check(r *rule.Rule, catalog *schema.Catalog) Findings {
	findings := checkRule(r, catalog).findings.sorted()
	if r.IsObject {
		return findings.cut()
	}
	return findings
}

func newChecker(r *rule.Rule, catalog *schema.Catalog) *checker {
	c := &checker{rule: r, catalog: catalog, functions: expr.Base().Functions(), tested: map[string]bool{}, claimed: map[string]string{}}
	c.mistakes = rule.Mistakes{}
	return c
}

func checkRule(r *rule.Rule, catalog *schema.Catalog) (c *checker) {
	c = newChecker(r, catalog)
	if r.IsObject {
		defer c.survivePanic()
	}
	c.parent = c.watched()
	base := scope{own: map[string]typ{rule.VarParams: c.params(), rule.VarSelf: c.parent.value(), rule.VarNow: plain(kindTimestamp)}}
	before := len(c.findings)
	c.wantTest(r.Watch.When, base)
	c.noteMistake(nil, c.findings[before:])
	c.endpoints(base)
	c.status(c.steps(base).with(rule.VarOutcome, outcome()))
	c.admission(base)
	c.conversions(base)
	c.columns()
	c.namespacedRule()
	c.unusedSteps()
	c.unusedParams()
	c.unusedImports()
	c.unlimitedDeletions()
	c.missingTimer()
	c.staleApproval()
	c.loops()
	if c.work > maxWork || c.expanded > maxExpanded {
		c.report(Finding{Severity: Note, Pos: r.Node.Pos, Message: "the rule's values are too intricate to be checked in full"})
	}
	return c
}

// CheckAll returns the findings for several rules, one rule after another.
func CheckAll(rules []*rule.Rule, catalog *schema.Catalog) Findings {
	var all Findings
	for _, r := range rules {
		all = append(all, Check(r, catalog)...)
	}
	return all
}

func (c *checker) spec() *source.Node { return c.rule.Node.Get("spec") }

func (c *checker) report(findings ...Finding) {
	for _, f := range findings {
		f.Rule = c.rule.Title()
		f.Pos, f.within = f.Pos.Split()
		f.Message = f.within + f.Message
		c.findings = append(c.findings, f)
	}
}

// countComparison counts one comparison, and reports whether it may be made.
func (c *checker) countComparison() bool {
	c.work++
	return c.work <= maxWork
}

func (c *checker) params() typ {
	record := form{kind: kindMap, positions: map[string]int{}}
	for _, entry := range c.spec().Get("params").Entries() {
		record.addIndexed(field{name: entry.Key, pos: entry.Pos, typ: fromParam(entry.Value)})
	}
	return of(record)
}
