package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// guessedReadiness notes the children of a kind that kindred does not know, and whose schema does not show that it has conditions.
func (c *checker) guessedReadiness(step *rule.Step, kinds []known) {
	if step.ReadyWhen != nil {
		return
	}
	for i, k := range kinds {
		// A kind with no status is ready when it exists, which is no guess.
		hasNoStatus := k.typ != nil && k.typ.Field("status") == nil && !k.HasStatus
		status := k.typ.Field("status")
		hasConditions := status != nil && status.Fields["conditions"] != nil
		isBuiltin := schema.IsBuiltinGroup(k.Group) || !strings.Contains(k.Group, ".")
		if isBuiltin || object.HasKnownReadiness(k.GroupKind()) || hasNoStatus || hasConditions {
			continue
		}
		how := "it counts as ready unless a condition such as Ready or Available says otherwise"
		example := step.ID + ".status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')"
		if status != nil && status.Field("conditions") == nil {
			how = "its status has no conditions, so any status counts as ready"
			example = step.ID + ".status.phase == 'Ready'"
		}
		c.report(Finding{Severity: Note, Pos: step.Needs.Children[i].Pos,
			Message:    fmt.Sprintf("the readiness of %s is a guess: %s", k.Kind.Kind, how),
			Suggestion: "say what ready means, as in `readyWhen: ${" + example + "}`, or `readyWhen: true` if it only has to exist"})
	}
}

// repeatedJob warns of a Job that Kubernetes deletes while its step still asks for it.
func (c *checker) repeatedJob(step *rule.Step, k known) {
	spec := step.Needs.Manifest.Field("spec")
	// A finalizer's steps end with the Job, and the parent's status can remember that it has run.
	remembers := func(t *expr.Template) bool { return t != nil && c.readsStatus(t) }
	if k.Group != "batch" || k.Kind.Kind != "Job" || spec.Field("ttlSecondsAfterFinished") == nil || step.Final ||
		slices.ContainsFunc([]*expr.Template{step.When, step.WaitFor, step.ForEach}, remembers) {
		return
	}
	c.report(Finding{Severity: Warning, Pos: keyPos(spec.Node(), "ttlSecondsAfterFinished"),
		Message: "this Job runs again after each clean-up, as a child that is deleted is put back",
		Suggestion: fmt.Sprintf("leave `ttlSecondsAfterFinished` out; or put `done: ${self.?status.?done.orValue(false) || steps.%s.ready}` under `status`, "+
			"and give the step `when: ${!self.?status.?done.orValue(false)}`", step.ID)})
}

// readsStatus reports whether t reads the parent's status, itself or through value steps.
func (c *checker) readsStatus(t *expr.Template) bool {
	reads := t.Reads()
	for _, step := range slices.Backward(c.rule.Steps) {
		if reads[step.ID] == nil || step.Needs.Yields == nil {
			continue
		}
		for name, fields := range step.Needs.Yields.Reads() {
			reads[name] = fields.Merge(reads[name])
		}
	}
	return reads[rule.VarSelf].At("status") != nil
}

// missingTimer warns of the steps that wait for a time, if the rule asks for no pass at any time.
func (c *checker) missingTimer() {
	if c.spec().Get("wakeAt") != nil {
		return
	}
	// The variables that change with the time are `now` and the value steps that read it.
	timed := map[string]bool{rule.VarNow: true}
	isTimed := func(t *expr.Template) bool {
		return t != nil && slices.ContainsFunc(slices.Collect(maps.Keys(t.Reads())), func(name string) bool { return timed[name] })
	}
	for _, step := range c.rule.Steps {
		for _, test := range []*expr.Template{step.When, step.WaitFor} {
			if isTimed(test) {
				c.report(Finding{Severity: Warning, Pos: test.Pos(),
					Message:    "this condition depends on `now`, but the rule has no `wakeAt`, and time alone starts no pass",
					Suggestion: "set `wakeAt` to the time at which the condition changes"})
			}
		}
		// A result that is stored keeps the time at which it was made.
		if !step.Needs.KeepsState && isTimed(step.Needs.Yields) {
			timed[step.ID] = true
		}
	}
}

// replacedLists warns of each list that takes the place of an adopted object's whole list.
func (c *checker) replacedLists(step *rule.Step, k known) {
	if !step.Needs.Adopts || k.typ == nil || step.Node.Get("createOnly").JSON() == true {
		return
	}
	var ignored []string
	for _, n := range step.Node.Get("ignore").Elements() {
		ignored = append(ignored, n.Text())
	}
	isLeft := func(name string) bool { return name == "status" || slices.Contains(ignored, name) }
	c.eachAtomicList(step.Needs.Manifest, k, isLeft, func(name string, pos source.Pos) {
		c.report(Finding{Severity: Warning, Pos: pos,
			Message:    fmt.Sprintf("the server treats `%s` as one value, so this replaces the whole list of an adopted %s", name, k.Kind.Kind),
			Suggestion: "list every item that is to stay, or put the field under `ignore` to leave an existing list alone"})
	})
}
