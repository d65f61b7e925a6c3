package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action/patch"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// children makes ordinary objects of a kind's children. They keep their owner references.
func (r *Release) children(ctx context.Context, stored state.Kind) error {
	kind, found, err := r.find(ctx, stored, object.LabelRule+"="+r.Rule, r.isChild)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(child object.Object) bool {
		ownership := object.Observe(child, object.Transform{Ownership: true}).Ownership
		return !r.isOwn(child.ID(), object.DecodeID(ownership.Labels.Parent), ownership.Owner.ParentUID, func(other state.Inventory) bool {
			return hasKind(other.Children, child.ID().GroupKind)
		})
	})
	return r.each(ctx, found, "unmarked", r.patcher(kind, func(child object.Object) map[string]any {
		if !r.isChild(child) {
			return nil
		}
		return map[string]any{"labels": nulls(object.OwnershipLabelKeys()), "annotations": nulls(object.OwnershipAnnotationKeys()), "managedFields": r.otherManagers(child)}
	}))
}

// isChild is false for an object that only bears a copy of a child's marks.
func (r *Release) isChild(o object.Object) bool {
	ownership := object.Observe(o, object.Transform{Ownership: true}).Ownership
	return ownership.Owner.Rule == r.Rule && r.covers(object.DecodeID(ownership.Labels.Parent).Key)
}

func nulls(keys []string) map[string]any {
	fields := map[string]any{}
	for _, key := range keys {
		fields[key] = nil
	}
	return fields
}

// otherManagers returns a child's managedFields without the entries that prove it the rule's.
func (r *Release) otherManagers(child object.Object) []object.Object {
	entries := slices.DeleteFunc(child.Maps("metadata", "managedFields"), func(entry object.Object) bool {
		owner, ok := object.OwnerOfManager(entry.Text("manager"))
		return ok && owner.Rule == r.Rule
	})
	if len(entries) == 0 {
		// The server takes an empty list for no change, and one empty entry for none.
		return []object.Object{{}}
	}
	return entries
}

func (r *Release) parents(ctx context.Context, stored state.Kind, finalizers []string) error {
	if len(finalizers) == 0 {
		return nil
	}
	isOurs := func(name string) bool { return slices.Contains(finalizers, name) }
	hasFinalizer := func(o object.Object) bool {
		return r.covers(o.ID().Key) && slices.ContainsFunc(o.Strings("metadata", "finalizers"), isOurs)
	}
	kind, found, err := r.find(ctx, stored, "", hasFinalizer)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(parent object.Object) bool {
		return !r.isOwn(parent.ID(), parent.ID(), parent.UID(), func(other state.Inventory) bool {
			return slices.ContainsFunc(other.Finalizers, isOurs)
		})
	})
	for _, parent := range found {
		if parent.Get("metadata", "deletionTimestamp") != nil {
			r.Warn(fmt.Sprintf("%s is being deleted, and the rule will not clean up after it", parent.ID()))
		}
	}
	return r.each(ctx, found, "finalizer removed", r.patcher(kind, func(parent object.Object) map[string]any {
		if !hasFinalizer(parent) {
			return nil
		}
		return map[string]any{"finalizers": slices.DeleteFunc(parent.Strings("metadata", "finalizers"), isOurs)}
	}))
}

// revisions deletes the rule's rollout. A rule that is not known to have one is released without any right to Secrets.
func (r *Release) revisions(ctx context.Context, inventory state.Inventory) error {
	secret, err := r.Cluster.Get(ctx, cluster.Secrets(), r.State.RolloutKey(r.Rule))
	if apierrors.IsForbidden(err) && !inventory.Rollout {
		return nil
	}
	if secret == nil {
		return err
	}
	return r.each(ctx, []object.Object{secret}, "revisions deleted", r.remover(cluster.Secrets()))
}

// records names only the steps that owe an undo: a request may hold credentials.
func (r *Release) records(ctx context.Context) error {
	var found []object.Object
	patched := map[object.ID][]string{}
	err := r.State.ListRecords(ctx, r.Rule, func(secret object.Object) {
		parent := object.DecodeID(secret.Text("metadata", "annotations", state.AnnotationRecordFor))
		if !r.covers(parent.Key) {
			return
		}
		record, err := state.DecodeRecord(secret)
		var steps []string
		for _, step := range record.Steps {
			if step.Action == patch.Key {
				addPatched(patched, step, parent)
			} else if step.NeedsCleanup && !slices.Contains(steps, step.Step) {
				steps = append(steps, step.Step)
			}
		}
		if err != nil {
			r.Warn(fmt.Sprintf("%s: its record cannot be read, and any undo in it will never be sent", parent))
		} else if len(steps) > 0 {
			r.Warn(fmt.Sprintf("%s: the undo of step %s will never be sent", parent, strings.Join(steps, ", ")))
		}
		delete(secret, "data")
		found = append(found, secret)
	})
	if err != nil {
		return err
	}
	if err := r.patchedObjects(ctx, patched); err != nil {
		return err
	}
	return r.each(ctx, found, "record deleted", r.remover(cluster.Secrets()))
}
