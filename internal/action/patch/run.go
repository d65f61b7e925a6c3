package patch

import (
	"context"
	"errors"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

func (p *patch) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	t, content, err := p.render(r)
	if err != nil {
		return action.Result{}, err
	}
	split := splitter{appendTo: p.declared.AppendTo, root: func() schema.Merge { return r.Client.Schema(t.kind).Merge(t.kind.GroupVersionKind) }}
	if err := split.addMap(nil, content); err != nil {
		return action.Result{}, action.Mistakef(p.declared.Template.Pos(), "%w", err)
	}
	j := &job{target: t, run: r, wanted: split.fields, createOnly: p.createOnly}
	// What a finalizer step sets is meant for after the parent.
	j.entry = object.PatchEntry{Rule: r.Rule.Name, Step: r.Step.Key(), Item: r.Item, Force: p.force, Keep: p.keep || r.Step.Final}
	var live object.Object
	if len(p.declared.Kinds) == 0 {
		live, err = j.reconcile(ctx)
	} else {
		live, err = j.reconcileOther(ctx)
	}
	if err != nil {
		return action.Result{}, err
	}
	value := r.Content(t.kind, object.Observe(live, object.Transform{Keep: r.Rule.Reads(r.Step.ID)}))
	result := action.Ready(expr.Data(value, r.Step.ID))
	result.Patched = t.id
	return result, nil
}

// reconcile makes no request if the cache shows the fields in place.
func (j *job) reconcile(ctx context.Context) (object.Object, error) {
	live, err := j.cached(ctx, j.run)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, j.absence()
	}
	p, err := j.plan(live, removeFields)
	switch {
	case err != nil:
		return nil, err
	case p.isEmpty() && len(p.fields) > 0 && j.remember != nil:
		// A restore may have left out the record.
		return live, j.remember(ctx)
	case p.isEmpty():
		return live, nil
	}
	live, err = j.converge(ctx)
	if live == nil && err == nil {
		return nil, j.absence()
	}
	return live, err
}

// absentError is the wait for an object that is known not to exist.
type absentError struct{ *action.Wait }

func (e absentError) Unwrap() error { return e.Wait }

func (j *job) absence() error {
	return absentError{action.Waitf("waiting for %s %s to exist", j.id.Kind, j.run.Quotable(j.id.Name))}
}

// reconcileOther is reconcile for an object that the step names. The record lists it before it is patched,
// and lists those that the step named earlier until their fields have been taken back.
func (j *job) reconcileOther(ctx context.Context) (object.Object, error) {
	r := j.run
	j.entry.Parent = r.Parent.ID.Encode()
	stored, err := stateOf(r)
	if err != nil {
		return nil, err
	}
	r.Claim(j.id)
	stored.claim(r)
	current := Object{ID: j.id.Encode(), Version: j.kind.Version}
	isCurrent := func(o Object) bool { return o.ID == current.ID }
	j.remember = func(ctx context.Context) error {
		if !j.entry.Keep && !j.goesWith(r.Parent.ID) {
			if err := r.AddFinalizer(ctx); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(stored.Objects, isCurrent) {
			stored.Objects = append(stored.Objects, current)
			stored.save(r)
		}
		return r.StoreState(ctx)
	}
	live, err := j.reconcile(ctx)
	if _, isAbsent := errors.AsType[absentError](err); err != nil && !isAbsent && !action.IsTerminal(err) {
		return nil, err
	}
	// This tells the engine that the step knows its state, so that one item which waits holds up no other's cleanup.
	stored.save(r)
	for _, o := range slices.Clone(stored.Objects) {
		if isCurrent(o) {
			continue
		}
		if r.Mistake != nil {
			return nil, action.HeldBack("nothing is taken back", r.Mistake)
		}
		if err := takeBack(ctx, r, j.entry, o); err != nil {
			r.RecordError(err)
			continue
		}
		stored.Objects = slices.DeleteFunc(stored.Objects, func(other Object) bool { return other == o })
		stored.save(r)
	}
	return live, err
}
