package controller

import (
	"maps"
	"sync"
	"time"
)

const (
	// freeWrites is how many status writes may follow each other at once. Each second earns another.
	freeWrites = 100
	writePace  = time.Second

	statusFight = "the status keeps changing, so passes are slowing down; look for another rule or controller that sets the same fields or conditions, and for `now` in the status"
)

// brake slows the passes over a parent whose status never settles, as when two writers undo each other.
type brake struct {
	mu sync.Mutex
	// paid holds when the writes so far will have been earned. It is in the past for all but a few parents.
	paid  map[item]time.Time
	swept time.Time
}

// spend counts a write, and reports whether the next pass has to wait.
func (b *brake) spend(i item, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.swept) > writePace {
		maps.DeleteFunc(b.paid, func(_ item, paid time.Time) bool { return paid.Before(now) })
		b.swept = now
	}
	debt := max(b.paid[i].Sub(now), 0) + writePace
	b.paid[i] = now.Add(debt)
	return debt > freeWrites*writePace
}

// delay returns how long the next pass has to wait, if that is above zero.
func (b *brake) delay(i item, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid[i].Sub(now.Add(freeWrites * writePace))
}
