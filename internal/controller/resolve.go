package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// schemaGrace is how long a rule waits for the schema of a kind that has just appeared.
const schemaGrace = 3 * time.Second

// resolve returns the watches that the rule needs now. It keeps those of old that it can.
func (m *watchManager) resolve(ctx context.Context, old *watchSet) *watchSet {
	if m.barred != nil {
		return &watchSet{err: m.barred}
	}
	watch := m.Rule.Watch
	next := &watchSet{
		apis: map[kschema.GroupVersion]*cluster.API{}, undiscovered: map[kschema.GroupVersion]error{},
		unwatched: map[kschema.GroupKind]error{}, inventory: old.inventory,
	}
	// A watch that has lost its kind knows before discovery does.
	m.lacksKind = m.lacksKind || slices.ContainsFunc(old.caches(), func(c *cache.Cache) bool { return cluster.IsUnserved(c.Err()) })
	m.discover(ctx, next, watch.GroupVersion)
	for _, gvk := range m.Rule.UsedKinds() {
		m.discover(ctx, next, gvk.GroupVersion())
	}
	parent, err := next.kind(watch.GroupVersion, watch.Kind, watch.Resource)
	if err == nil && m.Rule.Namespace != "" && !parent.Namespaced {
		err = fmt.Errorf("%s is cluster-scoped, and a %s watches only objects in its namespace", parent.Kind, rule.NamespacedKind)
	}
	if err == nil {
		err = m.syncInventory(ctx, next, parent)
	}
	if err != nil {
		next.err, m.lacksKind = err, true
		return next
	}
	m.openParents(old, next, parent)
	for _, stored := range next.inventory.Children {
		m.openChildren(ctx, old, next, stored)
	}

	next.mistakes = old.mistakes
	if next.mistakes == nil || !maps.Equal(old.apis, next.apis) {
		next.mistakes = lint.Mistakes(m.Rule, next.catalog())
	}

	m.lacksKind = false
	m.awaitSchema(next, parent)
	for _, gvk := range m.Rule.UsedKinds() {
		if kind, err := next.kind(gvk.GroupVersion(), gvk.Kind, ""); err != nil {
			m.lacksKind = m.lacksKind || !cluster.IsUnserved(err) || !m.Rule.MayLack(gvk)
		} else {
			m.awaitSchema(next, kind)
		}
	}
	return next
}

func (m *watchManager) discover(ctx context.Context, next *watchSet, gv kschema.GroupVersion) {
	if next.apis[gv] != nil || next.undiscovered[gv] != nil {
		return
	}
	maxAge := pollInterval / 2
	if m.lacksKind {
		maxAge = eagerInterval / 2
	}
	api, err := m.env.Cluster.Discovery.API(ctx, gv, maxAge, m.lacksKind)
	if api != nil {
		next.apis[gv] = api
	} else {
		next.undiscovered[gv] = err
	}
}

// awaitSchema holds back a rule that is about to start: without the schema, a number may have the wrong type.
func (m *watchManager) awaitSchema(next *watchSet, kind object.Kind) {
	if !kind.Custom || next.schema(kind) != nil {
		delete(m.schemaless, kind)
		return
	}
	if m.schemaless == nil {
		m.schemaless = map[object.Kind]time.Time{}
	}
	if m.schemaless[kind].IsZero() {
		m.schemaless[kind] = time.Now()
	}
	if time.Since(m.schemaless[kind]) >= schemaGrace {
		return
	}
	m.lacksKind = true
	if !m.Phase().runsPasses() {
		next.err = cache.ErrSyncing
	}
}

// openParents watches the parents and their records.
func (m *watchManager) openParents(old, next *watchSet, kind object.Kind) {
	env, r := m.env, m.Rule
	next.parents, next.records = old.parents, old.records
	if next.parents == nil || next.parents.kind != kind {
		namespaces := env.NamespacesOf(kind)
		if kind.Namespaced && len(r.Watch.Namespaces) > 0 {
			namespaces = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(r.Watch.Namespaces))), func(name string) bool {
				return len(env.Namespaces) > 0 && !slices.Contains(env.Namespaces, name)
			})
		}
		if env.isOutside {
			namespaces = nil
		}
		next.parents = openCaches(env.Informers, kind, namespaces, r.Watch.Selector.String(), cache.Options{
			Transform: engine.ParentTransform(r, kind), Filter: env.Shard.Has, OnChange: m.onParent, OnEvent: m.onParentEvent, OnState: m.requestSync,
		})
	}
	if next.records == nil && next.inventory.Records {
		next.records = openCaches(env.stateInformers, cluster.Secrets(), []string{env.State.Namespace}, env.Shard.Narrow(selectRule(state.LabelRecordOf, r)), cache.Options{
			Transform: state.RecordTransform(), OnChange: m.onRecord, OnState: m.requestSync,
		})
	}
}

