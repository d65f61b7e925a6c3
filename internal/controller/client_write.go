package controller

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/simulate"
)

// write sends a write, and has every cache take in the response. A nil response means the object was deleted; uid identifies it.
func (c *client) write(
	ctx context.Context, caches *kindCaches, key object.Key, uid types.UID, send func() (object.Object, error),
) (o object.Object, kept *object.Observed, err error) {
	if caches != c.watches.records {
		// A write that is never sent must not be read back as one that got no response.
		if err := c.checkReach("write", caches.kind, key); err != nil {
			return nil, nil, err
		}
	}
	traced := func() (object.Object, error) {
		return c.trace.write(object.ID{GroupKind: caches.kind.GroupKind(), Key: key}, send)
	}
	action.Await(ctx, func() { o, kept, err = caches.informers.Write(caches.kind, key, caches.in(key.Namespace), uid, traced) })
	c.children = nil
	c.noteDenial(err)
	if cluster.IsAmbiguous(err) {
		c.parents.update(c.id.Key, func(p *parentState) {
			if t := (target{caches.informers, caches.kind, key}); !slices.Contains(p.unanswered, t) {
				p.unanswered = append(p.unanswered, t)
			}
		})
	}
	if o != nil && kept == nil {
		kept = object.Observe(o, caches.transform)
	}
	return o, kept, err
}

func (c *client) writeChild(ctx context.Context, kind object.Kind, key object.Key, uid types.UID, send func() (object.Object, error)) (*object.Observed, error) {
	caches := c.watches.childrenOf(kind)
	if caches == nil {
		return nil, action.Waitf("%s has changed how it is served", kind.Kind)
	}
	_, kept, err := c.write(ctx, caches, key, uid, send)
	return kept, err
}

func (c *client) Create(ctx context.Context, kind object.Kind, o object.Object) (*object.Observed, error) {
	if err := c.recursion.admit(o); err != nil {
		return nil, err
	}
	id := o.ID()
	// A second try means that the name was called taken, and then found free.
	readFirst := c.refused[id] || slices.Contains(c.watches.apis[kind.GroupVersion()].Foreign, kind.Kind)
	created, err := c.writeChild(ctx, kind, id.Key, "", func() (object.Object, error) {
		return c.env.Cluster.ApplyNew(ctx, kind, o, c.owner.Manager(), readFirst)
	})
	if apierrors.IsAlreadyExists(err) {
		if c.refused == nil {
			c.refused = map[object.ID]bool{}
		}
		c.refused[id] = true
	}
	return created, err
}

func (c *client) TryCreate(ctx context.Context, kind object.Kind, o object.Object) (object.Object, error) {
	return c.env.Cluster.TryCreate(ctx, kind, o, c.owner.Manager())
}

// TryApply merges here, because an apply cannot carry managed fields, and has the server judge the result.
func (c *client) TryApply(ctx context.Context, kind object.Kind, stored, desired object.Object) (object.Object, error) {
	merged, err := simulate.Resource{Kind: kind, Schema: c.Schema(kind)}.Apply(stored, desired, c.owner.Manager())
	if err != nil {
		return nil, err
	}
	_, err = c.env.Cluster.TryUpdate(ctx, kind, stored, merged, c.owner.Manager())
	return merged, err
}

func (c *client) Apply(ctx context.Context, kind object.Kind, o object.Object) (*object.Observed, error) {
	return c.writeChild(ctx, kind, o.ID().Key, "", func() (object.Object, error) {
		return c.env.Cluster.Apply(ctx, kind, o, c.owner.Manager(), true)
	})
}

func (c *client) Patch(ctx context.Context, kind object.Kind, key object.Key, patch object.Object) (*object.Observed, error) {
	return c.writeChild(ctx, kind, key, "", func() (object.Object, error) {
		return c.env.Cluster.Patch(ctx, kind, key, patch, c.owner.Manager(), false)
	})
}

func (c *client) Delete(ctx context.Context, child action.Child, foreground bool) (bool, error) {
	lingering, err := c.writeChild(ctx, child.Kind, child.ID.Key, child.UID, func() (object.Object, error) {
		return c.env.Cluster.Delete(ctx, child.Kind, child.ID.Key, child.UID, foreground)
	})
	if err == nil && slices.Contains(c.watches.former, c.watches.childrenOf(child.Kind)) {
		c.requestSync()
	}
	return lingering == nil && err == nil, err
}

// PatchFields lets the watch report a write to any object but the parent, as other parents may patch it too.
func (c *client) PatchFields(ctx context.Context, p action.FieldPatch) (object.Object, error) {
	caches := &kindCaches{kind: p.Kind, informers: c.env.Informers}
	if p.Kind == c.watches.parents.kind && p.Key == c.id.Key {
		caches = c.watches.parents
	}
	written, _, err := c.write(ctx, caches, p.Key, "", func() (object.Object, error) {
		return c.env.Cluster.Patch(ctx, p.Kind, p.Key, p.Body, object.PatchManager(c.Rule.Name), p.Status)
	})
	return written, err
}

func (c *client) PatchParent(ctx context.Context, patch object.Object, status bool) (object.Object, error) {
	kind, key := c.watches.parents.kind, c.id.Key
	written, _, err := c.write(ctx, c.watches.parents, key, c.owner.ParentUID, func() (object.Object, error) {
		o, err := c.env.Cluster.Patch(ctx, kind, key, patch, object.RuleManager(c.Rule.Name), status && kind.HasStatus)
		if err == nil && cluster.IsGone(o) {
			return nil, nil
		}
		return o, err
	})
	if apierrors.IsNotFound(err) {
		// The parent has gone, or its CRD has lost the subresource: a watch or discovery will tell.
		return nil, nil
	}
	if written != nil && status {
		c.storeConditions(ctx)
	}
	if written == nil && err == nil {
		c.enqueue(key, Backlog)
	}
	return written, err
}
