package engine

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// liveParent is the parent during a pass. Its Object stays as the pass found it.
type liveParent struct {
	action.Parent
	client   action.Client
	observed *object.Observed
	// latest is the parent as this pass last wrote it.
	latest object.Object
	// isPatched is set once a step has changed it.
	isPatched bool
	// triedBy holds the steps that have sent a patch of it.
	triedBy map[string]bool
}

func newLiveParent(in Input) *liveParent {
	o := in.Parent.Object()
	if in.Kind.Custom {
		in.Client.Schema(in.Kind).Doubles(o)
	}
	return &liveParent{client: in.Client, observed: in.Parent, latest: o, Parent: action.Parent{
		Kind: in.Kind, Object: o, ID: in.Parent.ID, Gone: in.Gone,
		Owner: object.Owner{Rule: in.Rule.Name, ParentUID: in.Parent.UID}, Depth: object.OwnershipLabelsOf(o).Depth,
	}}
}

type goneError struct{}

func (goneError) Error() string { return "the parent is gone" }

// Unwrap makes it a wait, which the parent's deletion event ends.
func (e goneError) Unwrap() error { return &action.Wait{Message: e.Error(), Brief: true, Retry: true} }

var errParentGone error = goneError{}

func parentChanged() error {
	return &action.Wait{Message: "the parent has just changed", Brief: true, Retry: true}
}

// patch writes to the parent only if it is still as the pass has seen it.
func (p *liveParent) patch(ctx context.Context, patch object.Object, status bool) error {
	patch.Set(p.latest.ResourceVersion(), "metadata", "resourceVersion")
	written, err := p.client.PatchParent(ctx, patch, status)
	switch {
	case apierrors.IsConflict(err):
		return parentChanged()
	case err != nil:
		return err
	case written == nil:
		return errParentGone
	}
	p.latest = written
	return nil
}

func (p *liveParent) finalizers() []string { return p.latest.Strings("metadata", "finalizers") }

// deletedAt returns the deletion timestamp, or now if there is none.
func (p *liveParent) deletedAt(now time.Time) time.Time {
	at, err := time.Parse(time.RFC3339, p.latest.Text("metadata", "deletionTimestamp"))
	if err != nil {
		return now
	}
	return at
}

// controls reports whether a child's controller reference names the parent.
func (p *liveParent) controls(child action.Child) bool {
	return child.Ownership.Controller.UID == p.Owner.ParentUID
}

// lacksOwnerRef reports whether a child can never carry an owner reference, so that the garbage collector will not delete it.
func (p *liveParent) lacksOwnerRef(child action.Child) bool {
	return isFinal(child) || !object.CanReference(p.ID.Key, child.ID.Key)
}

// takesAlong reports whether a child goes with the parent. One whose owner reference has been removed does not.
func (p *liveParent) takesAlong(child action.Child) bool {
	return p.lacksOwnerRef(child) || p.controls(child)
}

// isFinal reports whether a finalizer step made the child.
func isFinal(child action.Child) bool {
	return strings.HasPrefix(child.Ownership.Labels.Step, rule.FinalizerKeyPrefix)
}
