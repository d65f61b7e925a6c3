package manager

import (
	"cmp"
	"errors"
	"fmt"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/webhook"
)

// objectState is what has come of one rule object. It is immutable.
type objectState struct {
	watch   objectWatch
	key     object.Key
	version version
	// isPending is set until that version has been loaded.
	isPending bool
	// rule runs, unless it is nil, and err says why the object as written does not.
	rule *rule.Rule
	err  error
	// schema is the CRD of the schema of the object as written, or nil.
	schema *schemaCRD
}

func (s objectState) name() string { return rule.StoredName(s.key.Namespace, s.key.Name) }

// admit returns what would run beside the files' rules. With webhookErr, no object that has webhooks does.
func (o *objects) admit(files []*rule.Rule, webhookErr error) []objectState {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// A refusal for the webhooks is tried again.
	o.isDirty = webhookErr != nil
	isRefused := func(r *rule.Rule) bool { return r != nil && webhookErr != nil && webhook.Needed([]*rule.Rule{r}) }
	var states []objectState
	var candidates []ruleobject.Candidate
	for _, key := range o.oldestFirst() {
		e := o.entries[key]
		s := objectState{watch: e.watch, key: key, version: e.version(), isPending: e.isPending(), err: cmp.Or(e.refusal, e.loaded.err)}
		s.schema = e.loaded.schema
		c := ruleobject.Candidate{Written: e.loaded.rule, LastGood: cmp.Or(e.lastGood, e.loaded.stored), IsDeleting: e.observed.Deleting}
		if isRefused(c.Written) {
			c.Written, s.err = nil, webhookErr
		}
		if isRefused(c.LastGood) {
			c.LastGood = nil
		}
		states = append(states, s)
		candidates = append(candidates, c)
	}
	for i, verdict := range ruleobject.Admit(files, candidates) {
		states[i].rule = verdict.Rule
		states[i].err = cmp.Or(states[i].err, verdict.Err)
	}
	return states
}

// retry has the objects admitted again, as the last states were not put to work.
func (o *objects) retry() {
	if o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.isDirty = true
	}
}

// publish notes that the states have been put to work, and logs what is new in them.
func (o *objects) publish(states []objectState) {
	if o == nil {
		return
	}
	before := map[object.Key]objectState{}
	for _, s := range o.all() {
		before[s.key] = s
	}
	o.states.Store(&states)
	o.mu.Lock()
	defer o.mu.Unlock()
	loaded := map[string]bool{}
	for _, s := range states {
		old := before[s.key]
		delete(before, s.key)
		if e := o.entries[s.key]; e != nil && s.rule != nil {
			e.lastGood, e.loaded.stored = s.rule, nil
		} else if e != nil {
			e.lastGood = nil
		}
		if !s.isPending || s.rule != nil {
			loaded[s.name()] = s.err == nil
		}
		switch {
		case s.err != nil && errorText(s.err) != errorText(old.err):
			o.Log.Error("a rule object does not load", "rule", s.name(), "object", s.key.String(), "lastGoodRuns", s.rule != nil, "error", errorText(s.err))
		case s.err == nil && s.rule != nil && (old.err != nil || old.rule == nil || old.rule.Digest != s.rule.Digest):
			o.Log.Info("loaded a rule object", "rule", s.name(), "object", s.key.String(), "revision", s.rule.Revision)
		}
	}
	for key, s := range before {
		o.Log.Info("a rule object has been deleted, and its children stay", "rule", s.name(), "object", key.String())
	}
	o.metrics.SetObjects(loaded)
}

// all returns the states, which are none without --cluster-rules.
func (o *objects) all() []objectState {
	if o == nil || o.states.Load() == nil {
		return nil
	}
	return *o.states.Load()
}

func rulesOf(states []objectState) (rules []*rule.Rule) {
	for _, s := range states {
		if s.rule != nil {
			rules = append(rules, s.rule)
		}
	}
	return rules
}

// loadErrors says which objects do not load.
func (o *objects) loadErrors() error {
	var errs []error
	for _, s := range o.all() {
		if s.err != nil {
			errs = append(errs, fmt.Errorf("rule %s does not load: %s", s.key, errorText(s.err)))
		}
	}
	return errors.Join(errs...)
}
