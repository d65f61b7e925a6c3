// Package status says how the rules in a state namespace stand, from what the cluster
// holds and with no rules files. It may not write, nor run a stored rule's plug-ins, and
// nothing that it returns holds a Secret's values or those of --set.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/installed"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// Report is the rules of a state namespace. Scripts read its JSON.
type Report struct {
	Rules []Rule `json:"rules"`
}

// Rule is how one rule stands.
type Rule struct {
	// Name is namespace/name for a NamespacedRule.
	Name string `json:"name"`
	// Kind and Ready are set only for a rule object.
	Kind  string     `json:"kind,omitempty"`
	Ready *Condition `json:"ready,omitempty"`
	// Revision is the one that was last loaded. It is empty if none is stored.
	Revision string `json:"revision,omitempty"`
	// Unloaded is set for a rule that has left the files, or whose object is deleted.
	Unloaded bool `json:"unloaded,omitempty"`
	// Suspended is known only under --keep-last-good.
	Suspended bool `json:"suspended,omitempty"`
	// Parents is nil if they could not be counted.
	Parents   map[engine.State]int `json:"parents"`
	Rollout   *Rollout             `json:"rollout,omitempty"`
	Held      *Held                `json:"held,omitempty"`
	LoadError string               `json:"loadError,omitempty"`
	// Notes say what is not known, and why.
	Notes []string `json:"notes,omitempty"`
}

// Rollout is a change that has yet to reach every parent.
type Rollout struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Old and New count the parents on each side.
	Old    int    `json:"old"`
	New    int    `json:"new"`
	Halted string `json:"halted,omitempty"`
	// WaitingFor names the shards, as I/N, that have yet to load or plan the change.
	WaitingFor []string `json:"waitingForShards,omitempty"`
}

// Held is a change that would remove more than it may.
type Held struct {
	// Removals counts by kind. An undo has the kind "undo".
	Removals     map[string]int `json:"removals"`
	MaxDeletions int            `json:"maxDeletions"`
	Approve      string         `json:"approve"`
}

// Reader makes reports.
type Reader struct {
	Env      *controller.Env
	Finder   installed.Finder
	Actions  action.Registry
	Progress preview.Progress
}

// Read reports on the rules with some titles, or on all if it is given none. With an error, it still returns those that it could read.
func (r Reader) Read(ctx context.Context, titles []string) (report Report, err error) {
	objects := map[string]object.Object{}
	for _, title := range titles {
		// A user who may not read the object still gets what is stored.
		if objects[title], err = r.Finder.Object(ctx, title); err != nil && !apierrors.IsForbidden(err) {
			return report, err
		}
	}
	if len(titles) == 0 {
		if objects, err = r.all(ctx); err != nil {
			return report, err
		}
	}
	if len(objects) == 0 {
		return report, fmt.Errorf("the state namespace %s has no rule: give the --state-namespace that kindred runs with, or check that kindred has started", r.Env.State.Namespace)
	}
	var errs []error
	for _, title := range slices.Sorted(maps.Keys(objects)) {
		status, err := r.rule(ctx, title, objects[title])
		if err == nil {
			report.Rules = append(report.Rules, status)
		}
		errs = append(errs, err)
	}
	return report, errors.Join(errs...)
}

// all returns the rule objects by title, and nil under the stored name of each other rule.
func (r Reader) all(ctx context.Context) (map[string]object.Object, error) {
	objects, err := r.Finder.Objects(ctx)
	if err != nil {
		return nil, err
	}
	names, err := r.Env.State.RuleNames(ctx)
	if apierrors.IsForbidden(err) && len(objects) > 0 {
		r.Finder.Warn("rules that run from files are left out, as you may not list the ConfigMaps of the namespace %s", r.Env.State.Namespace)
	} else if err != nil {
		return nil, err
	}
	all := map[string]object.Object{}
	for _, name := range names {
		// One whose object was not listed is most likely that of a namespace which -n leaves out.
		if len(r.Env.Namespaces) == 0 || !strings.Contains(name, ".") {
			all[name] = nil
		}
	}
	for _, o := range objects {
		title := installed.Title(o)
		delete(all, installed.StoredName(title))
		all[title] = o
	}
	return all, nil
}

