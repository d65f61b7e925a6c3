package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// announce notes the revision that a shard has loaded. It becomes the target once all shards have.
func announce(r *state.Rollout, shard cluster.Shard, loaded string) {
	count := max(shard.Count, 1)
	maps.DeleteFunc(r.Shards, func(name string, _ state.Shard) bool { return !strings.HasSuffix(name, fmt.Sprint("/", count)) })
	own := r.Shards[shard.String()]
	own.Loaded = loaded
	r.Shards[shard.String()] = own
	if loaded != r.Target && allShards(r, shard, func(s state.Shard) bool { return s.Loaded == loaded }) {
		r.Target = loaded
		for name := range r.Shards {
			r.Shards[name] = state.Shard{Loaded: loaded}
		}
	}
	tidy(r)
}

func allShards(r *state.Rollout, shard cluster.Shard, test func(state.Shard) bool) bool {
	passed := 0
	for _, s := range r.Shards {
		if test(s) {
			passed++
		}
	}
	return passed == max(shard.Count, 1)
}

// tidy drops what no longer matters.
func tidy(r *state.Rollout) {
	if !r.IsActive() {
		r.Removed, r.HeldUndos = nil, nil
		maps.DeleteFunc(r.Shards, func(_ string, s state.Shard) bool { return s.Loaded == r.Target })
	}
	used := r.RevisionsInUse()
	for _, s := range r.Shards {
		used[s.Loaded] = true
	}
	maps.DeleteFunc(r.Revisions, func(revision string, _ state.Revision) bool { return !used[revision] })
}

// step is one shard's turn at a rollout whose target it has planned for all its parents.
type step struct {
	*progress
	scope cluster.Scope
	// policy is the target's, and may be nil.
	policy *rule.Rollout
	// watched counts the objects that the target watches.
	watched int
	now     time.Time
}

// advance reports on the shard's parents, moves those that may move, and ends a rollout that is complete.
func (s step) advance(r *state.Rollout) {
	if !r.IsActive() || r.Target != s.target {
		return
	}
	name := s.scope.Shard.String()
	own := state.Shard{Loaded: r.Shards[name].Loaded, Planned: true}
	if !s.settle(r, &own) {
		return
	}
	pending := s.pending(r)
	own.Halted = cmp.Or(own.Halted, s.whyUncounted(r, pending))
	r.Shards[name] = s.report(r, own, pending)
	isReady := func(shard state.Shard) bool { return shard.Planned && shard.Loaded == r.Target }
	if !allShards(r, s.scope.Shard, isReady) || r.Held() != nil || r.Halted() != "" {
		return
	}
	pending = s.move(r, pending)
	r.Shards[name] = s.report(r, own, pending)

	isOpen := func(move state.Move) bool { return move.Revision != r.Target || !move.Since.IsZero() }
	hasMovedAll := len(s.stale) == 0 && allShards(r, s.scope.Shard, func(shard state.Shard) bool { return shard.Pending == 0 })
	if hasMovedAll && !slices.ContainsFunc(slices.Collect(maps.Values(r.Moved)), isOpen) {
		r.Current, r.Moved = r.Target, nil
		tidy(r)
	}
}

// settle notes the moved parents that are ready again, and the first that has failed. It reports
// false while one has had no pass, as after a restart: what is stored of the shard then stands.
func (s step) settle(r *state.Rollout, own *state.Shard) (isKnown bool) {
	timeout := rule.DefaultRolloutTimeout
	if s.policy != nil {
		timeout = s.policy.Timeout
	}
	isKnown = true
	for name, move := range r.Moved {
		key := parseKey(name)
		if !(cluster.Scope{Namespaces: s.scope.Namespaces}).Covers(key) {
			// No shard will ever report on it.
			delete(r.Moved, name)
		}
		if move.Revision != r.Target || !s.scope.Covers(key) {
			continue
		}

		last, hasRun := s.outcomes[key]
		if !hasRun {
			isKnown = false
			continue
		}
		isLate := !move.Since.IsZero() && timeout > 0 && s.now.Sub(move.Since) > timeout
		mayHalt := s.policy.IsPaced() && !move.Exempt
		isAtRest := last.state != engine.Waiting && last.state != engine.Failed
		halted := ""
		switch {
		case len(last.refused) > 0:
		case mayHalt && last.state == engine.Failed:
			halted = fmt.Sprintf("%s has failed: %s", name, last.message)
		// One that the change has failed stays open, as its removals are still to come once it recovers.
		case !last.isWorking && (isAtRest || move.Exempt), isLate && !mayHalt:
			move.Since = time.Time{}
			r.Moved[name] = move
		case isLate:
			halted = fmt.Sprintf("%s is not ready after %s: %s", name, timeout, last.message)
		}
		if halted != "" && (own.Halted == "" || halted < own.Halted) {
			own.Halted = halted
		}
	}
	return isKnown
}

