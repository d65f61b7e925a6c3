package controller

import (
	"slices"
	"time"
)

// The delay between two tries of a kind's refused watches doubles from the first to the last.
const (
	firstRefusalDelay = 200 * time.Millisecond
	lastRefusalDelay  = 3 * time.Second
)

// moveTime is how long queries get to move to a wider watch, before their own is tried again.
const moveTime = 30 * time.Second

// refusalRetry is the one back-off that the refused watches of a kind share.
type refusalRetry struct {
	// delay is zero while no try is planned.
	delay time.Duration
	// sampled holds the sources that the last try has chosen, and isGranted the breadths at which one has succeeded.
	sampled   map[*lookupSource]bool
	isGranted [breadths]bool
}

// noteRefusal ends a watch that is refused, so that it takes no room and does not try
// by itself. It reports whether the refusal is news. The caller holds the lock.
func (c *RuleController) noteRefusal(k *lookupKind, source *lookupSource, err error) bool {
	source.close()
	isNews := source.refusal == nil || source.refusal.Error() != err.Error()
	if isNews {
		source.refusal, source.refusedAt = err, time.Now()
	}
	if k.retry.delay == 0 {
		c.planRetry(k, firstRefusalDelay)
	}
	return isNews
}

// noteGrant returns the refused queries that a watch may now answer.
func (k *lookupKind) noteGrant(granted *lookupSource) (affected []*subscription) {
	granted.refusal = nil
	if k.retry.sampled[granted] {
		k.retry.isGranted[granted.breadth] = true
	}
	if granted.breadth == exact {
		return nil
	}
	for _, source := range k.sources {
		if namespace := granted.selection.Namespace; source.refusal != nil && (namespace == "" || namespace == source.selection.Namespace) {
			source.supersededAt = time.Now()
			affected = append(affected, source.subscriptions()...)
		}
	}
	return affected
}

func (k *lookupKind) hasRefusedQueries() bool {
	for _, source := range k.sources {
		if source.refusal != nil && len(source.byHint) > 0 {
			return true
		}
	}
	return false
}

func (c *RuleController) planRetry(k *lookupKind, delay time.Duration) {
	k.retry.delay = delay
	time.AfterFunc(delay, func() {
		c.lookups.mu.Lock()
		defer c.lookups.mu.Unlock()
		c.retryRefused(k)
	})
}

// retryRefused tries a few of the refused watches, however many there are. Rights
// are mostly granted together, so after one has succeeded it tries all that are like it.
func (c *RuleController) retryRefused(k *lookupKind) {
	if !k.hasRefusedQueries() {
		k.retry = refusalRetry{}
		return
	}
	last, candidates := k.retry, k.refusedSources()
	k.retry = refusalRetry{sampled: map[*lookupSource]bool{}}
	for b := clusterWide; b >= exact; b-- {
		if last.isGranted[b] && len(candidates[b]) > 0 {
			for _, source := range candidates[b] {
				c.openSource(k, source)
			}
			break
		}
		for _, source := range sampleOf(candidates[b]) {
			k.retry.sampled[source] = true
			c.openSource(k, source)
		}
	}
	c.planRetry(k, min(2*last.delay, lastRefusalDelay))
}

// refusedSources returns by breadth the watches that wait for a try, and that some query still needs.
func (k *lookupKind) refusedSources() (sources [breadths][]*lookupSource) {
	isNeeded := map[string]bool{}
	for _, source := range k.sources {
		if source.refusal != nil && len(source.byHint) > 0 {
			isNeeded[source.selection.Namespace] = true
			isNeeded[""] = true
		}
	}
	for _, source := range k.sources {
		namespace := source.selection.Namespace
		isWanted := len(source.byHint) > 0 || (source.breadth > exact && isNeeded[namespace])
		if source.cache == nil && isWanted && time.Since(source.supersededAt) > moveTime {
			sources[source.breadth] = append(sources[source.breadth], source)
		}
	}
	return sources
}

// sampleOf returns the source that has waited longest for a try, and the one that was
// refused last, whose role is the most likely to be on its way.
func sampleOf(sources []*lookupSource) []*lookupSource {
	if len(sources) <= 2 {
		return sources
	}
	longest := slices.MinFunc(sources, func(a, b *lookupSource) int { return a.triedAt.Compare(b.triedAt) })
	latest := slices.MaxFunc(sources, func(a, b *lookupSource) int { return a.refusedAt.Compare(b.refusedAt) })
	return slices.Compact([]*lookupSource{longest, latest})
}