// rule reports on one rule, whose object may be nil.
func (r Reader) rule(ctx context.Context, title string, o object.Object) (Rule, error) {
	status, name := Rule{Name: title}, installed.StoredName(title)
	if o != nil {
		status.describeObject(o)
	}
	inventory, configMap, err := r.Env.State.ReadInventory(ctx, name)
	switch {
	case o != nil && configMap == nil && (err == nil || apierrors.IsForbidden(err)):
		status.copyStatus(o)
		return status, nil
	case err != nil:
		return status, err
	case configMap == nil:
		return status, r.unknown(ctx, title)
	}
	stored, err := r.Env.State.ReadRollout(ctx, name)
	var settings []string
	switch {
	case o != nil && stored.Rollout == nil && (err == nil || apierrors.IsForbidden(err)):
		status.copyStatus(o)
		return status, nil
	case apierrors.IsForbidden(err):
		status.notef("its revisions are not shown, as you may not read the Secret %s", r.Env.State.RolloutKey(name))
	case err != nil:
		return status, err
	case stored.Rollout == nil:
		status.notef("no revision is stored: kindred stores one only if the rule has `rollout`, or with --max-deletions or --keep-last-good")
	default:
		status.describe(stored.Rollout)
		if loaded, err := stored.LastLoaded().Load(rule.Options{Actions: r.Actions.Syntax()}); err == nil && loaded.Name == name {
			// Without its object, nothing else tells a NamespacedRule's namespace.
			status.Name = loaded.Title()
		}
		for _, revision := range stored.Revisions {
			settings = append(settings, revision.Settings...)
		}
	}
	r.count(ctx, &status, inventory, stored.Rollout)
	status.scrub(RedactorOf(settings))
	return status, nil
}

func (r Reader) unknown(ctx context.Context, name string) error {
	hint := "give the --state-namespace that kindred runs with"
	// Without the permission to look, there is just no better hint.
	if others, _ := r.Env.State.RuleNames(ctx); len(others) > 0 {
		hint = "the rules there are " + strings.Join(others, ", ")
	}
	return fmt.Errorf("the state namespace %s has no rule %s: %s", r.Env.State.Namespace, name, hint)
}

func (s *Rule) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// describe fills in all that the stored rollout tells.
func (s *Rule) describe(stored *state.Rollout) {
	s.Revision = stored.Target
	s.Unloaded = stored.Unloaded
	_, s.Suspended = stored.Suspended()
	s.LoadError = stored.LoadError
	next := nextRevision(stored)
	if !stored.IsActive() && next == stored.Target {
		return
	}
	s.Rollout = &Rollout{From: stored.Current, To: next, Halted: stored.Halted(), WaitingFor: lateShards(stored, next)}
	s.Rollout.Old, s.Rollout.New = stored.Sides()
	if removals := stored.Held(); removals != nil {
		s.Held = &Held{Removals: removals, MaxDeletions: *stored.DeletionLimit(), Approve: stored.Target}
	}
}

// nextRevision returns a revision that only some shards have loaded, or else the target.
func nextRevision(stored *state.Rollout) string {
	for _, name := range slices.Sorted(maps.Keys(stored.Shards)) {
		if loaded := stored.Shards[name].Loaded; loaded != "" && loaded != stored.Target {
			return loaded
		}
	}
	return stored.Target
}

// lateShards returns the shards that a revision waits for, those that have never reported included.
func lateShards(stored *state.Rollout, revision string) (late []string) {
	count := 0
	for name := range stored.Shards {
		_, text, _ := strings.Cut(name, "/")
		n, _ := strconv.Atoi(text)
		count = max(count, n)
	}
	if count < 2 {
		return nil
	}
	for i := range count {
		name := fmt.Sprintf("%d/%d", i, count)
		if shard := stored.Shards[name]; shard.Loaded != revision || (revision == stored.Target && !shard.Planned) {
			late = append(late, name)
		}
	}
	return late
}
