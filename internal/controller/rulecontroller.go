// Package controller runs rules on a cluster. A RuleController keeps the caches of one
// rule, says which parents need a pass, and is the client of those passes. A Pool gives
// them to workers. Neither decides anything about a parent; that is the engine's job.
package controller

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// Env is what a rule runs against.
type Env struct {
	cluster.Scope
	Cluster *cluster.Cluster
	// Informers list and watch under the identity of Cluster.
	Informers *cache.Informers
	State     state.Store
	// Fence, if set, fails once this process may no longer call outside services.
	Fence func() error
	// AllowedEndpoints holds the hosts that a NamespacedRule may call.
	AllowedEndpoints []string
	// ReadOnly is set when passes go through a client that writes nothing. No inventory
	// is written then, and an inventory or record that may not be read counts as empty.
	ReadOnly bool
	// Suspend suspends every rule.
	Suspend bool
	Log     *slog.Logger

	// stateInformers list and watch under the identity of State.
	stateInformers *cache.Informers
	identities     *identities
	// isImpersonating is set by For. A preview leaves it off, and runs every rule as its user.
	isImpersonating bool
	// isOutside is set for a NamespacedRule whose namespace the process does not cover.
	isOutside bool
	// unstored holds, by name, each *rule.Rule whose conditions its inventory does not list yet.
	unstored *sync.Map
	// orphaning holds the UIDs of the parents that were deleted with `--cascade=orphan`. It outlasts a reload.
	orphaning *utilcache.Expiring
	// loops is shared by all rules, as a loop may pass through several.
	loops *loopDetector
}

// NewEnv returns an Env in which one identity does everything.
func NewEnv(c *cluster.Cluster, scope cluster.Scope, stateNamespace string, log *slog.Logger) *Env {
	informers := cache.NewInformers(c)
	return &Env{
		Scope: scope, Cluster: c, Informers: informers, State: state.Store{Cluster: c, Namespace: stateNamespace}, Log: log,
		stateInformers: informers, identities: &identities{byAccount: map[object.Key]*identity{}},
		unstored: &sync.Map{}, orphaning: utilcache.NewExpiring(), loops: newLoopDetector(),
	}
}

// Priority says how soon a parent should get its pass.
type Priority bool

const (
	// Backlog is for work that nobody is waiting for, such as checking every parent at the start.
	Backlog Priority = false
	// Urgent is for an edit of a parent, damage to a child and the end of a call.
	Urgent Priority = true
)

// Hooks is how a RuleController speaks up. They must not block.
type Hooks struct {
	// Enqueue asks for a pass over a parent.
	Enqueue func(object.Key, Priority)
	// OnParent, if set, is called for every change of a watched object, also one that no pass would notice.
	OnParent func(cache.Change)
	// OnSchemas, if set, is called when the rule starts to run, and when its schemas have changed.
	OnSchemas func(context.Context, *RuleController)
	// HasSiblings, if set, reports whether another revision of the rule may still make children.
	HasSiblings func() bool
}

// RuleController is one rule on a cluster.
type RuleController struct {
	Rule    *rule.Rule
	env     *Env
	actions action.Registry
	hooks   Hooks
	log     *slog.Logger
	// barred says why the rule must not run at all, if it must not.
	barred error

	// ctx ends the watch manager and the calls, which tasks waits for, and any pass that outlasts stopGrace.
	ctx    context.Context //nolint:containedctx // It is the controller's lifetime.
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// syncNow wakes the watch manager.
	syncNow chan struct{}
	// passes is held for reading by each pass.
	passes sync.RWMutex

	lifecycle  lifecycle
	parents    parentStates
	lookups    lookups
	parentless parentless
	denials    denials
}

// NewRuleController starts to fill the caches of a rule. Nothing is enqueued until Start. The caller must Stop it.
func NewRuleController(env *Env, r *rule.Rule, actions action.Registry, hooks Hooks) *RuleController {
	env, barred := env.confine(r)
	c := &RuleController{Rule: r, env: env, barred: barred, actions: actions, hooks: hooks, log: env.Log.With("rule", r.Name), syncNow: make(chan struct{}, 1)}
	if r.Namespace != "" {
		c.log = c.log.With("namespace", r.Namespace)
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.lifecycle.status = status{phase: Syncing, watches: &watchSet{err: cache.ErrSyncing}}
	if c.IsSuspended() {
		c.log.Warn("the rule is suspended: run writes and sends nothing for it")
	}
	c.tasks.Go(func() {
		manager := &watchManager{RuleController: c}
		for c.ctx.Err() == nil {
			interval := manager.sync(c.ctx)
			select {
			case <-c.ctx.Done():
			case <-c.syncNow:
			case <-time.After(interval):
			}
		}
	})
	return c
}

// IsSuspended reports whether the rule is to write and send nothing.
func (c *RuleController) IsSuspended() bool { return c.Rule.Suspend || c.env.Suspend }

// Start lets passes run, and enqueues every parent. After standing by, set tookOver: what another
// process has written must be seen first. A suspended rule goes on standing by, except in a dry run.
func (c *RuleController) Start(tookOver bool) {
	if c.IsSuspended() && !c.env.ReadOnly {
		return
	}
	c.lifecycle.start(tookOver)
	c.requestSync()
}

// stopGrace is how long the passes of a rule object may go on once it has been changed or deleted.
const stopGrace = 2 * time.Second

// Stop waits for the passes under way, then ends calls and watches.
func (c *RuleController) Stop() {
	c.lifecycle.stop()
	if c.Rule.IsObject || c.Rule.Namespace != "" {
		// Changes of all other rules wait for this, and its author can make a pass last for very long.
		defer time.AfterFunc(stopGrace, c.cancel).Stop()
	}
	c.passes.Lock()
	defer c.passes.Unlock()
	c.cancel()
	c.tasks.Wait()
	c.watches().closeExcept(&watchSet{})
	c.lookups.close()
}

func (c *RuleController) requestSync() {
	select {
	case c.syncNow <- struct{}{}:
	default:
	}
}

func (c *RuleController) watches() *watchSet { return c.lifecycle.get().watches }

// Phase returns where the controller stands.
func (c *RuleController) Phase() Phase { return c.lifecycle.get().phase }

// Err says why no pass can run, if none can. It is cache.ErrSyncing while that needs only time.
func (c *RuleController) Err() error { return c.env.Cluster.ExplainDenial(c.watches().readiness()) }

// Problems returns what the rule lacks, whether or not that blocks it: kinds, permissions and current caches.
func (c *RuleController) Problems() []error { return c.lifecycle.get().problems }

// Kind returns the parents' kind. It is zero until the kind has been found.
func (c *RuleController) Kind() object.Kind {
	if parents := c.watches().parents; parents != nil {
		return parents.kind
	}
	return object.Kind{}
}

// Parents returns the keys of the watched objects, in order.
func (c *RuleController) Parents() []object.Key {
	var keys []object.Key
	for _, parent := range c.watches().parents.objects() {
		keys = append(keys, parent.ID.Key)
	}
	slices.SortFunc(keys, object.Key.Compare)
	return keys
}
