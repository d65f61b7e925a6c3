package engine

import (
	"maps"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// freePatches is how many passes in a row may patch one object before they slow down.
const freePatches = 10

// patchStreaks slows down a patch that depends on its own result. Each write brings another pass, and
// one that writes nothing ends the streak.
type patchStreaks struct {
	carry  *Carry
	report *reporter
	// written holds the objects that this pass has tried to patch, and whether it has.
	written map[object.ID]bool
}

// admit returns a wait if it is too early to patch the object again.
func (s *patchStreaks) admit(id object.ID, pos source.Pos) error {
	if s.written[id] {
		return nil
	}
	put(&s.written, id, false)
	streak := s.carry.patchStreaks[id]
	due := streak.Due(freePatches, action.BackOff(1))
	if !s.report.now.Before(due) {
		return nil
	}
	message := "every pass patches the " + id.Kind + " anew, so patches are slowing down"
	s.report.notice(Warning, "PatchLoop", pos, message+
		"; if a step, its `when` or the rule's `watch` reads the field that it sets, give the step `createOnly` or `keep`")
	s.report.wakeAt(due)
	return &action.Wait{Message: message, Retry: true}
}

func (s *patchStreaks) count(id object.ID) {
	if !s.written[id] {
		put(&s.written, id, true)
		put(&s.carry.patchStreaks, id, action.Streak{Count: s.carry.patchStreaks[id].Count + 1, At: s.report.now})
	}
}

// finish forgets the objects that have come to rest. A pass that was cut short says nothing about that.
func (s *patchStreaks) finish() {
	maps.DeleteFunc(s.carry.patchStreaks, func(id object.ID, _ action.Streak) bool {
		_, wasTried := s.written[id]
		return !wasTried && !s.report.briefWait
	})
}
