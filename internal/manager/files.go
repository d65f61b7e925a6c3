package manager

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"yamtam.io/kindred/internal/action/helm"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/reload"
	"yamtam.io/kindred/internal/source"
)

// Files is the rules files and CRDs of a process.
type Files struct {
	paths []string
	load  func() (Rules, error)
	// delay is zero if the files are not followed.
	delay time.Duration
	// first is what was loaded at the start, and content what the files held just before.
	first   Rules
	content reload.Content
	// firstErr says why the files could not be used at the start.
	firstErr error
	outcome  loadOutcome
}

// LoadFiles calls load, which reads the paths. Run calls it again when they have
// changed and then stayed the same for reloadDelay, unless that is zero. With KeepLastGood, Run
// can use the Files in spite of an error. The redactor cleans the errors that are stored.
func LoadFiles(paths []string, reloadDelay time.Duration, redactor *object.Redactor, load func() (Rules, error)) (*Files, error) {
	f := &Files{paths: paths, load: load, outcome: loadOutcome{redactor: redactor, changed: make(chan struct{}, 1)}}
	if reloadDelay > 0 && len(paths) > 0 && reload.CanWatch(slices.DeleteFunc(slices.Clone(paths), isMissing)) {
		// Read before loading, so that no change is missed.
		f.delay, f.content = reloadDelay, f.read()
	}
	f.first, f.firstErr = load()
	return f, f.firstErr
}

func (f *Files) read() reload.Content { return reload.Read(f.paths).Stamped(helm.Stamp) }

// isMissing is true for a path that may yet appear.
func isMissing(path string) bool {
	_, err := os.Stat(path)
	return path != source.Stdin && err != nil
}

// use checks what the files hold and puts it to work, and returns the names of the rules that are new, changed or gone.
func (m *manager) use(ctx context.Context, f *Files, given Rules) (changed []string, err error) {
	if given.Check != nil {
		if err := given.Check(ctx, m.env.Cluster.Discovery); err != nil {
			return nil, err
		}
	}
	if changed, err = m.setRules(ctx, given); err == nil {
		f.outcome.setRules(given.Rules, m.storesRevisions)
	}
	return changed, err
}

// follow reloads the files and the objects until stop is called.
func (m *manager) follow(ctx context.Context, f *Files) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	if f.delay > 0 && !m.Once {
		following.Go(func() {
			reload.Watch(ctx, f.read, f.content, f.delay, func(stable reload.Content) reload.Verdict { return m.reload(ctx, f, stable) })
		})
	}
	if m.ClusterRules && !m.Once {
		following.Go(func() { m.objects.follow(ctx) })
	}
	return func() {
		cancel()
		following.Wait()
	}
}

func (m *manager) reload(ctx context.Context, f *Files, stable reload.Content) reload.Verdict {
	given, err := f.load()
	if !f.read().Equal(stable) {
		// What was loaded is not what had come to rest.
		return reload.Again
	}
	verdict := reload.Refused
	var changed []string
	if err == nil {
		verdict = reload.Again
		changed, err = m.use(ctx, f, given)
	}
	if ctx.Err() == nil {
		f.outcome.setError(err)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		m.metrics.Reloaded(false)
		m.Log.Error("cannot load the changed files, so the old rules go on running", "error", err)
	default:
		verdict = reload.Taken
		m.metrics.Reloaded(true)
		m.Log.Info("reloaded", "rules", len(given.Rules), "changed", strings.Join(changed, ","))
	}
	return verdict
}
