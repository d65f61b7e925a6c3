package installed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/state"
)

// Rules returns the cluster's rules as they run: its objects, then those that run from files. It fails if it finds none.
func (f Finder) Rules(ctx context.Context, actions []rule.Syntax) ([]*rule.Rule, error) {
	objects, err := f.Objects(ctx)
	if err != nil {
		return nil, err
	}
	names, err := f.State.RuleNames(ctx)
	if apierrors.IsForbidden(err) {
		f.Warn("rules that run from files are left out, as you may not list the ConfigMaps of the namespace %s", f.State.Namespace)
	} else if err != nil {
		return nil, err
	} else if len(names) == 0 && slices.ContainsFunc(objects, func(o object.Object) bool { return loadedRevision(o) != "" }) {
		f.Warn("the namespace %s holds no kindred state, so requests and Events are shown even if they were already sent; give the --state-namespace that kindred runs with", f.State.Namespace)
	}

	// Plug-ins stay off: whoever can write to the cluster must not be able to run a program here.
	options := rule.Options{Actions: actions}
	var rules []*rule.Rule
	add := func(title string, r *rule.Rule, err error) {
		if err != nil {
			f.Warn("rule %s is left out: %v", title, err)
		} else if r != nil {
			rules = append(rules, r)
		}
	}
	for _, o := range objects {
		r, err := f.ofObject(ctx, o, options)
		add(Title(o), r, err)
		names = slices.DeleteFunc(names, func(name string) bool { return name == StoredName(Title(o)) })
	}
	for _, name := range names {
		r, err := f.ofFile(ctx, name, options)
		add(name, r, err)
	}
	rules = rule.WithoutRenamed(rules)
	if len(rules) == 0 {
		return nil, fmt.Errorf("found no rule in the cluster, neither as an object nor stored in the namespace %s: give --rules, or the --state-namespace that kindred runs with", f.State.Namespace)
	}
	return rules, nil
}

// loadedRevision returns the revision that an object's status says kindred has loaded, or "".
func loadedRevision(o object.Object) string { return ruleobject.StatusOf(o).Revision }

// ofObject prefers the stored revision that runs. Without that it returns the object as it is written.
func (f Finder) ofObject(ctx context.Context, o object.Object, options rule.Options) (*rule.Rule, error) {
	var librariesErr error
	options.Attachments, librariesErr = f.librariesOf(ctx, o)
	written, loadErr := ruleobject.Load(o, options)
	stored, err := f.State.ReadRollout(ctx, StoredName(Title(o)))
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	if stored.Rollout != nil && !stored.Unloaded {
		running, err := runningRule(stored.Rollout, options)
		if err == nil && librariesErr == nil && (written == nil || written.Revision != running.Revision) {
			f.Warn("rule %s is shown as it runs, at revision %s, and not as its object is written: kindred status says why", Title(o), running.Revision)
		}
		return running, err
	}

	unreadable := fmt.Sprintf("you cannot read the revision that runs in the namespace %s", f.State.Namespace)
	switch loaded := loadedRevision(o); {
	case librariesErr != nil:
		return nil, librariesErr
	case loadErr != nil && loaded != "":
		return nil, fmt.Errorf("%s, and its object does not load: %w", unreadable, loadErr)
	case loadErr != nil:
		return nil, fmt.Errorf("its object does not load: %w", loadErr)
	case loaded == "":
		f.Warn("rule %s is shown as its object is written, though kindred has not loaded that", Title(o))
	case loaded != written.Revision || isStopped(o):
		f.Warn("rule %s is shown as its object is written, though its parents are on another revision: %s", Title(o), unreadable)
	}
	return written, nil
}

// isStopped reports whether an object's status says that its change is not going on.
func isStopped(o object.Object) bool {
	rollout := ruleobject.StatusOf(o).Rollout
	return rollout != nil && (rollout.State == string(ruleobject.Held) || rollout.State == string(ruleobject.Halted))
}

// ofFile returns nil for a rule that has left the files, or is an object that is deleted or out of sight.
func (f Finder) ofFile(ctx context.Context, name string, options rule.Options) (*rule.Rule, error) {
	stored, err := f.State.ReadRollout(ctx, name)
	switch isNamespaced := strings.Contains(name, "."); {
	case stored.Rollout == nil && isNamespaced:
		// Nearly all of these are objects, and another team's at that.
		return nil, nil
	case err != nil:
		return nil, err
	case stored.Rollout == nil:
		return nil, fmt.Errorf("the namespace %s stores no revision of it; if it still runs, give its file with --rules", f.State.Namespace)
	case !stored.IsLoadedFromFile():
		return nil, nil
	}
	r, err := runningRule(stored.Rollout, options)
	if err != nil || (r.Namespace != "" && len(f.Namespaces) > 0 && !slices.Contains(f.Namespaces, r.Namespace)) {
		return nil, err
	}
	if r.Revision != stored.Target && !r.Suspend {
		f.Warn("rule %s is shown as it runs, at revision %s, and not as its file is written: kindred status says why", r.Title(), r.Revision)
	}
	return r, nil
}

// runningRule returns the revision that the parents are on, or that a rollout is bringing them to.
func runningRule(stored *state.Rollout, options rule.Options) (*rule.Rule, error) {
	r, err := stored.LastLoaded().Load(options)
	if err == nil && !r.Suspend && (stored.Held() != nil || stored.Halted() != "") {
		r, err = stored.Revisions[stored.Current].LoadFor(r, options)
	}
	if err != nil {
		// The error may quote a parameter.
		return nil, errors.New("its stored revision runs a plug-in, or does not load in this release; give its file with --rules")
	}
	return r, nil
}
