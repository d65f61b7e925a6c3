package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// keeper is one pass over a step that has an update or a check.
type keeper struct {
	session
	step     *step
	resource *resource
	// wanted is the step's own request, which makes the resource.
	wanted rendering
}

// keepResource makes the resource, brings it up to date, checks it and repairs it, in that order.
func (s *step) keepResource(ctx context.Context, session session, wanted rendering) (action.Result, error) {
	st := session.state
	if st.Resource == nil {
		st.Resource = &resource{}
	}
	k := keeper{session: session, step: s, resource: st.Resource, wanted: wanted}
	defer k.save()
	if err := k.finishOutdated(ctx); err != nil {
		return action.Result{}, err
	}
	if k.Now.Before(k.resource.AskAt) && k.isInPlace() {
		return k.failing(k.doubtHealth()), nil
	}
	if err := k.updateIfChanged(ctx); err != nil {
		return action.Result{}, err
	}
	if k.resource.Missing == keyUpdate && k.isInPlace() {
		return k.remake(ctx)
	}
	isRemaking := k.resource.Replaced != nil
	result, err := s.send(ctx, session, wanted)
	if isRemaking && err != nil {
		return k.afterFailedRemake(err)
	}
	if err != nil || st.Pending != nil || k.Mistake != nil {
		return result, err
	}
	if err := k.noteUpToDate(); err != nil {
		return action.Result{}, err
	}
	return k.maintain(ctx)
}

// save stores nothing for a step that has got nowhere, which would release the state that it has under an earlier id.
func (k keeper) save() {
	if res := k.resource; k.step.update == nil {
		*res = resource{Missing: res.Missing, Asked: res.Asked, Replaced: res.Replaced, AskAt: res.AskAt, Lost: res.Lost}
	}
	if k.state.Done != nil || k.state.Pending != nil || k.resource.Replaced != nil {
		k.state.save(k.Run)
	}
}

// isInPlace reports whether the last success is the resource that the step wants, so that an update can reach it.
func (k keeper) isInPlace() bool {
	last := k.state.Done
	switch {
	case last == nil, k.isPendingWanted():
		return false
	case k.resource.Address != "":
		return k.resource.Address == k.wanted.address()
	case k.isSent():
		return true
	case k.step.undo == nil:
		return false
	}
	// The request was recorded before the step had an update, and has changed since. Only its undo says where it went.
	undo, err := k.step.renderUndo(k.Run, last.Result)
	return err == nil && last.Undo != nil && same(last.Undo.anonymous(), undo.anonymous())
}

func (k keeper) isSent() bool {
	last := k.state.Done
	return k.clients.memory.recognize(&last.fingerprint, last.Key, k.wanted, last.Undo)
}

func (k keeper) isPendingWanted() bool {
	p := k.state.Pending
	return p != nil && k.clients.memory.recognize(&p.fingerprint, p.Key, k.wanted, p.Request)
}

// finishOutdated gets the answer to a first request that has changed meanwhile. What it made is then updated, not replaced.
func (k keeper) finishOutdated(ctx context.Context) error {
	p := k.state.Pending
	if k.step.update == nil || k.Mistake != nil || p == nil || p.Queued || p.Refused || p.Request == nil {
		return nil
	}
	if p.Request.address() != k.wanted.address() || k.isPendingWanted() {
		return nil
	}
	k.credentials.renewAll(k.state)
	err := k.step.deliver(ctx, k.session, p.Request, true)
	failure, failed := errors.AsType[*action.Failure](err)
	if failed && (isFinal(err) || (isServiceError(err) && failure.Attempts >= k.Rule.Retries)) {
		// The change may be the cure, so the request is given up like that of any other step.
		k.state.abandon(nil)
		return nil
	}
	return err
}

// maintain checks a resource that is up to date as far as kindred knows, and repairs it. The step keeps its value unless the resource has gone.
func (k keeper) maintain(ctx context.Context) (action.Result, error) {
	res := k.resource
	var err error
	if k.step.check == nil {
		res.Missing, res.Differs, res.AskAt = "", false, time.Time{}
	} else if res.Update == nil {
		err = k.checkIfDue(ctx)
	}
	// After a check that failed, what an earlier one found is no reason to act.
	if err == nil && res.Missing == "" && k.step.update != nil {
		if why := k.whyRepeat(); why != "" {
			err = k.sendUpdate(ctx, why)
		}
	}
	if err == nil && res.Missing != "" {
		return k.remake(ctx)
	}
	result := action.Ready(expr.Data(valueOf(k.state.Done.Result), k.Step.ID))
	if wait, ok := errors.AsType[*action.Wait](err); err != nil && (!ok || wait.Retry || res.Update != nil) {
		k.RecordError(err)
	}
	result.Health = healthAfter(k.Run, err)
	switch {
	case result.Health.Failed:
	case !res.AskAt.IsZero():
		result.Health = k.doubtHealth()
	case res.Missing != "":
		result.Health = k.missingHealth()
	case res.Differs && res.repairDelay() > 0 && res.Update == nil:
		result.Health = k.backOff(res.repairDelay(), fmt.Sprintf("`matches` is still false after %d updates; see whether it can hold", res.Repairs))
	}
	if u := k.step.update; u != nil && u.every > 0 {
		k.WakeAt(k.state.Done.At.Add(u.every))
	}
	if k.step.check != nil {
		k.WakeAt(k.nextCheck())
	}
	return result, nil
}

