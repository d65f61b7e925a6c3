package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

// call is the state of the slow work in one slot.
type call struct {
	key     string
	pure    bool
	since   time.Time
	running bool
	// target is that of an attempt which a call that takes over must wait for, and ended is closed after that attempt.
	target string
	ended  chan struct{}
	// reply is set from a success until it has failed its check.
	reply *action.Reply
	// isRead is set once a pass has been given the reply.
	isRead   bool
	err      error
	attempts int
	retryAt  time.Time
	// failed holds the slot's other calls that have failed, so that each keeps its back-off while they take turns.
	failed []*call
}

// forgetAfter is how long a failed call may be overdue before it counts as dropped.
const forgetAfter = 10 * time.Minute

// find returns the slot's call with that key, or nil.
func (c *call) find(key string) *call {
	if c == nil || c.key == key {
		return c
	}
	if i := slices.IndexFunc(c.failed, func(other *call) bool { return other.key == key }); i >= 0 {
		return c.failed[i]
	}
	return nil
}

// handOver makes next the slot's call in place of c.
func (c *call) handOver(next *call, now time.Time) {
	next.failed = slices.DeleteFunc(append(c.failed, c), func(other *call) bool {
		return other == next || other.pure || other.err == nil || other.reply != nil || now.Sub(other.retryAt) > forgetAfter
	})
	c.failed = nil
}

// isNeededAfter reports whether a call that has ended must be kept for the next pass.
func (c *call) isNeededAfter(report *engine.Report, wasPolled bool) bool {
	if c.pure {
		// Its reply is the step's value, which no record holds. It is kept also while the step merely waits.
		return wasPolled || report.State == engine.Waiting
	}
	// A pass that could not write the record is retried.
	isRecorded := c.isRead && !report.Retry
	return wasPolled && (!isRecorded || len(c.failed) > 0)
}

func (c *call) fail(err error) {
	c.reply, c.err = nil, err
	c.isRead = false
	c.attempts++
	delay := action.BackOff(c.attempts)
	if failure, ok := errors.AsType[*action.Failure](err); ok {
		delay = max(delay, failure.After)
	}
	c.retryAt = time.Now().Add(delay)
}

func (c *client) Poll(_ context.Context, request action.Call) action.Progress {
	if c.polled == nil {
		c.polled = map[string]bool{}
	}
	c.polled[request.Slot] = true
	var last call
	var earlier *call
	c.parents.update(c.id.Key, func(p *parentState) {
		if p.calls[request.Slot] != nil {
			current := p.calls[request.Slot]
			current.isRead = current.key == request.Key && current.reply != nil
			last = *current
			if found := last.find(request.Key); found != nil && last.key != request.Key {
				earlier = new(*found)
			}
		}
	})
	switch {
	case earlier != nil:
		// The end of the running call brings the next pass.
		running := last.running
		last = *earlier
		last.running = running
	case last.key != request.Key && last.running:
		return action.Progress{Since: last.since}
	case last.key != request.Key:
		return action.Progress{Due: true}
	case last.reply != nil && request.Check != nil:
		if err := request.Check(last.reply.Value); err != nil {
			last.fail(err)
			c.parents.update(c.id.Key, func(p *parentState) { *p.calls[request.Slot] = last })
		}
	}
	progress := action.Progress{Reply: last.reply, Since: last.since, Err: last.err, Attempts: last.attempts}
	if !last.running && last.reply == nil {
		progress.Due, progress.RetryAt = !c.now.Before(last.retryAt), last.retryAt
	}
	return progress
}

func (c *client) Start(request action.Call) {
	c.trace.noteCall(request)
	c.startCall(c.id.Key, request, c.now)
}

// startCall does nothing while another call runs in the slot.
func (c *RuleController) startCall(key object.Key, request action.Call, now time.Time) {
	var started *call
	var earlier []chan struct{}
	ended := make(chan struct{})
	c.parents.update(key, func(p *parentState) {
		last := p.calls[request.Slot]
		if last != nil && last.running {
			return
		}
		started = last.find(request.Key)
		if started == nil {
			started = &call{key: request.Key, pure: request.Pure, since: now}
		}
		if last != nil && last != started {
			last.handOver(started, now)
		}
		started.running = true
		started.ended = ended
		started.target = request.Target
		if request.TakesOver && started.attempts == 0 {
			started.target = ""
			earlier = p.attemptsAt(request.Target)
		}
		if p.calls == nil {
			p.calls = map[string]*call{}
		}
		p.calls[request.Slot] = started
	})
	if started == nil {
		return
	}
	c.tasks.Go(func() {
		defer close(ended)
		for _, attempt := range earlier {
			<-attempt
		}
		ctx := action.WithAllowedEndpoints(action.WithFence(c.ctx, c.env.Fence), c.env.AllowedEndpoints)
		value, err := doCall(action.WithSecrets(ctx, c.readSecret), request)
		c.parents.update(key, func(*parentState) {
			started.running = false
			if err != nil {
				started.fail(err)
			} else {
				started.reply = &action.Reply{Value: value}
			}
		})
		c.enqueueAfter(c.env.loops.callCause(item{c.Rule.Name, key}), key, Urgent)
	})
}

// attemptsAt returns the ends of the attempts that are under way at a target.
func (p *parentState) attemptsAt(target string) (ends []chan struct{}) {
	for _, other := range p.calls {
		if other.running && other.target == target && target != "" {
			ends = append(ends, other.ended)
		}
	}
	return ends
}

// readSecret is an action.SecretReader. No cache holds credentials, so it needs only the right to get them.
func (c *RuleController) readSecret(ctx context.Context, key object.Key) (object.Object, error) {
	kind := object.Kind{GroupVersionKind: kschema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Resource: "secrets", Namespaced: true}
	return c.env.Cluster.Get(ctx, kind, key)
}

func doCall(ctx context.Context, request action.Call) (value any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error, please report it: %v", cause)
		}
	}()
	return request.Do(ctx)
}
