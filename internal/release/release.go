// Package release takes away what a retired rule has left in a cluster: marks,
// finalizers, records, revisions and its inventory. It needs no rules file, deletes no child
// and no parent, sends no undo, and leaves the fields that patches have set.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// Release is the work on one rule.
type Release struct {
	Cluster *cluster.Cluster
	State   state.Store
	// Namespaces is empty for all.
	Namespaces []string
	// Rule is the stored name of the rule that the user knows by Title.
	Rule, Title string
	// DryRun only reads.
	DryRun bool
	// Done hears of each change, and Warn of each consequence, one at a time.
	Done func(id object.ID, what string)
	Warn func(message string)

	claims *claims
}

// Run releases the rule. The inventory goes last, so that what fails can be tried again.
func (r *Release) Run(ctx context.Context) error {
	inventory, configMap, err := r.State.ReadInventory(ctx, r.Rule)
	if err != nil {
		return err
	}
	if configMap == nil {
		return r.unknown(ctx)
	}
	ruleObject, err := r.retiredObject(ctx)
	if err != nil {
		return err
	}
	if err := r.awaitSuccessor(ctx, inventory); err != nil {
		return err
	}
	if r.claims, err = r.readClaims(ctx, inventory); err != nil {
		return err
	}
	// A parent whose kept child could not be detached has a finalizer that the inventory need not list.
	if len(inventory.Finalizers) == 0 && len(inventory.Children) > 0 {
		inventory.Finalizers = []string{object.Domain + "/" + r.Rule}
	}
	if inventory.Finalizers, err = r.unshared(ctx, inventory); err != nil {
		return err
	}
	var errs []error
	for _, kind := range inventory.Children {
		errs = append(errs, r.children(ctx, kind))
	}
	for _, kind := range inventory.Parents {
		errs = append(errs, r.parents(ctx, kind, inventory.Finalizers))
		if inventory.PatchesParents {
			errs = append(errs, r.patchedParents(ctx, kind))
		}
	}
	errs = append(errs, r.claims.doubt())
	err = errors.Join(errs...)
	if err == nil && inventory.Records {
		err = r.records(ctx)
	}
	if err == nil && len(r.Namespaces) == 0 {
		err = r.revisions(ctx, inventory)
	}
	if err == nil && len(r.Namespaces) == 0 {
		err = r.freeObject(ctx, ruleObject)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the rule is not fully released; fix this and run the command again:\n%w", err)
	case len(r.Namespaces) > 0:
		r.Warn(fmt.Sprintf("%s stays, as it may serve other namespaces; to finish, leave out -n or delete it", configMap.ID()))
		return nil
	}
	return r.each(ctx, []object.Object{configMap}, "ledger deleted", r.remover(cluster.ConfigMaps()))
}

// unknown points to the rule's inventory elsewhere, or to other rules' inventories here.
func (r *Release) unknown(ctx context.Context) error {
	var elsewhere, others []string
	// Without the permission to look, there is just no hint.
	_ = r.Cluster.List(ctx, cluster.Selection{Kind: cluster.ConfigMaps(), Labels: state.LabelInventoryOf}, func(o object.Object) {
		if name := o.Text("metadata", "labels", state.LabelInventoryOf); name == r.Rule {
			elsewhere = append(elsewhere, o.Namespace())
		} else if o.Namespace() == r.State.Namespace {
			others = append(others, name)
		}
	})
	hint := "it is released already, or ran with another --state-namespace"
	if len(elsewhere) > 0 {
		hint = "give --state-namespace " + strings.Join(elsewhere, " or ")
	} else if len(others) > 0 {
		hint = "the rules there are " + strings.Join(others, ", ")
	}
	return fmt.Errorf("the state namespace %s has no rule %s: %s", r.State.Namespace, r.Title, hint)
}

// unshared returns the finalizers that no other rule puts on the same kind, as a renamed one may.
func (r *Release) unshared(ctx context.Context, inventory state.Inventory) ([]string, error) {
	finalizers := inventory.Finalizers
	if len(finalizers) == 0 {
		return nil, nil
	}
	others, err := r.otherRules(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range others {
		other, _, err := r.State.ReadInventory(ctx, name)
		if err != nil {
			return nil, err
		}
		sameKind := slices.ContainsFunc(other.Parents, func(a state.Kind) bool {
			return hasKind(inventory.Parents, a.GVK().GroupKind())
		})
		finalizers = slices.DeleteFunc(finalizers, func(finalizer string) bool {
			shared := sameKind && slices.Contains(other.Finalizers, finalizer)
			if shared {
				r.Warn(fmt.Sprintf("the finalizer %s stays, as rule %s uses it too", finalizer, name))
			}
			return shared
		})
	}
	return finalizers, nil
}