// whyUncounted names a parent whose removals are not known, if a limit needs them.
func (s step) whyUncounted(r *state.Rollout, pending []candidate) string {
	i := slices.IndexFunc(pending, func(c candidate) bool { return s.forecasts[c.key].isIncomplete })
	if i < 0 || r.LimitOf(r.Target) == nil {
		return ""
	}
	return fmt.Sprintf("kindred has too little memory to count the removals of %s; give it more, or set rollout.approve to %s", pending[i].key, r.Target)
}

// candidate is a parent that has yet to move.
type candidate struct {
	key  object.Key
	move state.Move
	// wasMoved is set for one that an earlier target has reached, and isUnavailable if it has not been ready since.
	wasMoved, isUnavailable bool
	// goesLast is set for a paused parent, which would show nothing of a bad change.
	goesLast bool
}

// pending returns the shard's parents that have yet to move, in the order in which they will.
func (s step) pending(r *state.Rollout) (pending []candidate) {
	for key, f := range s.forecasts {
		if !f.changes || r.RevisionOf(key) == r.Target {
			continue
		}
		earlier, wasMoved := r.Moved[key.String()]
		c := candidate{key: key, wasMoved: wasMoved, isUnavailable: wasMoved && isUnavailable(earlier)}
		// One that an earlier target has broken shows whether this one is any better.
		wasSound := f.wasReady || (wasMoved && !earlier.Exempt)
		c.move = state.Move{Revision: r.Target, Since: s.now, First: f.isFirst, Exempt: !wasSound}
		c.goesLast = f.isPaused && !wasMoved
		if c.goesLast {
			c.move.First, c.move.Exempt = false, true
		}
		pending = append(pending, c)
	}
	ahead := func(a, b bool) int { return rank(b) - rank(a) }
	slices.SortFunc(pending, func(a, b candidate) int {
		return cmp.Or(ahead(a.isUnavailable, b.isUnavailable), ahead(a.wasMoved, b.wasMoved), ahead(!a.goesLast, !b.goesLast),
			ahead(a.move.First, b.move.First), ahead(!a.move.Exempt, !b.move.Exempt), a.key.Compare(b.key))
	})
	return pending
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func isUnavailable(move state.Move) bool { return !move.Exempt && !move.Since.IsZero() }

// report completes what settle has found of the shard.
func (s step) report(r *state.Rollout, own state.Shard, pending []candidate) state.Shard {
	own.Pending = len(pending)
	count := func(removals []engine.Removal) {
		for _, removal := range removals {
			if own.Removals == nil {
				own.Removals = map[string]int{}
			}
			own.Removals[removal.Kind]++
		}
	}
	for _, c := range pending {
		own.PendingFirst += rank(c.move.First)
		count(s.forecasts[c.key].removals)
	}
	for _, last := range s.outcomes {
		count(last.refused)
	}
	for key, f := range s.forecasts {
		_, isMoved := r.Moved[key.String()]
		own.Parents += rank(f.isParent && !isMoved)
	}
	for name := range r.Moved {
		own.Parents += rank(s.scope.Covers(parseKey(name)))
	}
	if r.Current == r.Target {
		// The parents that were never moved are not planned on the way back.
		own.Parents = max(own.Parents, s.watched)
	}
	return own
}

// move moves parents while the policy lets it, and returns the rest.
func (s step) move(r *state.Rollout, pending []candidate) []candidate {
	var parents, unavailable, onEarlier, firstAhead int
	for _, shard := range r.Shards {
		parents += shard.Parents
		firstAhead += shard.PendingFirst
	}
	for _, move := range r.Moved {
		unavailable += rank(isUnavailable(move))
		onEarlier += rank(move.Revision != r.Target)
		firstAhead += rank(move.First && move.Revision == r.Target && isUnavailable(move))
	}
	for i, c := range pending {
		isFull := unavailable >= s.policy.Unavailable(parents) || (c.goesLast && unavailable > 0)
		isBehind := !c.wasMoved && (onEarlier > 0 || (!c.move.First && firstAhead > 0))
		if s.policy.IsPaced() && !c.isUnavailable && (isFull || isBehind) {
			return pending[i:]
		}
		r.Moved[c.key.String()] = c.move
		unavailable += rank(!c.move.Exempt && !c.isUnavailable)
		onEarlier -= rank(c.wasMoved)
		firstAhead -= rank(c.move.First && c.move.Exempt)
	}
	return nil
}

func parseKey(name string) object.Key {
	if namespace, rest, found := strings.Cut(name, "/"); found {
		return object.Key{Namespace: namespace, Name: rest}
	}
	return object.Key{Name: name}
}
