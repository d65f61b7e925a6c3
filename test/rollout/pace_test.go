package rollout

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

const (
	haltedSeries = `kindred_rollout_halted{rule="fleet"}`
	oldSeries    = `kindred_rollout_parents{rule="fleet",side="old"}`
	newSeries    = `kindred_rollout_parents{rule="fleet",side="new"}`
)

// other returns a Widget that is none of these.
func (f *fleet) other(names []string) string {
	for i := 0; ; i++ {
		if !slices.Contains(names, widget(i)) {
			return widget(i)
		}
	}
}

func TestABadImageStopsAtMaxUnavailable(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxUnavailable: 5%")
	k := f.start()
	f.setImage("slow")
	moved := f.staysOn("slow", 5)
	harness.Must(t, count(f.written(), 5))
	f.waitSample(k, newSeries, 5)
	f.waitSample(k, oldSeries, 95)
	f.expectServed(f.other(moved), "two")
	f.expectServed(moved[0], "two")

	t.Log("each parent that is ready again makes room for one more")
	f.markRunning("slow", moved[:2]...)
	moved = f.staysOn("slow", 7)

	t.Log("going back touches only those that had moved")
	f.mark()
	// Its line must be in the log before the next change looks for its own.
	f.logOf(k, rolledOut, func() { f.setImage("v1") })
	f.waitOn("v1", 100)
	f.waitSample(k, newSeries, 0)
	harness.Must(t, count(f.written(), len(moved)))

	f.logOf(k, rolledOut, func() { f.setImage("v2") })
	harness.Must(t, count(f.on("v2"), 100))
	k.Quiet()
	k.QuietAfterRestart()
}

// TestMaxUnavailableHoldsThroughAKillAtEveryWrite kills kindred each time that the server has taken a write, before it is answered.
func TestMaxUnavailableHoldsThroughAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxUnavailable: 2")
	var victim atomic.Pointer[harness.Kindred]
	var killed atomic.Bool
	proxy := &fault.Proxy{}
	proxy.AfterWrite(func() {
		if k := victim.Swap(nil); k != nil {
			k.Kill()
			killed.Store(true)
		}
	})
	k := f.launch(harness.Operator{Proxy: proxy.Wrap})
	f.waitReady()
	k.Settle()

	kills := 0
	reach := func(image string, want int) {
		f.Eventually(image, func() error {
			if killed.CompareAndSwap(true, false) {
				kills++
				k.Start()
				victim.Store(k)
			}
			return count(f.on(image), want)
		})
	}
	victim.Store(k)
	f.setImage("slow")
	reach("slow", 2)
	f.markRunning("slow", f.on("slow")[0])
	reach("slow", 3)
	f.setImage("v1")
	reach("v1", 100)
	if victim.Swap(nil) == nil {
		f.Eventually("the last kill", func() error {
			if !killed.Load() {
				return errNotYet
			}
			return nil
		})
		k.Start()
	}
	harness.Must(t, count(f.written(), 3))
	if kills < 5 {
		t.Errorf("kindred was killed only %d times", kills)
	}

	f.setImage("slow2")
	f.staysOn("slow2", 2)
}

func TestMaxUnavailableHoldsThroughATakeover(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxUnavailable: 3")
	flags := []string{"--leader-elect", "--leader-elect-lease-duration=6s"}
	leader := f.start(flags...)
	standby := f.launch(harness.Operator{Flags: flags})
	standby.WaitLog("standing by")
	f.setImage("slow")
	moved := f.waitOn("slow", 3)

	leader.Kill()
	standby.WaitLog("msg=leading")
	f.waitSample(standby, oldSeries, 97)
	f.markRunning("slow", moved[0])
	moved = f.staysOn("slow", 4)
	harness.Must(t, count(f.written(), 4))
	f.expectServed(f.other(moved), "two")
}

func TestMaxUnavailableHoldsAcrossShards(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxUnavailable: 3%")
	shards := f.startShards()
	f.setImage("slow")
	moved := f.waitOn("slow", 3)
	shards[0].Restart()
	f.markRunning("slow", moved[0])
	f.staysOn("slow", 4)
	harness.Must(t, count(f.written(), 4))

	f.edit("image: slow", "image: v2", "3%", "25%")
	f.waitOn("v2", 100)
	for _, k := range shards {
		f.waitSample(k, newSeries, 0)
	}
}

// TestMaxUnavailableHoldsWhileALookupIsSlow has no parent count as not ready before because kindred could not tell yet.
func TestMaxUnavailableHoldsWhileALookupIsSlow(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 6, "maxUnavailable: 1", "    - {id: account, get: {apiVersion: v1, kind: ServiceAccount, name: default}}\n", routeStep)
	var isSlow atomic.Bool
	k := f.launch(harness.Operator{Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isSlow.Load() && strings.HasSuffix(r.URL.Path, "/serviceaccounts") {
				time.Sleep(3 * time.Second)
			}
			server.ServeHTTP(w, r)
		})
	}})
	f.waitReady()
	k.Stop()
	isSlow.Store(true)
	f.setImage("slow")
	k.Start()
	f.Eventually("a Widget to move", func() error {
		if len(f.on("slow")) == 0 {
			return errNotYet
		}
		return nil
	})
	harness.Must(t, count(f.on("slow"), 1))
	f.staysOn("slow", 1)
}

