package controller

import (
	"maps"
	"slices"
	"sync"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const (
	// freePasses is how many passes may follow from one another before they count as a loop.
	freePasses = 100
	// examinedFrom is the count from which each pass is examined for progress. No ordinary parent gets there.
	examinedFrom = freePasses / 2
	// credit is how many passes a cause from outside, or some progress, takes off the count.
	// To start over would let a loop hide behind a busy child.
	credit = 10
	// maxGain bounds what one pass adds to the count. The passes over other parents are in its chain too.
	maxGain = 2
	// passesPerSecond is how many passes of a loop add a second to the pause between them.
	passesPerSecond = 10
	// runMemory is how long a parent's count outlasts its passes.
	runMemory = 2 * action.MaxBackOff
)

// loopDetector slows a parent whose passes keep following from one another, whatever links them: a
// write that a watch reports, a call, a timer, or the passes of other rules. A cause from outside never waits.
type loopDetector struct {
	writes recentWrites

	mu       sync.Mutex
	runs     map[item]*passRun
	prunedAt time.Time
}

// passRun is the latest passes over one parent.
type passRun struct {
	// passes counts those that have followed from one another.
	passes  int
	endedAt time.Time
	// isResting is set when the last pass did nothing that could bring another.
	isResting bool
	// wakeAt is the time that the last pass asked for, or zero.
	wakeAt time.Time

	// cause is that of the next pass, if hasCause is set. Of several, it is the one with the shortest chain.
	cause    chain
	hasCause bool
	// callCause is the chain of the last pass that started a call.
	callCause chain

	// done holds the steps and items that have changed something since the count reached examinedFrom.
	done    map[string]bool
	suspect suspect
	warning *engine.Notice
}

// tracedPass is what the detector knows of a pass under way. A nil one notes nothing.
type tracedPass struct {
	detector *loopDetector
	item     item
	began    time.Time
	passes   int
	// chain is that of all that the pass does.
	chain       chain
	fromOutside bool

	// The detector's lock guards these.
	wrote bool
	calls []action.Call
}

func newLoopDetector() *loopDetector { return &loopDetector{runs: map[item]*passRun{}} }

// addCause notes why a parent is about to be enqueued.
func (d *loopDetector) addCause(i item, cause chain) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.runs[i] == nil && cause == nil {
		return
	}
	d.run(i).addCause(i.rule, cause)
}

// callCause returns the chain of a call that has ended.
func (d *loopDetector) callCause(i item) chain {
	d.mu.Lock()
	defer d.mu.Unlock()
	if run := d.runs[i]; run != nil {
		return run.callCause
	}
	return nil
}

func (d *loopDetector) run(i item) *passRun {
	if d.runs[i] == nil {
		d.runs[i] = &passRun{}
	}
	return d.runs[i]
}

func (r *passRun) addCause(ruleName string, cause chain) {
	if !r.hasCause || cause == nil || cause[ruleName] < r.cause[ruleName] {
		r.cause = cause
	}
	r.hasCause = true
}

// pause is the time between two passes, once they are a loop.
func (r *passRun) pause() time.Duration {
	return min(time.Duration(1+max(r.passes-freePasses, 0)/passesPerSecond)*time.Second, action.MaxBackOff)
}

// begin starts to trace a pass, or else says how long that has to wait.
func (d *loopDetector) begin(i item, now time.Time) (*tracedPass, time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.prune(now)
	run := d.run(i)
	if !run.hasCause && !run.isResting && now.Before(run.wakeAt) {
		// This is the timer of an earlier pass, which is no cause from outside.
		run.addCause(i.rule, chain{i.rule: run.passes})
	}
	due := run.endedAt.Add(run.pause())
	passes := min(run.cause[i.rule], run.passes+maxGain)
	if passes >= freePasses && run.warning != nil && now.Before(due) {
		return nil, due.Sub(now)
	}
	pass := &tracedPass{detector: d, item: i, began: now, passes: passes, fromOutside: passes == 0}
	if !run.isResting && now.Before(due.Add(time.Second)) {
		pass.passes = max(passes, min(run.passes, freePasses)-credit)
	}
	pass.chain = run.cause.after(i.rule, pass.passes)
	run.cause, run.hasCause = nil, false
	run.endedAt = now
	return pass, 0
}

func (d *loopDetector) prune(now time.Time) {
	if now.Sub(d.prunedAt) < writeMemory {
		return
	}
	d.prunedAt = now
	maps.DeleteFunc(d.runs, func(_ item, run *passRun) bool {
		idle := now.Sub(run.endedAt)
		return !run.hasCause && (idle > runMemory || (run.passes == 0 && idle > writeMemory))
	})
}

func (d *loopDetector) forget(ruleName string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.runs, func(i item, _ *passRun) bool { return i.rule == ruleName })
}

// write sends a write, and remembers that this pass is its cause.
func (p *tracedPass) write(id object.ID, send func() (object.Object, error)) (response object.Object, err error) {
	if p == nil {
		return send()
	}
	d, succeeded := p.detector, false
	d.writes.begin(id, p.chain, time.Now())
	defer func() { d.writes.end(id, response.ResourceVersion(), succeeded, time.Now()) }()
	response, err = send()
	succeeded = err == nil
	d.mu.Lock()
	defer d.mu.Unlock()
	p.wrote = p.wrote || succeeded
	return response, err
}

// noteCall must come before the call starts.
func (p *tracedPass) noteCall(call action.Call) {
	if p == nil {
		return
	}
	d := p.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	p.calls = append(p.calls, action.Call{Step: call.Step, Item: call.Item, Period: call.Period})
	d.run(p.item).callCause = p.chain
}

// end counts the pass, and adds a warning to its report if it is part of a loop. The report is nil if there was no pass to make.
func (p *tracedPass) end(r *rule.Rule, report *engine.Report, now time.Time) {
	d := p.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	if report == nil {
		delete(d.runs, p.item)
		return
	}
	run := d.run(p.item)
	wakesAtOnce := !report.WakeAt.IsZero() && report.WakeAt.Sub(p.began) < rule.ShortestTimer
	run.endedAt = now
	run.wakeAt = report.WakeAt
	isQuiet := !p.wrote && len(p.calls) == 0 && !wakesAtOnce && !report.Again
	run.isResting = isQuiet && !report.Working
	if isQuiet {
		p.passes = min(p.passes, run.passes)
	}
	run.passes = p.passes
	if wakesAtOnce || report.Again {
		run.addCause(p.item.rule, p.chain)
	}
	if run.passes < examinedFrom {
		run.done, run.suspect, run.warning = nil, suspect{}, nil
		return
	}
	if run.done == nil || p.fromOutside {
		run.done = map[string]bool{}
	}
	if madeProgress(r, report.Changes, p.calls, run.done) || slices.ContainsFunc(p.calls, isPoll) {
		run.passes = max(min(run.passes, freePasses)-credit, examinedFrom)
	} else if found := suspectOf(r, report, p.calls, wakesAtOnce); found.rank > run.suspect.rank {
		run.suspect = found
	}
	if run.passes >= freePasses && run.warning == nil {
		run.warning = run.suspect.warning(r, p.chain)
	}
	if run.warning != nil && (!run.isResting || !p.fromOutside) {
		report.Notices = append(report.Notices, *run.warning)
	}
}
