package release

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

// installation is what one state namespace holds of a rule.
type installation struct {
	namespace string
	inventory state.Inventory
	// recorded holds the parents that have a record. It is nil if the records may not be listed.
	recorded map[types.UID]bool
}

// claims tells the rule's objects from those of rules of the same name in other installations.
// Their marks are the same, so it goes by the inventories and the records.
type claims struct {
	own    installation
	others []installation
	// doubtful counts the objects that may be another installation's.
	doubtful int
}

func (r *Release) readClaims(ctx context.Context, inventory state.Inventory) (*claims, error) {
	c := &claims{own: installation{namespace: r.State.Namespace, inventory: inventory}}
	err := r.Cluster.List(ctx, cluster.Selection{Kind: cluster.ConfigMaps(), Labels: state.LabelInventoryOf + "=" + r.Rule}, func(o object.Object) {
		if o.Namespace() != r.State.Namespace && o.Name() == state.InventoryName(r.Rule) {
			c.others = append(c.others, installation{namespace: o.Namespace()})
		}
	})
	if err != nil && (len(r.Namespaces) == 0 || !apierrors.IsForbidden(err)) {
		return nil, fmt.Errorf("cannot tell whether another installation has a rule %s; name this one's namespaces with -n: %w", r.Rule, err)
	}
	if len(c.others) == 0 {
		return c, nil
	}
	for i := range c.others {
		other := &c.others[i]
		other.inventory, _, err = state.Store{Cluster: r.Cluster, Namespace: other.namespace}.ReadInventory(ctx, r.Rule)
		if err == nil {
			err = r.readRecorded(ctx, other)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, r.readRecorded(ctx, &c.own)
}

func (r *Release) readRecorded(ctx context.Context, in *installation) error {
	in.recorded = map[types.UID]bool{}
	if !in.inventory.Records {
		return nil
	}
	err := state.Store{Cluster: r.Cluster, Namespace: in.namespace}.ListRecords(ctx, r.Rule, func(secret object.Object) {
		in.recorded[state.ParentUIDOf(object.Observe(secret, state.RecordTransform()))] = true
	})
	if apierrors.IsForbidden(err) {
		in.recorded = nil
		return nil
	}
	return err
}

// isOwn reports whether what a parent has on the object id is this installation's, and warns if that
// cannot be told. mayMake says whether a rule with some inventory can have put it there.
func (r *Release) isOwn(id, parent object.ID, uid types.UID, mayMake func(state.Inventory) bool) bool {
	own := r.claims.own
	doubter := ""
	for _, other := range r.claims.others {
		switch {
		case parent.Name != "" && !hasKind(other.inventory.Parents, parent.GroupKind), !mayMake(other.inventory):
		case parent.Name != "" && !hasKind(own.inventory.Parents, parent.GroupKind), other.recorded[uid] && !own.recorded[uid]:
			return false
		case other.recorded[uid]:
			doubter = other.namespace
		case len(r.Namespaces) > 0:
			// The caller has said which namespaces are this installation's.
		case !own.recorded[uid] || other.recorded == nil:
			doubter = other.namespace
		}
	}
	if doubter != "" {
		r.claims.doubtful++
		r.Warn(fmt.Sprintf("%s stays as it is: it may belong to the rule %s whose state is in %s", id, r.Rule, doubter))
	}
	return doubter == ""
}

// doubt returns an error if any object was left because it may be another installation's.
func (c *claims) doubt() error {
	if c.doubtful == 0 {
		return nil
	}
	return fmt.Errorf("%d objects may belong to another installation; name this one's namespaces with -n, or delete the other's inventory if it is retired", c.doubtful)
}

func hasKind(kinds []state.Kind, kind schema.GroupKind) bool {
	return slices.ContainsFunc(kinds, func(k state.Kind) bool { return k.GVK().GroupKind() == kind })
}
