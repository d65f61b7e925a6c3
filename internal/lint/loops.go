package lint

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// loops warns of what cannot settle. It passes over anything behind a condition, which may well end the loop.
func (c *checker) loops() {
	// clocks holds the variables whose value is new in each pass.
	clocks := map[string]bool{rule.VarNow: true}
	for _, step := range c.rule.Steps {
		if step.ActionName == "value" {
			clocks[step.ID] = len(timeIn(step.Needs.Yields, clocks)) > 0
		}
		c.shortPeriods(step)
		if step.When == nil && step.Node.Get("createOnly").JSON() != true {
			c.unsettledStep(step, clocks)
		}
	}
	const advice = "keep the first value, as in `${self.?status.?since.orValue(string(now))}`"
	c.warnOfTime(c.rule.Status, clocks, "every pass writes the status", advice)
	for _, condition := range c.rule.Conditions {
		c.warnOfTime(condition.Message, clocks, "every pass writes the status", "leave the time out, as the condition has a `lastTransitionTime`")
	}
	c.growingFields(c.rule.Status, []string{rule.VarSelf, "status"})
	c.earlyWakeAt()
}

func (c *checker) unsettledStep(step *rule.Step, clocks map[string]bool) {
	const advice = "use a time that stays the same, such as `self.metadata.creationTimestamp` or one kept in the status"
	written := step.Needs.Manifest
	if step.Needs.Patch != nil {
		written = step.Needs.Patch.Template
	}
	c.warnOfTime(written, clocks, "every pass writes the object", advice)
	if step.Needs.PatchesParent() {
		c.growingFields(written, []string{rule.VarSelf})
	} else if lookup := c.lookupOfItself(step, written); lookup != nil {
		c.growingFields(written, []string{lookup.ID})
	}
	body := step.Node.Get(step.ActionName)
	for _, slot := range step.Slots {
		isUnder := func(key string) bool { return body.Get(key) == slot.Template.Node() }
		switch {
		case slot.Template == nil:
		case step.ActionName == "http" && slices.ContainsFunc([]string{"path", "query", "body", "form", "text"}, isUnder):
			c.warnOfTime(slot.Template, clocks, "each answer brings another request", advice)
		case step.ActionName == "event" && isUnder("message"):
			c.warnOfTime(slot.Template, clocks, "every pass records an Event", "leave the time out, as an Event has its own")
		}
	}
	c.endlessRecursion(step)
}

// lookupOfItself returns the `get` step that reads the very object which a step writes, or nil.
func (c *checker) lookupOfItself(step *rule.Step, written *expr.Template) *rule.Step {
	if written == nil {
		return nil
	}
	name := cmp.Or(written.Field("metadata").Field("name").Node().Text(), "${self.metadata.name}")
	namespace := written.Field("metadata").Field("namespace").Node().Text()
	for id := range written.Reads() {
		lookup := c.rule.Step(id)
		if lookup == nil || lookup.ActionName != "get" || (rule.Inputs{Lookups: []*rule.Step{lookup}}).LookupOf(step) == nil {
			continue
		}
		if get := lookup.Node.Get("get"); get.Get("name").Text() == name && get.Get("namespace").Text() == namespace {
			return lookup
		}
	}
	return nil
}

func (c *checker) warnOfTime(t *expr.Template, clocks map[string]bool, result, advice string) {
	for _, pos := range timeIn(t, clocks) {
		c.report(Finding{Severity: Warning, Pos: pos, Message: "this holds `now`, which is different each time, so " + result, Suggestion: advice})
	}
}

// timeIn returns the places of the expressions in t whose result always holds one of the clocks.
func timeIn(t *expr.Template, clocks map[string]bool) (places []source.Pos) {
	readsClock := false
	for name := range t.Reads() {
		readsClock = readsClock || clocks[name]
	}
	if !readsClock {
		return nil
	}
	for _, x := range t.Expressions() {
		if holds(parsed(&x), func(e ast.Expr) bool { return clocks[e.AsIdent()] }) {
			places = append(places, x.Pos(0))
		}
	}
	return places
}

