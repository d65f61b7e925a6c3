package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
)

// namedParents is how many parents the status of a deleted Rule names.
const namedParents = 5

func hasFinalizer(o object.Object) bool {
	return slices.Contains(o.Strings("metadata", "finalizers"), ruleobject.Finalizer)
}

// syncFinalizer keeps a Rule for as long as a parent may carry its finalizer. It returns the object as it
// then is, or nil once it has let it go. A NamespacedRule gets none, and so never holds up its namespace.
func (w *statusWriter) syncFinalizer(
	ctx context.Context, s objectState, runner controller.Runner, last *written, live object.Object, isDeleting bool,
) (object.Object, error) {
	var finalizers []any
	for _, name := range live.Strings("metadata", "finalizers") {
		if name != ruleobject.Finalizer {
			finalizers = append(finalizers, name)
		}
	}
	set := func(names []any) (object.Object, error) {
		return w.patch(ctx, s, live, object.Object{"metadata": map[string]any{"finalizers": append([]any{}, names...)}})
	}
	switch {
	case s.key.Namespace != "":
	case isDeleting && !hasFinalizer(live):
		return nil, nil
	case isDeleting && time.Since(last.checkedAt) >= retryInterval:
		waitsFor, err := w.waitsFor(ctx, s, runner)
		if errors.Is(err, cache.ErrSyncing) {
			return nil, nil
		}
		if err != nil {
			waitsFor = fmt.Sprintf("cannot tell whether parents carry the rule's finalizer: %v; fix that, or remove the finalizer %s from this Rule and run `kindred release %s`",
				err, ruleobject.Finalizer, s.name())
		}
		if waitsFor == "" {
			_, err := set(finalizers)
			return nil, err
		}
		last.waitsFor, last.checkedAt = waitsFor, time.Now()
	case !isDeleting && !hasFinalizer(live) && runner != nil && len(runner.Loaded().Inventory().Finalizers) > 0:
		held, err := set(append(finalizers, ruleobject.Finalizer))
		if err != nil {
			return live, err
		}
		return held, nil
	}
	return live, nil
}

// waitsFor says why a deleted Rule must stay, or returns "".
func (w *statusWriter) waitsFor(ctx context.Context, s objectState, runner controller.Runner) (string, error) {
	if runner == nil {
		for _, other := range w.pool.Runners() {
			if other.Loaded().Rule.HasName(s.name()) {
				// A file or a renamed rule serves its parents now.
				return "", nil
			}
		}
		return "", w.unlessNoParents(ctx, s, fmt.Errorf("the rule does not load: %s", errorText(s.err)))
	}
	// During a change, an earlier revision may have parents that the loaded one does not watch.
	for _, revision := range runner.Controllers() {
		keys, err := revision.ParentsWithFinalizer(ctx)
		if err != nil {
			err = w.unlessNoParents(ctx, s, err)
		}
		if err != nil {
			return "", err
		}
		if len(keys) > 0 {
			return describeWait(s.name(), revision.Kind().Kind, keys), nil
		}
	}
	return "", nil
}

func describeWait(ruleName, kind string, keys []object.Key) string {
	var names []string
	for _, key := range keys[:min(len(keys), namedParents)] {
		names = append(names, key.String())
	}
	if more := len(keys) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("the rule keeps running until no %s carries its finalizer: %s; delete them, or run `kindred release %s`",
		kind, strings.Join(names, ", "), ruleName)
}

// unlessNoParents returns cause, unless no kind that the rule has watched is served, so that there are no parents.
func (w *statusWriter) unlessNoParents(ctx context.Context, s objectState, cause error) error {
	if errors.Is(cause, cache.ErrSyncing) {
		return cause
	}
	inventory, _, err := w.env.State.ReadInventory(ctx, s.name())
	if err != nil || len(inventory.Parents) == 0 {
		return cause
	}
	for _, kind := range inventory.Parents {
		if _, isServed, err := w.env.Cluster.Discovery.Preferred(ctx, kind.GVK().GroupKind()); err != nil || isServed {
			return cause
		}
	}
	return nil
}
