package controller

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
)

func (c *client) Record() (action.Record, error) {
	if c.watches.records == nil {
		return action.Record{}, nil
	}
	records := c.watches.records.caches[0]
	// A rule that no longer keeps records may well have lost the right to see them.
	isOptional := c.env.ReadOnly || (!c.Rule.KeepsState() && len(c.Rule.Finalizer.Steps) == 0)
	if err := records.Err(); err != nil && (!isOptional || !apierrors.IsForbidden(err)) {
		return action.Record{}, unavailable(cluster.Secrets(), err)
	}
	c.record = c.findRecord()
	if c.record == nil {
		return action.Record{}, nil
	}
	record, err := state.DecodeRecord(c.record.Object())
	if err == nil && !c.isOwnRecord(c.record) {
		record = state.Inherit(record)
	}
	if record.Deletion == action.DeletionOrphan && !c.env.ReadOnly && !c.isInspecting {
		// An earlier process may have been the one that saw it.
		c.noteDeletion(c.id.Key, c.owner.ParentUID, record.Deletion)
	}
	return record, err
}

// findRecord returns the parent's own record, or else that of an earlier parent of its name. The next write makes that its own.
func (c *client) findRecord() *object.Observed {
	records := c.watches.recordsOf(c.id)
	if i := slices.IndexFunc(records, func(r *object.Observed) bool { return c.isOwnRecord(r) && !c.hasFormerName(r) }); i >= 0 {
		return records[i]
	}
	if i := slices.IndexFunc(records, c.isOwnRecord); i >= 0 {
		return records[i]
	}
	// Its annotations may have been stripped.
	if record := c.watches.records.caches[0].Get(c.env.State.RecordKey(c.owner)); record != nil || len(records) == 0 {
		return record
	}
	return slices.MinFunc(records, func(a, b *object.Observed) int { return a.ID.Compare(b.ID) })
}

func (c *client) isOwnRecord(record *object.Observed) bool {
	uid := state.ParentUIDOf(record)
	return uid == c.owner.ParentUID || (uid == "" && record.ID.Key == c.env.State.RecordKey(c.owner))
}

// SaveRecord writes only over the record that this pass has read.
func (c *client) SaveRecord(ctx context.Context, record action.Record) error {
	if c.watches.records == nil {
		return fmt.Errorf("rule %s keeps no records: its actions must declare that they keep state", c.Rule.Name)
	}
	if record.IsEmpty() && c.record == nil {
		return nil
	}
	var uid types.UID
	key := c.env.State.RecordKey(c.owner)
	if c.record != nil {
		key, uid = c.record.ID.Key, c.record.UID
	}
	_, saved, err := c.write(ctx, c.watches.records, key, uid, func() (object.Object, error) {
		return c.env.State.WriteRecord(ctx, c.owner, c.id, record, c.record)
	})
	if err == nil {
		c.record = saved
	}
	return err
}
