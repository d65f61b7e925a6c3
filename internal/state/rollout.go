package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// A rollout is a Secret, as rules and their parameters may hold credentials.
const (
	// LabelRolloutOf holds the name of a rollout's rule.
	LabelRolloutOf = object.Domain + "/rollout-of"

	rolloutVersion = 1
	rolloutType    = object.Domain + "/rollout"
	rolloutKey     = "rollout"
)

// Rollout is a rule's revisions in use, and which parents are on which. It is one
// Secret, so that every change of it is atomic across restarts and shards.
type Rollout struct {
	Version   int                 `json:"version"`
	Revisions map[string]Revision `json:"revisions"`
	// Current is the last revision that was fully rolled out, and Target the one that all shards last loaded.
	Current string `json:"current"`
	Target  string `json:"target"`
	// Moved holds the parents that a rollout has reached, by namespace and name. The others are on Current.
	Moved map[string]Move `json:"moved,omitempty"`
	// Removed holds the removals that were allowed since Current, whichever revision they were due to.
	Removed []string `json:"removed,omitempty"`
	// HeldUndos holds the parent of each undo that the limit has stopped after its parent had moved.
	HeldUndos map[string]string `json:"heldUndos,omitempty"`
	// Shards holds what each shard reports, by I/N, while there is a rollout.
	Shards map[string]Shard `json:"shards,omitempty"`
	// LoadError says why the rules files last failed to load, until they load again.
	LoadError string `json:"loadError,omitempty"`
	// Unloaded is set once the rule has left the files.
	Unloaded bool `json:"unloaded,omitempty"`
}

// Move is one parent's part in a rollout.
type Move struct {
	Revision string `json:"revision"`
	// Since is when the parent was moved. It is zero once the parent is ready again.
	Since time.Time `json:"since,omitzero"`
	// Exempt is set for a parent that was not ready before, and so holds up nobody.
	Exempt bool `json:"exempt,omitempty"`
	First  bool `json:"first,omitempty"`
}

// Shard is what one shard knows of a rollout.
type Shard struct {
	// Loaded is the revision in its files.
	Loaded string `json:"loaded"`
	// Planned is set once it has planned Target for all its parents. The counts below wait for that.
	Planned bool `json:"planned,omitempty"`
	Parents int  `json:"parents,omitempty"`
	// Pending counts the parents that have yet to move, and PendingFirst those of them that go first.
	Pending      int `json:"pending,omitempty"`
	PendingFirst int `json:"pendingFirst,omitempty"`
	// Removals counts, by kind, what the change has yet to remove. An undo has the kind "undo".
	Removals map[string]int `json:"removals,omitempty"`
	// Halted names a parent that has failed or timed out, and says why.
	Halted string `json:"halted,omitempty"`
}

// IsActive reports whether some parent may be on another revision than Target, or has yet to be ready on it.
func (r *Rollout) IsActive() bool {
	return r.Current != r.Target || len(r.Moved) > 0
}

// RevisionOf returns the revision that a parent is on.
func (r *Rollout) RevisionOf(parent object.Key) string {
	if move, moved := r.Moved[parent.String()]; moved {
		return move.Revision
	}
	return r.Current
}

// RevisionsInUse returns Current, Target and the revisions of the moved parents.
func (r *Rollout) RevisionsInUse() map[string]bool {
	used := map[string]bool{r.Current: true, r.Target: true}
	for _, move := range r.Moved {
		used[move.Revision] = true
	}
	return used
}

// Clone returns a copy whose maps and lists may be changed, but not their values.
func (r *Rollout) Clone() *Rollout {
	clone := *r
	clone.Revisions, clone.Moved, clone.Shards = cloneMap(r.Revisions), cloneMap(r.Moved), cloneMap(r.Shards)
	clone.Removed, clone.HeldUndos = slices.Clone(r.Removed), cloneMap(r.HeldUndos)
	return &clone
}