// whyRepeat says why an update is due although nothing has changed, if one is.
func (k keeper) whyRepeat() string {
	age, every := k.Now.Sub(k.state.Done.At), k.step.update.every
	switch {
	case k.resource.Differs && (k.resource.Update != nil || hasPassed(k.resource.repairDelay(), age)):
		return "its check found that the resource does not match"
	case k.resource.Update != nil, every > 0 && age >= every:
		return "it is due again under `every`"
	}
	return ""
}

// hasPassed is true of no delay even if the clock has gone back.
func hasPassed(delay, age time.Duration) bool { return delay == 0 || age >= delay }

// remake sends the step's own request again, under a new key. It undoes nothing, as the old resource is said to have gone.
func (k keeper) remake(ctx context.Context) (action.Result, error) {
	res, last := k.resource, k.state.Done
	if k.Mistake != nil {
		return action.Result{}, action.HeldBack("nothing is sent", k.Mistake)
	}
	if !hasPassed(res.remakeDelay(), k.Now.Sub(last.At)) {
		if k.step.check != nil {
			k.WakeAt(k.nextCheck())
		}
		return k.failing(k.missingHealth()), nil
	}
	isUndoQueued := k.step.undo != nil && last.Undo == nil
	if !isUndoQueued && (res.Missing == keyUpdate || !k.lastCheck().wasFound) {
		res.Lost = append(res.Lost, lostResource{By: res.Missing, Asked: res.Asked, Key: last.Key, Undo: last.Undo})
	}
	res.Replaced, res.Update = last, nil
	k.state.Done = nil
	result, err := k.step.send(ctx, k.session, k.wanted)
	if err != nil {
		return k.afterFailedRemake(err)
	}
	if k.step.check != nil {
		k.WakeAt(k.nextCheck())
	}
	return result, k.noteUpToDate()
}

// afterFailedRemake goes back to the old resource if the step's own request got 404 too, as from a proxy that has lost its route.
// A retry would make a second resource as soon as the service is back, so the old one is asked for first.
func (k keeper) afterFailedRemake(err error) (action.Result, error) {
	res, p := k.resource, k.state.Pending
	failure, failed := errors.AsType[*action.Failure](err)
	if !failed || failure.Retrying || p == nil || !p.Refused || (p.RefusedWith != http.StatusNotFound && p.RefusedWith != http.StatusGone) {
		return action.Result{}, err
	}
	last := res.Replaced
	k.state.Done, k.state.Pending = last, nil
	res.Lost = slices.DeleteFunc(res.Lost, func(l lostResource) bool { return l.Key == last.Key })
	res.Replaced, res.Missing, res.Asked = nil, "", ""
	res.AskAt = k.Now.Add(askAgainDelay).UTC()
	return k.failing(k.doubtHealth()), nil
}

// failing returns the result of a step that fails, and keeps its value.
func (k keeper) failing(health object.Health) action.Result {
	return action.Result{Value: expr.Data(valueOf(k.state.Done.Result), k.Step.ID), Found: true, Health: health}
}

// doubtHealth returns the health of a step whose AskAt is set, and asks for a pass then.
func (k keeper) doubtHealth() object.Health {
	k.WakeAt(k.resource.AskAt)
	return object.Health{Failed: true, Message: "the service finds neither the resource nor the path of " + k.wanted.title() +
		", so the resource may exist after all; kindred asks again each minute"}
}

func (k keeper) missingHealth() object.Health {
	res := k.resource
	return k.backOff(res.remakeDelay(), fmt.Sprintf("`%s` does not find the resource, which was made again %d times; see whether its path is right", res.Missing, res.remakes()))
}

// backOff returns the health of a step whose repairs do not help, and asks for a pass when the next is due.
func (k keeper) backOff(delay time.Duration, problem string) object.Health {
	at := k.state.Done.At.Add(delay)
	k.WakeAt(at)
	return object.Health{Failed: true, Message: fmt.Sprintf("%s. The next try is at %s", problem, at.Format(time.RFC3339))}
}
