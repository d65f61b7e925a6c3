// Package release takes away what a retired rule has left in a cluster: marks,
// finalizers, records and its ledger. It needs no rules file, deletes no child
// and no parent, and sends no undo.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/object"
)

// Release is the work on one rule.
type Release struct {
	Cluster *live.Cluster
	Rule    string
	// DryRun only reads.
	DryRun bool
	// Done hears of each change, and Warn of each consequence, one at a time.
	Done func(id object.ID, what string)
	Warn func(message string)
}

// Run releases the rule. The ledger goes last, so that what fails can be tried again.
func (r *Release) Run(ctx context.Context) error {
	ledger, holder, err := r.Cluster.ReadLedger(ctx, r.Rule)
	if err != nil {
		return err
	}
	if holder == nil {
		return r.unknown(ctx)
	}
	if ledger.Finalizers, err = r.unshared(ctx, ledger); err != nil {
		return err
	}
	var faults []error
	for _, kind := range ledger.Children {
		faults = append(faults, r.children(ctx, kind))
	}
	for _, kind := range ledger.Parents {
		faults = append(faults, r.parents(ctx, kind, ledger.Finalizers))
	}
	if err = errors.Join(faults...); err == nil && ledger.Records {
		err = r.records(ctx)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the rule is not fully released; mend this and run the command again:\n%w", err)
	case len(r.Cluster.Namespaces) > 0:
		r.Warn(fmt.Sprintf("%s stays, as it may serve other namespaces; to finish, leave out -n or delete it", holder.ID()))
		return nil
	}
	return r.each(ctx, []object.Object{holder}, "ledger deleted", r.remover(kube.ConfigMaps()))
}

// unknown points to the rule's ledger elsewhere, or to other rules' ledgers here.
func (r *Release) unknown(ctx context.Context) error {
	var elsewhere, others []string
	// Without the permission to look, there is just no hint.
	_ = r.Cluster.Client.List(ctx, kube.Selection{Kind: kube.ConfigMaps(), Labels: live.LabelLedgerOf}, func(o object.Object) {
		if name := o.Text("metadata", "labels", live.LabelLedgerOf); name == r.Rule {
			elsewhere = append(elsewhere, o.Namespace())
		} else if o.Namespace() == r.Cluster.StateNamespace {
			others = append(others, name)
		}
	})
	hint := "it is released already, or ran with another --state-namespace"
	if len(elsewhere) > 0 {
		hint = "give --state-namespace " + strings.Join(elsewhere, " or ")
	} else if len(others) > 0 {
		hint = "the rules there are " + strings.Join(others, ", ")
	}
	return fmt.Errorf("the namespace %s knows of no rule %s: %s", r.Cluster.StateNamespace, r.Rule, hint)
}

// unshared returns the finalizers that no other rule puts on the same kind, as a renamed one may.
func (r *Release) unshared(ctx context.Context, ledger live.Ledger) ([]string, error) {
	finalizers := ledger.Finalizers
	if len(finalizers) == 0 {
		return nil, nil
	}
	var others []string
	err := r.Cluster.Client.List(ctx, kube.Selection{Kind: kube.ConfigMaps(), Namespace: r.Cluster.StateNamespace, Labels: live.LabelLedgerOf}, func(o object.Object) {
		if name := o.Text("metadata", "labels", live.LabelLedgerOf); name != r.Rule {
			others = append(others, name)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, name := range others {
		other, _, err := r.Cluster.ReadLedger(ctx, name)
		if err != nil {
			return nil, err
		}
		sameKind := slices.ContainsFunc(other.Parents, func(a live.StoredKind) bool {
			return slices.ContainsFunc(ledger.Parents, func(b live.StoredKind) bool { return a.GVK().GroupKind() == b.GVK().GroupKind() })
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
