package manager

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/reload"
	"yamtam.io/kindred/internal/rule"
)

// start puts the files' rules to work. If they cannot be used, KeepLastGood takes the stored ones.
func (m *manager) start(ctx context.Context, f *Files) error {
	failure := f.firstErr
	if failure == nil {
		_, failure = m.use(ctx, f, f.first)
	}
	if failure == nil || !m.KeepLastGood || ctx.Err() != nil {
		return failure
	}
	rules, err := m.storedRules(ctx)
	if err != nil {
		return errors.Join(failure, fmt.Errorf("the stored rules cannot be read: %w", err))
	}
	if len(rules) == 0 {
		return failure
	}
	if _, err := m.setRules(ctx, Rules{Rules: rules, isLastGood: true}); err != nil {
		return failure
	}
	if f.firstErr == nil {
		// It was the cluster that refused them, so the same files may do later.
		f.content = reload.Content{}
	}
	f.firstErr = failure
	f.outcome.setRules(rules, m.storesRevisions)
	f.outcome.setError(failure)
	m.metrics.Reloaded(false)
	m.Log.Error("cannot load the files, so the stored rules run instead", "rules", len(rules), "error", failure)
	return nil
}

// storedRules returns the rules that were last loaded from files. It finds them by their inventories, which needs no list of Secrets.
func (m *manager) storedRules(ctx context.Context) ([]*rule.Rule, error) {
	names, err := m.env.State.RuleNames(ctx)
	if err != nil {
		return nil, err
	}
	var rules []*rule.Rule
	for _, name := range names {
		stored, err := m.env.State.ReadRollout(ctx, name)
		if err == nil {
			_, _, err = m.env.State.ReadInventory(ctx, name)
		}
		switch {
		case apierrors.IsForbidden(err):
			// The add-on's permissions name its rules, so this one has been taken out.
			continue
		case err != nil:
			return nil, err
		case stored.Rollout == nil || !stored.IsLoadedFromFile():
			continue
		}
		r, err := stored.LastLoaded().Load(m.RuleOptions)
		if err != nil {
			m.Log.Error("a stored rule does not load either, and does not run", "rule", name, "error", err)
			continue
		}
		rules = append(rules, r)
	}
	return rule.WithoutRenamed(rules), nil
}
