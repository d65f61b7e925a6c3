package rollout

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const heldSeries = `kindred_rollout_held{rule="fleet"}`

func (f *fleet) routePaths() []string { return slices.Collect(maps.Keys(f.routes.Stored())) }

// TestADestructiveChangeIsHeldUntilApproved makes each change while kindred runs, takes it back, makes it again while
// kindred is down, and approves it. The next change starts from there.
func TestADestructiveChangeIsHeldUntilApproved(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxDeletions: 0", diskStep, routeStep)
	k := f.start()
	routes := f.size
	for i, change := range []struct {
		name, old, new, kind string
		removals             int
	}{
		{"a typo in a when", "'large'", "'lagre'", "ConfigMap", 50},
		{"a changed parameter", "size: medium", "size: small", "ConfigMap", 50},
		{"a dropped step", regexp.QuoteMeta(routeStep), "", "undo", 100},
		{"a renamed child", `-app"`, `-web"`, "ConfigMap", 100},
		{"a wrong selector", "team=shop", "team=shoe", "ConfigMap", 100},
	} {
		t.Log(change.name)
		f.mark()
		good, bad := f.text, f.edited(change.old, change.new)
		expectHeld := func(revision, text string) {
			f.waitSample(k, heldSeries, 1)
			f.waitSample(k, fmt.Sprintf(`kindred_rollout_held_removals{kind=%q,revision=%q,rule="fleet"}`, change.kind, revision), change.removals)
			f.expectServed(widget(0), fmt.Sprint(text, i))
			f.expectServed(widget(1), fmt.Sprint(text, i))
			harness.Must(t, count(f.deletions(), 0))
			harness.Must(t, count(f.routePaths(), routes))
		}

		revision := revisionIn(t, f.logOf(k, held, func() { f.write(bad) }))
		expectHeld(revision, "reloaded")
		f.write(good)
		f.waitSample(k, heldSeries, 0)

		k.Stop()
		f.write(bad)
		k.Start()
		k.WaitLog(held, "revision="+revision)
		expectHeld(revision, "restarted")

		// The approval stays in the file, and must not let the next change pass.
		f.setRollout("maxDeletions: 0, approve: " + revision)
		k.WaitLog(rolledOut, "revision="+revision)
		deletions := change.removals
		if change.kind == "undo" {
			routes, deletions = 0, 0
		}
		f.Eventually("the approved removals", func() error {
			if err := count(f.routePaths(), routes); err != nil {
				return err
			}
			return count(f.deletions(), deletions)
		})
		f.waitSample(k, heldSeries, 0)
	}
	f.waitChildren("part", 0)
}

func TestAParentsOwnEditOrDeletionIsNeverHeld(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 6, "maxDeletions: 0", diskStep, routeStep)
	k := f.start()
	f.edit("'large'", "'lagre'")
	k.WaitLog(held)

	f.Patch("Widget", widget(0), "spec: {size: none}")
	f.WaitGone("ConfigMap", widget(0)+"-disk")
	f.Patch("Widget", widget(1), "metadata: {labels: {team: null}}")
	f.waitChildren("of="+widget(1), 0)
	f.Delete("Widget", widget(2))
	f.WaitGone("Widget", widget(2))
	f.Eventually("two undos", func() error { return count(f.routePaths(), 4) })

	// A new parent is served by the old revision.
	f.addWidget(6)
	f.Wait("ConfigMap", widget(6)+"-disk")
	f.Expect("ConfigMap", widget(4)+"-disk")
	f.waitSample(k, heldSeries, 1)
}

func TestTheStricterLimitApplies(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string][2]string{
		"raised":    {"maxDeletions: 1", "maxDeletions: 9"},
		"lowered":   {"maxDeletions: 9", "maxDeletions: 1"},
		"taken out": {"maxDeletions: 1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 4, limits[0], diskStep)
			k := f.start()
			k.Stop()
			f.setRollout(limits[1])
			f.edit("'large'", "'lagre'")
			k.Start()
			k.WaitLog(held)
			f.expectServed(widget(1), "two")
			harness.Must(t, count(f.deletions(), 0))
		})
	}
}

func TestTheFlagLimitsARuleThatSetsNoLimit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 5, "", diskStep)
	k := f.start("--max-deletions=2")

	// Two Widgets are medium, which is just within the limit.
	k.Args = append(k.Args, "--set=fleet.size=small")
	k.Restart()
	k.WaitLog(rolledOut)
	f.waitChildren("part=disk", 3)

	f.edit("'large'", "'lagre'")
	k.WaitLog(held)
	f.expectServed(widget(1), "two")
	harness.Must(t, count(f.deletions(), 2))
}

// TestLateRemovalsStopAtTheLimit has a change remove something of each parent only once its new image runs, which no plan can see.
func TestLateRemovalsStopAtTheLimit(t *testing.T) {
	t.Parallel()
	const untilItRuns = "when: ${!steps.app.ready}"
	for name, c := range map[string]struct {
		step, old, new string
		left           func(*fleet) []string
	}{
		"deletions": {diskStep, "when: .*", untilItRuns, func(f *fleet) []string { return f.Names("ConfigMap", "part=disk") }},
		"undos":     {routeStep, "id: route", "id: route\n      " + untilItRuns, (*fleet).routePaths},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 8, "maxDeletions: 3", c.step)
			k := f.start()
			left := func(want int) func() error {
				return func() error { return count(c.left(f), want) }
			}
			f.edit("image: v1", "image: slow", c.old, c.new)
			names := f.waitOn("slow", 8)
			f.markRunning("slow", names[:2]...)
			f.Eventually("two removals", left(6))

			k.Kill()
			f.markRunning("slow", names[2:]...)
			k.Start()
			revision := revisionIn(t, k.WaitLog(held))
			f.Eventually("a third removal", left(5))
			k.Restart()
			f.waitSample(k, heldSeries, 1)
			f.Consistently("no fourth removal", left(5))

			f.setRollout("maxDeletions: 3, approve: " + revision)
			f.Eventually("all removals", left(0))
			k.WaitLog(rolledOut)
		})
	}
}

func TestTheLimitSpansShards(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 20, "maxDeletions: 19", diskStep)
	shards := f.startShards()
	f.edit("when: .*", "when: ${self.spec.size == 'huge'}")
	revision := revisionIn(t, shards[0].WaitLog(held))
	f.waitSample(shards[1], heldSeries, 1)
	f.Consistently("no deletion", func() error { return count(f.deletions(), 0) })
	f.setRollout("maxDeletions: 19, approve: " + revision)
	f.waitChildren("part=disk", 0)
}

func (f *fleet) startShards() []*harness.Kindred {
	f.T.Helper()
	for i := range 2 {
		f.launch(harness.Operator{Flags: []string{fmt.Sprintf("--shard=%d/2", i)}})
	}
	f.waitReady()
	return f.processes
}
