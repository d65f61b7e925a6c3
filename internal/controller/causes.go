package controller

import (
	"maps"
	"slices"
	"sync"
	"time"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/object"
)

const (
	// reactionTime is how soon another controller's change of a status counts as its answer to a write.
	reactionTime = time.Second
	// writeMemory is how long a write is remembered, and keptVersions how many of one object are.
	writeMemory  = 5 * time.Second
	keptVersions = 8
)

// chain says what has led to a pass or a write. For each rule that took part, it holds
// how many passes have followed one another since. It is nil for a cause from outside, and is never changed.
type chain map[string]int

// after returns the chain of what a pass does, given that pass's rule and its place in a run of passes.
func (c chain) after(ruleName string, passes int) chain {
	next := make(chain, len(c)+1)
	for name, n := range c {
		next[name] = n + 1
	}
	next[ruleName] = passes + 1
	return next
}

// recentWrites tells the changes that this process has caused from all others.
type recentWrites struct {
	mu       sync.Mutex
	byID     map[object.ID]recentWrite
	prunedAt time.Time
}

type recentWrite struct {
	chain chain
	at    time.Time
	// versions holds the resourceVersions of the responses, with "" for a deletion.
	versions []string
	// inFlight counts the writes without a response yet, which the watch may already report.
	inFlight int
}

func (w *recentWrites) begin(id object.ID, cause chain, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byID == nil {
		w.byID = map[object.ID]recentWrite{}
	}
	if now.Sub(w.prunedAt) > writeMemory {
		maps.DeleteFunc(w.byID, func(_ object.ID, write recentWrite) bool {
			return write.inFlight == 0 && now.Sub(write.at) > writeMemory
		})
		w.prunedAt = now
	}
	write := w.byID[id]
	write.chain = cause
	write.inFlight++
	w.byID[id] = write
}

func (w *recentWrites) end(id object.ID, version string, succeeded bool, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	write := w.byID[id]
	write.inFlight--
	if succeeded {
		write.at = now
		write.versions = append(write.versions[max(0, len(write.versions)+1-keptVersions):], version)
	}
	w.byID[id] = write
}

// causeOf returns the chain of the write that has brought a change about, or nil.
func (w *recentWrites) causeOf(change cache.Change, now time.Time) chain {
	changed, version := change.Old, ""
	if change.New != nil {
		changed, version = change.New, change.New.ResourceVersion
	}
	w.mu.Lock()
	write := w.byID[changed.ID]
	isEcho := write.inFlight > 0 || slices.Contains(write.versions, version)
	w.mu.Unlock()
	if isEcho || (now.Sub(write.at) < reactionTime && isOnlyOfStatus(change)) {
		return write.chain
	}
	return nil
}

func isOnlyOfStatus(change cache.Change) bool {
	if change.Old == nil || change.New == nil || change.Old.Deleting != change.New.Deleting {
		return false
	}
	before, after := change.Old.Object(), change.New.Object()
	return !object.Equal(before["status"], after["status"]) && object.Equal(withoutStatus(before), withoutStatus(after))
}

func withoutStatus(o object.Object) map[string]any {
	metadata := maps.Clone(o.Map("metadata"))
	delete(metadata, "resourceVersion")
	delete(metadata, "generation")
	rest := maps.Clone(o)
	delete(rest, "status")
	rest["metadata"] = map[string]any(metadata)
	return rest
}
