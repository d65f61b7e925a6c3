package manager

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/state"
)

// conditionOf says how a rule object stands. The runner is nil if nothing runs for it.
func (m *manager) conditionOf(s objectState, runner controller.Runner, isSettled bool) (ruleobject.Reason, string) {
	switch {
	case runner == nil:
		return ruleobject.LoadFailed, "the rule does not run: " + errorText(s.err)
	case s.err != nil:
		return ruleobject.LoadFailed, fmt.Sprintf("revision %s keeps running, because the new version does not load: %s", s.rule.Revision, errorText(s.err))
	case s.rule.Suspend:
		return ruleobject.Suspended, "spec.suspend is set: the rule writes and sends nothing"
	case m.Suspend:
		return ruleobject.Suspended, "kindred runs with --suspend: the rule writes and sends nothing"
	}
	err := runner.Err()
	if errors.Is(err, cache.ErrSyncing) || (err == nil && !isSettled) {
		return ruleobject.Starting, "the rule's caches are being filled"
	}
	if err != nil {
		return reasonOf(err), "the rule is held up: " + err.Error()
	}
	if err := m.findings.errorsOf(s.rule); err != nil {
		return ruleobject.Invalid, errorText(err)
	}
	if err := runner.Stalled(); err != nil {
		if r := runner.Rollout(); r != nil && r.Held() != nil {
			return ruleobject.Held, err.Error()
		}
		return ruleobject.Halted, err.Error()
	}
	if problems := runner.Loaded().Problems(); len(problems) > 0 {
		return reasonOf(problems...), "the rule runs in part: " + errors.Join(problems...).Error()
	}
	if err := m.webhooks.problem(s.rule); err != nil {
		return reasonOf(err), "the rule runs, and its webhooks do not: " + err.Error()
	}
	if err := m.pool.Throttled(s.rule.Name); err != nil {
		return ruleobject.Costly, err.Error()
	}
	if failure := m.pool.OverLimit(s.rule.Name); failure != "" {
		return ruleobject.Costly, "the rule is too costly for " + failure
	}
	if failure := m.pool.Failure(s.rule.Name); failure != "" {
		return ruleobject.Running, "the rule runs, and has failed for " + failure
	}
	if warning := m.schemas.warning(s.rule.Name); warning != "" {
		return ruleobject.Running, "the rule runs, but " + warning
	}
	return ruleobject.Running, "the rule runs as it is written"
}

func reasonOf(problems ...error) ruleobject.Reason {
	switch {
	case slices.ContainsFunc(problems, apierrors.IsForbidden):
		return ruleobject.Forbidden
	case slices.ContainsFunc(problems, func(err error) bool { return errors.As(err, new(*cluster.UnservedError)) }):
		return ruleobject.KindNotServed
	case slices.ContainsFunc(problems, func(err error) bool { return errors.Is(err, cache.ErrLimit) }):
		return ruleobject.Costly
	}
	return ruleobject.Blocked
}

func parentsOf(counts map[engine.State]int) *ruleobject.Parents {
	return &ruleobject.Parents{
		Ready:   int64(counts[engine.Ready]),
		Waiting: int64(counts[engine.Waiting] + counts[engine.Paused] + counts[engine.Deleting]),
		Failed:  int64(counts[engine.Failed]),
	}
}

func rolloutOf(r *state.Rollout) *ruleobject.Rollout {
	if r == nil || !r.IsActive() {
		return nil
	}
	onOld, onNew := r.Sides()
	rollout := &ruleobject.Rollout{State: "Progressing", From: r.Current, Old: int64(onOld), New: int64(onNew)}
	if r.Held() != nil {
		rollout.State = string(ruleobject.Held)
	} else if r.Halted() != "" {
		rollout.State = string(ruleobject.Halted)
	}
	return rollout
}
