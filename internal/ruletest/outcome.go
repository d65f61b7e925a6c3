package ruletest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
)

// stateGone is the state of a parent whose deletion is over.
const stateGone = "gone"

// outcome returns all that a test can expect of a pass, under the keys of
// `expect`. The result is nil if the parent went with no pass.
func (tr *testRun) outcome(result *simulate.Result) object.Object {
	if result == nil {
		result = &simulate.Result{Report: &engine.Report{}}
	}
	parent := tr.Parent()
	steps := map[string]any{}
	for _, step := range append(result.Leaves(), result.Steps...) {
		steps[step.KeyedName()] = string(step.State)
	}
	var requests, events, finalizers []any
	for _, call := range result.Calls {
		requests = append(requests, map[string]any(call.Details))
	}
	for _, event := range result.Events {
		events = append(events, map[string]any{"type": event.Type, "reason": event.Reason, "message": event.Message})
	}
	for _, name := range parent.Strings("metadata", "finalizers") {
		finalizers = append(finalizers, name)
	}
	outcome := object.Object{
		keyState: string(result.State), keyMessage: result.Message, keyErrors: result.Failures(), keySteps: steps,
		keyChildren: tr.children(), keyRemoved: tr.removed(result), keyStatus: parent["status"],
		keyRequests: requests, keyEvents: events, keyWakeAt: nil, keyFinalizers: finalizers,
	}
	outcome[keyObjects], outcome[keyPatched] = tr.others(result)
	if parent == nil {
		outcome[keyState] = stateGone
	}
	if !result.WakeAt.IsZero() {
		outcome[keyWakeAt] = result.WakeAt.UTC().Format(time.RFC3339Nano)
	}
	return outcome
}

// removed names the children that a pass has deleted or replaced, and then the requests that it has sent an undo for.
func (tr *testRun) removed(result *simulate.Result) (removed []any) {
	names := tr.names(slices.Concat(tr.Children(), result.Deleted))
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if slices.Contains(result.Deleted, names[name]) {
			removed = append(removed, name)
		}
	}
	for _, call := range result.Calls {
		if call.Undo {
			removed = append(removed, "undo of "+call.Slot)
		}
	}
	return removed
}

func (tr *testRun) children() map[string]any {
	children := map[string]any{}
	for name, id := range tr.names(tr.Children()) {
		o := tr.Get(id).Clone()
		if tr.Parent() == nil && len(o.Maps("metadata", "ownerReferences")) > 0 {
			// The garbage collector takes it.
			continue
		}
		object.RemoveOwnershipLabels(o)
		metadata := o.Map("metadata")
		delete(metadata, "managedFields")
		for _, name := range [...]string{"labels", "annotations"} {
			if len(metadata.Map(name)) == 0 {
				delete(metadata, name)
			}
		}
		children[name] = map[string]any(o)
	}
	return children
}

// others returns the parent and the observed objects as they stand, and the names of those that the pass has patched.
func (tr *testRun) others(result *simulate.Result) (objects map[string]any, patched []any) {
	objects = map[string]any{}
	names := tr.names(slices.Concat(tr.observed, result.Patched, []object.ID{tr.parentID}))
	for _, name := range slices.Sorted(maps.Keys(names)) {
		o := tr.Get(names[name])
		if names[name] == tr.parentID {
			o = tr.Parent()
		}
		if o != nil {
			objects[name] = map[string]any(simulate.WithoutBookkeeping(o))
		}
		if len(result.Patches[names[name]]) > 0 {
			patched = append(patched, name)
		}
	}
	return objects, patched
}

// portable returns a copy of an outcome in which places in the rule do not depend on the working directory.
func portable(r *rule.Rule, outcome object.Object) object.Object {
	file := r.Node.Pos.File
	pairs := []string{file + ":", filepath.Base(file) + ":"}
	for _, i := range r.Imports {
		file := i.Library.Attachment.File
		pairs = append(pairs, " at "+file+":", " at "+filepath.Base(file)+":")
	}
	shorten := strings.NewReplacer(pairs...)
	var walk func(any) any
	walk = func(value any) any {
		switch v := value.(type) {
		case string:
			return shorten.Replace(v)
		case []any:
			items := make([]any, len(v))
			for i, item := range v {
				items[i] = walk(item)
			}
			return items
		case map[string]any:
			fields := make(map[string]any, len(v))
			for name, field := range v {
				fields[name] = walk(field)
			}
			return fields
		}
		return value
	}
	return fieldsOf(walk(map[string]any(outcome)))
}
