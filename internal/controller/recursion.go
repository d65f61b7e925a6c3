package controller

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const (
	// recursionBurst is how many objects a recursion below one parent may create at once. Each recursionInterval earns another.
	recursionBurst    = 1000
	recursionInterval = time.Second
	// maxAncestors ends the search for the topmost parent, as annotations can be made to form a circle.
	maxAncestors = 16
)

// recursionLimiter slows a tree of parents that keeps growing. The limit of nesting
// alone allows too much: with three children each, it comes to 88,572 objects.
type recursionLimiter struct {
	mu       sync.Mutex
	byRoot   map[object.ID]*recursion
	prunedAt time.Time
}

type recursion struct {
	// refilledAt is when the token bucket will be full again.
	refilledAt time.Time
	// lastRetry is the latest time at which a refused parent is to try again.
	lastRetry time.Time
	warnedAt  time.Time
}

// take reports whether another object may be created below root.
func (l *recursionLimiter) take(root object.ID, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.prunedAt) > time.Minute {
		maps.DeleteFunc(l.byRoot, func(_ object.ID, r *recursion) bool { return r.refilledAt.Before(now) })
		l.prunedAt = now
	}
	r := l.of(root)
	untilFull := max(r.refilledAt.Sub(now), 0) + recursionInterval
	if untilFull > recursionBurst*recursionInterval {
		return false
	}
	r.refilledAt = now.Add(untilFull)
	return true
}

// retryAt spreads the refused parents out, so that their passes come no faster than the tokens.
func (l *recursionLimiter) retryAt(root object.ID, now time.Time) (at time.Time, isNews bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.of(root)
	r.lastRetry = now.Add(max(r.lastRetry.Sub(now), 0) + recursionInterval)
	isNews = now.Sub(r.warnedAt) > repeatInterval
	if isNews {
		r.warnedAt = now
	}
	return r.lastRetry, isNews
}

func (l *recursionLimiter) of(root object.ID) *recursion {
	if l.byRoot == nil {
		l.byRoot = map[object.ID]*recursion{}
	}
	if l.byRoot[root] == nil {
		l.byRoot[root] = &recursion{}
	}
	return l.byRoot[root]
}

// recursionGuard holds one pass to the limit. A nil one allows everything.
type recursionGuard struct {
	limiter *recursionLimiter
	// ancestors is worked out only in a pass that creates something.
	ancestors func() []object.ID

	mu sync.Mutex
	// refused is the first object that had to wait.
	refused object.Object
}

// ancestorsOf returns a parent, its own parent, and so on, as far as the caches show them.
func (p *Pool) ancestorsOf(parent *object.Observed) []object.ID {
	ancestors := []object.ID{parent.ID}
	for parent != nil && len(ancestors) < maxAncestors {
		above := object.DecodeID(parent.Object().Text("metadata", "annotations", object.AnnotationParent))
		if above.Name == "" {
			break
		}
		ancestors = append(ancestors, above)
		parent = p.findParent(above)
	}
	return ancestors
}

func (p *Pool) newRecursionGuard(parent *object.Observed) *recursionGuard {
	return &recursionGuard{limiter: &p.recursions, ancestors: sync.OnceValue(func() []object.ID { return p.ancestorsOf(parent) })}
}

func (p *Pool) findParent(id object.ID) *object.Observed {
	for _, runner := range p.Runners() {
		for _, c := range runner.Controllers() {
			parents := c.watches().parents
			if parents == nil || parents.kind.GroupKind() != id.GroupKind {
				continue
			}
			if source := parents.in(id.Namespace); source != nil && source.Get(id.Key) != nil {
				return source.Get(id.Key)
			}
		}
	}
	return nil
}

func (g *recursionGuard) root() object.ID { return g.ancestors()[len(g.ancestors())-1] }

// admit returns a wait if o may not be created yet. Only an object with two ancestors of its own kind counts.
func (g *recursionGuard) admit(o object.Object) error {
	if g == nil {
		return nil
	}
	kind := o.ID().GroupKind
	alike := slices.DeleteFunc(slices.Clone(g.ancestors()), func(id object.ID) bool { return id.GroupKind != kind })
	if len(alike) < 2 || g.limiter.take(g.root(), time.Now()) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refused == nil {
		g.refused = o
	}
	return &action.Wait{Message: g.message()}
}

func (g *recursionGuard) message() string {
	return fmt.Sprintf("a recursion has made over %d objects below %s, so it is slowing down", recursionBurst, g.root())
}

// finish has a refused parent tried again. The first of them carries the warning for the whole tree.
func (g *recursionGuard) finish(pass *Pass, report *engine.Report) {
	if g.refused == nil {
		return
	}
	at, isNews := g.limiter.retryAt(g.root(), time.Now())
	if report.WakeAt.IsZero() || at.Before(report.WakeAt) {
		report.WakeAt = at
	}
	if !isNews {
		return
	}
	key := object.OwnershipLabelsOf(g.refused).Step
	var pos source.Pos
	if step := stepOf(pass.Input.Rule, key); step != nil {
		pos = step.Node.Pos
	}
	report.Notices = append(report.Notices, engine.Notice{
		Severity: engine.Warning, Reason: "Recursion", Pos: pos,
		Message: key + ": " + g.message() + "; give the step a `when` that ends the recursion",
	})
}
