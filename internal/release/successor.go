package release

import (
	"context"
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// awaitSuccessor refuses to release what a renamed rule has yet to take over.
func (r *Release) awaitSuccessor(ctx context.Context, inventory state.Inventory) error {
	successor, err := r.successor(ctx)
	if successor == "" {
		return err
	}
	var left []object.Object
	for _, stored := range inventory.Children {
		// A kept child that was left behind is nobody's to take over.
		_, found, err := r.find(ctx, stored, object.LabelRule+"="+r.Rule, func(o object.Object) bool {
			return r.isChild(o) && object.OwnershipLabelsOf(o).Keep != object.KeepLeft
		})
		if err != nil {
			return err
		}
		left = append(left, found...)
	}
	if inventory.Records {
		err = r.State.ListRecords(ctx, r.Rule, func(secret object.Object) {
			if r.covers(object.DecodeID(secret.Text("metadata", "annotations", state.AnnotationRecordFor)).Key) {
				left = append(left, secret)
			}
		})
	}
	if err != nil || len(left) == 0 {
		return err
	}
	return fmt.Errorf("rule %s was formerly %s, and has yet to take over %s (%d in all); let it run with no parent paused, or take the name out of its `formerly`",
		successor, r.Rule, left[0].ID(), len(left))
}

// successor returns the name of the rule that was formerly this one, or "".
func (r *Release) successor(ctx context.Context) (string, error) {
	names, err := r.otherRules(ctx)
	for _, name := range names {
		other, _, err := r.State.ReadInventory(ctx, name)
		if err != nil {
			return "", err
		}
		if other.Formerly[r.Rule] != "" {
			return name, nil
		}
	}
	return "", err
}

// otherRules returns the names of the other rules that have an inventory.
func (r *Release) otherRules(ctx context.Context) ([]string, error) {
	names, err := r.State.RuleNames(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == r.Rule }), err
}
