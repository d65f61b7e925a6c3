package action

import (
	"errors"
	"fmt"
	"time"

	"yamtam.io/kindred/internal/source"
)

// Wait is the error of a step that cannot run yet. It is no failure.
type Wait struct {
	Message string
	// Brief is set when the wait ends by itself in moments. The pass then
	// leaves the status alone, which would only flicker.
	Brief bool
	// Working is set while kindred itself is busy with what is awaited.
	Working bool
	// Retry is set when no watch will show that the wait is over.
	Retry bool
	// Hopeless is set when the wait cannot end, because a namespace is being deleted.
	Hopeless bool
}

func (w *Wait) Error() string { return w.Message }

// Waitf returns a Wait that some watch will end.
func Waitf(format string, args ...any) *Wait { return &Wait{Message: fmt.Sprintf(format, args...)} }

// The reasons of failures, for Events and metrics.
const (
	ReasonTemplate  = "TemplateError"
	ReasonInvalid   = "InvalidChild"
	ReasonTaken     = "NameTaken"
	ReasonForbidden = "Forbidden"
	ReasonAPI       = "APIError"
	ReasonCall      = "CallFailed"
	ReasonUnhealthy = "StepFailed"
	// ReasonCredentials is that of a call which had no effect for want of good credentials. Its undo is never given up.
	ReasonCredentials = "CredentialsFailed"
)

// Failure is an error that says how it is to be treated.
type Failure struct {
	Reason string
	// Terminal is set when retrying cannot cure it.
	Terminal bool
	// After is the least time before another attempt, if the other side named one.
	After time.Duration
	// Attempts is set by the engine for a call, which counts its own.
	Attempts int
	// Retrying is set by the engine for a call whose next attempt is under way, or about to start.
	Retrying bool
	Err      error
}

func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Err }

// Failf returns a terminal Failure.
func Failf(reason, format string, args ...any) *Failure {
	return &Failure{Reason: reason, Terminal: true, Err: fmt.Errorf(format, args...)}
}

// Mistakef returns the terminal Failure of a template whose result cannot be used.
func Mistakef(pos source.Pos, format string, args ...any) *Failure {
	return Failf(ReasonTemplate, "%s: %w", pos, fmt.Errorf(format, args...))
}

// IsTerminal reports whether err is a Failure that retrying cannot cure.
func IsTerminal(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Terminal
}

// Quoting is an error that may quote what it was given. For a step that
// handles a Secret's values, its text gives way to Discreet.
type Quoting interface {
	error
	Discreet() string
}

// Quote returns a Quoting error: what happened, and a detail that may be secret.
func Quote(what, detail string) error { return quoted{what, detail} }

type quoted struct{ what, detail string }

func (q quoted) Discreet() string { return q.what }

func (q quoted) Error() string {
	if q.detail == "" {
		return q.what
	}
	return q.what + ": " + q.detail
}

// MaxBackOff is the longest time between two attempts.
const MaxBackOff = 30 * time.Second

// BackOff returns the delay after that many failures in a row.
func BackOff(failures int) time.Duration {
	return min(100*time.Millisecond<<min(max(failures, 1)-1, 16), MaxBackOff)
}

// HeldBack returns the failure that says what an error of `validate` prevents.
func HeldBack(what string, mistake error) error {
	return Failf(ReasonTemplate, "%s while the rule has an error: %w", what, mistake)
}
