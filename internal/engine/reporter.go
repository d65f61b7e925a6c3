package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// maxMessage keeps a message within what an Event takes.
const maxMessage = 1000

// reporter fills in the Report. It classifies errors as waits or failures, and schedules retries.
type reporter struct {
	*Report
	// batch keeps the report in the order of a loop's items, while their requests overlap.
	batch   batch
	retries int
	now     time.Time
	// byID holds the steps whose outcome is known so far.
	byID map[string]*Step
	// briefWait is set when a wait will end in moments, so that a status write would only flicker.
	briefWait bool
	// isOverBudget is set once that has been reported.
	isOverBudget bool
	// undoLacksCredentials is set when a cleanup cannot go on until its credentials are good again.
	undoLacksCredentials bool
	removals             removalOutcome
	// failures counts failures in a row, by key. A key that does not fail again in this pass starts over.
	failures, earlierFailures map[string]int
}

func newReporter(r *rule.Rule, earlierFailures map[string]int, now time.Time) *reporter {
	return &reporter{
		Report: &Report{Redactor: &object.Redactor{}}, retries: r.Retries, now: now,
		byID: make(map[string]*Step, len(r.Steps)), earlierFailures: earlierFailures,
	}
}

// finish returns the report, with every Secret's values taken out of its messages.
func (r *reporter) finish() *Report {
	r.Message = r.Redactor.Scrub(r.Message)
	r.OverLimit = r.Redactor.Scrub(r.OverLimit)
	for i := range r.Notices {
		r.Notices[i].Message = r.Redactor.Scrub(r.Notices[i].Message)
	}
	return r.Report
}

func (r *reporter) wakeAt(at time.Time) {
	if at.After(r.now) && (r.WakeAt.IsZero() || at.Before(r.WakeAt)) {
		r.WakeAt = at
	}
}

// errorClass is what an error means for the work that met it.
type errorClass struct {
	state   State
	message string
	// wait is set if the error is no failure.
	wait *action.Wait
	// alive is set when the error may pass by itself.
	alive bool
}

// recordStepError records that a step could not run, or that its readiness could not be evaluated.
func (r *reporter) recordStepError(s *Step, err error) {
	v := r.classify(s.Name(), s.Name(), s.Step.Node.Pos, err, s.mayQuoteSecret(err))
	s.State, s.Message, s.alive = v.state, v.message, v.alive
	if v.wait != nil {
		r.briefWait = r.briefWait || v.wait.Brief
		s.hopeless = v.wait.Hopeless
	}
}

// recordError records an error outside the steps. It shows in the report, not in `outcome`.
func (r *reporter) recordError(what string, pos source.Pos, err error, secret bool) errorClass {
	v := r.classify(what+" ", what, pos, err, secret)
	if v.wait != nil {
		r.briefWait = r.briefWait || v.wait.Brief
	}
	if r.State == "" || r.State == Ready || (r.State != Failed && v.state == Failed) {
		r.State, r.Message = v.state, what+": "+v.message
	}
	return v
}

// recordRemovalError records that a child could not be removed.
func (r *reporter) recordRemovalError(err error) {
	v := r.recordError("removal", source.Pos{}, err, false)
	r.removals.note(v.state, "removal: "+v.message)
}

// classify reports an error, and arranges for another try. Failures in a row are counted under key.
func (r *reporter) classify(key, what string, pos source.Pos, err error, secret bool) errorClass {
	if wait := r.asWait(err); wait != nil {
		if wait.Retry {
			r.retry("wait for " + key)
		}
		r.Working = r.Working || wait.Working || wait.Brief
		return errorClass{state: Waiting, message: r.Redactor.Scrub(wait.Message), wait: wait, alive: wait.Working || wait.Brief}
	}
	failure := asFailure(err)
	attempts := failure.Attempts
	if attempts == 0 {
		attempts = r.retry(key)
	}
	v := errorClass{state: Failed, message: r.describe(err, secret), alive: !failure.Terminal}
	if !failure.Terminal && attempts < r.retries {
		v.state = Waiting
		r.Working = true
	}
	if r.OverLimit == "" && expr.IsOverLimit(err) {
		r.OverLimit = what + ": " + v.message
	}
	// All that comes after the end of the budget fails with the same error.
	if !expr.IsOverBudget(err) || !r.isOverBudget {
		r.notice(Failure, failure.Reason, pos, what+": "+v.message)
	}
	r.isOverBudget = r.isOverBudget || expr.IsOverBudget(err)
	return v
}

