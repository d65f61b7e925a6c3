package preview

import (
	"context"
	"encoding/json"
	"regexp"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// EventType says why a watch speaks.
type EventType string

// The types of Event. The first three are about the parent itself.
const (
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
	// Replanned says that a child, a lookup or the time has changed the plan.
	Replanned EventType = "REPLANNED"
)

// Event is one thing that a watch has seen.
type Event struct {
	Type            EventType
	Rule            string
	APIVersion      string
	Parent          object.ID
	ResourceVersion string
	// Plan is nil if the parent has gone, or if a later event has already overtaken this one.
	Plan *Plan
}

// notYet is how soon to ask again for a plan that the rule's caches were not ready for.
const notYet = 200 * time.Millisecond

type item struct {
	rule string
	key  object.Key
}

// followed is what a watch remembers of one parent.
type followed struct {
	// seen is the parent as last announced, or nil while it is none of the rule's.
	seen *object.Observed
	// untold holds the events that wait for their plan.
	untold []Event
	// told is the gist of the plan last shown.
	told string
	// outputs is that plan's.
	outputs map[callID]*action.Reply
}

type watcher struct {
	*Planner
	queue       workqueue.TypedDelayingInterface[item]
	controllers map[string]*controller.RuleController

	mu      sync.Mutex
	parents map[item]*followed
	// telling keeps the events of one parent together.
	telling sync.Mutex
	tell    func(Event)
}

// Watch tells of the rules' parents and plans until ctx ends. The events of one
// parent come in order, and calls of tell never overlap.
func (p *Planner) Watch(ctx context.Context, rules []*rule.Rule, tell func(Event)) {
	w := &watcher{
		Planner: p, queue: workqueue.NewTypedDelayingQueue[item](), tell: tell,
		controllers: map[string]*controller.RuleController{}, parents: map[item]*followed{},
	}
	for _, r := range rules {
		c := controller.NewRuleController(p.env, r, p.actions, controller.Hooks{
			Enqueue:  func(key object.Key, _ controller.Priority) { w.queue.Add(item{r.Title(), key}) },
			OnParent: func(change cache.Change) { w.onParent(r, change) },
		})
		defer c.Stop()
		c.Start(false)
		w.controllers[r.Title()] = c
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i, closed := w.queue.Get(); !closed && ctx.Err() == nil; i, closed = w.queue.Get() {
				w.work(ctx, i)
				w.queue.Done(i)
			}
		})
	}
	<-ctx.Done()
	w.queue.ShutDown()
	group.Wait()
}

// onParent goes by what was last announced, so that a cache which is filled anew repeats nothing.
func (w *watcher) onParent(r *rule.Rule, change cache.Change) {
	i, seen := item{r.Title(), change.Key()}, change.New
	matches := seen != nil && mayMatch(r, seen)
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.parents[i]
	if f == nil && !matches {
		return
	} else if f == nil {
		f = &followed{}
		w.parents[i] = f
	}
	announce := func(t EventType, o *object.Observed) {
		f.untold = append(f.untold, Event{Type: t, Rule: r.Title(), APIVersion: o.APIVersion, Parent: o.ID, ResourceVersion: o.ResourceVersion})
	}
	switch {
	case f.seen == nil:
	case seen == nil || seen.UID != f.seen.UID:
		announce(Deleted, f.seen)
		f.seen = nil
	case seen.ResourceVersion != f.seen.ResourceVersion:
		announce(Modified, seen)
	}
	if f.seen == nil && matches {
		announce(Added, seen)
	}
	f.seen = nil
	if matches {
		f.seen = seen
	}
	w.queue.Add(i)
}

// mayMatch is false for an object that watch.when passes over. If that fails, the plan will say so.
func mayMatch(r *rule.Rule, o *object.Observed) bool {
	if r.Watch.When == nil {
		return true
	}
	matches, err := r.Watch.When.Bool(expr.Bind(r.ParamVars(), rule.VarSelf, expr.Data(o.Object(), rule.VarSelf)))
	return matches || err != nil
}

func (w *watcher) work(ctx context.Context, i item) {
	// Only the events from before the plan is begun are sure to be in it.
	w.mu.Lock()
	var events []Event
	j := job{key: i.key}
	if f := w.parents[i]; f != nil {
		events, j.outputs = f.untold, f.outputs
	}
	w.mu.Unlock()

	c := w.controllers[i.rule]
	plan, err := w.plan(ctx, c, j)
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		w.env.Log.Warn("cannot work out what the rule would do; will retry", "rule", i.rule, "parent", i.key.String(), "error", err)
		w.queue.AddAfter(i, retryInterval)
	case plan == nil && len(events) > 0 && events[len(events)-1].Type != Deleted:
		w.queue.AddAfter(i, notYet)
		return
	case plan != nil && !plan.again.IsZero():
		w.queue.AddAfter(i, time.Until(plan.again))
	}
	if plan != nil && plan.isStranger() && len(events) == 0 {
		plan = nil
	}
	if isNews := w.note(i, len(events), plan); len(events) == 0 && plan != nil && isNews {
		events = []Event{{Type: Replanned, Rule: i.rule, APIVersion: c.Kind().APIVersion(), Parent: plan.Parent}}
	}
	w.telling.Lock()
	defer w.telling.Unlock()
	for n, event := range events {
		if n == len(events)-1 {
			event.Plan = plan
		}
		w.tell(event)
	}
}

// note takes the first events off those to be told, and reports whether the plan differs from the last.
func (w *watcher) note(i item, events int, plan *Plan) bool {
	gist := gistOf(plan)
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.parents[i]
	if f == nil {
		f = &followed{}
		w.parents[i] = f
	}
	f.outputs = nil
	if plan != nil && len(plan.outputs) > 0 {
		f.outputs = plan.outputs
	}
	// An event that has come meanwhile will show the new plan.
	isNews := gist != f.told && len(f.untold) == 0
	f.untold, f.told = f.untold[events:], gist
	if f.seen == nil && len(f.untold) == 0 && gist == "" {
		delete(w.parents, i)
	}
	return isNews
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)

// gistOf is the same for plans that differ only in when they were made.
func gistOf(plan *Plan) string {
	if plan == nil {
		return ""
	}
	data, _ := json.Marshal(summarize(plan)) // It holds only JSON.
	text := timestamp.ReplaceAllString(string(data), "")
	for _, change := range plan.Changes {
		text += change.stamp
	}
	return object.Digest(text)
}
