package manager

import (
	"context"
	"fmt"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
)

// checkedLibrary is what the statusWriter remembers of one version of a Library.
type checkedLibrary struct {
	spec       *object.Observed
	generation int64
	// problem is empty if it loads.
	problem string
	// status is the last form in which it needed no write.
	status *object.Observed
	retry  writeRetry
}

// writeLibraries brings the status of each Library up to date. All shards write the same.
func (w *statusWriter) writeLibraries(ctx context.Context) {
	watch := w.libraryWatch.Load()
	if watch == nil || watch.statuses.Err() != nil {
		return
	}
	w.mu.Lock()
	byName := w.libraries.byName
	w.mu.Unlock()
	remembered := make(map[string]*checkedLibrary, len(byName))
	for name, spec := range byName {
		last := w.checked[name]
		if last == nil || last.spec != spec {
			last = checkLibrary(spec)
		}
		remembered[name] = last
		if last.retry.isWaiting() {
			continue
		}
		if err := w.writeLibrary(ctx, *watch, last); last.retry.note(ctx, err) {
			w.Log.Warn("cannot update the status of a Library; will retry", "library", name, "error", err)
		}
	}
	w.checked = remembered
}

func checkLibrary(spec *object.Observed) (checked *checkedLibrary) {
	content := spec.Object()
	checked = &checkedLibrary{spec: spec}
	checked.generation, _ = content.Int("metadata", "generation")
	defer func() {
		if cause := recover(); cause != nil {
			checked.problem = fmt.Sprintf("internal error, please report it: %v", cause)
		}
	}()
	checked.problem = errorText(ruleobject.CheckLibrary(content))
	return checked
}

func (w *statusWriter) writeLibrary(ctx context.Context, watch objectWatch, last *checkedLibrary) error {
	observed := watch.statuses.Get(last.spec.ID.Key)
	if observed == nil || observed == last.status || observed.UID != last.spec.UID {
		return nil
	}
	live := observed.Object()
	if generation, _ := live.Int("metadata", "generation"); generation != last.generation {
		return nil
	}
	next := ruleobject.StatusOf(live).ForLibrary(last.generation, last.problem, time.Now()).JSON()
	if object.Equal(next, map[string]any(live.Map("status"))) {
		last.status = observed
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := w.patch(ctx, objectState{watch: watch, key: observed.ID.Key}, live, object.Object{"status": object.MergePatch(live.Map("status"), next)})
	if err == nil && last.problem != "" {
		w.Log.Error("a Library does not load", "library", observed.ID.Name, "error", last.problem)
	}
	return err
}
