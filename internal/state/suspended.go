package state

// suspendedKey is the entry of Revisions that holds a rule while it is suspended. No parent is ever on it.
const suspendedKey = "suspended"

// Suspended returns the rule as it was last loaded, if it was suspended then.
func (r *Rollout) Suspended() (Revision, bool) {
	revision, isSuspended := r.Revisions[suspendedKey]
	return revision, isSuspended
}

// SetSuspended stores a suspended rule, or with nil forgets it. It reports whether that is a change.
func (r *Rollout) SetSuspended(revision *Revision) bool {
	old, wasSuspended := r.Suspended()
	if revision == nil {
		delete(r.Revisions, suspendedKey)
		return wasSuspended
	}
	r.Revisions = cloneMap(r.Revisions)
	r.Revisions[suspendedKey] = *revision
	return !revision.IsSame(old)
}

// LastLoaded returns the rule as it was last loaded, suspended or not.
func (r *Rollout) LastLoaded() Revision {
	if revision, isSuspended := r.Suspended(); isSuspended {
		return revision
	}
	return r.Revisions[r.Target]
}

// IsLoadedFromFile reports whether the rule was in the rules files when they were last loaded.
func (r *Rollout) IsLoadedFromFile() bool { return !r.Unloaded && !r.LastLoaded().IsObject }
