package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
)

// followedChild is a plan's child of a kind that some rule watches.
type followedChild struct {
	kind      object.Kind
	id, shown object.ID
	// verb is empty for a child that stays as it is. Only another has before and after, which are not masked.
	verb          Verb
	before, after object.Object
	// local says why the server cannot judge writes to it, if it cannot.
	local   string
	secrets inheritedSecrets
	// given is set if the child stays as it is, and -f holds it too.
	given *standIn
}

// inheritedSecrets is what a plan knows of the Secrets' values in a child, for the plan of that child.
type inheritedSecrets struct {
	fields *object.Projection
	scrub  func(string) string
}

func (c followedChild) isSelectedBy(r *rule.Rule) bool {
	return (c.before != nil && r.Watch.Selects(c.before)) || (c.after != nil && r.Watch.Selects(c.after))
}

// followedChildren takes the children as they were before the first pass.
func (pc *planClient) followedChildren(stored []action.Child) (children []followedChild) {
	if len(pc.followed) == 0 {
		return nil
	}
	all, _ := pc.Children()
	seen := map[object.ID]bool{}
	for _, child := range slices.Concat(all, stored) {
		if seen[child.ID] || !slices.ContainsFunc(pc.followed, func(r *rule.Rule) bool { return pc.watches(r, child.Kind) }) {
			continue
		}
		seen[child.ID] = true
		c := followedChild{kind: child.Kind, id: child.ID, secrets: inheritedSecrets{fields: pc.secretFields(), scrub: pc.scrubber()}}
		if step := pc.stepLabeled(child.Ownership.Labels.Step); step != nil {
			c.secrets.fields.Merge(pc.rule.SecretFields(step))
		}
		c.shown = pc.shown(c.id, c.secrets.fields)
		if e := pc.entries[child.ID]; e != nil {
			if change, changes := pc.describe(child.ID, e); changes {
				c.verb, c.before, c.after, c.local = change.Verb, e.before, e.after, e.local
			}
		}
		if c.verb == Create || c.verb == Replace {
			c.local = cmp.Or(c.local, fmt.Sprintf("the %s does not exist yet", child.Kind.Kind))
		}
		children = append(children, c)
	}
	slices.SortFunc(children, func(a, b followedChild) int { return a.id.Compare(b.id) })
	return children
}

// collectGarbage deletes the children that would go once the parent has. The rule does not do that, so the server is not asked.
func (pc *planClient) collectGarbage(ctx context.Context) {
	children, _ := pc.Children()
	for _, child := range children {
		if !simulate.IsCollected(child.Observed) {
			continue
		}
		e, err := pc.entryFor(ctx, child.Kind, child.ID.Key)
		if err != nil {
			pc.plan.Warnings = append(pc.plan.Warnings, fmt.Sprintf("a %s that would be deleted with it is not shown: %s", child.ID.Kind, pc.scrub(err.Error())))
			continue
		}
		e.sent = nil
		pc.store(child.ID, e, nil, "")
	}
	// What becomes of an object that is about to go is of no interest.
	pc.parent = pc.origin
}

// continueAfter starts a replaced parent's plan where the deletion of the old one has ended.
func (pc *planClient) continueAfter(deletion *Plan) {
	pc.entries, pc.order = deletion.entries, deletion.order
	pc.plan.Requests, pc.plan.Events = deletion.Requests, deletion.Events
	pc.plan.Warnings, pc.plan.Failures = deletion.Warnings, deletion.Failures
	pc.plan.children, pc.plan.takesBack = deletion.children, deletion.takesBack
}

// noteFollowed leaves in the plan what Follow needs.
func (pc *planClient) noteFollowed(j job, stored []action.Child) {
	plan := pc.plan
	children := pc.followedChildren(stored)
	for _, earlier := range plan.children {
		if !slices.ContainsFunc(children, func(c followedChild) bool { return c.id == earlier.id }) {
			children = append(children, earlier)
		}
	}
	plan.children = children
	if j.isDeletion {
		plan.entries, plan.order = pc.entries, pc.order
	}
	if j.inherited == nil {
		return
	}
	plan.Parent = pc.shown(plan.Parent, j.inherited.fields)
	plan.Message = pc.scrub(plan.Message)
	for _, texts := range [...][]string{plan.Warnings, plan.Failures} {
		for i, text := range texts {
			texts[i] = pc.scrub(text)
		}
	}
	for i, event := range plan.Events {
		plan.Events[i].Message = pc.scrub(event.Message)
		if pc.readsSecret {
			plan.Events[i].Message = object.Hidden
		}
	}
}

// inherit hides what the plan above has made from Secrets.
func (pc *planClient) inherit(secrets *inheritedSecrets) {
	pc.scrubAbove = secrets.scrub
	pc.readsSecret = pc.rule.Reads(rule.VarSelf).Overlaps(secrets.fields)
	// A value that was made from a Secret's is not known to the redactors above.
	pc.learn()
	rewrite(object.Object{"": secrets.fields.Apply(map[string]any(pc.origin))}, func(text string) string {
		pc.met.Hide(text)
		return text
	})
}

// secretFields returns the fields that are hidden in all that the plan writes. Where the rule puts
// a field of its parent is not traced, so that is every field once it reads one that is made from a Secret.
func (pc *planClient) secretFields() *object.Projection {
	if pc.readsSecret {
		return object.Whole()
	}
	return &object.Projection{}
}

// scrubber returns scrub for use by several plans at once, after this one is finished.
func (pc *planClient) scrubber() func(string) string {
	return func(text string) string {
		pc.scrubbing.Lock()
		defer pc.scrubbing.Unlock()
		return pc.scrub(text)
	}
}
