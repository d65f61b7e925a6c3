package rollout

import (
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// TestNoDetourGetsPastTheLimit brings a removal about in ways that a plan at the reload could miss.
func TestNoDetourGetsPastTheLimit(t *testing.T) {
	t.Parallel()
	typo := []string{"'large'", "'lagre'"}
	for name, detour := range map[string]func(*fleet, *harness.Kindred){
		"the rule is suspended meanwhile": func(f *fleet, k *harness.Kindred) {
			f.logOf(k, "reloaded", func() { f.edit("'large'", "'lagre'", "  steps:", "  suspend: true\n  steps:") })
			f.edit("suspend: true", "suspend: false")
		},
		"the rule leaves the files meanwhile": func(f *fleet, k *harness.Kindred) {
			bad := f.edited(typo...)
			f.logOf(k, "reloaded", func() { f.edit("name: fleet", "name: other", "team=shop", "team=none") })
			f.write(bad)
		},
		"the rule is renamed": func(f *fleet, _ *harness.Kindred) {
			f.edit("'large'", "'lagre'", "name: fleet", "name: armada", "  steps:", "  formerly: [fleet]\n  steps:")
		},
		"the Secret is deleted": func(f *fleet, k *harness.Kindred) {
			f.In(f.stateNamespace).Delete("Secret", "kindred-rollout-fleet")
			f.edit(typo...)
			k.WaitLog(held)
			k.Restart()
		},
		"a harmless change follows": func(f *fleet, k *harness.Kindred) {
			f.logOf(k, held, func() { f.edit(typo...) })
			f.logOf(k, held, func() { f.setImage("v2") })
		},
		"the parent is paused": func(f *fleet, k *harness.Kindred) {
			f.Patch("Widget", widget(0), `metadata: {annotations: {kindred.yamtam.io/paused: "true"}}`)
			f.waitSample(k, `kindred_parents{rule="fleet",state="ready"}`, 0)
			f.logOf(k, "reloaded", func() { f.edit(typo...) })
			k.Settle()
			f.Patch("Widget", widget(0), `metadata: {annotations: null}`)
		},
		"the step fails at first": func(f *fleet, k *harness.Kindred) {
			f.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: w00-volume}}`)
			f.edit(`-disk"`, `-volume"`)
			f.Wait("Widget", widget(0), harness.Condition("Ready", "False"))
			k.Settle()
			f.Delete("ConfigMap", "w00-volume")
			f.Patch("Widget", widget(0), "spec: {text: two}")
		},
		"the child is replaced": func(f *fleet, k *harness.Kindred) {
			f.logOf(k, rolledOut, func() {
				f.edit(`params.size}\n      apply:`, "params.size}\n      recreate: true\n      apply:\n        immutable: true\n        data: {class: hdd}")
			})
			f.edit("class: hdd", "class: ssd")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 1, "maxDeletions: 0", diskStep)
			k := f.start()
			detour(f, k)
			f.Eventually("the change to be held", func() error {
				harness.Must(t, count(f.deletions(), 0))
				if !strings.Contains(k.Logs(), held) {
					return errNotYet
				}
				return nil
			})
			f.Consistently("no deletion", func() error { return count(f.deletions(), 0) })
		})
	}
}

func TestGoingBackSendsNoUndoThatWasHeld(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, "maxDeletions: 0", routeStep)
	k := f.start()
	good := f.text
	f.edit("image: v1", "image: slow", "id: route", "id: route\n      when: ${!steps.app.ready}")
	f.markRunning("slow", f.waitOn("slow", 2)...)
	f.waitSample(k, `kindred_rollout_held_removals{kind="undo",revision="`+revisionIn(t, k.WaitLog(held))+`",rule="fleet"}`, 2)

	f.logOf(k, rolledOut, func() { f.write(good) })
	k.Settle()
	harness.Must(t, count(f.routePaths(), 2))
	if strings.Contains(k.Logs(), `request="DELETE`) {
		t.Error("an undo was sent")
	}
}
