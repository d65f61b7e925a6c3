package manager

import (
	"context"
	"errors"
	"slices"
	"time"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/state"
)

// storeObjectOutcome stores with a rule's revisions what came of loading its object, for `kindred status` and the next start.
func (w *statusWriter) storeObjectOutcome(ctx context.Context, s objectState, last *written) error {
	if s.rule == nil {
		last.outcome = ""
		return nil
	}
	loadError := errorText(s.err)
	outcome := s.rule.Digest + loadError
	// Until the rule has settled, its Secret may not exist.
	if w.Suspend || !last.isSettled || last.outcome == outcome {
		return nil
	}
	err := w.env.State.UpdateRollout(ctx, s.rule.Name, func(stored *state.Rollout) bool {
		return w.noteOutcome(stored, s.rule, loadError, true)
	})
	if err == nil {
		last.outcome = outcome
	}
	return err
}

// markUnloaded notes with the revisions of each deleted object that it has gone. They stay, for when it is applied again.
func (w *statusWriter) markUnloaded(ctx context.Context, states []objectState, runners map[string]controller.Runner) {
	if w.Suspend || time.Now().Before(w.leftAfter) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var errs []error
	// A process that sees only some namespaces cannot tell that an object is gone.
	if !w.hasListed && len(w.Scope.Namespaces) == 0 {
		names, err := w.env.State.RuleNames(ctx)
		for _, name := range names {
			w.left[name] = true
		}
		w.hasListed = err == nil
		errs = append(errs, err)
	}
	for name := range w.left {
		mayRun := func(s objectState) bool { return (s.isPending || s.rule != nil) && s.name() == name }
		if runners[name] != nil || slices.ContainsFunc(states, mayRun) {
			continue
		}
		err := w.env.State.UpdateRollout(ctx, name, func(stored *state.Rollout) bool {
			return stored.LastLoaded().IsObject && noteUnloaded(stored)
		})
		if err == nil {
			delete(w.left, name)
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		w.leftAfter = time.Now().Add(maxRetryInterval)
		w.Log.Warn("cannot record which rule objects have been deleted; will retry", "error", err)
	}
}
