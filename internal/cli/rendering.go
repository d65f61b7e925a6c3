package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

// rendering is what `render` has to say of one parent under one rule.
type rendering struct {
	rule   *rule.Rule
	parent source.Document

	id        object.ID
	documents []renderedDocument
	notes     []string
	failed    bool

	// asChild is set if the parent is another rendering's child.
	asChild *renderedChild
	descent simulate.Descent
	// children holds those that may be parents too, and below their renderings.
	children []renderedChild
	below    []*rendering
}

type renderedDocument struct {
	// id is zero for a parent or a patched object.
	id   object.ID
	text []byte
}

func (r *rendering) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf("%s (rule %s): %s", r.id, r.rule.Title(), fmt.Sprintf(format, args...)))
}

func (r *rendering) failf(format string, args ...any) {
	r.failed = true
	r.notef("failed: "+format, args...)
}

func (r *rendering) add(id object.ID, o object.Object) {
	text, err := source.Marshal(map[string]any(o))
	if err != nil {
		r.failf("%v", err)
		return
	}
	r.documents = append(r.documents, renderedDocument{id, text})
}

func (r *rendering) run(ctx context.Context, store *simulate.Store, actions action.Registry, now time.Time, f *renderFlags) {
	given := object.Object(r.parent.Object)
	r.id, r.parent.Object = given.ID(), nil
	isDeleted := r.asChild != nil && r.asChild.isDeleted
	if isDeleted {
		given = given.Clone()
		given.Set(now.UTC().Format(time.RFC3339), "metadata", "deletionTimestamp")
	}
	session, warnings, err := store.Session(r.rule, actions, given)
	where := r.parent.Pos.String() + ": "
	if r.asChild != nil {
		where = ""
	}
	for _, warning := range warnings {
		r.notef("%s%s", where, warning)
	}
	if err != nil {
		r.failf("%s%v", where, err)
		return
	}
	parent := session.Parent()
	r.id = parent.ID()
	result := session.FinalPass(ctx, now)
	if r.asChild != nil && result.State == engine.Unmatched && len(result.Deleted)+len(result.Calls)+len(result.Notices) == 0 {
		return
	}
	if isDeleted {
		result.Deleted = append(result.Deleted, session.CollectGarbage()...)
	}
	r.noteChildren(store, session, result)
	r.explain(result)
	if isDeleted {
		return
	}
	for _, step := range result.Leaves() {
		if step.Manifest != nil {
			r.add(step.Child, step.Manifest)
		}
	}
	showsParent := f.status
	for _, id := range result.Patched {
		switch {
		case !f.patched || len(result.Patches[id]) == 0:
		case id == r.id:
			parent = simulate.WithoutBookkeeping(result.Parent)
			showsParent = true
		default:
			r.add(object.ID{}, simulate.WithoutBookkeeping(session.Get(id)))
		}
	}
	if showsParent {
		shown := parent.Clone()
		if r.asChild != nil {
			shown, given = withoutOwner(shown), store.Get(r.id)
		}
		// What was made up for the pass would mislead.
		for _, key := range [...]string{"uid", "generation", "creationTimestamp"} {
			if given.Get("metadata", key) == nil {
				delete(shown.Map("metadata"), key)
			}
		}
		if len(result.Status) > 0 {
			shown["status"] = map[string]any(result.Status)
		}
		r.add(object.ID{}, shown)
	}
}

func (r *rendering) explain(result *simulate.Result) {
	switch result.State {
	case engine.Unmatched:
		if r.rule.Namespace != "" && r.rule.Namespace != r.id.Namespace {
			r.notef("skipped, as the rule works only in namespace %s; use -n to set the namespace of objects that have none", r.rule.Namespace)
			break
		}
		r.notef("skipped, as the rule's `watch` does not match it")
	case engine.Paused:
		r.notef("paused: %s", result.Message)
	case engine.Deleting:
		if slices.Contains(result.Deleted, r.id) || r.asChild != nil {
			break
		}
		r.notef("it is being deleted, so only finalizer steps run")
	default:
	}
	for _, step := range result.Leaves() {
		switch {
		case step.State == engine.Waiting:
			r.notef("step %s: %s", step.Name(), step.Message)
		case step.State != engine.Failed && step.Child.Name != "" && step.Manifest == nil:
			r.notef("step %s: %s exists, and is never updated", step.Name(), step.Child)
		}
	}
	for _, call := range result.Calls {
		r.notef("not sent: %s", result.Redactor.Scrub(call.Title))
	}
	r.explainPatches(result)
	for _, id := range result.Deleted {
		r.notef("would delete %s", id)
	}
	for _, notice := range result.Notices {
		if notice.Severity == engine.Failure {
			r.failf("%s", notice.Message)
		} else {
			r.notef("%s", notice.Message)
		}
	}
}

// explainPatches tells of the patches in notes: they are no manifests, and must not be applied as such.
func (r *rendering) explainPatches(result *simulate.Result) {
	isSecret := slices.ContainsFunc(r.rule.AllSteps(), func(step *rule.Step) bool { return step.Needs.Patch != nil && step.Secret })
	for _, id := range result.Patched {
		// Objects hold nothing but JSON.
		text, _ := object.Encode(map[string]any(result.Patches[id]))
		switch {
		case len(result.Patches[id]) == 0:
		case isSecret || object.IsSecret(id.GroupKind):
			r.notef("would patch %s", result.Redactor.Scrub(id.String()))
		default:
			r.notef("would patch %s with %s", id, text)
		}
	}
}
