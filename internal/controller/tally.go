package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/object"
)

// tally is how each parent stood after its last pass.
type tally struct {
	mu     sync.Mutex
	states map[string]map[object.Key]engine.State
	// working holds the parents for which kindred itself has more to do.
	working map[item]bool
}

func newTally() *tally {
	return &tally{states: map[string]map[object.Key]engine.State{}, working: map[item]bool{}}
}

func (t *tally) note(i item, result *live.Result, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.working, i); result != nil && (result.Working || result.Again) {
		t.working[i] = true
	}
	state := engine.Failed
	switch {
	case err != nil:
	case result == nil, result.Gone, result.State == engine.Unmatched:
		delete(t.states[i.rule], i.key)
		return
	default:
		state = result.State
	}
	if t.states[i.rule] == nil {
		t.states[i.rule] = map[object.Key]engine.State{}
	}
	t.states[i.rule][i.key] = state
}

// postpone notes a pass that is still to come.
func (t *tally) postpone(i item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.working[i] = true
}

func (t *tally) forget(ruleName string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.states, ruleName)
	maps.DeleteFunc(t.working, func(i item, _ bool) bool { return i.rule == ruleName })
}

// Parents counts a rule's parents by state.
func (c *Controller) Parents(ruleName string) map[engine.State]int {
	c.tally.mu.Lock()
	defer c.tally.mu.Unlock()
	counts := map[engine.State]int{}
	for _, state := range c.tally.states[ruleName] {
		counts[state]++
	}
	return counts
}

// IsIdle reports whether nothing is left to do but wait for others.
func (c *Controller) IsIdle() bool {
	if slices.ContainsFunc(c.Bindings(), func(b *live.Binding) bool { return !b.IsSettled() }) || !c.queue.isIdle() {
		return false
	}
	c.tally.mu.Lock()
	working := len(c.tally.working)
	c.tally.mu.Unlock()
	// A pass may have begun and ended since the queue was asked.
	return working == 0 && c.queue.isIdle()
}

// WaitIdle waits until IsIdle, and returns an error that names the failed parents and the rules that are held up, if any.
func (c *Controller) WaitIdle(ctx context.Context) error {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for !c.IsIdle() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
	var faults []error
	for _, b := range c.Bindings() {
		if err := b.Err(); err != nil {
			faults = append(faults, fmt.Errorf("rule %s is held up: %w", b.Rule.Name, err))
		} else if failed := c.tally.failed(b.Rule.Name); failed != "" {
			faults = append(faults, fmt.Errorf("rule %s failed for %s", b.Rule.Name, failed))
		}
	}
	return errors.Join(faults...)
}

// failed names the first few failed parents of a rule.
func (t *tally) failed(ruleName string) string {
	const few = 5
	t.mu.Lock()
	defer t.mu.Unlock()
	var names []string
	for key, state := range t.states[ruleName] {
		if state == engine.Failed {
			names = append(names, key.String())
		}
	}
	if slices.Sort(names); len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