// growingFields warns of each field of t that adds to its own last value. That of t is at path.
func (c *checker) growingFields(t *expr.Template, path []string) {
	if t.Reads()[path[0]].At(path[1:]...) == nil {
		return
	}
	for _, entry := range t.Entries() {
		if key, isLiteral := entry.Key.Constant(); isLiteral {
			c.growingFields(entry.Value, append(slices.Clip(path), fmt.Sprint(key)))
		}
	}
	isLast := func(e ast.Expr) bool { return slices.Equal(selection(e), path) }
	isSum := func(e ast.Expr) bool { return e.AsCall().FunctionName() == operators.Add && holds(e, isLast) }
	isJoined := len(t.Parts()) > 1 && soleExpression(t) == nil
	for _, part := range t.Parts() {
		if x := part.Expression; x != nil && (holds(parsed(x), isSum) || (isJoined && holds(parsed(x), isLast))) {
			c.report(Finding{Severity: Warning, Pos: x.Pos(0), Message: "this adds to the field's own last value, so each write brings another",
				Suggestion: "add to it only under a condition that the new value ends"})
		}
	}
}

// parsed returns nil for an expression that cannot be parsed.
func parsed(x *expr.Expression) ast.Expr {
	tree, _ := x.Parse()
	if tree == nil {
		return nil
	}
	return tree.NativeRep().Expr()
}

// holds reports whether the result of e always changes with a part for which isSource is true.
func holds(e ast.Expr, isSource func(ast.Expr) bool) bool {
	if e == nil {
		return false
	}
	if isSource(e) {
		return true
	}
	parts := e.AsList().Elements()
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Add, operators.Subtract, "string", "int", "double", "toJson", "hash", "format":
		parts = call.Args()
	case "orValue":
		parts = []ast.Expr{call.Target()}
	}
	return slices.ContainsFunc(parts, func(part ast.Expr) bool { return holds(part, isSource) })
}

// selection returns the variable and the fields of `a.b.?c`, which starts with "" if e is anything else.
func selection(e ast.Expr) []string {
	if e.Kind() == ast.SelectKind {
		return append(selection(e.AsSelect().Operand()), e.AsSelect().FieldName())
	}
	if call := e.AsCall(); call.FunctionName() == operators.OptSelect {
		return append(selection(call.Args()[0]), fmt.Sprint(call.Args()[1].AsLiteral().Value()))
	}
	return []string{e.AsIdent()}
}

func (c *checker) endlessRecursion(step *rule.Step) {
	watch := c.rule.Watch
	isAlways := step.WaitFor == nil && watch.When == nil && watch.Selector.Empty() && len(step.Needs.Children) == 1
	if items, _ := c.rule.Fixed(step.ForEach); step.ForEach != nil && items == nil {
		return
	}
	if isAlways && step.Needs.Makes(c.parent.GroupKind()) && c.mistakes[step] == nil && !step.AnyNamespace {
		c.report(Finding{Severity: Warning, Pos: step.Needs.Children[0].Pos,
			Message:    "this child is a parent of the same rule, and nothing ends the recursion",
			Suggestion: "give the step a `when`, or give `watch` a selector that the child does not match"})
	}
}

func (c *checker) shortPeriods(step *rule.Step) {
	request := step.Node.Get("http")
	for _, n := range [...]*source.Node{request.Get("every"), request.Get("check").Get("every")} {
		if period, err := time.ParseDuration(n.Text()); err == nil && period < rule.ShortestTimer {
			c.report(Finding{Severity: Warning, Pos: n.Pos, Message: "`every` is under " + rule.ShortestTimer.String() + ", so kindred will slow the requests down",
				Suggestion: "use a longer time, such as 30s"})
		}
	}
}

// earlyWakeAt judges a `wakeAt` that reads only `now` and params, at two times far apart.
func (c *checker) earlyWakeAt() {
	if c.rule.WakeAt.Reads()[rule.VarNow] == nil {
		return
	}
	var waits []time.Duration
	for _, now := range [...]time.Time{time.Unix(1e9, 0), time.Unix(4e9+1, 0)} {
		at, err := c.rule.WakeAt.Time(expr.Bind(c.rule.ParamVars(), rule.VarNow, expr.Time(now)))
		if err != nil || at.IsZero() {
			return
		}
		waits = append(waits, at.Sub(now))
	}
	finding := Finding{Severity: Warning, Pos: c.rule.WakeAt.Pos(), Suggestion: "use a later time, as in `now + duration('5m')`"}
	switch longest := slices.Max(waits); {
	case longest <= 0:
		finding.Message = "`wakeAt` is never in the future, so it brings no pass"
	case longest < rule.ShortestTimer:
		finding.Message = "`wakeAt` is under " + rule.ShortestTimer.String() + " away, so kindred will slow the passes down"
	default:
		return
	}
	c.report(finding)
}
