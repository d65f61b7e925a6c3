package controller

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// madeProgress reports whether a pass has worked on a step or an item that is not in done, and adds those to it.
func madeProgress(r *rule.Rule, changes []engine.Change, calls []action.Call, done map[string]bool) bool {
	verbs := map[string]map[action.Verb]bool{}
	// fresh holds the steps with a new item, and whether the step itself is new.
	fresh := map[string]bool{}
	note := func(step, item string) {
		if key := step + "\x00" + item; !done[key] {
			fresh[step] = fresh[step] || !done[step]
			done[key], done[step] = true, true
		}
	}
	for _, call := range calls {
		note(call.Step, call.Item)
	}
	for _, change := range changes {
		note(change.Step, change.Item)
		if verbs[change.Step] == nil {
			verbs[change.Step] = map[action.Verb]bool{}
		}
		verbs[change.Step][change.Verb] = true
	}
	for key, isNewStep := range fresh {
		step := stepOf(r, key)
		onlyRemoves := len(verbs[key]) == 1 && (verbs[key][action.Deleted] || verbs[key][action.Undone])
		if isNewStep || onlyRemoves || step == nil || step.IsPaced() {
			return true
		}
		// Such a loop can come up with new items for ever.
		inputs := r.InputsOf(step.ForEach)
		makesUpItems := inputs.Now || inputs.LookupOf(step) != nil
		replacesItems := verbs[key][action.Created] && verbs[key][action.Deleted]
		if !makesUpItems && !replacesItems {
			return true
		}
	}
	return false
}

// isPoll reports whether the clock has brought a call about. With many items, one is nearly always due, which is no loop.
func isPoll(call action.Call) bool { return call.Period >= rule.ShortestTimer }

func stepOf(r *rule.Rule, key string) *rule.Step {
	for _, step := range r.AllSteps() {
		if step.Key() == key {
			return step
		}
	}
	return nil
}

// suspect is what may keep a loop going. A status follows whatever else changes, so it has the lowest rank.
type suspect struct {
	rank         int
	reason       string
	pos          source.Pos
	what, advice string
}

const reasonLoop = "PassLoop"

func suspectOf(r *rule.Rule, report *engine.Report, calls []action.Call, wakesAtOnce bool) suspect {
	switch {
	case len(calls) > 0:
		return stepSuspect(r, calls[0].Step, suspect{rank: 4, what: "keeps making its call", advice: "look for a very short `every`, and for an input that changes with each answer"})
	case wakesAtOnce && r.WakeAt != nil:
		return suspect{rank: 3, reason: reasonLoop, pos: r.WakeAt.Pos(), what: "`wakeAt` keeps asking for a pass at once", advice: "give it a later time"}
	case len(report.Changes) > 0:
		change := report.Changes[0]
		return stepSuspect(r, change.Step, suspect{rank: 2, what: "keeps writing a " + change.Child.Kind, advice: "look for an input that changes with each write"})
	case report.WroteStatus:
		return suspect{
			rank: 1, reason: "StatusFight", pos: cmp.Or(r.Status.Pos(), r.Watch.Pos), what: "the status keeps changing",
			advice: "look for `now` or `self.status` in the status, and for another rule or controller that sets the same fields or conditions",
		}
	}
	return suspect{}
}

// stepSuspect completes a suspect with the step's place, and with better advice where the rule shows the cause.
func stepSuspect(r *rule.Rule, key string, s suspect) suspect {
	s.reason, s.what = reasonLoop, "step "+key+" "+s.what
	step := stepOf(r, key)
	if step == nil {
		return s
	}
	s.pos = step.Node.Pos
	inputs := r.InputsOf(step.Templates()...)
	if lookup := inputs.LookupOf(step); lookup != nil {
		s.advice = "it reads step " + lookup.ID + ", which looks up the kind that it writes"
	}
	if inputs.Now {
		s.advice = "it reads `now`, which is different in each pass"
	}
	return s
}

func (s suspect) warning(r *rule.Rule, cause chain) *engine.Notice {
	message := cmp.Or(s.what, "each pass brings another") + ", so passes are slowing down"
	if s.advice != "" {
		message += "; " + s.advice
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(cause)), func(name string) bool { return name == r.Name })
	// A team's rule is not told the names of the rules of others.
	if len(others) > 0 && r.Namespace == "" {
		message += "; the writes of rule " + strings.Join(others, " and rule ") + " lead to these passes"
	}
	return &engine.Notice{Severity: engine.Warning, Reason: cmp.Or(s.reason, reasonLoop), Pos: s.pos, Message: message}
}
