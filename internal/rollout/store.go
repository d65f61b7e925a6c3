package rollout

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

var errSecretGone = errors.New("the Secret with the rule's revisions has been deleted")

// open reads what is stored, and stores the loaded rule beside it. It decides whether parents follow a rollout.
func (l *loop) open(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	store, revision := l.Env.State, l.rule.Revision
	r, isMarked, former, err := l.read(ctx)
	if err != nil {
		return err
	}
	// Dropping the limit from a revision is itself a change that removes nothing.
	isUnlimited := r.Revisions[r.Current].MaxDeletions == nil || r.Current == revision
	isPlain := isUnlimited && !l.guards(l.rule) && !r.IsActive()
	if isPlain {
		r = &state.Rollout{Version: r.Version, Current: revision, Target: revision, LoadError: r.LoadError, Revisions: r.Revisions}
		l.publish(nil)
	}
	if isPlain && !l.keeps(l.rule) {
		if !isMarked {
			return nil
		}
		return errors.Join(l.mark(ctx, false), store.DeleteRollout(ctx, l.name))
	}
	r = r.Clone()
	if loaded := state.NewRevision(l.rule, l.MaxDeletions); !loaded.IsSame(r.Revisions[revision]) {
		r.Revisions[revision], r.LoadError = loaded, ""
	}
	r.Unloaded = false
	announce(r, l.Env.Shard, revision)
	if err := l.write(ctx, r); err != nil {
		return err
	}
	if !isMarked {
		if err := l.mark(ctx, true); err != nil {
			return err
		}
	}
	if !isPlain {
		l.publish(r)
	}
	if former != "" {
		if err := store.DeleteRollout(ctx, former); err != nil {
			l.log.Warn("cannot delete the revisions of a former name", "formerly", former, "error", err)
		}
	}
	return nil
}

// read returns the rollout to go on from, whether the inventory tells of one, and the former name that it was under, if any.
func (l *loop) read(ctx context.Context) (r *state.Rollout, isMarked bool, former string, err error) {
	store := l.Env.State
	inventory, _, err := store.ReadInventory(ctx, l.name)
	if err != nil {
		return nil, false, "", err
	}
	l.secret = state.StoredRollout{}
	if inventory.Rollout || l.guards(l.rule) || l.keeps(l.rule) {
		l.secret, err = store.ReadRollout(ctx, l.name)
	}
	l.mu.Lock()
	known, running := l.rollout, l.only
	l.mu.Unlock()
	isOptional := !inventory.Rollout && !l.guards(l.rule)
	switch {
	case err != nil && !isOptional:
		return nil, false, "", err
	// Without the mark, the rule has run unguarded since the Secret was written.
	case inventory.Rollout && l.secret.Rollout != nil && (running == nil || l.secret.Revisions[running.Rule.Revision].Name != ""):
		return l.secret.Rollout, true, "", nil
	case known != nil:
		return known, inventory.Rollout, "", nil
	// The inventory has been lost in the middle of a change.
	case running == nil && l.guards(l.rule) && l.secret.Rollout != nil && l.secret.IsActive():
		return l.secret.Rollout, false, "", nil
	case running == nil && inventory.Rollout:
		l.log.Warn("the rule's stored revisions have been deleted, so the rule in the files counts as a first revision", "secret", store.RolloutKey(l.name).String())
	}
	first := l.rule
	if running != nil {
		first = running.Rule
	} else if r, former, err = l.readFormer(ctx); r != nil || err != nil {
		return r, inventory.Rollout, former, err
	}
	return &state.Rollout{
		Current: first.Revision, Target: first.Revision,
		Revisions: map[string]state.Revision{first.Revision: state.NewRevision(first, l.MaxDeletions)},
	}, inventory.Rollout, "", nil
}

func (l *loop) readFormer(ctx context.Context) (*state.Rollout, string, error) {
	for _, name := range l.rule.Formerly {
		inventory, _, err := l.Env.State.ReadInventory(ctx, name)
		var stored state.StoredRollout
		if err == nil && inventory.Rollout {
			stored, err = l.Env.State.ReadRollout(ctx, name)
		}
		if err != nil || stored.Rollout != nil {
			return stored.Rollout, name, err
		}
	}
	return nil, "", nil
}

func (c *Coordinator) mark(ctx context.Context, isStored bool) error {
	_, err := c.Env.State.UpdateInventory(ctx, c.name, func(inventory state.Inventory) state.Inventory {
		inventory.Rollout = isStored
		return inventory
	})
	return err
}

// write stores r, unless the Secret holds just that. The caller holds writing.
func (c *Coordinator) write(ctx context.Context, r *state.Rollout) (err error) {
	if c.secret.Rollout == nil || !reflect.DeepEqual(c.secret.Clone(), r.Clone()) {
		c.secret, err = c.Env.State.WriteRollout(ctx, c.name, r, c.secret)
	}
	return err
}

// commit stores what change makes of the rollout, and only then lets parents follow it. It reports whether that differs.
func (c *Coordinator) commit(ctx context.Context, change func(*state.Rollout)) (changed bool, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for c.secret.Rollout != nil {
		before := c.secret.Rollout
		next := before.Clone()
		change(next)
		err := c.write(ctx, next)
		if err == nil {
			c.publish(c.secret.Rollout)
			return c.secret.Rollout != before, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return false, err
		}
		if err := c.reread(ctx); err != nil {
			return false, err
		}
	}
	return false, errSecretGone
}

// reread learns what others have written. The caller holds writing.
func (c *Coordinator) reread(ctx context.Context) error {
	stored, err := c.Env.State.ReadRollout(ctx, c.name)
	if err == nil {
		c.secret = stored
	}
	return err
}

// publish lets parents follow r, or the loaded rule alone if r is nil, and enqueues those whose revision that changes.
func (c *Coordinator) publish(r *state.Rollout) {
	c.mu.Lock()
	before := c.rollout
	movesAll := (c.rollout == nil && c.only == nil) || (r == nil && c.only != c.loaded)
	c.rollout, c.only = r, nil
	if r == nil {
		c.only = c.loaded
	}
	c.mu.Unlock()
	switch {
	case movesAll:
		for _, running := range c.Controllers() {
			running.EnqueueAll()
		}
	case r != nil && before != nil && r != before:
		for name, move := range r.Moved {
			if key := parseKey(name); before.RevisionOf(key) != move.Revision && c.Env.Covers(key) {
				c.hooks.Enqueue(key, controller.Backlog)
			}
		}
	}
}

// load compiles a stored revision, under the name that the rule has now.
func (l *loop) load(r *state.Rollout, revision string) (*rule.Rule, error) {
	stored, err := r.Revisions[revision].LoadFor(l.rule, l.RuleOptions)
	if err != nil {
		return nil, fmt.Errorf("the stored revision %s no longer loads; to skip the rollout and apply the current rule to all parents at once, delete the Secret %s and restart kindred: %w",
			revision, l.Env.State.RolloutKey(l.name), err)
	}
	return stored, nil
}
