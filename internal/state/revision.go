package state

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Revision is a rule as it was loaded. It holds the whole file, so that it compiles exactly as it did, positions included.
type Revision struct {
	// Name is the rule's name in the file, which `formerly` may since have changed.
	Name string `json:"name"`
	File string `json:"file"`
	Text []byte `json:"text"`
	// IsObject is set if the file was made from a cluster object.
	IsObject bool `json:"object,omitempty"`
	// Settings holds each --set, as RULE.NAME=VALUE.
	Settings []string `json:"settings,omitempty"`
	// Attachments are the libraries and charts as they were.
	Attachments []rule.Attachment `json:"attachments,omitempty"`
	// Digest tells when the rest must be stored again.
	Digest string `json:"digest"`
	// MaxDeletions is the rule's or --max-deletions, or nil for no limit.
	MaxDeletions *int `json:"maxDeletions,omitempty"`
	// IsApproved is set if the rule approves its own revision.
	IsApproved bool `json:"approved,omitempty"`
}

// NewRevision returns a rule as it is stored. maxDeletions is the limit for a rule that sets none.
func NewRevision(r *rule.Rule, maxDeletions *int) Revision {
	revision := Revision{
		Name: r.Name, File: r.Source.Name, Text: r.Source.Data, IsObject: r.IsObject, Digest: r.Digest,
		Attachments:  r.Attachments,
		MaxDeletions: r.DeletionLimit(maxDeletions), IsApproved: r.IsApproved(),
	}
	for _, setting := range r.Settings {
		revision.Settings = append(revision.Settings, setting.String())
	}
	return revision
}

// Load compiles the revision. The settings of options give way to its own.
func (v Revision) Load(options rule.Options) (*rule.Rule, error) {
	options.Settings = nil
	options.IsObject = v.IsObject
	options.Attachments = v.Attachments
	for _, text := range v.Settings {
		setting, err := rule.ParseSetting(text)
		if err != nil {
			return nil, err
		}
		options.Settings = append(options.Settings, setting)
	}
	// Another rule of the file may no longer compile, which does not concern this one.
	set, err := rule.Load([]source.File{{Name: v.File, Data: v.Text, IsObject: v.IsObject}}, options)
	if set != nil && set.Rule(v.Name) != nil {
		return set.Rule(v.Name), nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s holds no rule %s", v.File, v.Name))
}

// LoadFor compiles the revision as an earlier one of r, which may since have been renamed.
func (v Revision) LoadFor(r *rule.Rule, options rule.Options) (*rule.Rule, error) {
	earlier, err := v.Load(options)
	if err != nil || earlier.Name == r.Name {
		return earlier, err
	}
	if earlier.Finalizer.Name == object.Domain+"/"+earlier.Name {
		earlier.Finalizer.Name = object.Domain + "/" + r.Name
	}
	// The children may bear either name by now.
	earlier.Name, earlier.ObjectName, earlier.Formerly = r.Name, r.ObjectName, r.Formerly
	return earlier, nil
}

// IsSame reports whether storing v in place of other would change nothing that matters.
func (v Revision) IsSame(other Revision) bool {
	return v.Name == other.Name && v.Digest == other.Digest && v.IsObject == other.IsObject && reflect.DeepEqual(v.MaxDeletions, other.MaxDeletions)
}

// DeletionLimit returns the limit of Target.
func (r *Rollout) DeletionLimit() *int { return r.LimitOf(r.Target) }

// LimitOf returns the stricter of the limits of Current and a revision, or nil if there is none or the revision is approved.
func (r *Rollout) LimitOf(revision string) *int {
	next, current := r.Revisions[revision], r.Revisions[r.Current]
	switch {
	case next.IsApproved || revision == r.Current:
		return nil
	case next.MaxDeletions != nil && current.MaxDeletions != nil:
		return new(min(*next.MaxDeletions, *current.MaxDeletions))
	}
	return cmp.Or(next.MaxDeletions, current.MaxDeletions)
}

// Held returns what the change has yet to remove, by kind, if that is over the limit. Otherwise it returns nil.
func (r *Rollout) Held() map[string]int {
	removals, total := map[string]int{}, 0
	for _, shard := range r.Shards {
		for kind, n := range shard.Removals {
			removals[kind] += n
			total += n
		}
	}
	if limit := r.DeletionLimit(); limit == nil || total == 0 || total+len(r.Removed) <= *limit {
		return nil
	}
	return removals
}

// DescribeRemovals lists counts by kind, as in "2 Deployment, 1 undo".
func DescribeRemovals(removals map[string]int) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(removals)) {
		parts = append(parts, fmt.Sprintf("%d %s", removals[kind], kind))
	}
	return strings.Join(parts, ", ")
}

// Halted returns why the rollout has halted, or "".
func (r *Rollout) Halted() string {
	var reasons []string
	for _, shard := range r.Shards {
		if shard.Halted != "" {
			reasons = append(reasons, shard.Halted)
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return slices.Min(reasons)
}

// Sides counts the parents that are on another revision than Target, and those that are on it. Both are zero without a rollout.
func (r *Rollout) Sides() (onOld, onNew int) {
	if !r.IsActive() {
		return 0, 0
	}
	parents := 0
	for _, shard := range r.Shards {
		parents += shard.Parents
	}
	for _, move := range r.Moved {
		if move.Revision == r.Target {
			onNew++
		} else {
			onOld++
		}
	}
	if r.Current == r.Target {
		return onOld, max(parents-onOld, onNew)
	}
	return max(parents-onNew, onOld), onNew
}
