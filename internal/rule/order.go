package rule

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// IsOrdered reports whether a step has `needs` or is a paced loop.
func (r *Rule) IsOrdered() bool {
	return slices.ContainsFunc(r.AllSteps(), func(s *Step) bool { return len(s.Prerequisites) > 0 || s.IsPaced() })
}

// IsPaced reports whether the step is a loop with `maxUnavailable`.
func (s *Step) IsPaced() bool { return s.Needs.MaxUnavailable > 0 }

// IsOrdered reports whether what the step leaves is removed before or after anything else.
func (s *Step) IsOrdered() bool { return !s.Order.IsZero() || (s.IsPaced() && s.leavesSomething()) }

// leavesSomething reports whether the step does anything that is taken back later.
func (s *Step) leavesSomething() bool {
	return (len(s.Needs.Children) > 0 && !s.Needs.Keeps) || s.Needs.Undoes || (s.Needs.Patch != nil && !s.Needs.Patch.Keeps)
}

// outlivesParent reports whether what the step leaves is still there when the parent has gone. A patch of the parent is not.
func (s *Step) outlivesParent() bool {
	return s.leavesSomething() && (s.Needs.Patch == nil || s.Needs.KeepsState)
}

// compilePrerequisites resolves a step's `needs` among the steps above it in the same list.
func (c *compiler) compilePrerequisites(step *Step, earlier []*Step) {
	step.MayBeSkipped = step.When != nil
	for _, item := range step.Node.Get("needs").Elements() {
		id := item.Text()
		i := slices.IndexFunc(earlier, func(s *Step) bool { return s.ID == id })
		switch {
		case id == "" && item.JSON() == "":
			c.problems.Addf(item.Pos, "`needs` lists the ids of steps, and this one is empty")
		case id == "":
		case i < 0:
			c.problems.Addf(item.Pos, "%s", c.whyNotNeeded(step, id))
		case !slices.Contains(step.Prerequisites, earlier[i]):
			step.Prerequisites = append(step.Prerequisites, earlier[i])
			step.MayBeSkipped = step.MayBeSkipped || earlier[i].MayBeSkipped
		}
	}
}

func (c *compiler) whyNotNeeded(step *Step, id string) string {
	isID := func(n *source.Node) bool { return n.Get("id").Text() == id }
	isOrdinary := slices.ContainsFunc(c.spec.Get("steps").Elements(), isID)
	isFinal := slices.ContainsFunc(c.spec.Get("finalizer").Get("steps").Elements(), isID)
	switch {
	case id == step.ID:
		return "step `" + id + "` cannot need itself"
	case !isOrdinary && !isFinal:
		return "there is no step `" + id + "`" + source.Suggest(id, c.visible)
	case isFinal != step.Final:
		return "step `" + id + "` never runs together with this one: finalizer steps can need only each other"
	}
	return "step `" + id + "` comes later: move it above this one"
}

// orderRemovals works out each step's Order. An order passes through steps that leave nothing themselves.
func (c *compiler) orderRemovals() {
	r := c.rule
	outlasting := map[*Step][]string{}
	for _, step := range r.AllSteps() {
		var keys []string
		for _, needed := range step.Prerequisites {
			keys = append(keys, outlasting[needed]...)
			if needed.leavesSomething() {
				keys = append(keys, needed.Key())
			}
		}
		slices.Sort(keys)
		outlasting[step] = slices.Compact(keys)
		if step.leavesSomething() {
			step.Order.Needs = strings.Join(outlasting[step], ",")
		}
	}
	isNeeded := map[string]bool{}
	for _, step := range slices.Backward(r.AllSteps()) {
		step.Order.Needed = isNeeded[step.Key()]
		if step.leavesSomething() {
			for _, key := range outlasting[step] {
				isNeeded[key] = true
			}
		}
		if step.Needs.Undoes && slices.ContainsFunc(r.Finalizer.RemoveFirst, func(id string) bool { return slices.Contains(outlasting[step], id) }) {
			c.refuseFinalReads(step)
		}
	}
	outlivesParent := map[string]bool{}
	for _, step := range r.Steps {
		outlivesParent[step.Key()] = step.outlivesParent()
	}
	r.Finalizer.OrdersRemovals = slices.ContainsFunc(r.Steps, func(step *Step) bool {
		mustOutlast := func(key string) bool { return outlivesParent[key] }
		return step.outlivesParent() && (step.IsPaced() || slices.ContainsFunc(outlasting[step], mustOutlast))
	})
}

// refuseFinalReads refuses finalizer steps that read a step which is undone before they run.
func (c *compiler) refuseFinalReads(undone *Step) {
	for _, step := range c.rule.Finalizer.Steps {
		for _, slot := range step.Slots {
			if !undone.Final && slot.Template.Reads()[undone.ID] != nil {
				c.problems.Addf(slot.Template.Pos(), "step `%s` needs a step under `removeFirst`, so it is undone before finalizer steps could read it", undone.ID)
			}
		}
	}
}
