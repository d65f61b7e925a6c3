package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// planID names the plan of one rule for one parent.
type planID struct {
	rule   string
	parent object.ID
}

// follower works out the plans of the children that are parents too.
type follower struct {
	*Planner
	survey  *Survey
	explain bool
	// surveyed holds the plans for the parents as they are, and taken those that have their place or have given way.
	surveyed map[planID]*Plan
	taken    map[planID]bool
	// controllers are started when a child first needs one.
	controllers map[controllerID]*followedRule
	stops       []func()
}

type controllerID struct {
	rule *rule.Rule
	// namespace is set for one that the planner does not cover.
	namespace string
}

// followedRule is a rule whose caches are filled, unless there is an error.
type followedRule struct {
	*ruleWatch
	err error
	// rollout is read only for a tree.
	rollout *state.Rollout
}

// FollowInto has later plans note their children that these rules watch, for Follow.
func (p *Planner) FollowInto(rules []*rule.Rule) { p.followed = rules }

// Follow adds to a survey the plans of the children that are parents too, each after the plan that it is below.
// A child that would change is planned as it would be, and that plan takes the place of the one for the child as it is.
// With explain, the new plans have Steps.
func (p *Planner) Follow(ctx context.Context, s *Survey, explain bool, progress Progress) {
	f := &follower{Planner: p, survey: s, explain: explain, surveyed: map[planID]*Plan{}, taken: map[planID]bool{}, controllers: map[controllerID]*followedRule{}}
	defer func() {
		for _, stop := range f.stops {
			stop()
		}
	}()
	isChild := map[object.ID]bool{}
	for _, plan := range s.Plans {
		f.surveyed[plan.id] = plan
		for _, child := range plan.children {
			isChild[child.id] = true
		}
	}
	if len(isChild) == 0 {
		return
	}
	isTop := map[*Plan]bool{}
	descend := func(tops []*Plan) {
		for _, plan := range tops {
			f.taken[plan.id] = true
			isTop[plan] = true
		}
		for level := tops; len(level) > 0 && ctx.Err() == nil; {
			level = f.nextLevel(ctx, level, progress)
		}
	}
	descend(slices.DeleteFunc(slices.Clone(s.Plans), func(plan *Plan) bool { return isChild[plan.id.parent] }))
	// What is left lies in a cycle, or beyond a limit.
	for _, plan := range s.Plans {
		if !f.taken[plan.id] {
			descend([]*Plan{plan})
		}
	}
	s.Plans = withBelow(nil, slices.DeleteFunc(s.Plans, func(plan *Plan) bool { return !isTop[plan] }))
}

func withBelow(all, plans []*Plan) []*Plan {
	for _, plan := range plans {
		all = withBelow(append(all, plan), plan.below)
	}
	return all
}

// nextLevel returns the plans of the children of some plans.
func (f *follower) nextLevel(ctx context.Context, level []*Plan, progress Progress) []*Plan {
	var tasks []task
	for _, above := range level {
		for _, child := range above.children {
			for _, r := range f.followed {
				next, err := f.taskFor(ctx, above, child, r)
				if err != nil {
					above.Warnings = appendNew(above.Warnings, fmt.Sprintf("not followed into rule %s: %v", r.Title(), err))
				} else if next != nil {
					tasks = append(tasks, next)
				}
			}
		}
	}
	made := &Survey{}
	made.carryOut(ctx, tasks, progress)
	f.survey.Errors = append(f.survey.Errors, made.Errors...)
	for _, plan := range made.Plans {
		plan.Above.below = append(plan.Above.below, plan)
	}
	return made.Plans
}