// retry schedules another pass, and returns the number of failures in a row under key. The
// shortest back-off wins, so that one lasting failure does not slow the recovery from another.
func (r *reporter) retry(key string) int {
	count := r.earlierFailures[key] + 1
	put(&r.failures, key, count)
	if delay := action.BackOff(count); !r.Retry || delay < r.RetryAfter {
		r.Retry, r.RetryAfter = true, delay
	}
	return count
}

// asWait returns the wait that err stands for, or nil if it is a failure.
func (r *reporter) asWait(err error) *action.Wait {
	if _, ok := errors.AsType[*action.Failure](err); ok {
		return nil
	}
	if wait, ok := errors.AsType[*action.Wait](err); ok {
		return wait
	}
	if unknown, ok := errors.AsType[unknownError](err); ok {
		return &action.Wait{Message: unknown.Error()}
	}
	if missing, ok := errors.AsType[*expr.MissingError](err); ok {
		if s := r.byID[missing.Origin]; s != nil && s.State != Skipped {
			return action.Waitf("waiting for %s", missing.Field)
		}
	}
	return nil
}

func asFailure(err error) *action.Failure {
	if failure, ok := errors.AsType[*action.Failure](err); ok {
		return failure
	}
	_, isEvaluation := errors.AsType[*expr.Error](err)
	_, isProblem := errors.AsType[source.Problem](err)
	switch {
	case isEvaluation || isProblem:
		return &action.Failure{Reason: action.ReasonTemplate, Terminal: true}
	case apierrors.IsForbidden(err):
		return &action.Failure{Reason: action.ReasonForbidden}
	}
	return &action.Failure{Reason: action.ReasonAPI, Terminal: apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)}
}

// describe returns the message of a failure. If secret is set, it leaves out whatever might quote a Secret.
func (r *reporter) describe(err error, secret bool) string {
	const withheld = " (the details are withheld, as they may quote a Secret)"
	text := err.Error()
	missing, isMissing := errors.AsType[*expr.MissingError](err)
	evaluation, isEvaluation := errors.AsType[*expr.Error](err)
	quoting, isQuoting := errors.AsType[action.Quoting](err)
	switch {
	case isMissing && r.byID[missing.Origin] != nil:
		text += fmt.Sprintf(", as step %s is skipped; give this step a `when`, or read it with .?", missing.Origin)
	case isMissing && missing.Origin != rule.VarParams:
		text += "; if it is optional, read it with .?"
	case isMissing:
		text += "; list it under params, or read it with .?"
	case secret && isEvaluation && !errors.Is(err, expr.ErrPasswordTooLong) && !expr.IsOverBudget(err):
		text = fmt.Sprintf("%s: the expression failed%s", evaluation.Where(), withheld)
	case secret && isQuoting && quoting.Error() != quoting.Discreet():
		text = strings.Replace(text, quoting.Error(), quoting.Discreet()+withheld, 1)
	}
	return shorten(r.Redactor.Scrub(text), maxMessage)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The server names the fault last, after quoting the value.
	return strings.ToValidUTF8(text[:limit/2]+" ... "+text[len(text)-limit/2+5:], "")
}

func (r *reporter) notice(severity Severity, reason string, pos source.Pos, message string) {
	r.batch.inOrder(func() {
		r.Notices = append(r.Notices, Notice{Severity: severity, Reason: reason, Pos: pos, Message: message})
	})
}

// blockedError is an error that has been classified and reported already.
type blockedError struct{ errorClass }

func (e blockedError) Error() string { return e.message }

// blocked reports an error that holds up a cleanup, unless it has been reported before.
func (r *reporter) blocked(what string, err error) blockedError {
	if reported, ok := errors.AsType[blockedError](err); ok {
		return reported
	}
	v := r.classify(what+" ", what, source.Pos{}, err, false)
	v.message = what + ": " + v.message
	r.removals.note(v.state, v.message)
	if v.state == Failed && r.State != Failed {
		r.State, r.Message = Failed, v.message
	}
	return blockedError{v}
}
