package engine

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// maxMessage keeps a message within what an Event takes.
const maxMessage = 1000

// verdict is what an error means for the work that met it.
type verdict struct {
	state   State
	message string
	// wait is set if the error is no failure.
	wait *action.Wait
	// alive is set when the error may pass by itself.
	alive bool
}

// stumble records that a step could not run, or could not be judged.
func (p *pass) stumble(s *Step, err error) {
	v := p.assess(s.Name(), s.Name(), s.Step.Node.Pos, err, s.Step.Secret)
	s.State, s.Message, s.alive = v.state, v.message, v.alive
	if v.wait != nil {
		p.brief, s.hopeless = p.brief || v.wait.Brief, v.wait.Hopeless
	}
}

// trouble records an error outside the steps. It shows in the report, not in `outcome`.
func (p *pass) trouble(what string, pos source.Pos, err error, secret bool) {
	v := p.assess(what+" ", what, pos, err, secret)
	if v.wait != nil {
		p.brief = p.brief || v.wait.Brief
	}
	if r := p.report; r.State == "" || r.State == Ready || (r.State != Failed && v.state == Failed) {
		r.State, r.Message = v.state, what+": "+v.message
	}
}

// assess reports an error, and arranges for another try. Failures in a row are counted under streak.
func (p *pass) assess(streak, what string, pos source.Pos, err error, secret bool) verdict {
	if wait := p.asWait(err); wait != nil {
		if wait.Retry {
			p.retry("wait for " + streak)
		}
		p.report.Working = p.report.Working || wait.Working || wait.Brief
		return verdict{state: Waiting, message: p.report.Redactor.Scrub(wait.Message), wait: wait, alive: wait.Working || wait.Brief}
	}
	failure := asFailure(err)
	attempts := failure.Attempts
	if attempts == 0 {
		attempts = p.retry(streak)
	}
	v := verdict{state: Failed, message: p.describe(err, secret), alive: !failure.Terminal}
	if !failure.Terminal && attempts < p.Rule.Retries {
		v.state, p.report.Working = Waiting, true
	}
	p.notice(Failure, failure.Reason, pos, what+": "+v.message)
	return v
}

// retry counts one more setback in a streak, and returns the count. The youngest
// streak sets the pace, so that one lasting failure does not slow down the recovery from another.
func (p *pass) retry(streak string) int {
	count, r := p.Carry.streaks[streak]+1, p.report
	put(&p.streaks, streak, count)
	if delay := action.BackOff(count); !r.Retry || delay < r.RetryAfter {
		r.Retry, r.RetryAfter = true, delay
	}
	return count
}

// asWait returns the wait that err stands for, or nil if it is a failure.
func (p *pass) asWait(err error) *action.Wait {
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
		if s := p.steps[missing.Origin]; s != nil && s.State != Skipped {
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

// describe words a failure. Where a Secret's values are about, nothing that might quote one is kept.
func (p *pass) describe(err error, secret bool) string {
	const withheld = " (the details are withheld, as they may quote a Secret)"
	text := err.Error()
	missing, isMissing := errors.AsType[*expr.MissingError](err)
	evaluation, isEvaluation := errors.AsType[*expr.Error](err)
	quoting, isQuoting := errors.AsType[action.Quoting](err)
	switch {
	case isMissing && p.steps[missing.Origin] != nil:
		text += fmt.Sprintf(", as step %s is skipped; give this step a `when`, or read it with .?", missing.Origin)
	case isMissing && missing.Origin != rule.VarParams:
		text += "; if it is optional, read it with .?"
	case isMissing:
		text += "; list it under params, or read it with .?"
	case secret && isEvaluation:
		text = fmt.Sprintf("%s: the expression failed%s", evaluation.Pos, withheld)
	case secret && isQuoting && quoting.Error() != quoting.Discreet():
		text = strings.Replace(text, quoting.Error(), quoting.Discreet()+withheld, 1)
	}
	return shorten(p.report.Redactor.Scrub(text), maxMessage)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The server names the fault last, after quoting the value.
	return strings.ToValidUTF8(text[:limit/2]+" ... "+text[len(text)-limit/2+5:], "")
}

func (p *pass) notice(severity Severity, reason string, pos source.Pos, message string) {
	p.report.Notices = append(p.report.Notices, Notice{Severity: severity, Reason: reason, Pos: pos, Message: message})
}

func (s *service) pos() source.Pos {
	if s.step == nil {
		return source.Pos{}
	}
	return s.step.Step.Node.Pos
}
