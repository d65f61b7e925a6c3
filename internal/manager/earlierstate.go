package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
)

// dropEarlierState keeps from a NamespacedRule what was stored under these names for an earlier namespace of the same
// name, which may have been another team's. It deletes the revisions. Records may owe an undo, so they stay, and are an error.
func (o *objects) dropEarlierState(ctx context.Context, observed *object.Observed, names ...string) error {
	if observed.ID.Namespace == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, name := range names {
		secrets, err := o.secretsOlderThan(ctx, name, observed.Object())
		if err != nil {
			return fmt.Errorf("the rule's stored state cannot be read: %w", err)
		}
		if len(secrets) == 0 {
			continue
		}
		namespace, err := o.env.Cluster.Get(ctx, cluster.Namespaces(), object.Key{Name: observed.ID.Namespace})
		switch {
		case apierrors.IsForbidden(err):
			o.Log.Warn("cannot check whether the rule's stored state belongs to a deleted namespace of the same name; using it anyway", "rule", name, "error", err)
			continue
		case err != nil:
			return err
		case namespace == nil:
			return errors.New("the namespace has been deleted")
		}
		secrets = slices.DeleteFunc(secrets, func(secret object.Object) bool { return !isOlder(secret, namespace) })
		if len(secrets) == 0 {
			continue
		}
		revisions := o.env.State.RolloutKey(name)
		if o.Suspend || slices.ContainsFunc(secrets, func(secret object.Object) bool { return secret.Name() != revisions.Name }) {
			return fmt.Errorf("kindred still has state for the rule %s from an earlier namespace of this name; "+
				"choose another name, or ask a cluster admin to run `kindred release %s/NAME` for it", name, observed.ID.Namespace)
		}
		// The UID spares what another replica has stored since.
		_, err = o.env.Cluster.Delete(ctx, cluster.Secrets(), revisions, secrets[0].UID(), false)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		o.Log.Info("deleted the stored revisions of an earlier namespace of the same name", "rule", name, "namespace", observed.ID.Namespace)
	}
	return nil
}

// secretsOlderThan returns, without their data, those of a rule's revisions and records that were stored before an object was made.
func (o *objects) secretsOlderThan(ctx context.Context, ruleName string, than object.Object) (secrets []object.Object, err error) {
	store := o.env.State
	collect := func(secret object.Object) {
		if secret != nil && isOlder(secret, than) {
			delete(secret, "data")
			secrets = append(secrets, secret)
		}
	}
	revisions, err := store.Cluster.Get(ctx, cluster.Secrets(), store.RolloutKey(ruleName))
	if err != nil {
		return nil, err
	}
	collect(revisions)
	inventory, configMap, err := store.ReadInventory(ctx, ruleName)
	if err == nil && inventory.Records && isOlder(configMap, than) {
		err = store.ListRecords(ctx, ruleName, collect)
	}
	return secrets, err
}

// isOlder compares texts, as the server writes every timestamp in UTC and at one length.
func isOlder(a, b object.Object) bool {
	return a.Text("metadata", "creationTimestamp") < b.Text("metadata", "creationTimestamp")
}