func TestAFailureHaltsTheRollout(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 8, "maxUnavailable: 1")
	k := f.start()
	line := f.logOf(k, halted, func() { f.setImage("broken") })
	moved := f.waitOn("broken", 1)
	if !strings.Contains(line, moved[0]) {
		t.Errorf("%s is not named in: %s", moved[0], line)
	}

	t.Log("the halt outlasts a restart and more room, and a new parent gets the old revision")
	k.Stop()
	f.setRollout("maxUnavailable: 4")
	f.addWidget(8)
	k.Start()
	f.waitSample(k, haltedSeries, 1)
	f.addWidget(9)
	f.waitOn("v1", 9)
	f.staysOn("broken", 1)

	t.Log("a fix goes first to the parent that failed")
	f.edit("image: broken", "image: slow", "maxUnavailable: 4", "maxUnavailable: 1")
	if fixed := f.staysOn("slow", 1); !slices.Equal(fixed, moved) {
		t.Errorf("the fix went to %q, want %q", fixed, moved)
	}
	f.waitSample(k, haltedSeries, 0)
	f.logOf(k, rolledOut, func() { f.setImage("v2") })
	harness.Must(t, count(f.on("v2"), 10))
}

func TestATimeoutHaltsTheRollout(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, "maxUnavailable: 1, timeout: 2s")
	k := f.start()
	line := f.logOf(k, halted, func() { f.setImage("slow") })
	if moved := f.waitOn("slow", 1); !strings.Contains(line, moved[0]) {
		t.Errorf("%s is not named in: %s", moved[0], line)
	}
	f.waitSample(k, haltedSeries, 1)

	t.Log("a parent that recovers lets the rollout go on, and the next one halts it again")
	f.logOf(k, halted, func() { f.markRunning("slow", f.on("slow")...) })
	f.waitOn("slow", 2)
	f.setImage("v1")
	f.waitOn("v1", 4)
	f.waitSample(k, haltedSeries, 0)
}

func TestDeletingTheFailedParentDoesNotStrandTheRollout(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, "maxUnavailable: 1")
	k := f.start()
	f.setImage("slow")
	first := f.waitOn("slow", 1)[0]
	k.Stop()
	f.Delete("Widget", first)
	f.waitOn("slow", 0)
	k.Start()
	second := f.waitOn("slow", 1)[0]
	f.Delete("Widget", second)
	f.waitOn("v1", 0)
	f.markRunning("slow", f.waitOn("slow", 1)...)
	k.WaitLog(rolledOut)
}

func TestFirstParentsAreAllReadyBeforeTheRest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 12, "maxUnavailable: 5, first: env=staging")
	staging := []string{widget(4), widget(9), widget(11)}
	for _, name := range staging {
		f.Patch("Widget", name, "metadata: {labels: {env: staging}}")
	}
	f.startShards()
	f.setImage("slow")
	if moved := f.waitOn("slow", 3); !slices.Equal(moved, staging) {
		t.Fatalf("%q went first, want %q", moved, staging)
	}
	f.markRunning("slow", staging[:2]...)
	f.staysOn("slow", 3)
	f.markRunning("slow", staging[2])
	f.staysOn("slow", 8)
}

func TestAParentThatWasNotReadyHoldsUpNobody(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, "maxUnavailable: 1")
	k := f.start()
	for _, name := range []string{widget(0), widget(2)} {
		f.Patch("Widget", name, "spec: {text: stuck}")
		f.Wait("Widget", name, harness.Condition("Ready", "False"))
	}
	f.logOf(k, rolledOut, func() { f.setImage("v2") })
	f.waitOn("v2", 4)
}

func TestAThirdRevisionStrandsNobody(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxUnavailable: 10")
	k := f.start()
	f.setImage("slow")
	f.markRunning("slow", f.waitOn("slow", 10)[:4]...)
	second := f.waitOn("slow", 14)

	// The ten that are not ready go first, and use up the limit.
	f.setImage("slow2")
	third := f.staysOn("slow2", 10)
	if !slices.Equal(f.on("slow"), slices.DeleteFunc(second, func(name string) bool { return slices.Contains(third, name) })) {
		t.Errorf("%q are on the second revision, and %q on the third", f.on("slow"), third)
	}
	harness.Must(t, count(f.on("v1"), 86))

	t.Log("all three revisions are served after a restart")
	k.Restart()
	for _, image := range []string{"v1", "slow2"} {
		f.expectServed(f.on(image)[0], "two")
	}
	f.Patch("Widget", f.on("slow")[0], "spec: {text: two}")
	f.Wait("ConfigMap", f.on("slow")[0]+"-app", harness.Has("data: {image: slow, text: two}"))

	f.logOf(k, rolledOut, func() { f.setImage("v2") })
	harness.Must(t, count(f.on("v2"), 100))
	f.waitReady()
}
