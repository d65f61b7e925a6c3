// Package state reads and writes what kindred stores in its own namespace: a rule's
// inventory and a parent's record. All of it is a stored format. It decides nothing about a parent.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const (
	// LabelInventoryOf holds the name of an inventory's rule.
	LabelInventoryOf = object.Domain + "/ledger-of"
	inventoryVersion = 1
	inventoryKey     = "ledger"
)

// Store is the state namespace, reached under kindred's own identity.
type Store struct {
	Cluster   *cluster.Cluster
	Namespace string
}

// Inventory is what a rule may have left in the cluster, under this or an earlier
// form of it. It is written before any of that is made.
type Inventory struct {
	Version    int      `json:"version"`
	Parents    []Kind   `json:"parents"`
	Children   []Kind   `json:"children,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
	// Records is set if parents may have records.
	Records bool `json:"records,omitempty"`
	// PatchesParents is set if parents may bear a patch that no record lists.
	PatchesParents bool `json:"patchesParents,omitempty"`
	// Conditions holds the types of the rule's conditions. The first release did not store them.
	Conditions []string `json:"conditions,omitempty"`
	// DroppedConditions holds the types that have left the rule, and when each did.
	DroppedConditions map[string]time.Time `json:"droppedConditions,omitempty"`
	// Formerly holds, for each former name of the rule, a digest of the inventory that was added to this one.
	Formerly map[string]string `json:"formerly,omitempty"`
	// Rollout is set while the rule has a stored Rollout. Without it, no Secret is asked for.
	Rollout bool `json:"rollout,omitempty"`
}

// Kind is a kind in an Inventory.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// AnyNamespace is set if children may be outside their parents' namespaces.
	AnyNamespace bool `json:"anyNamespace,omitempty"`
}

// GVK returns the kind.
func (k Kind) GVK() kschema.GroupVersionKind {
	return kschema.FromAPIVersionAndKind(k.APIVersion, k.Kind)
}

// InventoryName returns the name of the ConfigMap that holds a rule's inventory.
func InventoryName(ruleName string) string { return "kindred-rule-" + ruleName }

// ReadInventory returns a rule's inventory and the ConfigMap that holds it, which is nil if there is none.
func (s Store) ReadInventory(ctx context.Context, ruleName string) (Inventory, object.Object, error) {
	var inventory Inventory
	key := object.Key{Namespace: s.Namespace, Name: InventoryName(ruleName)}
	configMap, err := s.Cluster.Get(ctx, cluster.ConfigMaps(), key)
	if configMap == nil {
		return inventory, nil, err
	}
	if err := json.Unmarshal([]byte(configMap.Text("data", inventoryKey)), &inventory); err != nil {
		return inventory, nil, fmt.Errorf("the ConfigMap %s does not hold a rule's inventory; delete it, or choose another --state-namespace", key)
	}
	if inventory.Version > inventoryVersion {
		return inventory, nil, fmt.Errorf("the ConfigMap %s was written by a later release of kindred; upgrade kindred to that release", key)
	}
	return inventory, configMap, nil
}

// UpdateInventory stores what change makes of a rule's inventory, if that differs, and returns it.
func (s Store) UpdateInventory(ctx context.Context, ruleName string, change func(Inventory) Inventory) (Inventory, error) {
	for {
		stored, configMap, err := s.ReadInventory(ctx, ruleName)
		if err != nil {
			return Inventory{}, err
		}
		inventory := change(stored)
		if reflect.DeepEqual(stored, inventory) {
			return inventory, nil
		}
		err = s.writeInventory(ctx, ruleName, inventory, configMap)
		if apierrors.IsNotFound(err) {
			err = fmt.Errorf("%w; create the namespace, or choose another --state-namespace", err)
		}
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return inventory, err
		}
	}
}

func (s Store) writeInventory(ctx context.Context, ruleName string, inventory Inventory, configMap object.Object) error {
	data, err := json.Marshal(inventory)
	if err != nil {
		return err
	}
	write := s.Cluster.Update
	if configMap == nil {
		write = s.Cluster.Create
		configMap = object.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{
			"name": InventoryName(ruleName), "namespace": s.Namespace, "labels": map[string]any{LabelInventoryOf: ruleName},
		}}
	}
	configMap.Set(string(data), "data", inventoryKey)
	_, err = write(ctx, cluster.ConfigMaps(), configMap, cluster.Manager)
	return err
}

// With returns the inventory with all that r may leave behind, and without some kinds of which nothing is left.
func (i Inventory) With(r *rule.Rule, parent object.Kind, emptied []kschema.GroupKind) Inventory {
	next := Inventory{
		Version: inventoryVersion, Finalizers: slices.Clone(i.Finalizers), Rollout: i.Rollout,
		Conditions: i.Conditions, DroppedConditions: i.DroppedConditions, Formerly: i.formerlyOf(r.Formerly),
		Records:        i.Records || r.KeepsState() || len(r.Finalizer.Steps) > 0,
		PatchesParents: i.PatchesParents || r.PatchesParent(),
		Parents:        mergeKinds(i.Parents, []Kind{{APIVersion: parent.APIVersion(), Kind: parent.Kind}}),
	}
	var children []Kind
	for _, gvk := range r.ChildKinds() {
		children = append(children, Kind{
			APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind,
			AnyNamespace: slices.ContainsFunc(r.AllSteps(), func(s *rule.Step) bool { return s.AnyNamespace && s.Needs.Makes(gvk.GroupKind()) }),
		})
	}
	left := slices.DeleteFunc(slices.Clone(i.Children), func(k Kind) bool { return slices.Contains(emptied, k.GVK().GroupKind()) })
	next.Children = mergeKinds(left, children)
	if r.MayAddFinalizer(parent.Namespaced) && !slices.Contains(next.Finalizers, r.Finalizer.Name) {
		next.Finalizers = append(next.Finalizers, r.Finalizer.Name)
	}
	return next
}

// WithConditions returns the inventory with the types of r's conditions. Those that r no longer has were dropped now.
func (i Inventory) WithConditions(r *rule.Rule, now time.Time) Inventory {
	dropped := map[string]time.Time{}
	maps.Copy(dropped, i.DroppedConditions)
	for _, conditionType := range i.Conditions {
		dropped[conditionType] = now.UTC().Truncate(time.Second)
	}
	i.Conditions, i.DroppedConditions = nil, nil
	for _, condition := range r.Conditions {
		i.Conditions = append(i.Conditions, condition.Type)
		delete(dropped, condition.Type)
	}
	if len(dropped) > 0 {
		i.DroppedConditions = dropped
	}
	return i
}

// mergeKinds returns the current kinds, then the stored ones that are not among them at any version.
func mergeKinds(stored, current []Kind) []Kind {
	for _, old := range stored {
		found := false
		for i, kind := range current {
			if kind.GVK().GroupKind() == old.GVK().GroupKind() {
				found = true
				current[i].AnyNamespace = kind.AnyNamespace || old.AnyNamespace
			}
		}
		if !found {
			current = append(current, old)
		}
	}
	return current
}

// RuleNames returns the names of the rules that have an inventory, in order.
func (s Store) RuleNames(ctx context.Context) (names []string, err error) {
	err = s.Cluster.List(ctx, cluster.Selection{Kind: cluster.ConfigMaps(), Namespace: s.Namespace, Labels: LabelInventoryOf}, func(o object.Object) {
		if name := o.Text("metadata", "labels", LabelInventoryOf); o.Name() == InventoryName(name) {
			names = append(names, name)
		}
	})
	slices.Sort(names)
	return names, err
}
