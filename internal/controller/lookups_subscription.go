package controller

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
)

// subscription is one query, with the parents that have asked it.
type subscription struct {
	source   *lookupSource
	hint     hint
	selector labels.Selector
	// text is the selector in a form that can be compared.
	text    string
	parents map[object.Key]bool
	// content is the last answer, sorted by key, if the source keeps only digests.
	content atomic.Pointer[[]*object.Observed]
}

// hint is what every object that answers a query has in common: a namespace, which
// may be empty for all, and a name, some labels or neither.
type hint struct {
	namespace, name string
	// keys and values are those of the labels, joined in order.
	keys, values string
}

// subscribe notes that the parent has asked, and returns the cache that answers, or why there is none.
func (c *client) subscribe(q action.Query) (*subscription, *cache.Cache, error) {
	c.lookups.mu.Lock()
	defer c.lookups.mu.Unlock()
	source := c.sourceFor(c.kindOf(q.Kind), q)
	wanted := cache.ExactLabels(q.Selector)
	keys := slices.Sorted(maps.Keys(wanted))
	h := hint{namespace: q.Namespace, name: q.Name, keys: strings.Join(keys, ","), values: cache.JoinValues(wanted, keys)}
	text := q.Selector.String()
	i := slices.IndexFunc(source.byHint[h], func(s *subscription) bool { return s.text == text })
	var asked *subscription
	if i >= 0 {
		asked = source.byHint[h][i]
	} else {
		asked = &subscription{source: source, hint: h, selector: q.Selector, text: text, parents: map[object.Key]bool{}}
	}
	if c.isInspecting {
		source.idleSince = time.Now()
		return asked, source.cache, source.err()
	}
	if i < 0 {
		source.labelKeys[h.keys] = keys
		source.byHint[h] = append(source.byHint[h], asked)
	}
	asked.parents[c.id.Key] = true
	if c.asked == nil {
		c.asked = map[*subscription]bool{}
	}
	c.asked[asked] = true
	return asked, source.cache, source.err()
}

func (s *subscription) withdraw(parent object.Key) {
	source := s.source
	source.idleSince = time.Now()
	delete(s.parents, parent)
	if len(s.parents) > 0 {
		return
	}
	source.byHint[s.hint] = slices.DeleteFunc(source.byHint[s.hint], func(other *subscription) bool { return other == s })
	if len(source.byHint[s.hint]) == 0 {
		delete(source.byHint, s.hint)
	}
}

func (s *lookupSource) subscriptions() []*subscription {
	return slices.Concat(slices.Collect(maps.Values(s.byHint))...)
}

// subscriptionsTo returns those whose answer holds o.
func (s *lookupSource) subscriptionsTo(o *object.Observed) (found []*subscription) {
	if o == nil {
		return nil
	}
	hints := []hint{{namespace: o.ID.Namespace, name: o.ID.Name}}
	for name, keys := range s.labelKeys {
		values := cache.JoinValues(o.Labels, keys)
		hints = append(hints, hint{namespace: o.ID.Namespace, keys: name, values: values}, hint{keys: name, values: values})
	}
	for _, h := range hints {
		for _, asked := range s.byHint[h] {
			if asked.selector.Matches(o.Labels) {
				found = append(found, asked)
			}
		}
	}
	return found
}

// fetchContent returns the objects of which a cache has digests, and asks the server for those that
// the last answer lacks. It lists even one object, as a lookup has no right to get.
func (c *client) fetchContent(ctx context.Context, q action.Query, asked *subscription, digests []*object.Observed) ([]*object.Observed, error) {
	var known []*object.Observed
	if last := asked.content.Load(); last != nil {
		known = *last
	}
	content := make([]*object.Observed, len(digests))
	missing := map[object.Key]int{}
	selection := cluster.Selection{Kind: q.Kind, Namespace: q.Namespace, Labels: q.Selector.String()}
	for i, digest := range digests {
		at, isKnown := slices.BinarySearchFunc(known, digest, func(a, b *object.Observed) int { return a.ID.Key.Compare(b.ID.Key) })
		if isKnown {
			content[i] = digest.WithContentOf(known[at])
		}
		if content[i] == nil {
			missing[digest.ID.Key] = i
		}
	}
	if len(missing) == 1 {
		for key := range missing {
			selection.Namespace, selection.Name = key.Namespace, key.Name
		}
	}
	if len(missing) > 0 {
		transform := asked.source.transform
		err := c.env.Cluster.List(ctx, selection, func(o object.Object) {
			if i, isMissing := missing[o.ID().Key]; isMissing {
				content[i] = digests[i].WithContentOf(object.Observe(o, transform))
			}
		})
		c.noteDenial(err)
		if err != nil {
			return nil, err
		}
	}
	if slices.Contains(content, nil) {
		// The server is ahead of the watch. An answer that the watch may never show could stay for good.
		return nil, &action.Wait{Message: "a " + q.Kind.Kind + " has just changed", Brief: true, Retry: true}
	}
	asked.content.Store(&content)
	return slices.Clone(content), nil
}