// taskFor returns nil if the rule has nothing to do with the child, and an error if the child is not followed.
func (f *follower) taskFor(ctx context.Context, above *Plan, child followedChild, r *rule.Rule) (task, error) {
	id := planID{r.Title(), child.id}
	surveyed := f.surveyed[id]
	switch {
	case !f.watches(r, child.kind), r.Namespace != "" && r.Namespace != child.id.Namespace:
		return nil, nil
	case surveyed == nil && child.verb == "" && f.survey.isComplete && f.env.Covers(child.id.Key):
		return nil, nil
	case surveyed == nil && child.verb != "" && !child.isSelectedBy(r):
		return nil, nil
	case f.taken[id]:
		return nil, fmt.Errorf("%s is shown already", child.shown)
	}
	descent, err := above.descent.Next()
	if err != nil {
		return nil, err
	}
	place := func(plan *Plan) *Plan {
		if plan != nil {
			plan.Above, plan.descent = above, descent
		}
		return plan
	}
	// The survey's plan knows nothing of the Secrets that the child is made from.
	if surveyed != nil && child.verb == "" && !child.secrets.fields.Overlaps(object.Whole()) {
		f.taken[id] = true
		return func() (*Plan, error) { return place(surveyed), nil }, nil
	}
	c := f.controllerFor(ctx, r, child.id.Key)
	if surveyed != nil && child.verb == "" {
		child.given = surveyed.given
	}
	if c.err != nil && (!lacksCRD(c.err) || child.verb != Create) {
		return nil, cmp.Or(errors.Unwrap(c.err), c.err)
	}
	f.taken[id] = true
	return func() (*Plan, error) {
		plan, err := f.planChild(ctx, c, child)
		if err != nil {
			err = fmt.Errorf("%s (rule %s): %w", child.shown, r.Title(), err)
		}
		if plan != nil && c.rollout != nil && child.verb != Create {
			plan.OtherRevision = otherRevision(c.rollout, r, child.id.Key)
		}
		return place(plan), err
	}, nil
}

func (f *follower) controllerFor(ctx context.Context, r *rule.Rule, key object.Key) *followedRule {
	id, planner := controllerID{rule: r}, *f.Planner
	if !f.env.Covers(key) {
		id.namespace = key.Namespace
		planner.env = new(*f.env)
		planner.env.Namespaces = []string{key.Namespace}
	}
	if c := f.controllers[id]; c != nil {
		return c
	}
	controllers, stop := planner.startControllers([]*rule.Rule{r})
	f.stops = append(f.stops, stop)
	c := &followedRule{ruleWatch: controllers[0], err: controllers[0].await(ctx)}
	if c.err == nil {
		found := &Survey{}
		f.noteProblems(found, c.RuleController)
		for _, note := range found.Notes {
			f.survey.Notes = appendNew(f.survey.Notes, note)
		}
		if len(found.Errors) > 0 {
			c.err = found.Errors[0]
		}
	}
	if f.explain {
		// If it cannot be read, the tree only does not say which revision a child is on.
		c.rollout, _ = f.rolloutOf(ctx, r)
	}
	f.controllers[id] = c
	return c
}

// planChild plans for a child as the plan above it would leave it.
func (f *follower) planChild(ctx context.Context, c *followedRule, child followedChild) (plan *Plan, err error) {
	j := job{key: child.id.Key, explain: f.explain, inherited: &child.secrets}
	if child.given != nil {
		j.standIn = child.given
		return f.plan(ctx, c.RuleController, j)
	}
	if child.verb == "" {
		if child.after, err = f.env.Cluster.Get(ctx, child.kind, j.key); child.after == nil {
			return nil, err
		}
	}
	if child.verb == Delete || child.verb == Replace {
		deleted, err := f.env.Cluster.Get(ctx, child.kind, j.key)
		if err != nil {
			return nil, err
		}
		if deleted != nil {
			deletion := j
			deletion.standIn, deletion.isDeletion = &standIn{object: asDeleted(deleted)}, true
			j.deletion, err = f.plan(ctx, c.RuleController, deletion)
		}
		if child.verb == Delete || err != nil {
			return j.deletion, err
		}
	}
	j.standIn = &standIn{object: child.after.Clone(), local: child.local}
	if c.err != nil {
		return f.planUnserved(ctx, c.Rule, child.kind, j)
	}
	return f.plan(ctx, c.RuleController, j)
}

// planUnserved plans for a parent whose CRD is not installed.
func (p *Planner) planUnserved(ctx context.Context, r *rule.Rule, kind object.Kind, j job) (*Plan, error) {
	reader, err := p.newDirect(ctx, append(slices.Clip(r.UsedKinds()), kind.GroupVersionKind))
	if err != nil {
		return nil, err
	}
	plan, _ := p.simulate(ctx, engine.Input{
		Rule: r, Actions: p.actions, Client: reader, Kind: kind, Now: time.Now(),
		Parent: object.Observe(j.standIn.object, engine.ParentTransform(r, kind)),
	}, j)
	return plan, nil
}

func asDeleted(o object.Object) object.Object {
	if o.Get("metadata", "deletionTimestamp") == nil {
		o.Set(time.Now().UTC().Format(time.RFC3339), "metadata", "deletionTimestamp")
	}
	return o
}
