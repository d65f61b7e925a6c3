package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/state"
)

const (
	// unknown is the state of an object of the parents' kind that has no Ready condition to go by.
	unknown        engine.State = "unknown"
	conditionReady string       = "Ready"
)

// count plans the stored revisions, and goes by the parents' conditions where it cannot.
func (r Reader) count(ctx context.Context, s *Rule, inventory state.Inventory, stored *state.Rollout) {
	var err error
	if stored != nil && !stored.Unloaded {
		if s.Parents, err = r.countByPlans(ctx, s, stored); err == nil {
			return
		}
		s.notef("its stored revision cannot be planned here: %v", err)
	}
	if s.Parents, err = r.countByConditions(ctx, inventory); err != nil {
		s.notef("its parents cannot be counted: %v", err)
		return
	}
	s.notef("every %s is counted, even if the rule does not select it; the states come from the Ready condition, if the rule writes one", inventory.Parents[0].Kind)
}

// countByPlans judges each parent by the revision that it is on.
func (r Reader) countByPlans(ctx context.Context, s *Rule, stored *state.Rollout) (map[engine.State]int, error) {
	inUse := map[string]bool{stored.Current: true}
	for _, move := range stored.Moved {
		inUse[move.Revision] = true
	}
	catalog := &schema.Catalog{}
	counts := noParents()
	for _, revision := range slices.Sorted(maps.Keys(inUse)) {
		// Plug-ins stay off: whoever can write the Secret must not be able to run a program here.
		loaded, err := stored.Revisions[revision].Load(rule.Options{Actions: r.Actions.Syntax()})
		if err != nil {
			return nil, errors.New("it runs a plug-in, or does not load in this release")
		}
		survey := preview.NewPlanner(r.Env, r.Actions, catalog).All(ctx, []*rule.Rule{loaded}, r.Progress)
		if len(survey.Errors) > 0 {
			return nil, survey.Errors[0]
		}
		for _, note := range survey.Notes {
			s.notef("%s", note)
		}
		for _, plan := range survey.Plans {
			if plan.State != engine.Unmatched && stored.RevisionOf(plan.Parent.Key) == revision {
				counts[stateBefore(plan)]++
			}
		}
	}
	return counts, nil
}

// stateBefore returns how a parent stands now. One that its plan would make ready is not ready yet.
func stateBefore(plan *preview.Plan) engine.State {
	hasWork := len(plan.Requests) > 0 || slices.ContainsFunc(plan.Changes, func(c preview.Change) bool { return c.Verb != preview.Status })
	if plan.State == engine.Ready && hasWork {
		return engine.Waiting
	}
	return plan.State
}

func noParents() map[engine.State]int {
	return map[engine.State]int{engine.Ready: 0, engine.Waiting: 0, engine.Failed: 0}
}

func (r Reader) countByConditions(ctx context.Context, inventory state.Inventory) (map[engine.State]int, error) {
	if len(inventory.Parents) == 0 {
		return nil, errors.New("its inventory names no kind")
	}
	// The kind that the rule watches now comes first.
	groupKind := inventory.Parents[0].GVK().GroupKind()
	kind, served, err := r.Env.Cluster.Discovery.Preferred(ctx, groupKind)
	if err != nil {
		return nil, err
	}
	if !served {
		return nil, fmt.Errorf("the cluster does not serve %s", groupKind)
	}
	namespaces := r.Env.Namespaces
	if len(namespaces) == 0 || !kind.Namespaced {
		namespaces = []string{""}
	}
	counts := noParents()
	for _, namespace := range namespaces {
		err := r.Env.Cluster.List(ctx, cluster.Selection{Kind: kind, Namespace: namespace}, func(parent object.Object) {
			counts[stateOf(parent, slices.Contains(inventory.Conditions, conditionReady))]++
		})
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// stateOf reads a parent's Ready condition, unless that is another controller's.
func stateOf(parent object.Object, writesReady bool) engine.State {
	conditions := parent.Maps("status", "conditions")
	i := slices.IndexFunc(conditions, func(c object.Object) bool { return c.Text("type") == conditionReady })
	switch {
	case parent.Get("metadata", "deletionTimestamp") != nil:
		return engine.Deleting
	case !writesReady || i < 0:
		return unknown
	}
	generation, _ := parent.Int("metadata", "generation")
	observed, isDated := conditions[i].Int("observedGeneration")
	switch {
	case isDated && observed < generation:
		return engine.Waiting
	case conditions[i].Text("status") == "True":
		return engine.Ready
	case conditions[i].Text("reason") == "Failed":
		return engine.Failed
	}
	return engine.Waiting
}
