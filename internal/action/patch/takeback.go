package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// cleanUp takes back what a step has set on the objects that its record lists.
func cleanUp(ctx context.Context, r *action.Run) error {
	stored, err := stateOf(r)
	if err != nil {
		return err
	}
	stored.claim(r)
	entry := object.PatchEntry{Rule: r.Rule.Name, Parent: r.Parent.ID.Encode(), Step: r.StepKey, Item: r.Item}
	var first error
	for _, o := range stored.Objects {
		first = cmp.Or(first, takeBack(ctx, r, entry, o))
	}
	return first
}

func cleanUpParent(ctx context.Context, r *action.Run, entry object.PatchEntry) error {
	return remove(ctx, r, target{kind: r.Parent.Kind, id: r.Parent.ID}, entry)
}

func takeBack(ctx context.Context, r *action.Run, entry object.PatchEntry, o Object) error {
	id := object.DecodeID(o.ID)
	kind, err := r.Client.Kind(id.WithVersion(o.Version))
	if err != nil {
		var served bool
		if kind, served, err = r.Client.KindOf(ctx, id.GroupKind); !served {
			// A kind that is served at no version has no objects.
			return err
		}
	}
	err = remove(ctx, r, target{kind: kind, id: id}, entry)
	isPatched := slices.ContainsFunc(r.Rule.AllSteps(), func(s *rule.Step) bool { return s.Needs.Patches(id.GroupKind) })
	if apierrors.IsForbidden(err) && !isPatched && r.Parent.Object.Get("metadata", "deletionTimestamp") != nil {
		// The rule has lost the right together with its step, which must not hold the parent for ever.
		r.Warn("FieldsLeft", fmt.Sprintf("the fields of %s stay, as the rule may no longer patch it", id))
		return nil
	}
	return err
}

// remove takes the fields of one entry back. An object that has gone has none.
func remove(ctx context.Context, r *action.Run, t target, entry object.PatchEntry) error {
	j := &job{target: t, run: r, entry: entry, isCleanup: true}
	if r.Step != nil && r.Step.Needs.Patch != nil {
		// The step may have been given `keep` since it last ran.
		p, _ := r.Step.Action.(*patch)
		j.entry.Keep = p != nil && p.keep
	}
	_, err := j.converge(ctx)
	return err
}
