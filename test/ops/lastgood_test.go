package ops

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

const (
	keepLastGood = "--keep-last-good"
	reloadOK     = "kindred_last_reload_successful"
)

// waitStored waits until a rule's stored rollout is as wanted, and returns it.
func waitStored(e *harness.Env, k *harness.Kindred, ruleName string, isWanted func(*state.Rollout) bool) (rollout *state.Rollout) {
	e.T.Helper()
	e.In(k.StateNamespace).Wait("Secret", state.RolloutName(ruleName), func(secret object.Object) (err error) {
		if rollout, err = state.DecodeRollout(secret); err == nil && !isWanted(rollout) {
			err = fmt.Errorf("its error is %q, unloaded is %v, and its shards say %v", rollout.LoadError, rollout.Unloaded, rollout.Shards)
		}
		return err
	})
	return rollout
}

func isLoaded(r *state.Rollout) bool     { return r.LoadError == "" && !r.Unloaded }
func isUnloaded(r *state.Rollout) bool   { return r.Unloaded }
func hasLoadError(r *state.Rollout) bool { return r.LoadError != "" }

func TestKeepLastGoodRunsTheStoredRules(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	beside := func(name string) string { return "---\n" + ruleOver("Widget", name, configMap(name, "one")) }
	k := e.Start(harness.Operator{Text: echo() + beside("early") + beside("late"), Flags: []string{keepLastGood, quickReload}, Metrics: true})
	widget(e, "w", "one")
	waitEcho(e, "w", "one")
	e.WaitNames("ConfigMap", object.LabelRule, "w-copy", "w-early", "w-late")

	// One rule leaves the files while kindred runs, and one while it is down.
	k.SetRules(beside("late") + "---\n" + echo())
	waitStored(e, k, "early", isUnloaded)
	k.Stop()
	k.SetRules(echo())
	k.Start()
	waitStored(e, k, "late", isUnloaded)
	k.SetRules(strings.Replace(echo(), "steps", "stpes", 1))
	if stored := waitStored(e, k, "echo", hasLoadError); !strings.Contains(stored.LoadError, "stpes") {
		t.Errorf("the stored error is %q", stored.LoadError)
	}

	k.Stop()
	k.Mark()
	k.Start()
	k.WaitLog("the stored rules run", "rules=1", "stpes")
	k.Settle()
	wroteNothing(t, k)
	widget(e, "new", "two")
	waitEcho(e, "new", "two")
	k.WaitSample(reloadOK, 0)
	k.Stop()
	e.WaitNames("ConfigMap", object.LabelRule, "new-copy", "w-copy", "w-early", "w-late")

	for flag, code := range map[string]int{"--keep-last-good=false": 1, "--once": 1, "--state-namespace=" + e.Namespace: 1, "--set=echo": 2} {
		if result := e.Kindred(slices.Concat(k.Args, []string{flag})...); result.Code != code || (code == 1 && !strings.Contains(result.Stderr, "stpes")) {
			t.Errorf("with %s, want exit code %d: %s", flag, code, result)
		}
	}

	// A file that is missing at the start is followed too, and the same text as before clears the error.
	harness.Must(t, os.Remove(k.RulesFile))
	k.Start()
	waitStored(e, k, "echo", func(r *state.Rollout) bool { return hasLoadError(r) && !strings.Contains(r.LoadError, "stpes") })
	k.SetRules(echo() + beside("late"))
	waitStored(e, k, "echo", isLoaded)
	waitStored(e, k, "late", isLoaded)
	k.WaitSample(reloadOK, 1)
	e.Wait("ConfigMap", "new-late")
}

func TestKeepLastGoodDoesNotResumeARule(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: echo(), Flags: []string{keepLastGood, quickReload}, Metrics: true})
	widget(e, "w", "one")
	waitEcho(e, "w", "one")
	k.SetRules(echo() + "  suspend: true\n")
	waitStored(e, k, "echo", func(r *state.Rollout) bool {
		_, isSuspended := r.Suspended()
		return isSuspended
	})
	k.Stop()
	k.SetRules("spec: [")
	k.Start()
	k.WaitSample(`kindred_rule_suspended{rule="echo"}`, 1)
	widget(e, "w", "two")
	statusOf(e, k, nil, "suspended", "1 waiting")
	k.SetRules(echo())
	waitEcho(e, "w", "two")
	waitStored(e, k, "echo", func(r *state.Rollout) bool { return len(r.Revisions) == 1 && isLoaded(r) })
}

func TestStrictRefusesWhatValidateRefuses(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	// Only the cluster's schema shows this mistake.
	mistaken := strings.Replace(echo(), "${self.spec.text}", "${self.status.txet}", 1)
	early := "---\n" + ruleOver("Widget", "early", configMap("note", "one"), `{id: later, apply: {apiVersion: later.example.com/v1, kind: Later}}`)
	k := e.Start(harness.Operator{Text: echo() + early, Flags: []string{"--strict", quickReload}, Metrics: true})
	widget(e, "w", "one")
	waitEcho(e, "w", "one")
	e.Wait("ConfigMap", "w-note")

	k.SetRules(mistaken + early)
	k.WaitLog("the old rules go on", "txet")
	k.WaitSample(reloadOK, 0)
	widget(e, "w", "two")
	waitEcho(e, "w", "two")
	k.Stop()
	for _, dryRun := range []string{"--dry-run=false", "--dry-run"} {
		result := e.Kindred(append(slices.Clone(k.Args), dryRun)...)
		if result.Code != 1 || !strings.Contains(result.Stderr, "txet") || len(result.Requests.Writes()) > 0 {
			t.Error(result, result.Requests.Writes())
		}
	}
}
