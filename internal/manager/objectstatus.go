package manager

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
)

const (
	// statusInterval is how often the rules are looked at. That takes no request.
	statusInterval = 250 * time.Millisecond
	// countInterval is the least time between two writes of one status that differ only in counts and wording.
	countInterval = 3 * time.Second
	// startGracePeriod is how long a changed rule may take to start before its status says Starting, which spares most a write.
	startGracePeriod = 2 * time.Second
	// writeTimeout keeps one object's write from holding up the others for long.
	writeTimeout = 10 * time.Second
)

// statusWriter is what a leader writes about the rule objects: their status, their finalizer and the outcome of loading them.
type statusWriter struct {
	*objects
	written map[object.Key]*written
	checked map[string]*checkedLibrary
	// left holds the stored names of the rules whose objects may have gone.
	left map[string]bool
	// hasListed is set once left holds those that went while no leader was looking.
	hasListed bool
	leftAfter time.Time
}

// written is what the statusWriter remembers of one object.
type written struct {
	version version
	running *rule.Rule
	since   time.Time
	// isSettled is set once that rule has started, when it had so many parents.
	isSettled bool
	parents   int

	statusAt time.Time
	// outcome is what was last stored with the revisions.
	outcome string
	// waitsFor is why a deleted Rule stayed at checkedAt.
	waitsFor  string
	checkedAt time.Time
	retry     writeRetry
}

// writeStatuses keeps the objects' status up to date until stop is called. With Once, stop writes the last word.
func (o *objects) writeStatuses(leading context.Context) (stop func()) {
	if o == nil {
		return func() {}
	}
	w := &statusWriter{objects: o, written: map[object.Key]*written{}, left: map[string]bool{}}
	ctx, cancel := context.WithCancel(leading)
	var writing sync.WaitGroup
	if !o.Once {
		writing.Go(func() {
			for ctx.Err() == nil {
				w.round(ctx)
				sleep(ctx, statusInterval)
			}
		})
	}
	return func() {
		if o.Once && o.pool.IsIdle() {
			w.round(ctx)
		}
		cancel()
		writing.Wait()
	}
}

func (w *statusWriter) round(ctx context.Context) {
	states := w.all()
	runners := map[string]controller.Runner{}
	for _, runner := range w.pool.Runners() {
		runners[runner.Loaded().Rule.Name] = runner
	}
	remembered := make(map[object.Key]*written, len(states))
	for _, s := range states {
		last := w.written[s.key]
		if last == nil {
			last = &written{}
		}
		remembered[s.key] = last
		runner := runners[s.name()]
		if s.rule == nil {
			runner = nil
		} else if runner == nil || !runner.Loaded().Rule.IsSame(s.rule) {
			// The rules are being changed.
			continue
		}
		if s.rule != nil {
			w.left[s.name()] = true
		}
		if s.isPending || last.retry.isWaiting() {
			continue
		}
		if err := w.write(ctx, s, runner, last); last.retry.note(ctx, err) {
			w.Log.Warn("cannot update a rule object; will retry", "object", s.key.String(), "error", err)
		}
	}
	w.written = remembered
	w.writeLibraries(ctx)
	w.markUnloaded(ctx, states, runners)
}

func (w *statusWriter) write(ctx context.Context, s objectState, runner controller.Runner, last *written) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	observed := s.watch.statuses.Get(s.key)
	if observed == nil || s.watch.statuses.Err() != nil {
		return nil
	}
	live := observed.Object()
	if generation, _ := live.Int("metadata", "generation"); s.version.uid != observed.UID || s.version.generation != generation {
		return nil
	}
	if last.version != s.version || last.running != s.rule {
		*last = written{version: s.version, running: s.rule, since: time.Now(), outcome: last.outcome}
	}
	if runner != nil && !last.isSettled && runner.IsSettled() && (runner.Loaded().Err() == nil || runner.Loaded().IsSuspended()) {
		last.isSettled = true
		last.parents = len(runner.Loaded().Parents())
	}
	live, finalizerErr := w.syncFinalizer(ctx, s, runner, last, live, observed.Deleting)
	if live == nil {
		return finalizerErr
	}
	// Whoever sees a status can then rely on what is stored.
	outcomeErr := w.storeObjectOutcome(ctx, s, last)
	return errors.Join(w.writeStatus(ctx, s, runner, last, live), finalizerErr, outcomeErr)
}

