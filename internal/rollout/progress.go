package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/state"
)

// planners is how many parents are planned at once, beside the pool's workers.
const planners = 4

// shortOfMemoryInterval is how long a forecast holds if there was no room for one of its plans.
const shortOfMemoryInterval = 30 * time.Second

// progress is what this process knows of its own parents in the rollout of one revision. A restart works it out again.
type progress struct {
	target string
	// stale holds the parents to plan, or to plan again.
	stale map[object.Key]bool
	// forecasts holds those of the parents that are not on target yet, and outcomes the last pass of those that are.
	forecasts map[object.Key]forecast
	outcomes  map[object.Key]outcome
}

// forecast is what moving a parent would do.
type forecast struct {
	// isParent is false for an object that neither revision has anything to do with.
	isParent bool
	// changes is set unless the parent would stay as it is, and be ready.
	changes  bool
	wasReady bool
	isFirst  bool
	isPaused bool
	// removals holds those that are due to the change.
	removals []engine.Removal
	// isIncomplete is set if there was no room for the target's plan, so that removals may lack some.
	isIncomplete bool
	// expires is when a timer of the target may change all this, or zero. No pass shows that before the parent moves.
	expires time.Time
}

// outcome is how a pass has left a parent.
type outcome struct {
	state     engine.State
	message   string
	isWorking bool
	refused   []engine.Removal
}

// replan has a parent planned again, if it has yet to move. The caller holds mu.
func (c *Coordinator) replan(key object.Key) {
	if c.rollout != nil && c.rollout.RevisionOf(key) != c.progress.target {
		c.progress.stale[key] = true
		c.wake()
	}
}

func (c *Coordinator) notePass(key object.Key, revision string, result outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.progress == nil || c.rollout == nil:
	case revision != c.progress.target:
		// The first pass after the start of a controller mostly finds what the plan has found.
		if f, isPlanned := c.progress.forecasts[key]; !isPlanned || f.changes || result.state != engine.Ready {
			c.replan(key)
		}
	default:
		if _, isMoved := c.rollout.Moved[key.String()]; isMoved {
			c.progress.outcomes[key] = result
			c.wake()
		}
	}
}

// track begins to follow the rollout of the target, and enqueues all parents for it.
func (c *Coordinator) track(rollout *state.Rollout) {
	c.mu.Lock()
	c.progress = &progress{target: rollout.Target, stale: map[object.Key]bool{}, forecasts: map[object.Key]forecast{}, outcomes: map[object.Key]outcome{}}
	c.mu.Unlock()
	c.controller(rollout.Target).Refresh()
}

// enqueueMoved asks for a pass over the moved parents that have had none. One that is absent gets no other.
func (c *Coordinator) enqueueMoved(rollout *state.Rollout) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, move := range rollout.Moved {
		key := parseKey(name)
		if _, hasRun := c.progress.outcomes[key]; !hasRun && move.Revision == rollout.Target && c.Env.Covers(key) {
			c.hooks.Enqueue(key, controller.Backlog)
		}
	}
}

// planStale plans the parents that need it. It reports whether every parent has a forecast by now.
func (c *Coordinator) planStale(ctx context.Context, rollout *state.Rollout, isFirstTime bool) (bool, error) {
	running := c.Controllers()
	for _, revision := range running {
		if isUsed := revision.Rule.Revision == rollout.Target || revision.Rule.Revision == rollout.Current; isUsed && revision.Phase() != controller.Running && !c.isDefunct(revision) {
			return false, revision.Err()
		}
	}
	var all []object.Key
	if isFirstTime {
		for _, revision := range running {
			all = append(all, revision.Parents()...)
		}
		for name := range rollout.Moved {
			if key := parseKey(name); c.Env.Covers(key) {
				all = append(all, key)
			}
		}
	}
	c.mu.Lock()
	p := c.progress
	for _, key := range all {
		p.stale[key] = true
	}
	now := time.Now()
	for key, f := range p.forecasts {
		if !f.expires.IsZero() && !now.Before(f.expires) {
			p.stale[key] = true
		}
	}
	keys := slices.Collect(maps.Keys(p.stale))
	p.stale = map[object.Key]bool{}
	c.mu.Unlock()

	var failure error
	workqueue.ParallelizeUntil(ctx, planners, len(keys), func(i int) {
		key := keys[i]
		if rollout.RevisionOf(key) == rollout.Target {
			return
		}
		f, err := c.forecast(ctx, rollout, key)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			p.stale[key] = true
			failure = err
			return
		}
		p.forecasts[key] = f
	})
	failure = cmp.Or(failure, ctx.Err())
	return failure == nil, failure
}

