package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

// stateTracker is how each parent stood after its last pass.
type stateTracker struct {
	mu     sync.Mutex
	states map[string]map[object.Key]engine.State
	// failures holds, by rule, why each failed parent has failed.
	failures map[string]map[object.Key]string
	// overLimit holds, by rule, the failures that are for a limit on expressions.
	overLimit map[string]map[object.Key]string
	// working holds the parents for which kindred itself has more to do.
	working map[item]bool
}

func newStateTracker() *stateTracker {
	return &stateTracker{
		states: map[string]map[object.Key]engine.State{}, working: map[item]bool{},
		failures: map[string]map[object.Key]string{}, overLimit: map[string]map[object.Key]string{},
	}
}

func (t *stateTracker) observe(i item, result *Result, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.working, i)
	if result != nil && (result.Working || result.Again) {
		t.working[i] = true
	}
	delete(t.failures[i.rule], i.key)
	delete(t.overLimit[i.rule], i.key)
	state := engine.Failed
	var message string
	switch {
	case err != nil:
		// The lines after the first are a stack trace.
		message, _, _ = strings.Cut(err.Error(), "\n")
	case result == nil, result.Gone, result.State == engine.Unmatched:
		delete(t.states[i.rule], i.key)
		return
	default:
		state, message = result.State, result.Message
		if result.OverLimit != "" {
			noteMessage(t.overLimit, i, result.OverLimit)
		}
	}
	if state == engine.Failed {
		noteMessage(t.failures, i, message)
	}
	if t.states[i.rule] == nil {
		t.states[i.rule] = map[object.Key]engine.State{}
	}
	t.states[i.rule][i.key] = state
}

func noteMessage(byRule map[string]map[object.Key]string, i item, message string) {
	if byRule[i.rule] == nil {
		byRule[i.rule] = map[object.Key]string{}
	}
	byRule[i.rule][i.key] = message
}

// postpone notes a pass that is still to come.
func (t *stateTracker) postpone(i item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.working[i] = true
}

func (t *stateTracker) forget(ruleName string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.states, ruleName)
	delete(t.failures, ruleName)
	delete(t.overLimit, ruleName)
	maps.DeleteFunc(t.working, func(i item, _ bool) bool { return i.rule == ruleName })
}

// Parents counts a rule's parents by state.
func (p *Pool) Parents(ruleName string) map[engine.State]int {
	p.states.mu.Lock()
	defer p.states.mu.Unlock()
	counts := map[engine.State]int{}
	for _, state := range p.states.states[ruleName] {
		counts[state]++
	}
	return counts
}

// Failure names the first of a rule's failed parents and says why it has failed. It is empty if none has.
func (p *Pool) Failure(ruleName string) string {
	p.states.mu.Lock()
	defer p.states.mu.Unlock()
	return firstOf(p.states.failures[ruleName])
}

// OverLimit is Failure for the parents on which an expression is over a limit.
func (p *Pool) OverLimit(ruleName string) string {
	p.states.mu.Lock()
	defer p.states.mu.Unlock()
	return firstOf(p.states.overLimit[ruleName])
}

func firstOf(failures map[object.Key]string) string {
	if len(failures) == 0 {
		return ""
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(failures)), object.Key.Compare)
	return first.String() + ": " + failures[first]
}

// IsIdle reports whether nothing is left to do but wait for others.
func (p *Pool) IsIdle() bool {
	isBusy := func(runner Runner) bool { return !runner.IsSettled() }
	if slices.ContainsFunc(p.Runners(), isBusy) || !p.queue.isIdle() {
		return false
	}
	p.states.mu.Lock()
	working := len(p.states.working)
	p.states.mu.Unlock()
	// A pass may have begun and ended since the queue was asked.
	return working == 0 && p.queue.isIdle() && !slices.ContainsFunc(p.Runners(), isBusy) && p.queue.isIdle()
}

// WaitIdle waits until IsIdle, and returns an error that names the failed parents and the rules that are held up, if any.
func (p *Pool) WaitIdle(ctx context.Context) error {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for !p.IsIdle() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
	var faults []error
	for _, runner := range p.Runners() {
		c := runner.Loaded()
		if c.IsSuspended() {
			continue
		}
		if err := cmp.Or(runner.Err(), runner.Stalled()); err != nil {
			faults = append(faults, fmt.Errorf("rule %s is held up: %w", c.Rule.Name, err))
		} else if failed := p.states.failed(c.Rule.Name); failed != "" {
			faults = append(faults, fmt.Errorf("rule %s failed for %s", c.Rule.Name, failed))
		}
	}
	return errors.Join(faults...)
}

// failed names the first few failed parents of a rule.
func (t *stateTracker) failed(ruleName string) string {
	const few = 5
	t.mu.Lock()
	defer t.mu.Unlock()
	var names []string
	for key, state := range t.states[ruleName] {
		if state == engine.Failed {
			names = append(names, key.String())
		}
	}
	slices.Sort(names)
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
