package lint

import (
	"slices"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
)

func (c *checker) unusedSteps() {
	r := c.rule
	isNeeded := map[*rule.Step]bool{}
	for _, step := range r.AllSteps() {
		for _, needed := range step.Prerequisites {
			isNeeded[needed] = true
		}
	}
	for _, step := range r.AllSteps() {
		acts := len(step.Needs.Children) > 0 || step.Needs.KeepsState || step.Needs.Undoes || step.Needs.Deletes() || step.Needs.Patch != nil
		// Such a step is there for its part in the outcome.
		gates := step.WaitFor != nil || step.ReadyWhen != nil || step.FailedWhen != nil
		if !acts && !gates && !isNeeded[step] && r.Reads(step.ID) == nil && r.Reads(rule.VarSteps).At(step.ID) == nil {
			c.report(Finding{Severity: Warning, Pos: step.Node.Get("id").Pos, Message: "nothing reads step `" + step.ID + "`",
				Suggestion: "read it in a later step or in the status, or take it out"})
		}
	}
}

func (c *checker) unusedParams() {
	// A rule's own count of what it reads covers only a pass.
	var webhooks []*expr.Template
	if a := c.rule.Admission; a != nil {
		webhooks = append(webhooks, a.Defaults)
		for _, check := range a.Checks {
			webhooks = append(webhooks, check.Test, check.Message)
		}
	}
	for _, conversion := range c.rule.Conversions {
		webhooks = append(webhooks, conversion.Set)
	}
	for _, param := range c.spec().Get("params").Entries() {
		reads := func(t *expr.Template) bool { return t.Reads()[rule.VarParams].At(param.Key) != nil }
		if c.rule.Reads(rule.VarParams).At(param.Key) == nil && !slices.ContainsFunc(webhooks, reads) {
			c.report(Finding{Severity: Warning, Pos: param.Pos, Message: "nothing reads the parameter `" + param.Key + "`",
				Suggestion: "use it as ${" + join(rule.VarParams, param.Key) + "}, or take it out"})
		}
	}
}
