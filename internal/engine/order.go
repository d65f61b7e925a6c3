package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// place is where a child or a step's state stands among the removals.
type place struct {
	step string
	// needs holds the steps whose removals come after this one.
	needs    []string
	isNeeded bool
	isPaced  bool
}

func (p place) isOrdered() bool { return len(p.needs) > 0 || p.isNeeded || p.isPaced }

// placeOf goes by the rule for steps that it has, and by what was stored for those that have left it.
func placeOf(r *rule.Rule, key string, stored object.Order) place {
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	p := place{step: key, needs: split(stored.Needs), isNeeded: stored.Needed, isPaced: stored.Position > 0}
	if step := stepByKey(r, key); step != nil {
		p.needs = slices.DeleteFunc(p.needs, func(needed string) bool { return stepByKey(r, needed) != nil })
		p.needs = append(p.needs, split(step.Order.Needs)...)
		p.isNeeded = p.isNeeded || step.Order.Needed
		p.isPaced = step.IsPaced()
	}
	return p
}

func placeOfChild(r *rule.Rule, child action.Child) place {
	return placeOf(r, child.Ownership.Labels.Step, child.Ownership.Labels.Order)
}

func placeOfState(r *rule.Rule, state action.StepState) place {
	return placeOf(r, state.Step, state.Order)
}

// removalOrder says which removals must wait for which others. It is worked out
// from what is left each time, so nothing is lost if kindred stops between two.
type removalOrder struct {
	// needs holds, for each step that has something left, the steps that must wait for it.
	needs map[string]map[string]bool
	// waits says what is left of each of those steps.
	waits map[string]error
	// last holds the item of each paced loop that leaves next.
	last map[string]action.Child
	// unknown is set if something that cannot be seen may need any step.
	unknown error
	// byStep caches the results of waitOf.
	byStep map[string]error
	// places caches the results of placeOfChild, which the children of a step nearly always share.
	places map[storedPlace]place
}

type storedPlace struct {
	step  string
	order object.Order
}

func (o *removalOrder) placeOfChild(r *rule.Rule, child action.Child) place {
	stored := storedPlace{child.Ownership.Labels.Step, child.Ownership.Labels.Order}
	stored.order.Position = min(stored.order.Position, 1)
	p, isKnown := o.places[stored]
	if !isKnown {
		p = placeOfChild(r, child)
		put(&o.places, stored, p)
	}
	return p
}

// pacedChildren returns the leaving children of each paced loop from the last on, as far as no other step holds them up.
func (o *removalOrder) pacedChildren(r *rule.Rule, leaving []action.Child) (loops [][]action.Child) {
	byStep := map[string][]action.Child{}
	for _, child := range leaving {
		if p := o.placeOfChild(r, child); p.isPaced && !o.last[p.step].Deleting {
			byStep[p.step] = append(byStep[p.step], child)
		}
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		children := byStep[step]
		slices.SortFunc(children, func(a, b action.Child) int { return compareItems(b, a) })
		if held := slices.IndexFunc(children, func(child action.Child) bool { return o.waitOf(o.placeOfChild(r, child)) != nil }); held >= 0 {
			children = children[:held]
		}
		loops = append(loops, children)
	}
	return loops
}

// add notes something that holds up the steps which it needs.
func (o *removalOrder) add(p place, wait error) {
	if len(p.needs) == 0 {
		return
	}
	if o.waits[p.step] == nil {
		put(&o.waits, p.step, wait)
		put(&o.needs, p.step, map[string]bool{})
	}
	for _, needed := range p.needs {
		o.needs[p.step][needed] = true
	}
}

// addLeaving notes a child that is to go.
func (o *removalOrder) addLeaving(p place, child action.Child) {
	o.add(p, goneWait{child.Observed})
	if last, found := o.last[p.step]; p.isPaced && (!found || compareItems(child, last) > 0) {
		put(&o.last, p.step, child)
	}
}

// addUnseen notes a kind whose children cannot be seen.
func (o *removalOrder) addUnseen(r *rule.Rule, kind schema.GroupKind, err error) {
	isMade := false
	for _, step := range r.AllSteps() {
		if step.Needs.Makes(kind) {
			isMade = true
			o.add(placeOf(r, step.Key(), object.Order{}), err)
		}
	}
	if !isMade {
		o.unknown = err
	}
}

func waitToGo(id object.ID) error { return action.Waitf("waiting for %s to go", id) }

// goneWait is a waitToGo that is put into words only if it is reported. Of thousands, at most one is.
type goneWait struct{ child *object.Observed }

func (w goneWait) Error() string { return w.Unwrap().Error() }

func (w goneWait) Unwrap() error { return waitToGo(w.child.ID) }

// compareItems orders the children of a paced loop. Without positions, web-10 still comes after web-9.
func compareItems(a, b action.Child) int {
	return cmp.Or(
		cmp.Compare(a.Ownership.Labels.Order.Position, b.Ownership.Labels.Order.Position),
		cmp.Compare(len(a.ID.Name), len(b.ID.Name)),
		a.ID.Compare(b.ID),
	)
}

// waitOf returns what the removals of a step must wait for, or nil.
func (o *removalOrder) waitOf(p place) error {
	if p.isNeeded && o.unknown != nil {
		return o.unknown
	}
	wait, isKnown := o.byStep[p.step]
	if isKnown {
		return wait
	}
	for _, other := range slices.Sorted(maps.Keys(o.needs)) {
		// Marks from different revisions of a rule can form a cycle, which must not hold anything for ever.
		if o.needs[other][p.step] && !o.reaches(p.step, other, map[string]bool{}) {
			wait = o.waits[other]
			break
		}
	}
	put(&o.byStep, p.step, wait)
	return wait
}

func (o *removalOrder) waitOfChild(p place, child action.Child) error {
	if wait := o.waitOf(p); wait != nil {
		return wait
	}
	if last, found := o.last[p.step]; found && last.ID != child.ID {
		return goneWait{last.Observed}
	}
	return nil
}

func (o *removalOrder) reaches(from, to string, visited map[string]bool) bool {
	if from == to {
		return true
	}
	visited[from] = true
	for next := range o.needs[from] {
		if !visited[next] && o.reaches(next, to, visited) {
			return true
		}
	}
	return false
}
