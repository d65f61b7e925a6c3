package manager

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

const (
	// outcomeInterval is how soon an outcome is stored again after a failure, and how long one attempt may take.
	outcomeInterval = 10 * time.Second
	// maxLoadError keeps a file with very many mistakes from crowding out the revisions.
	maxLoadError = 4096
)

// loadOutcome is what came of the last attempt to load the files. The leader stores it with each rule's revisions.
type loadOutcome struct {
	redactor *object.Redactor
	changed  chan struct{}

	mu sync.Mutex
	// rules run, and dropped names those that ran earlier in this process and stored their revisions.
	rules     []*rule.Rule
	dropped   []string
	loadError string
}

func (o *loadOutcome) setRules(rules []*rule.Rule, isStored func(*rule.Rule) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, old := range o.rules {
		if isStored(old) {
			o.dropped = append(o.dropped, old.Name)
		}
	}
	o.dropped = slices.DeleteFunc(o.dropped, func(name string) bool { return answersTo(rules, name) })
	o.rules = rules
}

// setError ends an attempt. The error is nil if the files have loaded.
func (o *loadOutcome) setError(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.loadError = ""
	if err != nil {
		o.loadError = clip(o.redactor.Scrub(err.Error()))
	}
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// errorText returns an error as it is stored, or "" for nil.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return clip(err.Error())
}

func clip(text string) string {
	if len(text) > maxLoadError {
		text = text[:maxLoadError] + "..."
	}
	// JSON would change bytes that are not UTF-8, and the stored text would never be equal.
	return strings.ToValidUTF8(text, "?")
}

func (o *loadOutcome) get() (rules []*rule.Rule, dropped []string, loadError string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.rules, slices.Clone(o.dropped), o.loadError
}

// answersTo reports whether one of the rules has a name, or had it.
func answersTo(rules []*rule.Rule, name string) bool {
	return slices.ContainsFunc(rules, func(r *rule.Rule) bool { return r.HasName(name) })
}

// storeOutcomes stores each outcome until stop is called, which waits for the attempt under way.
func (m *manager) storeOutcomes(leading context.Context, o *loadOutcome) (stop func()) {
	stopped := make(chan struct{})
	var storing sync.WaitGroup
	storing.Go(func() {
		for isNews := true; ; {
			// A change from here on leads to another round.
			select {
			case <-o.changed:
				isNews = true
			default:
			}
			ctx, cancel := context.WithTimeout(leading, outcomeInterval)
			again, err := m.storeOutcome(ctx, o, isNews)
			cancel()
			if err != nil && leading.Err() == nil {
				m.Log.Warn("cannot store the result of loading the files; will retry", "error", err)
			}
			var later <-chan time.Time
			if again || err != nil {
				later = time.After(outcomeInterval)
			}
			select {
			case <-stopped:
				return
			case <-o.changed:
				isNews = true
			case <-later:
				isNews = isNews && err != nil
			}
		}
	})
	return func() {
		close(stopped)
		storing.Wait()
	}
}

// storeOutcome asks to be called again while there is an error, as a rule's Secret may be made or rewritten later.
// Only news replaces another error, so that shards whose files differ do not take turns.
func (m *manager) storeOutcome(ctx context.Context, o *loadOutcome, isNews bool) (again bool, err error) {
	if m.Suspend {
		return false, nil
	}
	rules, left, loadError := o.get()
	var errs []error
	update := func(name string, change func(*state.Rollout) bool) {
		// Without the permission, either the rule's controller says so or the rule is no longer the add-on's.
		if err := m.env.State.UpdateRollout(ctx, name, change); !apierrors.IsForbidden(err) {
			errs = append(errs, err)
		}
	}
	for _, r := range rules {
		if !m.storesRevisions(r) || (r.Suspend && !m.KeepLastGood) {
			continue
		}
		again = loadError != ""
		update(r.Name, func(stored *state.Rollout) bool { return m.noteOutcome(stored, r, loadError, isNews) })
	}
	if !isNews {
		return again, errors.Join(errs...)
	}
	if m.KeepLastGood && loadError == "" {
		// A rule may also have left while kindred was down.
		names, err := m.env.State.RuleNames(ctx)
		if apierrors.IsForbidden(err) {
			m.Log.Warn("--keep-last-good will find no stored rule, as it may not list ConfigMaps in the state namespace", "error", err)
		} else {
			errs = append(errs, err)
		}
		left = append(left, slices.DeleteFunc(names, func(name string) bool { return answersTo(rules, name) })...)
	}
	objectRules := rulesOf(m.objects.all())
	left = slices.DeleteFunc(left, func(name string) bool { return answersTo(objectRules, name) })
	slices.Sort(left)
	for _, name := range slices.Compact(left) {
		update(name, func(stored *state.Rollout) bool { return !stored.LastLoaded().IsObject && noteUnloaded(stored) })
	}
	return again, errors.Join(errs...)
}

// noteOutcome notes that r runs, and reports whether that is a change.
func (m *manager) noteOutcome(stored *state.Rollout, r *rule.Rule, loadError string, isNews bool) bool {
	// A suspended rule stores no revision itself, and a restart with a broken rule must not resume it.
	var suspended *state.Revision
	if r.Suspend {
		suspended = new(state.NewRevision(r, m.MaxDeletions))
	}
	differs := stored.Unloaded || (stored.LoadError != loadError && (isNews || stored.LoadError == ""))
	stored.LoadError = loadError
	stored.Unloaded = false
	return stored.SetSuspended(suspended) || differs
}

// noteUnloaded notes that a rule has gone, and reports whether that is a change.
func noteUnloaded(stored *state.Rollout) bool {
	differs := !stored.Unloaded || stored.LoadError != ""
	stored.LoadError = ""
	stored.Unloaded = true
	return differs
}

func (m *manager) storesRevisions(r *rule.Rule) bool {
	return m.KeepLastGood || m.MaxDeletions != nil || r.Rollout != nil
}
