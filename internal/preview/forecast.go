package preview

import (
	"context"
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// Forecast is what maxDeletions would make of a rule's change.
type Forecast struct {
	Rule *rule.Rule
	// IsFirst is set for a rule with a limit and no stored revision.
	IsFirst bool
	// Limit is nil if there is no change, no limit or an approval.
	Limit      *int
	IsApproved bool
	// Due counts, by kind, the removals that are due to the change, and Earlier those that it has made already.
	Due     map[string]int
	Earlier int
	IsHeld  bool
}

// Forecasts says for each rule whether the plans of a survey from All would be held. What it cannot find out goes into the survey's notes.
func (p *Planner) Forecasts(ctx context.Context, rules []*rule.Rule, s *Survey, progress Progress) []Forecast {
	forecasts := make([]Forecast, len(rules))
	for i, r := range rules {
		forecasts[i] = p.forecast(ctx, r, s, progress)
	}
	return forecasts
}

func (p *Planner) forecast(ctx context.Context, r *rule.Rule, s *Survey, progress Progress) Forecast {
	f := Forecast{Rule: r}
	removing := slices.DeleteFunc(slices.Clone(s.Plans), func(plan *Plan) bool { return plan.Rule != r.Title() || len(plan.Removals) == 0 })
	rollout, err := p.rolloutOf(ctx, r)
	switch {
	case err != nil && len(removing) > 0:
		s.notef("rule %s: whether the change would be held is unknown: %v", r.Title(), err)
		return f
	case rollout == nil:
		f.IsFirst = err == nil && r.DeletionLimit(nil) != nil
		return f
	case rollout.Current == r.Revision:
		return f
	}
	retarget(rollout, r)
	f.Limit = rollout.DeletionLimit()
	f.IsApproved = r.IsApproved()
	if f.Limit == nil {
		return f
	}
	notDue, err := p.removalsUnder(ctx, rollout.Revisions[rollout.Current], r, removing, progress)
	if err != nil {
		s.notef("rule %s: all removals count as due to the change, as the stored revision %s cannot be planned here: %v", r.Title(), rollout.Current, err)
	}
	for _, id := range rollout.Removed {
		notDue[id] = true
	}
	f.Due = map[string]int{}
	for _, plan := range removing {
		for _, removal := range plan.Removals {
			if !notDue[removal.ID] {
				f.Due[removal.Kind]++
			}
		}
	}
	rollout.Shards = map[string]state.Shard{"": {Removals: f.Due}}
	f.Earlier = len(rollout.Removed)
	f.IsHeld = rollout.Held() != nil
	if !f.IsHeld && len(p.env.Namespaces) > 0 {
		s.notef("rule %s: the parents outside -n count towards maxDeletions too", r.Title())
	}
	return f
}

func (s *Survey) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// rolloutOf returns the rollout that is stored under the rule's name or a former one, or nil.
func (p *Planner) rolloutOf(ctx context.Context, r *rule.Rule) (*state.Rollout, error) {
	for _, name := range append([]string{r.Name}, r.Formerly...) {
		stored, err := p.env.State.ReadRollout(ctx, name)
		if err != nil {
			return nil, err
		}
		if stored.Rollout != nil && (stored.IsActive() || !p.hasRunWithoutRollout(ctx, name)) {
			return stored.Rollout, nil
		}
	}
	return nil, nil
}

// hasRunWithoutRollout reports whether a rule's inventory no longer points to its stored revisions, which run then ignores.
func (p *Planner) hasRunWithoutRollout(ctx context.Context, ruleName string) bool {
	inventory, _, err := p.env.State.ReadInventory(ctx, ruleName)
	return err == nil && !inventory.Rollout
}

// retarget changes a rollout in memory as loading r would.
func retarget(rollout *state.Rollout, r *rule.Rule) {
	target := state.NewRevision(r, nil)
	if stored := rollout.Revisions[r.Revision]; stored.Digest == r.Digest {
		// Only the stored one knows of --max-deletions.
		target = stored
	}
	rollout.Target = r.Revision
	rollout.Revisions[r.Revision] = target
}

// removalsUnder returns the IDs of what a stored revision of a rule would remove for the parents of some plans.
// With an error, it may lack some.
func (p *Planner) removalsUnder(ctx context.Context, revision state.Revision, of *rule.Rule, plans []*Plan, progress Progress) (map[string]bool, error) {
	ids := map[string]bool{}
	if len(plans) == 0 {
		return ids, nil
	}
	// --allow-exec is for the user's files: a program that is named in the cluster never runs here.
	r, err := revision.LoadFor(of, rule.Options{Actions: p.actions.Syntax()})
	if err != nil {
		return ids, err
	}
	controllers, stop := p.startControllers([]*rule.Rule{r})
	defer stop()
	c := controllers[0]
	if err := c.await(ctx); err != nil {
		return ids, err
	}
	var tasks []task
	for _, plan := range plans {
		tasks = append(tasks, func() (*Plan, error) { return p.plan(ctx, c.RuleController, job{key: plan.Parent.Key}) })
	}
	s := &Survey{}
	s.carryOut(ctx, tasks, progress)
	for _, plan := range s.Plans {
		for _, removal := range plan.Removals {
			ids[removal.ID] = true
		}
	}
	if len(s.Errors) > 0 {
		return ids, s.Errors[0]
	}
	return ids, nil
}

// otherRevision says that kindred has a parent on another revision than r's, and why. It is "" if it has not.
func otherRevision(rollout *state.Rollout, r *rule.Rule, parent object.Key) string {
	if rollout == nil || rollout.RevisionOf(parent) == r.Revision {
		return ""
	}
	why := "the rollout has yet to reach it"
	switch {
	case rollout.Target != r.Revision:
		why = "kindred has not loaded these files with these parameters"
	case rollout.Held() != nil:
		why = "the change is held by maxDeletions"
	case rollout.Halted() != "":
		why = "the rollout has halted: " + rollout.Halted()
	}
	return fmt.Sprintf("still on revision %s, and shown under %s: %s", rollout.RevisionOf(parent), r.Revision, why)
}
