package action

import "time"

// Streak counts how often one object has been written in the same way in quick succession, last at a time.
type Streak struct {
	Count int
	At    time.Time
}

// Add counts a write.
func (s *Streak) Add(now time.Time) {
	s.Count++
	s.At = now
}

// IsRecent reports whether the last write is still remembered.
func (s *Streak) IsRecent(now time.Time) bool { return s.Count > 0 && now.Sub(s.At) <= RepairWindow }

// Due returns the time of the next write, or zero while the streak is shorter than free.
// The pause starts at first, and doubles up to MaxBackOff.
func (s *Streak) Due(free int, first time.Duration) time.Time {
	if s.Count < free {
		return time.Time{}
	}
	return s.At.Add(min(first<<min(s.Count-free, 16), MaxBackOff))
}

// freeRounds is how many repairs or deletions in quick succession are not yet a fight.
const freeRounds = 5

// SlowDown warns when a streak has become a fight, and returns a wait while it is too early for the next write.
func (r *Run) SlowDown(s *Streak, reason, message, advice string) *Wait {
	if !s.IsRecent(r.Now) {
		s.Count = 0
	}
	due := s.Due(freeRounds, time.Second)
	if due.IsZero() {
		return nil
	}
	r.Warn(reason, message+"; "+advice)
	if !r.Now.Before(due) {
		return nil
	}
	r.WakeAt(due)
	return &Wait{Message: message}
}
