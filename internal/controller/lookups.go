package controller

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

// idleTimeout is how long a watch outlives the last query that it answered.
const idleTimeout = time.Minute

// lookups knows which parent asked what, so that a change enqueues exactly those.
type lookups struct {
	mu    sync.Mutex
	kinds map[object.Kind]*lookupKind
	asked map[object.Key][]*subscription
}

// lookupKind is a rule's lookups of one kind. The lock of lookups guards it.
type lookupKind struct {
	transform object.Transform
	// startsExact is the answer of WatchesExactly.
	startsExact bool
	sources     map[cluster.Selection]*lookupSource
	// counts holds the number of sources of each breadth.
	counts [breadths]int
	retry  refusalRetry
}

func (c *client) Lookup(ctx context.Context, q action.Query) ([]*object.Observed, error) {
	if err := c.checkReach("look up", q.Kind, object.Key{Namespace: q.Namespace, Name: q.Name}); err != nil {
		return nil, err
	}
	// The query is noted before it is answered, so that no change can slip in between.
	asked, objects, err := c.subscribe(q)
	if err != nil {
		return nil, unavailable(q.Kind, err)
	}
	var found []*object.Observed
	if q.Name == "" {
		found = objects.Select(q.Namespace, q.Selector)
	} else if o := objects.Get(object.Key{Namespace: q.Namespace, Name: q.Name}); o != nil {
		found = []*object.Observed{o}
	}
	// A cache that was closed in the meantime has answered with nothing.
	if err := objects.Err(); err != nil {
		return nil, unavailable(q.Kind, err)
	}
	if asked.source.keepsDigests {
		return c.fetchContent(ctx, q, asked, found)
	}
	return found, nil
}

// kindOf returns the lookups of a kind. The caller holds the lock.
func (c *RuleController) kindOf(kind object.Kind) *lookupKind {
	l := &c.lookups
	if l.kinds == nil {
		l.kinds, l.asked = map[object.Kind]*lookupKind{}, map[object.Key][]*subscription{}
	}
	if l.kinds[kind] == nil {
		l.kinds[kind] = &lookupKind{
			transform:   engine.LookupTransform(c.Rule, kind.GroupKind()),
			startsExact: WatchesExactly(c.Rule, kind.GroupKind()),
			sources:     map[cluster.Selection]*lookupSource{},
		}
	}
	return l.kinds[kind]
}

// retain withdraws the queries that a parent's last pass did not ask again.
func (l *lookups) retain(key object.Key, asked map[*subscription]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.asked[key] {
		if !asked[s] {
			s.withdraw(key)
		}
	}
	delete(l.asked, key)
	for s := range asked {
		l.asked[key] = append(l.asked[key], s)
	}
}

// closeIdle ends the watches that nobody has needed for a while.
func (l *lookups) closeIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range l.kinds {
		// A wide watch that was refused is what ends the wait of many at once.
		isWaiting := k.hasRefusedQueries()
		for s, source := range k.sources {
			isAwaited := isWaiting && source.refusal != nil && source.breadth > exact
			if len(source.byHint) == 0 && !isAwaited && time.Since(source.idleSince) > idleTimeout {
				source.close()
				delete(k.sources, s)
				k.counts[source.breadth]--
			}
		}
	}
}

// maxLookupProblems keeps a thousand refused names from filling the log and the rule's status.
const maxLookupProblems = 10

func (l *lookups) problems() (problems []error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range l.kinds {
		var ofKind []error
		for _, source := range k.sources {
			if err := source.err(); isProblem(err) && len(source.byHint) > 0 {
				ofKind = append(ofKind, err)
			}
		}
		slices.SortFunc(ofKind, compareErrors)
		problems = append(problems, ofKind[:min(len(ofKind), maxLookupProblems)]...)
	}
	slices.SortFunc(problems, compareErrors)
	return problems
}

func compareErrors(a, b error) int { return strings.Compare(a.Error(), b.Error()) }

func (l *lookups) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range l.kinds {
		for _, source := range k.sources {
			source.close()
		}
		// A retry that is due then finds nothing to open.
		clear(k.sources)
	}
}