func (w *statusWriter) writeStatus(ctx context.Context, s objectState, runner controller.Runner, last *written, live object.Object) error {
	shard := w.Scope.Shard
	status := ruleobject.StatusOf(live)
	before := status.ReportOf(shard.String(), shard.Count)
	report := ruleobject.Report{Shard: shard.String()}
	report.ObservedGeneration = s.version.generation
	report.Reason, report.Message = w.conditionOf(s, runner, last.isSettled)
	if last.waitsFor != "" {
		message := last.waitsFor
		if runner != nil && report.Reason != ruleobject.Running {
			// It may be why the parents do not go.
			message += "; also, " + report.Message
		}
		report.Reason, report.Message = ruleobject.Deleting, message
	}
	isCounted := true
	if runner != nil {
		report.Revision = s.rule.Revision
		report.Parents, report.Rollout = before.Parents, before.Rollout
		if last.isSettled && !runner.Loaded().IsSuspended() {
			report.Rollout = rolloutOf(runner.Rollout())
			isCounted = w.firstPasses.areOver(s.rule.Name, last.parents, w.Once)
			if isCounted {
				report.Parents = parentsOf(w.pool.Parents(s.rule.Name))
			}
		}
	}
	isNewGeneration := before.ObservedGeneration != report.ObservedGeneration
	isEarly := report.Reason == ruleobject.Starting || (report.Reason == ruleobject.Running && !isCounted)
	switch {
	case isEarly && time.Since(last.since) < startGracePeriod:
		return nil
	case isEarly && !isNewGeneration && before.Reason != ruleobject.Starting:
		// A restart is no news.
		return nil
	case !isNewGeneration && before.Reason == report.Reason && before.Revision == report.Revision && runner != nil && time.Since(last.statusAt) < countInterval:
		return nil
	}
	next := status.With(report, shard.Count, time.Now()).JSON()
	if object.Equal(next, map[string]any(live.Map("status"))) {
		return nil
	}
	_, err := w.patch(ctx, s, live, object.Object{"status": object.MergePatch(live.Map("status"), next)})
	if err == nil {
		last.statusAt = time.Now()
	}
	return err
}

// patch changes the status or else the metadata of just the version that was seen, and shows the cache the result.
func (w *statusWriter) patch(ctx context.Context, s objectState, live, patch object.Object) (object.Object, error) {
	patch.Set(live.ResourceVersion(), "metadata", "resourceVersion")
	kind := s.watch.statuses.Selection().Kind
	response, _, err := w.env.Informers.Write(kind, s.key, s.watch.statuses, live.UID(), func() (object.Object, error) {
		return w.env.Cluster.Patch(ctx, kind, s.key, patch, cluster.Manager, patch["status"] != nil)
	})
	return response, err
}

// writeRetry spaces out the attempts at a write that keeps failing.
type writeRetry struct {
	after   time.Time
	lastErr string
}

func (r *writeRetry) isWaiting() bool { return time.Now().Before(r.after) }

// note takes the result of an attempt, and reports whether it is a failure that has not been logged yet.
// A conflict is none, as the watch is about to bring the newer object.
func (r *writeRetry) note(ctx context.Context, err error) (isNewFailure bool) {
	if err == nil || ctx.Err() != nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false
	}
	isNewFailure = r.lastErr != err.Error()
	r.after = time.Now().Add(countInterval)
	r.lastErr = err.Error()
	return isNewFailure
}
