package kube

import (
	"context"
	"maps"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
)

// Apply writes o by server-side apply. With force, it takes fields that others manage.
func (c *Client) Apply(ctx context.Context, kind object.Kind, o object.Object, manager string, force bool) (object.Object, error) {
	applied, err := c.apply(ctx, kind, o, manager, force)
	return applied, failed("apply", kind, o.ID().Key, err)
}

func (c *Client) apply(ctx context.Context, kind object.Kind, o object.Object, manager string, force bool) (object.Object, error) {
	// An apply refuses unknown fields in any case. Validation would only parse it again, for duplicate keys, which a map cannot have.
	r := c.request(http.MethodPatch, kind, o.ID().Key).Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationIgnore)
	if force {
		r = r.Param("force", "true")
	}
	return c.send(ctx, r, string(types.ApplyYAMLPatchType), o)
}

// ApplyNew creates o by server-side apply, and fails with AlreadyExists if its name is taken.
//
// It takes one request: the server ignores the resourceVersion of an apply that
// creates, and no stored object has version 1. That holds for the API server's
// own storage. For any other, set readFirst.
func (c *Client) ApplyNew(ctx context.Context, kind object.Kind, o object.Object, manager string, readFirst bool) (object.Object, error) {
	key := o.ID().Key
	taken := failed("create", kind, key, apierrors.NewAlreadyExists(kind.GVR().GroupResource(), key.Name))
	if readFirst {
		switch existing, err := c.Get(ctx, kind, key); {
		case err != nil:
			return nil, err
		case existing != nil:
			return nil, taken
		}
	}
	body := o
	if !readFirst {
		body = maps.Clone(o)
		metadata := maps.Clone(o.Map("metadata"))
		metadata["resourceVersion"] = "1"
		body["metadata"] = map[string]any(metadata)
	}
	created, err := c.apply(ctx, kind, body, manager, false)
	switch {
	case apierrors.IsConflict(err):
		return nil, taken
	case err != nil && !readFirst && strings.Contains(err.Error(), "resourceVersion"):
		return c.ApplyNew(ctx, kind, o, manager, true)
	}
	return created, failed("create", kind, key, err)
}

// Create makes o with a plain POST. Its fields are not applied ones, so this is not for children.
func (c *Client) Create(ctx context.Context, kind object.Kind, o object.Object, manager string) (object.Object, error) {
	r := c.request(http.MethodPost, kind, object.Key{Namespace: o.Namespace()}).Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationStrict)
	created, err := c.send(ctx, r, runtime.ContentTypeJSON, o)
	return created, failed("create", kind, o.ID().Key, err)
}

// TryCreate reports whether o would be accepted if its name were free.
func (c *Client) TryCreate(ctx context.Context, kind object.Kind, o object.Object, manager string) error {
	// The name is checked last, when the object is stored.
	if _, err := c.DryRun().Create(ctx, kind, o, manager); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// Update replaces o, if it still has the resourceVersion that it holds.
func (c *Client) Update(ctx context.Context, kind object.Kind, o object.Object, manager string) (object.Object, error) {
	updated, err := c.send(ctx, c.request(http.MethodPut, kind, o.ID().Key).Param("fieldManager", manager), runtime.ContentTypeJSON, o)
	return updated, failed("update", kind, o.ID().Key, err)
}

// Patch changes an object, or with status its status subresource, by JSON merge patch.
func (c *Client) Patch(ctx context.Context, kind object.Kind, key object.Key, patch object.Object, manager string, status bool) (object.Object, error) {
	r := c.request(http.MethodPatch, kind, key).Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationIgnore)
	verb := "patch"
	if status {
		r, verb = r.SubResource("status"), "patch the status of"
	}
	patched, err := c.send(ctx, r, string(types.MergePatchType), patch)
	return patched, failed(verb, kind, key, err)
}

// Delete deletes exactly the object with that UID. It returns the object if it lingers, and nil if it is gone.
func (c *Client) Delete(ctx context.Context, kind object.Kind, key object.Key, uid types.UID, foreground bool) (object.Object, error) {
	options := object.Object{
		"apiVersion": "v1", "kind": "DeleteOptions",
		"preconditions": map[string]any{"uid": uid}, "propagationPolicy": metav1.DeletePropagationBackground,
	}
	if foreground {
		options["propagationPolicy"] = metav1.DeletePropagationForeground
	}
	if c.dryRun {
		// With a body, the server reads no options from the URL.
		options["dryRun"] = []any{metav1.DryRunAll}
	}
	answer, err := c.send(ctx, c.request(http.MethodDelete, kind, key), runtime.ContentTypeJSON, options)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		// A conflict is about the UID: the name now belongs to another object.
		return nil, nil
	case err != nil:
		return nil, failed("delete", kind, key, err)
	case answer.Get("metadata", "deletionTimestamp") == nil || IsGone(answer):
		return nil, nil
	}
	return answer, nil
}

// IsGone reports whether o, the answer to a write, shows an object that nothing holds any longer.
func IsGone(o object.Object) bool {
	grace, set := o.Int("metadata", "deletionGracePeriodSeconds")
	return set && grace == 0 && len(o.Strings("metadata", "finalizers")) == 0
}
