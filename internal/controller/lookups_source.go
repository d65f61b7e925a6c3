package controller

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// breadth says how much more than one query a watch covers.
type breadth int

const (
	exact breadth = iota
	namespaceWide
	clusterWide
	breadths
)

// maxNarrowWatches is how many watches of one breadth a kind gets, before a wider one is tried.
const maxNarrowWatches = 8

// lookupSource is one watch that answers queries. The lock of lookups guards it.
type lookupSource struct {
	selection cluster.Selection
	breadth   breadth
	// keepsDigests is set if the cache holds no content, as it covers more than was asked for.
	keepsDigests bool
	// transform says what the queries need of an object.
	transform object.Transform
	// cache is nil between the tries of a watch that is refused. refusal is set until one succeeds.
	cache              *cache.Cache
	refusal            error
	refusedAt, triedAt time.Time
	// supersededAt is when its queries were last sent to a wider watch.
	supersededAt time.Time

	// byHint holds who wants to know.
	byHint map[hint][]*subscription
	// labelKeys holds each set of label keys that a hint has had.
	labelKeys map[string][]string
	idleSince time.Time
}

// WatchesExactly reports whether a rule's lookups of a kind need no right beyond what each asks for.
// It goes by the wide reads, since roles that were generated for those are in use.
func WatchesExactly(r *rule.Rule, kind kschema.GroupKind) bool {
	isRead := func(step *rule.Step) bool {
		return hasData(r.WideReads(step.ID)) && slices.ContainsFunc(step.Needs.Lookups, func(u rule.Use) bool { return u.GroupKind() == kind })
	}
	return kind.Group == "" && (kind.Kind == "Secret" || kind.Kind == "ConfigMap") &&
		(hasData(engine.LookupTransform(r, kind).Keep) || slices.ContainsFunc(r.AllSteps(), isRead))
}

func hasData(fields *object.Projection) bool {
	return fields.At("data") != nil || fields.At("binaryData") != nil
}

// choice is a watch that could answer a query.
type choice struct {
	selection cluster.Selection
	breadth   breadth
}

// choices returns the watches that could answer a query, the narrowest first. The rule needs
// the right to the first only, from which package addon derives RBAC.
func (c *client) choices(k *lookupKind, q action.Query) []choice {
	wide := cluster.Selection{Kind: q.Kind}
	if q.FixedNamespace || len(c.env.Namespaces) > 0 {
		wide.Namespace = q.Namespace
	}
	if q.FixedFilter {
		wide.Name, wide.Labels = q.Name, q.Selector.String()
	}
	if !k.startsExact {
		return []choice{{wide, exact}}
	}
	choices := []choice{{cluster.Selection{Kind: q.Kind, Namespace: q.Namespace, Name: q.Name, Labels: q.Selector.String()}, exact}}
	local := wide
	local.Namespace = q.Namespace
	if local != choices[0].selection && local.Namespace != "" {
		choices = append(choices, choice{local, namespaceWide})
	}
	if wide != choices[0].selection && wide.Namespace == "" && c.env.Cluster.CheckReach("list", q.Kind, object.Key{}) == nil {
		choices = append(choices, choice{wide, clusterWide})
	}
	return choices
}

// sourceFor returns the widest watch that can answer a query, or else one that is not refused. If there
// is none, it opens the narrowest of which there are not many yet. The caller holds the lock.
func (c *client) sourceFor(k *lookupKind, q action.Query) *lookupSource {
	choices := c.choices(k, q)
	for _, option := range slices.Backward(choices) {
		if source := k.sources[option.selection]; source != nil && source.err() == nil {
			return source
		}
	}
	var untried []choice
	for _, option := range choices {
		switch source := k.sources[option.selection]; {
		case source == nil:
			untried = append(untried, option)
		case source.refusal == nil:
			return source
		}
	}
	if narrowest := k.sources[choices[0].selection]; narrowest != nil {
		return narrowest
	}
	chosen := untried[len(untried)-1]
	if i := slices.IndexFunc(untried, func(option choice) bool { return k.counts[option.breadth] < maxNarrowWatches }); i >= 0 {
		chosen = untried[i]
	}
	source := &lookupSource{
		selection: chosen.selection, breadth: chosen.breadth, keepsDigests: chosen.breadth > exact && hasData(k.transform.Keep),
		transform: k.transform, idleSince: time.Now(), byHint: map[hint][]*subscription{}, labelKeys: map[string][]string{},
	}
	k.sources[chosen.selection] = source
	k.counts[chosen.breadth]++
	c.openSource(k, source)
	return source
}

// openSource starts the watch. The caller holds the lock.
func (c *RuleController) openSource(k *lookupKind, source *lookupSource) {
	transform := source.transform
	transform.DigestOnly = source.keepsDigests
	source.triedAt = time.Now()
	source.cache = c.env.Informers.Open(source.selection, cache.Options{
		Transform: transform,
		OnChange: func(change cache.Change) {
			if change.Matters() && !change.Initial {
				c.notify(c.causeOf(change), func() []*subscription {
					return append(source.subscriptionsTo(change.Old), source.subscriptionsTo(change.New)...)
				})
			}
		},
		OnState: func() { c.notify(nil, func() []*subscription { return c.onSourceState(k, source) }) },
	})
}

// onSourceState returns the queries whose answer has changed with the state of a cache.
func (c *RuleController) onSourceState(k *lookupKind, source *lookupSource) []*subscription {
	if source.cache == nil {
		return nil
	}
	var affected []*subscription
	switch err := source.cache.Err(); {
	case apierrors.IsForbidden(err):
		if !c.noteRefusal(k, source, err) {
			return nil
		}
	case err == nil:
		affected = k.noteGrant(source)
	case source.refusal != nil:
		// The cache goes on trying, and the refusal is the last that is known.
		return nil
	}
	c.requestSync()
	return append(affected, source.subscriptions()...)
}

// notify enqueues the parents of the queries that choose returns, which it calls under the lock.
func (c *RuleController) notify(cause chain, choose func() []*subscription) {
	var keys []object.Key
	c.lookups.mu.Lock()
	for _, s := range choose() {
		for key := range s.parents {
			keys = append(keys, key)
		}
	}
	c.lookups.mu.Unlock()
	for _, key := range keys {
		c.enqueueAfter(cause, key, Backlog)
	}
}

func (s *lookupSource) err() error {
	if s.refusal != nil {
		return s.refusal
	}
	if s.cache == nil {
		return cache.ErrSyncing
	}
	return s.cache.Err()
}

func (s *lookupSource) close() {
	if s.cache != nil {
		s.cache.Close()
		s.cache = nil
	}
}
