package controller

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// DeleteObject needs no right to read. After a conflict or a lost answer the watch tells the rest, and deleting a UID twice does no harm.
func (c *client) DeleteObject(ctx context.Context, kind object.Kind, seen *object.Observed) (bool, error) {
	key := seen.ID.Key
	if err := c.checkReach("delete", kind, key); err != nil {
		return false, err
	}
	if watched := c.env.NamespacesOf(kind); !slices.Contains(watched, "") && !slices.Contains(watched, key.Namespace) {
		return false, action.Failf(action.ReasonForbidden, "%s %s is outside the namespaces that kindred watches", kind.Kind, key)
	}
	only := metav1.Preconditions{UID: &seen.UID}
	if seen.ID == c.id {
		only.ResourceVersion = &seen.ResourceVersion
	}
	var lingering object.Object
	var err error
	action.Await(ctx, func() {
		// No cache counts as the writer's own, so that the deletion brings another pass.
		lingering, _, err = c.env.Informers.Write(kind, key, nil, seen.UID, func() (object.Object, error) {
			return c.env.Cluster.DeleteIf(ctx, kind, key, only, metav1.DeletePropagationBackground)
		})
	})
	c.children = nil
	c.noteDenial(err)
	return lingering == nil && err == nil, err
}
