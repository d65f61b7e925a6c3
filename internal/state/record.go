package state

import (
	"context"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
)

// A record is a Secret, as requests may hold credentials.
const (
	// LabelRecordOf marks a record with its rule's name.
	LabelRecordOf = object.Domain + "/record-of"
	// AnnotationRecordFor holds the encoded ID of a record's parent.
	AnnotationRecordFor = object.Domain + "/record-for"
	annotationRecordUID = object.Domain + "/record-for-uid"
	// AnnotationParentDeleted holds a record's action.Deletion.
	AnnotationParentDeleted = object.Domain + "/parent-deleted"

	recordType = object.Domain + "/record"
	recordKey  = "record"
)

// RecordTransform returns what a cache must keep of records.
func RecordTransform() object.Transform {
	return object.Transform{Keep: (&object.Projection{}).Add("data").Add("metadata", "annotations", AnnotationParentDeleted).
		Add("metadata", "annotations", AnnotationRecordFor).Add("metadata", "annotations", annotationRecordUID).Add("metadata", "labels", LabelRecordOf)}
}

// ParentOf returns the parent that a record is for.
func ParentOf(record *object.Observed) object.ID {
	return object.DecodeID(record.Object().Text("metadata", "annotations", AnnotationRecordFor))
}

// ParentUIDOf returns that parent's UID.
func ParentUIDOf(record *object.Observed) types.UID {
	return types.UID(record.Object().Text("metadata", "annotations", annotationRecordUID))
}

// RecordKey returns where a parent's record is made. It keeps that name when it goes to a later parent.
func (s Store) RecordKey(owner object.Owner) object.Key {
	return object.Key{Namespace: s.Namespace, Name: "kindred-" + owner.Rule + "-" + string(owner.ParentUID)}
}

// ListRecords visits the Secret of each of a rule's records.
func (s Store) ListRecords(ctx context.Context, ruleName string, visit func(secret object.Object)) error {
	return s.Cluster.List(ctx, cluster.Selection{Kind: cluster.Secrets(), Namespace: s.Namespace, Labels: LabelRecordOf + "=" + ruleName}, visit)
}

// DecodeRecord returns the record in a Secret.
func DecodeRecord(secret object.Object) (action.Record, error) {
	key := secret.ID().Key
	var record action.Record
	data, err := unpack(secret, recordKey)
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	switch {
	case err != nil:
		return action.Record{}, action.Failf(action.ReasonAPI, "the record in Secret %s is damaged; if you delete the Secret, kindred sends the parent's requests again", key)
	case record.Version > action.RecordVersion:
		return action.Record{}, action.Failf(action.ReasonAPI, "the record in Secret %s was written by a later release of kindred; upgrade kindred to that release", key)
	}
	record.Deletion = deletionOf(secret)
	return record, nil
}

// WriteRecord stores a parent's record over old, which is nil if there is none, and returns
// the Secret. An empty record deletes old.
func (s Store) WriteRecord(ctx context.Context, owner object.Owner, parent object.ID, record action.Record, old *object.Observed) (object.Object, error) {
	key := s.RecordKey(owner)
	if old != nil {
		key = old.ID.Key
	}
	if record.IsEmpty() {
		return s.Cluster.Delete(ctx, cluster.Secrets(), key, old.UID, false)
	}
	data, fits, err := pack(record, recordKey)
	if err != nil {
		return nil, err
	}
	if !fits {
		return nil, action.Failf(action.ReasonTemplate, "the parent's requests and results are over the limit of %d MiB for one record", maxPacked>>20)
	}
	secret := object.Object{"apiVersion": "v1", "kind": "Secret", "type": recordType, "data": data, "metadata": map[string]any{
		"name": key.Name, "namespace": key.Namespace,
		"labels":      map[string]any{LabelRecordOf: owner.Rule, object.LabelBucket: strconv.Itoa(parent.Bucket())},
		"annotations": map[string]any{AnnotationRecordFor: parent.Encode(), annotationRecordUID: string(owner.ParentUID)},
	}}
	if record.Deletion != "" {
		secret.Set(string(record.Deletion), "metadata", "annotations", AnnotationParentDeleted)
	}
	if old == nil {
		return s.Cluster.Create(ctx, cluster.Secrets(), secret, cluster.Manager)
	}
	secret.Set(old.ResourceVersion, "metadata", "resourceVersion")
	return s.Cluster.Update(ctx, cluster.Secrets(), secret, cluster.Manager)
}
