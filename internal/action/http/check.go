package http

import (
	"context"
	"errors"
	"strconv"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// lastCheck is what a process remembers of the checks of one resource.
type lastCheck struct {
	// at is when the last one was answered, or else when the process first met the resource.
	at time.Time
	// target identifies what was asked. wasFound says that it has had an answer other than 404 or 410.
	target   string
	wasFound bool
	matched  bool
}

func (k keeper) lastCheck() lastCheck {
	checks, key := k.clients.memory.checks, baseKey(k.state.Done.Key)
	found, _ := checks.Get(key)
	last, isKnown := found.(lastCheck)
	if !isKnown {
		last.at = k.Now
		checks.Add(key, last)
	}
	return last
}

// nextCheck returns when the next check is due. Checks keep to whole periods after the
// last success, so a restart neither sends them all at once nor puts them off.
func (k keeper) nextCheck() time.Time {
	if !k.resource.AskAt.IsZero() {
		return k.resource.AskAt
	}
	start, every := k.state.Done.At, k.step.check.every
	age := max(k.lastCheck().at.Sub(start), 0)
	return start.Add(age.Truncate(every) + every)
}

// checkIfDue reads the resource, and notes what is wrong with it.
func (k keeper) checkIfDue(ctx context.Context) error {
	due := k.nextCheck()
	if k.Now.Before(due) {
		return nil
	}
	vars := k.step.resourceVars(k.Vars, k.state.Done)
	q, err := k.step.renderOwn(k.Run, k.step.check.requestTemplate, vars)
	if err != nil {
		return err
	}
	k.step.check.inherit(q, k.wanted.request)
	target := q.anonymous().target()
	// An answer counts only for the request that is wanted now, and for this period.
	key := baseKey(k.state.Done.Key) + "-check-" + object.Digest([]any{q.Path, strconv.FormatInt(due.UnixNano(), 10)})
	call := k.call(q, &key, false)
	call.ReadOnly = true
	call.Period = k.step.check.every
	matches := true
	checkStatus := call.Check
	call.Check = func(reply any) (err error) {
		if q.findsNothing(reply) {
			return nil
		}
		if err = checkStatus(reply); err == nil {
			matches, err = k.step.check.holds(vars, asObject(reply))
		}
		return err
	}
	reply, err := k.Call(ctx, call)
	if err == nil {
		k.noteChecked(target, !q.findsNothing(reply.Value), matches)
	}
	return err
}

// noteChecked changes the record only for a problem, or for the end of one that has outlasted a repair.
func (k keeper) noteChecked(target string, found, matches bool) {
	res, last := k.resource, k.lastCheck()
	k.clients.memory.checks.Add(baseKey(k.state.Done.Key), lastCheck{
		at: k.Now, target: target, wasFound: found || (last.wasFound && last.target == target), matched: found && matches,
	})
	asked := k.step.check.lookupDigest(k.Vars)
	res.AskAt = time.Time{}
	if !found {
		res.Missing, res.Asked = keyCheck, asked
		return
	}
	if (matches && res.Repairs > 1) || (!matches && last.matched) {
		res.Repairs = 0
	}
	res.Missing, res.Asked, res.Differs = "", "", !matches
	res.trust(keyCheck, asked)
}

// holds evaluates `matches`. A field that the resource lacks makes it false, but a body that is no resource says nothing.
func (c *check) holds(vars expr.Vars, reply object.Object) (bool, error) {
	if c.matches == nil {
		return true, nil
	}
	reads := c.matches.Reads()[varResponse]
	_, isText := reply["body"].(string)
	switch body := reads.At("body"); {
	case body != nil && reply[keyOversized] != nil:
		return false, action.Failf(action.ReasonCall, "the response is over the limit of %d MiB", maxResponse>>20)
	case body != nil && reply["body"] == nil, isText && len(body.Keys()) > 0:
		return false, action.Failf(action.ReasonCall, "the response is not as expected: `matches` reads its body, which is not JSON")
	}
	holds, err := c.matches.Bool(withResponse(vars, reply, reads))
	if missing, ok := errors.AsType[*expr.MissingError](err); ok && missing.Origin == varResponse {
		return false, nil
	}
	return holds, err
}
