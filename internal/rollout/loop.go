package rollout

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

const (
	// pause lets one write of the Secret cover many parents. pausePerMove adds to it as the Secret grows.
	pause        = 50 * time.Millisecond
	pausePerMove = 100 * time.Microsecond
	// pollInterval is how often an open rollout looks at the clock, and at what other shards have written.
	pollInterval  = time.Second
	retryInterval = 2 * time.Second
	// keepInterval is for storing a rule that runs whether or not it is stored.
	keepInterval = time.Minute
)

// loop takes one loaded rule as far as it may go. It runs on one goroutine, until the rule is loaded anew.
type loop struct {
	*Coordinator
	rule   *rule.Rule
	isOpen bool
	// tracked is the revision being rolled out, and isPlanned is set once all parents have been planned for it.
	tracked   string
	isPlanned bool
	watched   int
	// What the log last said.
	saidErr, saidHeld, saidHalted, saidShards string
}

func (l *loop) run(ctx context.Context) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wakeUp:
		case <-again:
		}
		l.mu.Lock()
		wakes, isNeeded := l.wakes, l.needsLoop
		l.mu.Unlock()
		if !isNeeded {
			continue
		}
		isBusy, err := l.sync(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, cache.ErrSyncing) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errSecretGone) {
			l.isOpen = l.isOpen && !errors.Is(err, errSecretGone)
			isBusy, err = true, nil
		}
		again = l.afterSync(ctx, wakes, isBusy, err)
	}
}

// afterSync notes how a sync has ended, and returns when to sync again if nothing asks for it.
func (l *loop) afterSync(ctx context.Context, wakes int, isBusy bool, err error) (again <-chan time.Time) {
	if apierrors.IsForbidden(err) && !l.isOpen {
		err = fmt.Errorf("%w; apply the RBAC that `kindred manifests` prints for this rule and these flags", err)
	}
	l.mu.Lock()
	r := l.rollout
	runsAnyway := l.only == l.loaded && !l.guards(l.rule)
	l.err = err
	if runsAnyway {
		l.err = nil
	}
	if isBusy {
		l.wake()
	} else {
		l.settledAt = wakes
	}
	l.mu.Unlock()
	if l.isNews(&l.saidErr, textOf(err)) {
		l.log.Warn("the rule's revisions cannot be stored or rolled out", "error", err)
	}
	delay := pause
	switch {
	case err != nil && runsAnyway:
		again = time.After(keepInterval)
	case err != nil:
		again = time.After(retryInterval)
	case r != nil && (r.IsActive() || r.Target != l.rule.Revision):
		again, delay = time.After(pollInterval), pause+time.Duration(len(r.Moved))*pausePerMove
	}
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return again
}

// sync takes one step, and reports whether the next is due at once.
func (l *loop) sync(ctx context.Context) (isBusy bool, err error) {
	defer l.recoverAs(&err)
	if !l.isOpen {
		err = l.open(ctx)
		l.isOpen = err == nil
	} else if r := l.Rollout(); r != nil && l.Env.Shard.Count > 1 {
		err = l.readOtherShards(ctx)
	}
	r := l.Rollout()
	if r == nil && err == nil {
		l.stopControllers(func(revision string) bool { return revision != l.rule.Revision })
	}
	if r == nil || err != nil {
		return false, err
	}
	if err := l.follow(r); err != nil {
		return false, err
	}
	mayStep := false
	if r.IsActive() {
		mayStep, err = l.planStale(ctx, r, !l.isPlanned)
		l.isPlanned = l.isPlanned || mayStep
		if !mayStep && err == nil {
			err = cache.ErrSyncing
		}
	}
	if mayStep {
		l.enqueueMoved(r)
	}
	target := l.controller(r.Target)
	if mayStep && r.Current == r.Target && l.watched == 0 {
		l.watched = len(target.Parents())
	}
	changed, commitErr := l.commit(ctx, func(next *state.Rollout) {
		announce(next, l.Env.Shard, l.rule.Revision)
		if mayStep {
			l.mu.Lock()
			defer l.mu.Unlock()
			step{progress: l.progress, scope: l.Env.Scope, policy: target.Rule.Rollout, watched: l.watched, now: time.Now().UTC()}.advance(next)
		}
	})
	if commitErr != nil {
		return false, commitErr
	}
	next := l.Rollout()
	l.logStalls(next)
	return changed || next.Target != r.Target || next.IsActive() != r.IsActive(), err
}

// recoverAs turns a panic into an error, so that one rule's rollout cannot end the process. It must be deferred.
func (c *Coordinator) recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error, please report it: %v", cause)
		c.log.Error("internal error, please report it", "error", cause, "stack", string(debug.Stack()))
	}
}

func (l *loop) readOtherShards(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.reread(ctx)
}

// follow runs a controller for each revision in use, and for no other but the loaded one.
func (l *loop) follow(r *state.Rollout) error {
	used := r.RevisionsInUse()
	for revision := range used {
		if l.controller(revision) != nil {
			continue
		}
		stored, err := l.load(r, revision)
		if err != nil {
			return err
		}
		running := l.newController(stored)
		l.mu.Lock()
		l.controllers[revision] = running
		l.mu.Unlock()
		running.Start(l.tookOver)
	}
	hadSiblings := len(l.Controllers()) > 1
	l.stopControllers(func(revision string) bool { return !used[revision] && revision != l.rule.Revision })
	switch {
	case r.IsActive() && l.tracked != r.Target:
		l.log.Info("rolling out", "revision", r.Target, "from", r.Current)
		l.tracked, l.isPlanned, l.watched = r.Target, false, 0
		l.track(r)
	case !r.IsActive() && (l.tracked != "" || (hadSiblings && len(l.Controllers()) == 1)):
		l.log.Info("rolled out", "revision", r.Target)
		l.tracked = ""
		l.mu.Lock()
		l.progress = nil
		l.mu.Unlock()
		l.controller(r.Target).Refresh()
		// A rule that has no limit any more needs no stored revision.
		l.isOpen = l.guards(l.rule) || r.Target != l.rule.Revision
		if !l.isOpen {
			return cache.ErrSyncing
		}
	}
	return nil
}

// logStalls logs what keeps the rollout from going on, when that changes.
func (l *loop) logStalls(r *state.Rollout) {
	if removals := state.DescribeRemovals(r.Held()); l.isNews(&l.saidHeld, removals) {
		l.log.Warn("the change is held", "revision", r.Target, "removals", removals, "approve", "set rollout.approve to "+r.Target)
	}
	if l.isNews(&l.saidHalted, r.Halted()) {
		l.log.Warn("the rollout has halted", "revision", r.Target, "why", r.Halted())
	}
	awaited := ""
	if r.Target != l.rule.Revision {
		awaited = l.rule.Revision
	}
	if l.isNews(&l.saidShards, awaited) {
		l.log.Info("the change waits until every shard has loaded it", "revision", awaited)
	}
}

func (*loop) isNews(said *string, text string) bool {
	isNew := text != *said
	*said = text
	return isNew && text != ""
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func stalled(r *state.Rollout) error {
	switch {
	case r == nil:
	case r.Held() != nil:
		return fmt.Errorf("the change is held, as it would remove %s; to let it pass, set rollout.approve to %s", state.DescribeRemovals(r.Held()), r.Target)
	case r.Halted() != "":
		return fmt.Errorf("the rollout of revision %s has halted: %s", r.Target, r.Halted())
	}
	return nil
}
