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
	// streaks counts the transient failures in a row, by step.
	streaks   map[string]int
	histories map[object.ID]*action.History
	// sent and stored are the digests of a status that the server changed on the way in.
	sent, stored string
	steady       *steady
}

// steady hides the generations that status writes cause where there is no status subresource.
type steady struct {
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

// tidy drops what is spent, and reports whether anything is left.
func (c *Carry) tidy(now time.Time) bool {
	maps.DeleteFunc(c.histories, func(_ object.ID, h *action.History) bool { return h.IsBlank(now) })
	return len(c.streaks) > 0 || len(c.histories) > 0 || c.sent != "" || c.steady != nil
}

// steadySelf returns the parent as steps see it.
func (p *pass) steadySelf() object.Object {
	generation, counted := p.live.Int("metadata", "generation")
	if p.Kind.HasStatus || !p.Rule.WritesStatus() || !counted {
		p.Carry.steady = nil
		return p.live
	}
	spec := maps.Clone(p.live)
	delete(spec, "metadata")
	delete(spec, "status")
	if digest := object.Digest(map[string]any(spec)); p.Carry.steady == nil || p.Carry.steady.spec != digest {
		p.Carry.steady = &steady{spec: digest, forSteps: generation, forStatus: generation}
	}
	return atGeneration(p.live, p.Carry.steady.forSteps)
}

func atGeneration(o object.Object, generation int64) object.Object {
	o = maps.Clone(o)
	metadata := maps.Clone(o.Map("metadata"))
	metadata["generation"] = generation
	o["metadata"] = map[string]any(metadata)
	return o
}