func cloneMap[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// RolloutKey returns where a rule's rollout is.
func (s Store) RolloutKey(ruleName string) object.Key {
	return object.Key{Namespace: s.Namespace, Name: RolloutName(ruleName)}
}

// RolloutName returns the name of the Secret that holds a rule's rollout.
func RolloutName(ruleName string) string { return "kindred-rollout-" + ruleName }

// StoredRollout is a Rollout with the version of its Secret. Rollout is nil if there is none.
type StoredRollout struct {
	*Rollout
	resourceVersion string
}

// ReadRollout returns a rule's rollout.
func (s Store) ReadRollout(ctx context.Context, ruleName string) (StoredRollout, error) {
	secret, err := s.Cluster.Get(ctx, cluster.Secrets(), s.RolloutKey(ruleName))
	if secret == nil {
		return StoredRollout{}, err
	}
	rollout, err := DecodeRollout(secret)
	return StoredRollout{rollout, secret.ResourceVersion()}, err
}

// DecodeRollout returns the rollout in a Secret.
func DecodeRollout(secret object.Object) (*Rollout, error) {
	var rollout Rollout
	data, err := unpack(secret, rolloutKey)
	if err == nil {
		err = json.Unmarshal(data, &rollout)
	}
	switch key := secret.ID().Key; {
	case err == nil && rollout.Version > rolloutVersion:
		return nil, fmt.Errorf("the Secret %s was written by a later release of kindred; upgrade kindred to that release", key)
	case err != nil || rollout.Current == "":
		return nil, fmt.Errorf("the revisions in Secret %s are damaged; delete the Secret to skip the rollout and apply the current rule to all parents at once", key)
	}
	return &rollout, nil
}

// WriteRollout stores a rollout over the version that was read. It fails with a conflict if there is a later one.
func (s Store) WriteRollout(ctx context.Context, ruleName string, rollout *Rollout, over StoredRollout) (StoredRollout, error) {
	rollout.Version = rolloutVersion
	data, fits, err := pack(rollout, rolloutKey)
	if err != nil {
		return over, err
	}
	if !fits {
		return over, fmt.Errorf("the revisions of rule %s do not fit in a Secret; %s", ruleName, rollout.howToShrink())
	}
	secret := object.Object{"apiVersion": "v1", "kind": "Secret", "type": rolloutType, "data": data, "metadata": map[string]any{
		"name": RolloutName(ruleName), "namespace": s.Namespace, "labels": map[string]any{LabelRolloutOf: ruleName},
	}}
	write := s.Cluster.Create
	if over.resourceVersion != "" {
		write = s.Cluster.Update
		secret.Set(over.resourceVersion, "metadata", "resourceVersion")
	}
	written, err := write(ctx, cluster.Secrets(), secret, cluster.Manager)
	if err != nil {
		return over, err
	}
	return StoredRollout{rollout, written.ResourceVersion()}, nil
}

// howToShrink blames the largest chart, if there is one.
func (r *Rollout) howToShrink() string {
	var largest rule.Attachment
	for _, revision := range r.Revisions {
		for _, attachment := range revision.Attachments {
			if attachment.Kind == rule.ChartKind && len(attachment.Data) > len(largest.Data) {
				largest = attachment
			}
		}
	}
	if largest.Data == nil {
		return "give the rule a file of its own"
	}
	return fmt.Sprintf("each holds its chart, and %s is %d KiB when packed: list what it does not need in .helmignore, "+
		"or run without `rollout`, --max-deletions and --keep-last-good", largest.Name, len(largest.Data)>>10)
}

// UpdateRollout stores what change makes of a rule's rollout, if there is one and change returns true.
func (s Store) UpdateRollout(ctx context.Context, ruleName string, change func(*Rollout) bool) error {
	for {
		stored, err := s.ReadRollout(ctx, ruleName)
		if stored.Rollout == nil || !change(stored.Rollout) {
			return err
		}
		if _, err := s.WriteRollout(ctx, ruleName, stored.Rollout, stored); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// DeleteRollout deletes a rule's rollout, if there is one.
func (s Store) DeleteRollout(ctx context.Context, ruleName string) error {
	key := s.RolloutKey(ruleName)
	secret, err := s.Cluster.Get(ctx, cluster.Secrets(), key)
	if secret != nil {
		_, err = s.Cluster.Delete(ctx, cluster.Secrets(), key, secret.UID(), false)
	}
	return err
}
