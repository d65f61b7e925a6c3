package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// How often the watch manager looks for what no watch shows: a changed schema, a
// missing kind, and the schema of a kind that has just appeared.
const (
	pollInterval    = 10 * time.Second
	missingInterval = 2 * time.Second
	eagerInterval   = 100 * time.Millisecond
)

// watchManager keeps a RuleController's watches and phase in step with the cluster. It runs on one goroutine.
type watchManager struct {
	*RuleController
	// lacksKind is set while a kind or its schema is missing.
	lacksKind bool
	// schemaless holds when each custom kind was first seen without its schema.
	schemaless   map[object.Kind]time.Time
	hasInventory bool
	// isRefreshing is set while a controller that was running starts again, which is no news.
	isRefreshing bool
	// swept is set once the finalizer sweep is complete, and sweepErr says why it is not.
	swept    bool
	sweepErr error
	// logged holds the problems that have been logged.
	logged map[string]bool
	// transitions is that of the caches when all parents were last enqueued.
	transitions []uint64
}

// sync brings the controller up to date, and returns how soon to do so again.
func (m *watchManager) sync(ctx context.Context) time.Duration {
	old := m.watches()
	if m.lifecycle.beginTakeover() {
		m.hasInventory = false
		m.resync(old)
	}
	if m.lifecycle.beginRefresh() {
		m.hasInventory, m.isRefreshing = false, m.transitions != nil
	}
	next := m.resolve(ctx, old)
	m.lifecycle.update(func(s *status) { s.watches = next })
	old.closeExcept(next)
	m.lookups.closeIdle()
	if ctx.Err() != nil {
		return 0
	}

	err := next.readiness()
	phase := m.lifecycle.observe(err, m.logProblems(next, err))
	if phase.runsPasses() {
		if phase == Starting && !m.isRefreshing {
			m.log.Info("watching", "kind", next.parents.kind.Kind, "parents", len(m.Parents()))
		}
		hasNewSchemas := phase == Starting || !maps.Equal(old.apis, next.apis)
		if hasNewSchemas && m.hooks.OnSchemas != nil {
			m.hooks.OnSchemas(ctx, m.RuleController)
		}
		// A pass that met a cache out of service was dropped, however soon the cache came back.
		if transitions := next.transitions(); hasNewSchemas || !slices.Equal(m.transitions, transitions) {
			m.transitions = transitions
			m.enqueueAll(next)
		}
		m.isRefreshing = false
		m.sweep(ctx, next)
		m.lifecycle.enqueuedAll()
	}

	switch {
	case errors.Is(next.err, cache.ErrSyncing):
		return eagerInterval
	case m.lacksKind || err != nil || m.sweepErr != nil:
		return missingInterval
	}
	return pollInterval
}

// resync lists anew what a pass takes its state from: the records, and the status of a rule that reads it.
func (m *watchManager) resync(watches *watchSet) {
	caches := watches.records.all()
	if m.Rule.Reads(rule.VarSelf).At("status") != nil {
		caches = slices.Concat(caches, watches.parents.all())
	}
	for _, c := range caches {
		c.Resync()
	}
}

// logProblems returns what the rule lacks, and logs each problem when it appears.
func (m *watchManager) logProblems(watches *watchSet, blocker error) []error {
	var problems []error
	for _, gvk := range m.Rule.UsedKinds() {
		if _, err := watches.kind(gvk.GroupVersion(), gvk.Kind, ""); err != nil && watches.err == nil && (!cluster.IsUnserved(err) || !m.Rule.MayLack(gvk)) {
			problems = append(problems, err)
		}
	}
	for _, c := range watches.caches() {
		kind := c.Selection().Kind
		switch err := c.Err(); {
		case !isProblem(err):
		case slices.Contains(watches.former, watches.childrenOf(kind)):
			problems = append(problems, fmt.Errorf("the rule no longer makes %s, and any that are left cannot be removed: %w", kind.Resource, err))
		default:
			problems = append(problems, err)
		}
	}
	problems = append(problems, m.lookups.problems()...)
	if m.sweepErr != nil {
		problems = append(problems, m.sweepErr)
	}
	if blocker != nil && !errors.Is(blocker, cache.ErrSyncing) && !slices.Contains(problems, blocker) {
		problems = append(problems, blocker)
	}

	logged := map[string]bool{}
	for _, problem := range problems {
		logged[problem.Error()] = true
		switch {
		case m.logged[problem.Error()]:
		case errors.Is(problem, blocker):
			m.log.Warn("the rule is held up", "error", problem)
		default:
			m.log.Warn("a part of the rule cannot work", "error", problem)
		}
	}
	m.logged = logged
	return problems
}

// isProblem reports whether a cache's state is worth telling. Discovery tells of a kind that is not served.
func isProblem(err error) bool {
	return err != nil && !errors.Is(err, cache.ErrSyncing) && !cluster.IsUnserved(err)
}

// sweep finds the parents that left the watch, with a finalizer or a patch, while no process was looking.
func (m *watchManager) sweep(ctx context.Context, watches *watchSet) {
	if m.swept || !m.Rule.Watch.IsNarrow() || (len(watches.inventory.Finalizers) == 0 && !watches.inventory.PatchesParents) {
		return
	}
	kind := watches.parents.kind
	m.sweepErr = nil
	for _, namespace := range m.env.NamespacesOf(kind) {
		err := m.env.Cluster.List(ctx, cluster.Selection{Kind: kind, Namespace: namespace}, func(o object.Object) {
			if key := o.ID().Key; m.needsCleanup(o) && !m.Rule.Watch.Selects(o) && m.env.Covers(key) {
				m.parents.update(key, func(p *parentState) { p.mayBeUnwatched = true })
				m.enqueue(key, Backlog)
			}
		})
		// A rule may well be allowed no more than the namespaces that it names.
		if err != nil && !apierrors.IsForbidden(err) {
			m.sweepErr = fmt.Errorf("parents that have left the selector may keep their finalizer: %w", err)
		}
	}
	m.swept = m.sweepErr == nil
}
