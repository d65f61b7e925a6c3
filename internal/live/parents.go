package live

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

// parent is what is kept between the passes over one key. A settled parent has none.
type parent struct {
	uid   types.UID
	carry *engine.Carry
	lost  []action.Child
	// suspect is set when the parent may still exist outside the watch, with the finalizer on.
	suspect bool
	// unsure holds the objects whose last write got no answer.
	unsure []target
	calls  map[string]*call
}

type target struct {
	kind object.Kind
	key  object.Key
}

type parents struct {
	mu    sync.Mutex
	byKey map[object.Key]*parent
}

// edit runs change under the lock, which it must not hold for long.
func (ps *parents) edit(key object.Key, change func(*parent)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byKey[key]
	if p == nil {
		p = &parent{}
	}
	change(p)
	if p.carry == nil && len(p.lost) == 0 && !p.suspect && len(p.unsure) == 0 && len(p.calls) == 0 {
		delete(ps.byKey, key)
		return
	}
	if ps.byKey == nil {
		ps.byKey = map[object.Key]*parent{}
	}
	ps.byKey[key] = p
}

// dropCalls forgets the calls that have ended, except those to keep.
func (p *parent) dropCalls(keep func(slot string, c *call) bool) {
	maps.DeleteFunc(p.calls, func(slot string, c *call) bool { return !c.running && !keep(slot, c) })
}