func (c *Coordinator) forecast(ctx context.Context, rollout *state.Rollout, key object.Key) (f forecast, err error) {
	defer c.recoverAs(&err)
	var isShort, isTargetShort bool
	f, err = c.forecastFrom(rollout, rollout.RevisionOf(key), func(revision string) (*preview.Plan, object.Object, error) {
		plan, parent, err := c.inspect(ctx, revision, key)
		isShort = isShort || plan.IsShortOfMemory
		isTargetShort = isTargetShort || (plan.IsShortOfMemory && revision == rollout.Target)
		return plan, parent, err
	})
	f.isIncomplete = isTargetShort
	if retry := time.Now().Add(shortOfMemoryInterval); isShort && (f.expires.IsZero() || retry.Before(f.expires)) {
		f.expires = retry
	}
	return f, err
}

// forecastFrom compares the plans for a parent that is on the revision own.
func (c *Coordinator) forecastFrom(rollout *state.Rollout, own string, inspect func(revision string) (*preview.Plan, object.Object, error)) (forecast, error) {
	next, parent, err := inspect(rollout.Target)
	if err != nil {
		return forecast{}, err
	}
	policy := c.controller(rollout.Target).Rule.Rollout
	f := forecast{
		isPaused: parent.Text("metadata", "annotations", object.AnnotationPaused) == "true",
		expires:  next.WakeAt,
		isParent: next.State != engine.Unmatched,
		isFirst:  policy != nil && policy.First != nil && parent != nil && policy.First.Matches(object.LabelsOf(parent)),
		// One that is not ready may have more to come, which must pass the limit too.
		changes: touchesChildren(next) || (next.State != engine.Ready && next.State != engine.Unmatched),
	}
	if !f.changes && own == rollout.Current {
		return f, nil
	}
	before, _, err := inspect(own)
	f.isParent, f.changes = true, true
	// A parent that was not ready halts nothing, and a shortage of memory does not show that it was not.
	f.wasReady = before.State == engine.Ready || before.IsShortOfMemory
	if err != nil || len(next.Removals) == 0 || rollout.Target == rollout.Current {
		return f, err
	}
	if own != rollout.Current {
		before, _, err = inspect(rollout.Current)
	}
	f.removals = slices.DeleteFunc(next.Removals, func(removal engine.Removal) bool {
		_, wasHeld := rollout.HeldUndos[removal.ID]
		return !wasHeld && slices.Contains(before.Removals, removal)
	})
	if err != nil || len(f.removals) == 0 || !c.controller(rollout.Target).Rule.Deletes() {
		return f, err
	}
	// The old revision is at work, and may have deleted an object between the two plans.
	again, _, err := inspect(rollout.Target)
	f.removals = slices.DeleteFunc(f.removals, func(removal engine.Removal) bool { return !slices.Contains(again.Removals, removal) })
	return f, err
}

// inspect returns a revision's plan for a parent. It is never nil.
func (c *Coordinator) inspect(ctx context.Context, revision string, key object.Key) (*preview.Plan, object.Object, error) {
	none := &preview.Plan{State: engine.Unmatched}
	running := c.controller(revision)
	if running == nil {
		return none, nil, cache.ErrSyncing
	}
	if c.isDefunct(running) {
		return none, nil, nil
	}
	plan, parent, err := preview.NewPlanner(running.Env(), c.Actions, &schema.Catalog{}).Inspect(ctx, running, key)
	return cmp.Or(plan, none), parent, err
}

// isDefunct reports whether an earlier revision cannot run, and must not hold up its own fix. It counts as doing nothing.
func (c *Coordinator) isDefunct(running *controller.RuleController) bool {
	r := c.Rollout()
	if r == nil || running.Rule.Revision == r.Target || running.Phase() != controller.Blocked {
		return false
	}
	return cluster.IsUnserved(running.Err()) || apierrors.IsForbidden(running.Err())
}

func touchesChildren(plan *preview.Plan) bool {
	return len(plan.Requests)+len(plan.Removals) > 0 ||
		slices.ContainsFunc(plan.Changes, func(change preview.Change) bool {
			return change.Verb != preview.Status && change.Verb != preview.Finalizers
		})
}
