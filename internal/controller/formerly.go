package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// selectRule returns a selector for the objects whose label names a rule, as it is called now or was formerly.
func selectRule(label string, r *rule.Rule) string {
	if len(r.Formerly) == 0 {
		return label + "=" + r.Name
	}
	return fmt.Sprintf("%s in (%s,%s)", label, r.Name, strings.Join(r.Formerly, ","))
}

// formerInventories reads the inventories of the rule's former names, and returns what adds them to its own.
func (m *watchManager) formerInventories(ctx context.Context, parent object.Kind) (func(state.Inventory) state.Inventory, error) {
	formers := map[string]state.Inventory{}
	for _, name := range m.Rule.Formerly {
		former, configMap, err := m.env.State.ReadInventory(ctx, name)
		isSameKind := slices.ContainsFunc(former.Parents, func(k state.Kind) bool { return k.GVK().GroupKind() == parent.GroupKind() })
		switch {
		case apierrors.IsForbidden(err) && m.env.ReadOnly:
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("`formerly` needs to get the ConfigMap %s; apply the RBAC that `kindred manifests` prints for this rule: %w", state.InventoryName(name), err)
		case err != nil:
			return nil, err
		case configMap == nil:
			m.log.Info("a former name has no inventory in the state namespace; it was released, or is misspelt", "formerly", name)
		case !isSameKind:
			return nil, fmt.Errorf("`formerly` names rule %s, which did not watch %s; take the name out", name, parent.Kind)
		default:
			formers[name] = former
		}
	}
	return func(inventory state.Inventory) state.Inventory {
		for _, name := range m.Rule.Formerly {
			if former, found := formers[name]; found {
				inventory = inventory.WithFormer(name, former)
			}
		}
		return inventory
	}, nil
}

// hasFormerName reports whether a record is still labelled with a former name of the rule.
func (c *RuleController) hasFormerName(record *object.Observed) bool {
	return len(c.Rule.Formerly) > 0 && state.RuleOf(record) != c.Rule.Name
}

// takeFormerRecords relabels the records that parents of one name have under the rule's former names.
// If the rule has run without `formerly` and made a second record, the first stays as it is.
func (c *RuleController) takeFormerRecords(ctx context.Context, watches *watchSet, key object.Key) error {
	if len(c.Rule.Formerly) == 0 || c.env.ReadOnly {
		return nil
	}
	id := object.ID{GroupKind: watches.parents.kind.GroupKind(), Key: key}
	writer := &client{RuleController: c, watches: watches, id: id}
	for _, record := range watches.recordsOf(id) {
		isTwin := func(other *object.Observed) bool {
			return !c.hasFormerName(other) && state.ParentUIDOf(other) == state.ParentUIDOf(record)
		}
		if !c.hasFormerName(record) || slices.ContainsFunc(watches.recordsOf(id), isTwin) {
			continue
		}
		_, _, err := writer.write(ctx, watches.records, record.ID.Key, record.UID, func() (object.Object, error) {
			return c.env.State.RelabelRecord(ctx, record, c.Rule.Name)
		})
		if err != nil {
			return fmt.Errorf("the record of rule %s cannot be taken over: %w", state.RuleOf(record), err)
		}
		c.log.Info("took over a record", "parent", id.Kind+" "+key.String(), "record", record.ID.String(), "formerly", state.RuleOf(record))
	}
	return nil
}
