package engine

import (
	"maps"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// Carry is what one pass leaves for the next over the same parent. It is lost
// on restart, so it may save requests but never decides the end state.
type Carry struct {
	// failures counts the transient failures in a row, by step.
	failures  map[string]int
	histories map[object.ID]*action.History
	// sent and stored are the digests of a status that the server changed on the way in.
	sent, stored string
	generation   *stableGeneration
	// removedConditions is set once the conditions that left the rule are gone. Any that comes back is another writer's.
	removedConditions bool
	// selected is set for a parent whose conditions must change if it stops matching.
	selected     bool
	patchStreaks map[object.ID]action.Streak
	wording      failureWording
	// outcomes holds how the items of each long loop came out, by step.
	outcomes map[string]*outcomes
}

// stableGeneration hides the generations that status writes cause where there is no status subresource.
type stableGeneration struct {
	// spec is the digest of all but metadata and status.
	spec string
	// forSteps is the generation at which that spec was first seen; forStatus, the one last recorded.
	forSteps, forStatus int64
}

func (c *Carry) history(id object.ID) *action.History {
	if c.histories == nil {
		c.histories = map[object.ID]*action.History{}
	}
	if c.histories[id] == nil {
		c.histories[id] = &action.History{}
	}
	return c.histories[id]
}

// compact drops what has expired, and reports whether anything is left.
func (c *Carry) compact(now time.Time) bool {
	maps.DeleteFunc(c.histories, func(_ object.ID, h *action.History) bool { return h.IsEmpty(now) })
	return len(c.outcomes) > 0 || len(c.failures) > 0 || len(c.histories) > 0 || c.sent != "" || c.generation != nil || c.removedConditions || c.selected || len(c.patchStreaks) > 0
}

// withStableGeneration returns the parent as steps see it.
func (c *Carry) withStableGeneration(parent object.Object, statusBumpsGeneration bool) object.Object {
	generation, counted := parent.Int("metadata", "generation")
	if !statusBumpsGeneration || !counted {
		c.generation = nil
		return parent
	}
	spec := maps.Clone(parent)
	delete(spec, "metadata")
	delete(spec, "status")
	if digest := object.Digest(map[string]any(spec)); c.generation == nil || c.generation.spec != digest {
		c.generation = &stableGeneration{spec: digest, forSteps: generation, forStatus: generation}
	}
	return atGeneration(parent, c.generation.forSteps)
}

func atGeneration(o object.Object, generation int64) object.Object {
	o = maps.Clone(o)
	metadata := maps.Clone(o.Map("metadata"))
	metadata["generation"] = generation
	o["metadata"] = map[string]any(metadata)
	return o
}
