package rule

import (
	"encoding/json"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// An object's author is not trusted with the process that all rules share. Files have none of these limits.
const (
	maxObjectBytes = 256 << 10
	maxObjectSteps = 250
)

// checkSize reports whether the rule is small enough to be compiled.
func (c *compiler) checkSize() bool {
	if c.rule.mayUsePod() || c.spec == nil {
		return true
	}
	pos := keyPos(c.rule.Node, "spec")
	size := jsonSize(c.spec)
	steps := len(c.spec.Get("steps").Elements()) + len(c.spec.Get("finalizer").Get("steps").Elements())
	const advice = "; split it into several rules"
	switch {
	case size > maxObjectBytes:
		c.problems.Addf(pos, "the rule is too large: its spec has %d KiB as JSON, and an object's may have %d KiB%s", (size+1023)>>10, maxObjectBytes>>10, advice)
	case steps > maxObjectSteps:
		c.problems.Addf(pos, "the rule is too large: it has %d steps, and an object may have %d%s", steps, maxObjectSteps, advice)
	default:
		return true
	}
	return false
}

func jsonSize(n *source.Node) int {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(n.JSON()) // What was parsed always encodes.
	return text.Len()
}

// cutProblems keeps the first of one rule's problems, and says if there may be more.
func cutProblems(problems source.Problems, doc *source.Node) source.Problems {
	if !problems.IsFull() {
		return problems
	}
	problems = problems[:source.MaxProblems]
	last := doc.Pos
	for _, problem := range problems {
		if problem.Pos.Line > last.Line || (problem.Pos.Line == last.Line && problem.Pos.Column > last.Column) {
			last = problem.Pos
		}
	}
	problems.Addf(last, "too many mistakes: no more of this rule's are shown")
	return problems
}
