package manager

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
)

// libraries is what is known of the cluster's Libraries. It is immutable.
type libraries struct {
	byName map[string]*object.Observed
	// err says why they have never been listed.
	err error
}

// imported is what one rule object gets of the libraries.
type imported struct {
	found []*object.Observed
	err   error
}

func (l libraries) importedBy(names []string) (i imported) {
	if len(names) > 0 {
		i.err = l.err
	}
	for _, name := range names {
		if library := l.byName[name]; library != nil {
			i.found = append(i.found, library)
		}
	}
	return i
}

// stamp differs whenever loading with the libraries may.
func (i imported) stamp() string {
	var stamp strings.Builder
	stamp.WriteString(errorText(i.err))
	for _, library := range i.found {
		fmt.Fprintf(&stamp, " %s/%s", library.UID, library.ResourceVersion)
	}
	return stamp.String()
}

func (i imported) load(o object.Object, options rule.Options) (r *rule.Rule, err error) {
	if i.err != nil {
		return nil, fmt.Errorf("spec.imports: %w", i.err)
	}
	var objects []object.Object
	for _, library := range i.found {
		objects = append(objects, library.Object())
	}
	if options.Attachments, err = ruleobject.Attachments(objects); err != nil {
		return nil, err
	}
	return ruleobject.Load(o, options)
}

// openLibraries starts the watch of the Libraries, or notes why it cannot. It asks first and logs nothing,
// because an earlier release's installation has neither their CRD nor the right to list them.
func (o *objects) openLibraries(ctx context.Context) {
	o.librariesTriedAt = time.Now()
	if err := o.whyNoLibraries(ctx); err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.libraries = libraries{err: err}
		return
	}
	watch := o.openWatch(cluster.Selection{Kind: ruleobject.LibraryKind()})
	o.libraryWatch.Store(&watch)
}

func (o *objects) whyNoLibraries(ctx context.Context) error {
	// The changes of all rule objects wait for this.
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	kind := ruleobject.LibraryKind()
	resource := kind.GVR().GroupResource()
	allowed, err := o.env.Cluster.May(ctx, "list", kind, "")
	if err != nil {
		return fmt.Errorf("kindred cannot find out whether it may list %s: %w", resource, err)
	}
	if !allowed {
		return fmt.Errorf("kindred may not list %s; upgrade its chart, or grant it list and watch on them and patch on their status", resource)
	}
	api, err := o.env.Cluster.Discovery.API(ctx, kind.GroupVersion(), 0, true)
	if err != nil {
		return fmt.Errorf("kindred cannot find out whether the cluster serves %s: %w", resource, err)
	}
	if _, served := api.Find(kind.Kind, ""); !served {
		return fmt.Errorf("the CRD %s is missing; upgrade kindred's chart", resource)
	}
	return nil
}

// retryLibraries tries again to watch the Libraries, but only while a rule waits for one.
func (o *objects) retryLibraries(ctx context.Context) {
	if o.libraryWatch.Load() == nil && time.Since(o.librariesTriedAt) >= retryInterval && o.isAnyImported() {
		o.openLibraries(ctx)
	}
}

func (o *objects) isAnyImported() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range o.entries {
		if len(e.imports) > 0 {
			return true
		}
	}
	return false
}

// observeLibraries leaves the libraries as they are while the cache cannot be trusted. The caller holds mu.
func (o *objects) observeLibraries() {
	w := o.libraryWatch.Load()
	if w == nil {
		return
	}
	transitions := w.specs.Transitions()
	all := w.specs.All()
	if err := w.specs.Err(); err != nil || w.specs.Transitions() != transitions {
		if o.libraries.byName == nil {
			o.libraries.err = fmt.Errorf("kindred cannot watch the Libraries: %w", cmp.Or(err, cache.ErrSyncing))
		}
		return
	}
	byName := make(map[string]*object.Observed, len(all))
	for _, library := range all {
		// A write of the status is no change.
		if old := o.libraries.byName[library.ID.Name]; old != nil && old.SameAs(library) {
			library = old
		}
		byName[library.ID.Name] = library
	}
	o.libraries = libraries{byName: byName}
}
