package cli

import (
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

// renderedChild is a child as a pass has left it, or as it last was if the pass has deleted it.
type renderedChild struct {
	object    object.Object
	isDeleted bool
}

type renderingID struct {
	rule   *rule.Rule
	parent object.ID
}

func (r *rendering) noteChildren(store *simulate.Store, session *simulate.Session, result *simulate.Result) {
	for _, step := range result.Leaves() {
		if o := session.Get(step.Child); o != nil && !slices.Contains(result.Deleted, step.Child) {
			r.children = append(r.children, renderedChild{object: o})
		}
	}
	for _, id := range result.Deleted {
		if o := store.Get(id); o != nil && id != r.id && session.Get(id) == nil {
			r.children = append(r.children, renderedChild{object: o, isDeleted: true})
		}
	}
}

// keepWatched lets go of the children that no rule watches.
func (r *rendering) keepWatched(store *simulate.Store, rules []*rule.Rule) {
	r.children = slices.DeleteFunc(r.children, func(child renderedChild) bool {
		return !slices.ContainsFunc(rules, func(other *rule.Rule) bool { return store.Watches(other, child.object) })
	})
}

// nextLevel returns a rendering for each child of a level and each rule that watches it. rendered holds those of the levels before.
func nextLevel(store *simulate.Store, rules []*rule.Rule, level []*rendering, rendered map[renderingID]bool) (next []*rendering) {
	for _, job := range level {
		rendered[renderingID{job.rule, job.id}] = true
	}
	for _, above := range level {
		var stops []string
		for _, child := range above.children {
			for _, r := range rules {
				id := renderingID{r, child.object.ID()}
				if !store.Watches(r, child.object) || !r.Watch.Selects(child.object) || (r.Namespace != "" && r.Namespace != id.parent.Namespace) {
					continue
				}
				if rendered[id] {
					above.notef("not followed into rule %s: %s is shown already", r.Title(), id.parent)
					continue
				}
				descent, err := above.descent.Next()
				if err != nil {
					stops = append(stops, fmt.Sprintf("not followed into rule %s: %v", r.Title(), err))
					continue
				}
				rendered[id] = true
				above.below = append(above.below, &rendering{rule: r, parent: source.Document{Object: child.object}, asChild: &child, descent: descent})
			}
		}
		slices.Sort(stops)
		for _, stop := range slices.Compact(stops) {
			above.notef("%s", stop)
		}
		above.children = nil
		next = append(next, above.below...)
	}
	return next
}

func withBelow(all, jobs []*rendering) []*rendering {
	for _, job := range jobs {
		all = withBelow(append(all, job), job.below)
	}
	return all
}

// withoutOwner returns a child without what ties it to a parent whose UID may be made up.
func withoutOwner(child object.Object) object.Object {
	child = simulate.WithoutBookkeeping(child)
	object.RemoveOwnershipLabels(child)
	delete(child.Map("metadata"), "ownerReferences")
	return child
}