// openChildren watches the children of one kind in the inventory, at whichever version is served.
func (m *watchManager) openChildren(ctx context.Context, old, next *watchSet, stored state.Kind) {
	env, r, gvk := m.env, m.Rule, stored.GVK()
	m.discover(ctx, next, gvk.GroupVersion())
	kind, err := next.kind(gvk.GroupVersion(), gvk.Kind, "")
	if cluster.IsUnserved(err) {
		var served bool
		kind, served, err = env.Cluster.Discovery.Preferred(ctx, gvk.GroupKind())
		if err == nil && !served {
			// A kind that is served at no version has no objects.
			return
		}
	} else if err != nil && next.undiscovered[gvk.GroupVersion()] == nil {
		// No child was ever made of a kind that cannot be watched.
		return
	}
	if err != nil {
		next.unwatched[gvk.GroupKind()] = err
		return
	}
	children := next.childrenOf(kind)
	if children != nil || env.isOutside || (r.Namespace != "" && !kind.Namespaced) {
		return
	}
	children = old.childrenOf(kind)
	if children == nil {
		namespaces := env.NamespacesOf(kind)
		if r.Namespace == "" && (!next.parents.kind.Namespaced || stored.AnyNamespace) {
			namespaces = []string{""}
		}
		children = openCaches(env.Informers, kind, namespaces, env.Shard.Narrow(selectRule(object.LabelRule, r)), cache.Options{
			Transform: engine.ChildTransform(r, kind), OnChange: func(change cache.Change) { m.onChild(kind, change) }, OnState: m.requestSync,
		})
	}
	if slices.Contains(r.ChildKinds(), gvk) {
		next.children = append(next.children, children)
	} else {
		next.former = append(next.former, children)
	}
}

// syncInventory reads the inventory, and adds to it what the rule may now leave behind.
func (m *watchManager) syncInventory(ctx context.Context, next *watchSet, parent object.Kind) (err error) {
	emptied := m.emptiedKinds()
	if m.hasInventory && len(emptied) == 0 {
		return nil
	}
	withFormer := func(stored state.Inventory) state.Inventory { return stored }
	if !m.hasInventory {
		if withFormer, err = m.formerInventories(ctx, parent); err != nil {
			return err
		}
	}
	change := func(stored state.Inventory) state.Inventory {
		return m.withConditions(stored, withFormer(stored).With(m.Rule, parent, emptied))
	}
	var inventory state.Inventory
	if m.env.ReadOnly || m.IsSuspended() {
		inventory, _, err = m.env.State.ReadInventory(ctx, m.Rule.Name)
		inventory = change(inventory)
		if apierrors.IsForbidden(err) {
			err = nil
		}
	} else {
		inventory, err = m.env.State.UpdateInventory(ctx, m.Rule.Name, change)
	}
	switch {
	case err == nil:
		next.inventory, m.hasInventory = inventory, true
		m.noteConditions(inventory)
	case m.hasInventory:
		// It was only being tidied.
		return nil
	}
	return err
}

// emptiedKinds returns the former kinds of which nothing is left. Only a process that sees everything can tell.
func (m *watchManager) emptiedKinds() (emptied []kschema.GroupKind) {
	if env := m.env; !m.Phase().runsPasses() || env.ReadOnly || env.Shard.Count > 1 || (len(env.Namespaces) > 0 && m.Rule.Namespace == "") {
		return nil
	}
	if m.hooks.HasSiblings != nil && m.hooks.HasSiblings() {
		return nil
	}
	for _, former := range m.watches().former {
		if c := former.caches[0]; c.Err() == nil && len(c.All()) == 0 {
			emptied = append(emptied, former.kind.GroupKind())
		}
	}
	return emptied
}
