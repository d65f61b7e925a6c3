package live

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// UnservedError says that a kind is not installed in the cluster.
type UnservedError struct {
	GroupVersion kschema.GroupVersion
	// Name is the kind or the resource.
	Name string
}

func (e *UnservedError) Error() string {
	if schema.IsBuiltinGroup(e.GroupVersion.Group) {
		return fmt.Sprintf("the cluster does not serve %s in %s; check the spelling and the version", e.Name, e.GroupVersion)
	}
	return fmt.Sprintf("the cluster does not serve %s in %s; waiting for its CRD to be installed", e.Name, e.GroupVersion)
}

// bound is a rule's kinds and caches as last resolved. It is immutable.
type bound struct {
	// err holds the whole rule up.
	err  error
	apis map[kschema.GroupVersion]*kube.API
	// undiscovered holds the groups that the server could not describe.
	undiscovered map[kschema.GroupVersion]error
	ledger       Ledger

	parents *cache
	// children holds the kinds that the rule makes, and former those that it once made.
	children, former []*cache
	records          *cache
}

func (c *bound) kind(gv kschema.GroupVersion, name, resource string) (object.Kind, error) {
	api := c.apis[gv]
	if api == nil {
		if err := c.undiscovered[gv]; err != nil {
			return object.Kind{}, err
		}
		api = &kube.API{}
	}
	kind, ok := api.Find(name, resource)
	if !ok {
		return kind, &UnservedError{GroupVersion: gv, Name: name + resource}
	}
	if slices.Contains(api.Unwatchable, kind.Kind) {
		return kind, fmt.Errorf("%s in %s cannot be watched", kind.Kind, gv)
	}
	return kind, nil
}

func (c *bound) schema(kind object.Kind) *schema.Schema {
	if api := c.apis[kind.GroupVersion()]; api != nil {
		return api.Schemas[kind.Kind]
	}
	return nil
}

func (c *bound) childCache(kind object.Kind) *cache {
	for _, caches := range [...][]*cache{c.children, c.former} {
		for _, cached := range caches {
			if cached.kind == kind {
				return cached
			}
		}
	}
	return nil
}

func (c *bound) childViews() (views []*kube.View) {
	for _, cached := range slices.Concat(c.children, c.former) {
		views = append(views, cached.views...)
	}
	return views
}

func (c *bound) caches() []*cache {
	return slices.Concat([]*cache{c.parents, c.records}, c.children, c.former)
}

func (c *bound) closeExcept(next *bound) {
	for _, cached := range c.caches() {
		if !slices.Contains(next.caches(), cached) {
			cached.close()
		}
	}
}

// readiness is nil once the parents can be seen, and every other cache has been filled or refused.
// One namespace that may not be watched does not hold up the others.
func (c *bound) readiness() error {
	if c.err != nil {
		return c.err
	}
	var refusal error
	seen := len(c.parents.views) == 0
	for _, view := range c.parents.views {
		if err := view.Err(); err == nil {
			seen = true
		} else if refusal = err; apierrors.IsNotFound(err) {
			refusal = &UnservedError{GroupVersion: c.parents.kind.GroupVersion(), Name: c.parents.kind.Resource}
		}
	}
	if !seen {
		return refusal
	}
	for _, cached := range c.caches() {
		if slices.ContainsFunc(cached.all(), func(view *kube.View) bool { return isSyncing(view.Err()) }) {
			return kube.ErrSyncing
		}
	}
	return nil
}

// Catalog returns the kinds and schemas of the groups that the rule uses, as the cluster serves them.
func (b *Binding) Catalog() *schema.Catalog {
	kinds := map[object.Kind]*schema.Schema{}
	for _, api := range b.bound.Load().apis {
		for _, kind := range api.Kinds {
			kinds[kind] = api.Schemas[kind.Kind]
		}
	}
	return schema.Served(kinds)
}
