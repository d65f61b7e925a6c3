package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// client is the action.Client of one pass. It reads from the caches, and writes to the API server.
type client struct {
	*RuleController
	watches *watchSet
	id      object.ID
	owner   object.Owner
	now     time.Time
	// isInspecting is set for a look beside the passes, which leaves nothing behind.
	isInspecting bool
	// trace and recursion are set for the passes of a Pool.
	trace     *tracedPass
	recursion *recursionGuard

	// record is the Secret as the pass last saw it.
	record *object.Observed
	// children is the answer of Children until the next write.
	children []action.Child
	unseen   map[kschema.GroupKind]error
	// refused holds the names that a create has found taken.
	refused map[object.ID]bool
	asked   map[*subscription]bool
	polled  map[string]bool
	// denial is the first request of the pass that lacked a permission.
	denial error
}

func (c *client) subject() Subject {
	return Subject{Rule: c.Rule.Name, Kind: c.watches.parents.kind, Key: c.id.Key, UID: c.owner.ParentUID, account: c.env.Cluster.Account()}
}

// unavailable turns the state of a cache that cannot answer into a step's error.
func unavailable(kind object.Kind, err error) error {
	_, isStale := errors.AsType[*cache.StaleError](err)
	switch {
	// To fail the steps of every parent would add their status writes to an outage.
	case errors.Is(err, cache.ErrSyncing), isStale:
		return &action.Wait{Message: "waiting for the cache of " + kind.Resource, Brief: true}
	case apierrors.IsNotFound(err):
		return action.Waitf("%s", &cluster.UnservedError{GroupVersion: kind.GroupVersion(), Name: kind.Kind})
	case apierrors.IsForbidden(err):
		return &action.Failure{Reason: action.ReasonForbidden, Terminal: true, Err: err}
	}
	return err
}

func (c *client) Kind(gvk kschema.GroupVersionKind) (object.Kind, error) {
	if c.watches.apis[gvk.GroupVersion()] == nil && c.watches.undiscovered[gvk.GroupVersion()] == nil {
		// The engine itself asks for a kind that the rule does not name.
		if kind, ok := new(schema.Catalog).Kind(gvk); ok {
			return kind, nil
		}
	}
	kind, err := c.watches.kind(gvk.GroupVersion(), gvk.Kind, "")
	if cluster.IsUnserved(err) {
		return kind, action.Waitf("%s", err)
	}
	return kind, err
}

func (c *client) KindOf(ctx context.Context, kind kschema.GroupKind) (object.Kind, bool, error) {
	if parents := c.watches.parents.kind; parents.GroupKind() == kind {
		return parents, true, nil
	}
	return c.env.Cluster.Discovery.Preferred(ctx, kind)
}

func (c *client) Capabilities(ctx context.Context) (*schema.Capabilities, error) {
	return c.env.Cluster.Discovery.Capabilities(ctx)
}

func (c *client) Schema(kind object.Kind) *schema.Schema { return c.watches.schema(kind) }

func (c *client) Child(kind object.Kind, key object.Key) (*object.Observed, error) {
	children := c.watches.childrenOf(kind).in(key.Namespace)
	if children == nil {
		return nil, action.Failf(action.ReasonForbidden, "%s %s is outside the namespaces that kindred watches", kind.Kind, key)
	}
	if err := children.Err(); err != nil {
		return nil, unavailable(kind, err)
	}
	return children.Get(key), nil
}

// byParent files a child whose ownership labels have been tampered with under "".
func byParent() cache.Index {
	return cache.Index{Name: "parent", Value: func(o *object.Observed) (string, bool) {
		if !o.Ownership.Intact && o.Ownership.Owner.Rule != "" {
			return "", true
		}
		return o.Ownership.Labels.Parent, o.Ownership.Marked
	}}
}

func (c *client) Children() ([]action.Child, map[kschema.GroupKind]error) {
	if c.children != nil {
		return c.children, c.unseen
	}
	children, unseen := []action.Child{}, maps.Clone(c.watches.unwatched)
	parent := c.id.Encode()
	for i, caches := range c.watches.allChildren() {
		source := caches.in(c.id.Namespace)
		if source == nil {
			continue
		}
		err := source.Err()
		if isFormer := i >= len(c.watches.children); isFormer && apierrors.IsForbidden(err) {
			// A former kind that may no longer be watched must not hold parents for ever.
			continue
		}
		if err != nil {
			// That includes a version which is no longer served: the objects may live on at another.
			unseen[caches.kind.GroupKind()] = unavailable(caches.kind, err)
			continue
		}
		found := append(source.ByIndex(byParent(), parent), source.ByIndex(byParent(), "")...)
		// Sorting pointers is cheap, and leaves little for the stable sort below.
		slices.SortFunc(found, func(a, b *object.Observed) int { return a.ID.Key.Compare(b.ID.Key) })
		children = slices.Grow(children, len(found))
		for _, child := range found {
			if owner := child.Ownership.Owner; owner.ParentUID == c.owner.ParentUID && c.Rule.HasName(owner.Rule) {
				children = append(children, action.Child{Kind: caches.kind, Observed: child})
			}
		}
	}
	slices.SortStableFunc(children, func(a, b action.Child) int { return a.ID.Compare(b.ID) })
	// A kind that the rule makes at two versions shows each child twice.
	c.children, c.unseen = slices.Clip(slices.CompactFunc(children, func(a, b action.Child) bool { return a.ID == b.ID })), unseen
	return c.children, c.unseen
}

func (c *client) Read(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	if err := c.checkReach("get", kind, key); err != nil {
		return nil, err
	}
	var o object.Object
	var err error
	action.Await(ctx, func() { o, err = c.env.Cluster.Get(ctx, kind, key) })
	// The engine asks after the parent's namespace, and does without the answer.
	if kind.GroupKind() != (kschema.GroupKind{Kind: "Namespace"}) || key.Name != c.id.Namespace {
		c.noteDenial(err)
	}
	return o, err
}

// checkReach fails a step of a NamespacedRule that reaches out of its namespace.
func (c *client) checkReach(verb string, kind object.Kind, key object.Key) error {
	if err := c.env.Cluster.CheckReach(verb, kind, key); err != nil {
		return &action.Failure{Reason: action.ReasonForbidden, Terminal: true, Err: err}
	}
	return nil
}
