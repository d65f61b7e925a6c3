package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
)

// objectWatch is one watch of rule objects. Its two caches keep a write of the status from decoding the spec.
type objectWatch struct {
	specs, statuses *cache.Cache
}

// installRuleCRDs installs the CRDs of the rule objects, if kindred may.
func (m *manager) installRuleCRDs(ctx context.Context) error {
	if err := m.installIfAllowed(ctx, ruleobject.RuleCRDs(m.RuleOptions.Actions)...); err != nil {
		return err
	}
	// The rights that were granted to an earlier release may name only the other two.
	return m.installIfAllowed(ctx, ruleobject.LibraryCRD())
}

func (m *manager) installIfAllowed(ctx context.Context, crds ...object.Object) error {
	allowed, err := m.env.Cluster.May(ctx, "patch", cluster.CRDs(), crds[0].Name())
	if allowed {
		err = m.env.Cluster.InstallCRDs(ctx, crds, m.Log)
	}
	if apierrors.IsForbidden(err) {
		// The watches tell whether they are there.
		return nil
	}
	return err
}

// open starts the watches, and waits until they have listed.
func (o *objects) open(ctx context.Context) error {
	kinds, err := o.kinds(ctx)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		for _, namespace := range o.Scope.NamespacesOf(kind) {
			o.watches = append(o.watches, o.openWatch(cluster.Selection{Kind: kind, Namespace: namespace}))
		}
	}
	o.openLibraries(ctx)
	isSyncing := func(w objectWatch) bool { return errors.Is(w.specs.Err(), cache.ErrSyncing) }
	for slices.ContainsFunc(o.allWatches(), isSyncing) {
		if err := o.wait(ctx, time.Second); err != nil {
			return err
		}
	}
	for _, w := range o.watches {
		switch err := w.specs.Err(); {
		case err == nil:
		case cluster.IsUnserved(err):
			return fmt.Errorf("--cluster-rules needs the CRD %s, which is missing and which kindred may not install; "+
				"install the chart, or let kindred create and patch CustomResourceDefinitions", w.specs.Selection().Kind.GVR().GroupResource())
		default:
			return fmt.Errorf("--cluster-rules: %w", err)
		}
	}
	return nil
}

func (o *objects) openWatch(selection cluster.Selection) objectWatch {
	keep := func(path ...string) object.Transform {
		fields := (&object.Projection{}).Add(path...)
		for _, name := range [...]string{"generation", "creationTimestamp", "finalizers"} {
			fields.Add("metadata", name)
		}
		return object.Transform{Keep: fields}
	}
	onChange := func(change cache.Change) {
		if change.Matters() {
			o.wake()
		}
	}
	return objectWatch{
		specs:    o.env.Informers.Open(selection, cache.Options{Transform: keep("spec"), OnChange: onChange, OnState: o.wake}),
		statuses: o.env.Informers.Open(selection, cache.Options{Transform: keep("status")}),
	}
}

// kinds returns those to watch. A process that is confined to some namespaces may have no rights outside them.
func (o *objects) kinds(ctx context.Context) ([]object.Kind, error) {
	kinds := []object.Kind{ruleobject.RuleKind(), ruleobject.NamespacedRuleKind()}
	if len(o.Scope.Namespaces) == 0 {
		return kinds, nil
	}
	allowed, err := o.env.Cluster.May(ctx, "list", ruleobject.RuleKind(), "")
	if allowed || err != nil {
		return kinds, err
	}
	o.Log.Info("only NamespacedRules run, as kindred may not list Rules")
	return kinds[1:], nil
}

// watchErr says why changes of the objects are not seen, if they are not.
func (o *objects) watchErr() error {
	watches := o.watches
	if o.isAnyImported() {
		watches = o.allWatches()
	}
	for _, w := range watches {
		if err := w.specs.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (o *objects) allWatches() []objectWatch {
	if w := o.libraryWatch.Load(); w != nil {
		return append(slices.Clip(o.watches), *w)
	}
	return o.watches
}

func (o *objects) close() {
	for _, w := range o.allWatches() {
		w.specs.Close()
		w.statuses.Close()
	}
}
