package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// Lookup notes what the pass first sees of each object that a step may delete. A cache
// moves on during a pass, so a later lookup may show another object than the one that was judged.
func (c *recordingClient) Lookup(ctx context.Context, q action.Query) ([]*object.Observed, error) {
	named := object.ID{GroupKind: q.Kind.GroupKind(), Key: object.Key{Namespace: q.Namespace, Name: q.Name}}
	// An earlier item may be deleting the same object.
	c.log.report.batch.claim(named)
	found, err := c.Client.Lookup(ctx, q)
	if err != nil || !c.log.rule.DeletesKind(q.Kind.GroupKind()) {
		return found, err
	}
	for _, o := range found {
		c.log.noteSeen(o.ID, o.UID)
	}
	if q.Name != "" && len(found) == 0 {
		c.log.noteSeen(named, "")
	}
	return found, nil
}

func (l *changeLog) noteSeen(id object.ID, uid types.UID) {
	if _, isKnown := l.firstSeen[id]; !isKnown {
		put(&l.firstSeen, id, uid)
	}
}

// DeleteObject is the one way in which a step deletes what it names.
func (c *recordingClient) DeleteObject(ctx context.Context, kind object.Kind, seen *object.Observed) (gone bool, err error) {
	isParent := seen.ID == c.log.parent
	if uid, isKnown := c.log.firstSeen[seen.ID]; isKnown && uid != seen.UID && !isParent {
		return false, &action.Wait{Message: "the " + kind.Kind + " has just been made anew", Brief: true, Retry: true}
	}
	// A child has the same identity whether a revision prunes it or deletes it by name.
	if err := c.log.allow(seen.ID.Kind, seen.ID.Encode()); err != nil {
		return false, err
	}
	change := c.explained(action.Deleted, seen.ID, "")
	change.Cause = DeleteStep
	_, err = c.write(change, func() (*object.Observed, error) {
		gone, err = c.Client.DeleteObject(c.overlapping(ctx), kind, seen)
		return nil, err
	})
	if isParent && err == nil {
		c.log.parentDeletedBy = c.slot.name()
	}
	return gone, err
}

// afterOwnDeletion keeps later steps from working for a parent that this pass has deleted.
func (l *changeLog) afterOwnDeletion() error {
	if l.parentDeletedBy == "" {
		return nil
	}
	return action.Waitf("step %s deletes the parent", l.parentDeletedBy)
}
