package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// quietPeriod is how long a call may take before the status says that it is awaited.
const quietPeriod = time.Second

// stepPass is the action.Pass of one step, one loop item or one state that is being cleaned up.
type stepPass struct {
	runner *stepRunner
	client *recordingClient
	// step is nil during a cleanup.
	step *Step
	slot slot
	// undoing is set once an undo has been found unfinished.
	undoing bool
}

func (s *stepPass) pos() source.Pos {
	if s.step == nil {
		return source.Pos{}
	}
	return s.step.Step.Node.Pos
}

func (s *stepPass) name() string {
	if s.step != nil {
		return s.step.Name()
	}
	return s.slot.name()
}

func (s *stepPass) ReserveName(id object.ID) error { return s.runner.reserveName(s.step, id) }

func (s *stepPass) AddFinalizer(ctx context.Context) error { return s.runner.finalizer.add(ctx) }

func (s *stepPass) History(id object.ID) *action.History { return s.runner.carry.history(id) }

func (s *stepPass) State() (json.RawMessage, error) {
	if err := s.runner.record.load(); err != nil {
		return nil, err
	}
	if s.step != nil {
		// The step is running again.
		s.runner.record.setInherited(s.slot, false)
	}
	return s.runner.record.states[s.slot].Data, nil
}

func (s *stepPass) SaveState(data json.RawMessage, needsCleanup bool) {
	if s.runner.record.load() != nil {
		return
	}
	s.runner.record.set(s.slot, data, needsCleanup)
	if s.step != nil {
		s.runner.record.setOrder(s.slot, s.step.Step.Order)
	}
}

func (s *stepPass) HasSibling(tag string, tagsOf func(json.RawMessage) []string) bool {
	return s.runner.record.hasSibling(s.slot, tag, tagsOf)
}

func (s *stepPass) Call(ctx context.Context, call action.Call) (action.Reply, error) {
	record, report := s.runner.record, s.runner.report
	call.Slot = s.slot.name()
	if call.Undo {
		if err := s.client.log.allow(UndoKind, call.Key); err != nil {
			s.undoing = true
			return action.Reply{}, err
		}
	}
	progress := s.runner.client.Poll(ctx, call)
	if progress.Reply != nil {
		return *progress.Reply, nil
	}
	s.undoing = s.undoing || call.Undo
	if progress.Due {
		call.Step, call.Item = s.slot.step, s.slot.item
		call.Attempt = progress.Attempts + 1
		call.Superseded = s.step != nil
		record.dueCalls = append(record.dueCalls, call)
	}
	report.wakeAt(progress.RetryAt)
	if progress.Err != nil {
		failure := action.Failure{Reason: action.ReasonCall}
		if given, ok := errors.AsType[*action.Failure](progress.Err); ok {
			failure = *given
		} else if _, ok := errors.AsType[*expr.Error](progress.Err); ok {
			failure.Reason, failure.Terminal = action.ReasonTemplate, true
		}
		failure.Attempts = progress.Attempts
		isUnderWay := !progress.Since.IsZero() && progress.RetryAt.IsZero()
		failure.Retrying = progress.Due || isUnderWay
		if s.step == nil && failure.Reason == action.ReasonCredentials {
			report.undoLacksCredentials = true
		}
		failure.Err = fmt.Errorf("%s: %w", call.Title, progress.Err)
		return action.Reply{}, &failure
	}
	if !progress.Due && progress.Since.IsZero() {
		return action.Reply{}, action.Waitf("%s is not sent here, so its response is unknown", call.Title)
	}
	since := progress.Since
	if since.IsZero() {
		since = report.now
	}
	// A pure call is made again after every restart, which must not show in the status.
	wait := &action.Wait{Message: "waiting for " + call.Title, Working: true, Brief: call.Pure || report.now.Sub(since) < quietPeriod}
	if wait.Brief && !call.Pure {
		report.wakeAt(since.Add(quietPeriod))
	}
	return action.Reply{}, wait
}

func (s *stepPass) WakeAt(at time.Time) { s.runner.report.wakeAt(at) }

func (s *stepPass) Warn(reason, message string) {
	s.runner.report.notice(Warning, reason, s.pos(), s.name()+": "+message)
}

func (s *stepPass) RecordError(err error) {
	v := s.runner.report.classify(s.name()+" ", s.name(), s.pos(), err, s.step != nil && s.step.Step.Secret)
	if s.undoing {
		s.runner.report.removals.note(v.state, "undo of "+s.name()+": "+v.message)
	}
}

func (s *stepPass) Explain(verb action.Verb, why string) { s.client.verb, s.client.why = verb, why }

func (s *stepPass) Repaired(id object.ID) {
	report := s.runner.report
	report.batch.inOrder(func() { report.Repairs = append(report.Repairs, id) })
}
