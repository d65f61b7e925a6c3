package cli

import (
	"context"
	"slices"
	"strings"
	"sync"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/reload"
)

// use puts rules to work, and returns the names of those that are new, changed or gone.
func (r *runner) use(ctx context.Context, given *loaded) (changed []string, err error) {
	crds, digest := objectsOf(given.crds), ""
	for _, crd := range crds {
		digest += object.Digest(map[string]any(crd))
	}
	if digest != r.crds {
		// A failure may leave some of them installed.
		r.crds = "unknown"
		if err := r.cluster.Client.InstallCRDs(ctx, crds, r.log); err != nil {
			return nil, err
		}
		r.crds = digest
	}
	for _, c := range r.companions {
		if err := c.SetRules(ctx, given); err != nil {
			return nil, err
		}
	}
	r.metrics.SetRules(given.rules)
	return r.controller.SetRules(given.rules), nil
}

// follower is called before the files are first loaded, so that no change is missed.
// It returns what starts to follow them, which returns what stops that.
func (r *runner) follower() (start func(context.Context) (stop func())) {
	f := r.flags
	paths := slices.Concat(f.rules.rules, f.rules.crds)
	if f.once || f.reloadDelay == 0 || !reload.CanWatch(paths) {
		return func(context.Context) func() { return func() {} }
	}
	first := reload.Read(paths)
	return func(ctx context.Context) func() {
		ctx, cancel := context.WithCancel(ctx)
		var following sync.WaitGroup
		following.Go(func() {
			reload.Watch(ctx, paths, first, f.reloadDelay, func(stable reload.Content) reload.Verdict { return r.reload(ctx, paths, stable) })
		})
		return func() {
			cancel()
			following.Wait()
		}
	}
}

func (r *runner) reload(ctx context.Context, paths []string, stable reload.Content) reload.Verdict {
	given, err := r.load(&r.flags.rules)
	if !reload.Read(paths).Equal(stable) {
		// What was loaded is not what had come to rest.
		return reload.Again
	}
	verdict := reload.Refused
	var changed []string
	if err == nil {
		verdict = reload.Again
		changed, err = r.use(ctx, given)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.metrics.Reloaded(false)
		r.log.Error("the changed files cannot be used, and the old rules go on", "error", err)
	default:
		verdict = reload.Taken
		r.metrics.Reloaded(true)
		r.log.Info("reloaded", "rules", len(given.rules), "changed", strings.Join(changed, ","))
	}
	return verdict
}
