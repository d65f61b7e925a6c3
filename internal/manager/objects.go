package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const (
	// MaxRulesPerNamespace is how many NamespacedRules of one namespace are loaded.
	MaxRulesPerNamespace = 20
	// retryInterval is how soon an object that the cluster or the process has refused is tried again.
	retryInterval = 2 * time.Second
)

// objects is the cluster's Rules, NamespacedRules and Libraries.
type objects struct {
	*manager
	watches []objectWatch
	// libraryWatch is nil while kindred cannot watch Libraries, as it last found at librariesTriedAt.
	libraryWatch     atomic.Pointer[objectWatch]
	librariesTriedAt time.Time
	wakeUp           chan struct{}
	// loaders bounds the objects that are compiled at once.
	loaders chan struct{}
	// states is what was last put to work, oldest first.
	states atomic.Pointer[[]objectState]

	mu        sync.Mutex
	entries   map[object.Key]*entry
	libraries libraries
	// loadingIn holds the namespaces that have a load under way. Each has one at a time, so that none keeps the others waiting.
	loadingIn map[string]bool
	// isDirty is set while the entries differ from the states.
	isDirty bool
}

// entry is one rule object.
type entry struct {
	watch      objectWatch
	observed   *object.Observed
	created    string
	generation int64
	// imports names its libraries, and imported is those as they are now.
	imports  []string
	imported imported
	// refusal says why it is not even loaded.
	refusal error

	isLoading bool
	loaded    loadResult
	// lastGood is what runs for it.
	lastGood *rule.Rule
}

// version is all that loading the object depends on.
func (e *entry) version() version { return version{e.observed.UID, e.generation, e.imported.stamp()} }

func (e *entry) isPending() bool { return e.refusal == nil && e.loaded.version != e.version() }

// watchObjects returns once the Rules have been loaded, since a start without them would unregister their webhooks.
func (m *manager) watchObjects(ctx context.Context) error {
	o := m.objects
	if err := m.installRuleCRDs(ctx); err != nil {
		return err
	}
	if err := o.open(ctx); err != nil {
		return err
	}
	for {
		o.observe(ctx)
		if !o.isLoading(func(key object.Key) bool { return m.Once || key.Namespace == "" }) {
			return nil
		}
		if err := o.wait(ctx, retryInterval); err != nil {
			return err
		}
	}
}

func newObjects(m *manager) *objects {
	return &objects{
		manager: m, wakeUp: make(chan struct{}, 1), loaders: make(chan struct{}, max(runtime.GOMAXPROCS(0), 4)),
		entries: map[object.Key]*entry{}, loadingIn: map[string]bool{},
	}
}

func (o *objects) wake() {
	select {
	case o.wakeUp <- struct{}{}:
	default:
	}
}

func (o *objects) wait(ctx context.Context, atMost time.Duration) error {
	select {
	case <-ctx.Done():
	case <-o.wakeUp:
	case <-time.After(atMost):
	}
	return ctx.Err()
}

func (o *objects) isLoading(matters func(object.Key) bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, e := range o.entries {
		if e.isPending() && matters(key) {
			return true
		}
	}
	return false
}

// follow puts each change of the objects to work, until ctx ends.
func (o *objects) follow(ctx context.Context) {
	wasFailing := false
	for o.wait(ctx, retryInterval) == nil {
		watchErr := o.watchErr()
		if watchErr != nil && !wasFailing {
			o.Log.Error("cannot watch the rule objects; the rules keep running as they were", "error", watchErr)
		}
		wasFailing = watchErr != nil
		o.retryLibraries(ctx)
		if !o.observe(ctx) {
			continue
		}
		o.changing.Lock()
		_, err := o.run(ctx, o.fileRules)
		o.changing.Unlock()
		if err != nil && ctx.Err() == nil {
			o.Log.Error("the changed rule objects cannot be used yet", "error", err)
		}
	}
}

// observe brings the entries up to date with the caches, and starts the loads that are due. It reports whether there is news.
func (o *objects) observe(ctx context.Context) (isDirty bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.watches {
		o.observeWatch(w)
	}
	o.observeLibraries()
	inNamespace := map[string]int{}
	for _, key := range o.oldestFirst() {
		e := o.entries[key]
		e.imported = o.libraries.importedBy(e.imports)
		inNamespace[key.Namespace]++
		refusal := o.refusalOf(key.Namespace, inNamespace[key.Namespace])
		o.isDirty = o.isDirty || (refusal == nil) != (e.refusal == nil)
		e.refusal = refusal
		if refusal != nil {
			e.loaded, e.lastGood = loadResult{}, nil
		} else if !e.isLoading && !o.loadingIn[key.Namespace] && (e.isPending() || e.loaded.isDue()) {
			o.startLoad(ctx, e)
		}
	}
	return o.isDirty
}

// observeWatch leaves the entries as they are while the cache cannot be trusted.
func (o *objects) observeWatch(w objectWatch) {
	transitions := w.specs.Transitions()
	all := w.specs.All()
	if w.specs.Err() != nil || w.specs.Transitions() != transitions {
		return
	}
	present := map[object.Key]bool{}
	for _, observed := range all {
		key := observed.ID.Key
		e := o.entries[key]
		if e != nil && e.observed.SameAs(observed) {
			present[key] = true
			continue
		}
		content := observed.Object()
		if observed.Deleting && !hasFinalizer(content) {
			continue
		}
		// A NamespacedRule that was made anew may be another team's, so what ran before does not just go on.
		if e == nil || (key.Namespace != "" && e.observed.UID != observed.UID) {
			e = &entry{watch: w}
			o.entries[key] = e
		}
		e.observed, e.created = observed, content.Text("metadata", "creationTimestamp")
		e.imports = rule.ImportsOf(content)
		e.generation, _ = content.Int("metadata", "generation")
		present[key] = true
		o.isDirty = true
	}
	for key, e := range o.entries {
		if e.watch == w && !present[key] {
			delete(o.entries, key)
			o.isDirty = true
		}
	}
}

func (o *objects) oldestFirst() []object.Key {
	return slices.SortedFunc(maps.Keys(o.entries), func(a, b object.Key) int {
		return cmp.Or(strings.Compare(o.entries[a].created, o.entries[b].created), a.Compare(b))
	})
}

// refusalOf says why the nth oldest object of a namespace may not run, if it may not.
func (o *objects) refusalOf(namespace string, nth int) error {
	switch {
	case namespace == "":
	case namespace == o.StateNamespace:
		return errors.New("metadata.namespace: a NamespacedRule cannot run in kindred's state namespace, which holds the accounts and records of other rules")
	case nth > MaxRulesPerNamespace:
		return fmt.Errorf("metadata.namespace: a namespace can have %d NamespacedRules at most, and this namespace has reached that limit; delete one of the others", MaxRulesPerNamespace)
	}
	return nil
}
