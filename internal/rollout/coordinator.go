// Package rollout takes a change of a rule to its parents. It runs a controller for each revision
// in use, plans the new one, and moves parents within the rule's limits. It decides which revision
// a parent is on, and nothing else about a parent.
package rollout

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// Options is what the Coordinators of a process share.
type Options struct {
	Env     *controller.Env
	Actions action.Registry
	// RuleOptions loads stored revisions.
	RuleOptions rule.Options
	// MaxDeletions is the limit for a rule that sets none, or nil.
	MaxDeletions *int
	// KeepLastGood stores a rule that has no limit too.
	KeepLastGood bool
}

// guards reports whether a change to r is to be planned first.
func (o Options) guards(r *rule.Rule) bool {
	return r.DeletionLimit(o.MaxDeletions) != nil || r.Rollout.IsPaced()
}

// keeps reports whether r is stored even without a limit.
func (o Options) keeps(r *rule.Rule) bool { return o.KeepLastGood || r.IsObject }

// Coordinator is the controller.Runner of one rule.
type Coordinator struct {
	Options
	hooks controller.RunnerHooks
	name  string
	log   *slog.Logger

	// identity is the Env of the loaded revision's account, in which all revisions run. It changes only while the loop is stopped.
	identity        *controller.Env
	releaseIdentity func()

	started, tookOver bool
	stopLoop          func()
	wakeUp            chan struct{}

	// writing is held while the Secret is read or written, and guards secret. It is taken before mu.
	writing sync.Mutex
	secret  state.StoredRollout

	mu sync.Mutex
	// loaded runs the rule as the files have it, and controllers holds it and the others by revision.
	loaded      *controller.RuleController
	controllers map[string]*controller.RuleController
	// Parents follow rollout, or else all belong to only. With neither, no pass is made.
	rollout *state.Rollout
	only    *controller.RuleController
	// needsLoop is set once there is something to read or store.
	needsLoop bool
	// wakes counts the reasons to sync, and settledAt is the count that a sync last found nothing to do for.
	wakes, settledAt int
	err              error
	progress         *progress
}

// NewCoordinator returns a Coordinator that has no rule yet.
func (o Options) NewCoordinator(hooks controller.RunnerHooks) controller.Runner {
	return &Coordinator{
		Options: o, hooks: hooks,
		stopLoop: func() {}, releaseIdentity: func() {}, wakeUp: make(chan struct{}, 1), controllers: map[string]*controller.RuleController{},
	}
}

// SetRule puts r in the place of the running rule, or beside it if the change is guarded.
func (c *Coordinator) SetRule(r *rule.Rule) {
	c.stopLoop()
	if c.name == "" {
		c.name, c.log = r.Name, c.Env.Log.With("rule", r.Name)
	}
	c.mu.Lock()
	keepsOld := !r.Suspend && (c.rollout != nil || (c.only != nil && c.guards(r)))
	if !keepsOld {
		c.rollout, c.only = nil, nil
	}
	c.progress, c.err, c.needsLoop = nil, nil, false
	c.mu.Unlock()
	c.stopControllers(func(revision string) bool { return !keepsOld || revision == r.Revision })
	c.hooks.Forget()
	c.setIdentity(r)

	loaded := c.newController(r)
	c.mu.Lock()
	c.loaded, c.controllers[r.Revision] = loaded, loaded
	if c.only != nil && c.only.Rule.Revision == r.Revision {
		c.only = loaded
	}
	c.mu.Unlock()
	if c.started {
		c.Start(false)
	}
}

// setIdentity moves the revisions that still run to the account of r, if that is another.
func (c *Coordinator) setIdentity(r *rule.Rule) {
	if c.identity != nil && c.identity.Cluster.Account() == c.Env.AccountOf(r) {
		return
	}
	c.mu.Lock()
	earlier := maps.Clone(c.controllers)
	c.mu.Unlock()
	c.stopControllers(func(string) bool { return true })
	c.releaseIdentity()
	c.identity, c.releaseIdentity = c.Env.For(r)
	for revision, old := range earlier {
		running := c.newController(old.Rule)
		c.mu.Lock()
		c.controllers[revision] = running
		if c.only == old {
			c.only = running
		}
		c.mu.Unlock()
		if c.started {
			running.Start(false)
		}
	}
}

