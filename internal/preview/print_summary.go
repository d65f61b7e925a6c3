package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The actions of a summary that are no change of an object.
const (
	undo   Verb = "undo"
	send   Verb = "send"
	record Verb = "record"
)

// summaryOrder has the removals first.
var summaryOrder = []Verb{Delete, Replace, undo, Create, Update, send, record, Status, Finalizers}

// changeCounts counts by action and kind.
type changeCounts map[countKey]int

type countKey struct {
	verb Verb
	kind string
}

func (counts changeCounts) addChanges(changes []Change) {
	for _, c := range changes {
		counts[countKey{c.Verb, c.ID.Kind}]++
	}
}

func (counts changeCounts) addPlan(plan *Plan) {
	counts.addChanges(plan.Changes)
	for _, request := range plan.Requests {
		verb := send
		if request.isUndo {
			verb = undo
		}
		counts[countKey{verb, "request"}]++
	}
	for range plan.Events {
		counts[countKey{record, "Event"}]++
	}
}

// Summary returns each rule's revision, and counts its changes by action and kind.
func (p Printer) Summary(crds []Change, forecasts []Forecast, plans []*Plan) string {
	var out strings.Builder
	for _, f := range forecasts {
		p.line(&out, "", "  ", span{bold, "rule " + f.Rule.Title() + ": revision " + f.Rule.Revision})
		counts := changeCounts{}
		for _, plan := range plans {
			if plan.Rule == f.Rule.Title() {
				counts.addPlan(plan)
			}
		}
		p.counts(&out, counts)
		p.verdict(&out, "  ", "", f)
	}
	if len(crds) > 0 {
		p.line(&out, "", "  ", span{bold, "CRDs"})
		counts := changeCounts{}
		counts.addChanges(crds)
		p.counts(&out, counts)
	}
	return out.String()
}

func (p Printer) counts(out *strings.Builder, counts changeCounts) {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b countKey) int {
		return cmp.Or(slices.Index(summaryOrder, a.verb)-slices.Index(summaryOrder, b.verb), cmp.Compare(a.kind, b.kind))
	})
	for _, key := range keys {
		p.line(out, "  ", "    ", span{key.verb.colour(), fmt.Sprintf("%-10s %5d %s", key.verb, counts[key], key.kind)})
	}
}

// Verdicts says of each change that has a limit whether it would be held.
func (p Printer) Verdicts(forecasts []Forecast) string {
	var out strings.Builder
	for _, f := range forecasts {
		p.verdict(&out, "", "rule "+f.Rule.Title()+": ", f)
	}
	return out.String()
}

func (p Printer) verdict(out *strings.Builder, indent, prefix string, f Forecast) {
	shade := none
	var text string
	switch {
	case f.IsFirst:
		text = "not held: no revision is stored in the state namespace, and a first revision is never held"
	case f.IsApproved:
		text = "not held: it is approved"
	case f.Limit == nil:
		return
	case f.IsHeld:
		shade = red
		text = fmt.Sprintf("would be held: %s; to let it pass, set `rollout.approve: %s`", f.removals(), f.Rule.Revision)
	default:
		text = "not held: " + f.removals()
	}
	p.line(out, indent, indent+"  ", span{shade, prefix + text})
}

// removals sets what is due to the change against the limit.
func (f Forecast) removals() string {
	total := f.Earlier
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f.Due)) {
		total += f.Due[kind]
		parts = append(parts, fmt.Sprintf("%d %s", f.Due[kind], kind))
	}
	if f.Earlier > 0 {
		parts = append(parts, fmt.Sprintf("%d made already", f.Earlier))
	}
	text := count(total, "removal") + " due to the change"
	if total > 0 {
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	return fmt.Sprintf("%s, and maxDeletions is %d", text, *f.Limit)
}