// Start lets the rule work. A standby has run only the loaded revision's caches until then.
func (c *Coordinator) Start(tookOver bool) {
	c.started, c.tookOver = true, tookOver
	c.mu.Lock()
	loaded := c.loaded
	if !loaded.IsSuspended() && (c.rollout != nil || c.guards(loaded.Rule)) {
		c.needsLoop = true
		c.wake()
	}
	c.mu.Unlock()
	loaded.Start(tookOver)
	if loaded.IsSuspended() {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { (&loop{Coordinator: c, rule: loaded.Rule}).run(ctx) })
	c.stopLoop = func() {
		cancel()
		running.Wait()
	}
}

// Stop ends the rule's passes, calls and watches.
func (c *Coordinator) Stop() {
	c.stopLoop()
	c.stopControllers(func(string) bool { return true })
	c.releaseIdentity()
}

func (c *Coordinator) newController(r *rule.Rule) *controller.RuleController {
	return controller.NewRuleController(c.identity, r, c.Actions, controller.Hooks{
		Enqueue: func(key object.Key, priority controller.Priority) {
			c.hooks.Enqueue(key, priority)
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.progress != nil && c.progress.target == r.Revision {
				c.replan(key)
			}
		},
		OnSchemas: c.onSchemas,
		HasSiblings: func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(c.controllers) > 1 || (c.only == nil && c.rollout == nil) || (c.rollout != nil && c.rollout.IsActive())
		},
	})
}

// onSchemas lets a rule that was never guarded run at once: its inventory says so, at no further request.
func (c *Coordinator) onSchemas(ctx context.Context, running *controller.RuleController) {
	c.mu.Lock()
	isLoaded := running == c.loaded
	if isLoaded && !c.needsLoop && c.only == nil {
		isStored := running.Inventory().Rollout
		if !isStored && len(running.Rule.Formerly) == 0 {
			c.only = running
		}
		c.needsLoop = c.only == nil || c.keeps(running.Rule)
		c.wake()
	}
	c.mu.Unlock()
	if isLoaded && c.hooks.OnSchemas != nil {
		c.hooks.OnSchemas(ctx, running)
	}
}

func (c *Coordinator) stopControllers(isUnused func(revision string) bool) {
	var unused []*controller.RuleController
	c.mu.Lock()
	for revision, running := range c.controllers {
		if isUnused(revision) {
			unused = append(unused, running)
			delete(c.controllers, revision)
		}
	}
	c.mu.Unlock()
	for _, running := range unused {
		running.Stop()
	}
}

// wake asks for a sync. The caller holds mu.
func (c *Coordinator) wake() {
	if !c.needsLoop {
		return
	}
	c.wakes++
	select {
	case c.wakeUp <- struct{}{}:
	default:
	}
}

// Loaded returns the controller of the rule as it was last loaded.
func (c *Coordinator) Loaded() *controller.RuleController {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loaded
}

// Controllers returns the loaded revision's, then the others.
func (c *Coordinator) Controllers() []*controller.RuleController {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := []*controller.RuleController{c.loaded}
	for _, revision := range slices.Sorted(maps.Keys(c.controllers)) {
		if c.controllers[revision] != c.loaded {
			all = append(all, c.controllers[revision])
		}
	}
	return all
}

func (c *Coordinator) controller(revision string) *controller.RuleController {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.controllers[revision]
}

// Rollout returns the revisions in use, or nil for a rule that is not guarded.
func (c *Coordinator) Rollout() *state.Rollout {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rollout
}

// Err says why the loaded revision cannot run or be rolled out, or which permission it lacks.
func (c *Coordinator) Err() error {
	c.mu.Lock()
	loaded, err := c.loaded, c.err
	c.mu.Unlock()
	// A file that has no account stays ready while a part of it runs.
	if loaded.Rule.ServiceAccount == "" && !loaded.Rule.IsObject {
		return cmp.Or(loaded.Err(), err)
	}
	return cmp.Or(loaded.Err(), err, loaded.Denied())
}

// Stalled says that the change is held, or has halted.
func (c *Coordinator) Stalled() error { return stalled(c.Rollout()) }

// IsSettled reports whether the rule waits only for others.
func (c *Coordinator) IsSettled() bool {
	isBusy := func(running *controller.RuleController) bool {
		return !running.IsSuspended() && !running.Phase().IsSettled()
	}
	if slices.ContainsFunc(c.Controllers(), isBusy) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.needsLoop || c.wakes == c.settledAt
}
