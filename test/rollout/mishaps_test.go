package rollout

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

func TestARevisionThatCannotRunDoesNotHoldUpItsFix(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, "maxDeletions: 0")
	fixed := f.text
	f.edit("rollout.example.com/v1", "rollout.example.com/v9")
	k := f.launch(harness.Operator{})
	k.WaitLog("the rule is held up")
	// The inventory is written last. Until then the fix would count as a first revision.
	f.In(f.stateNamespace).Wait("ConfigMap", state.InventoryName("fleet"))
	f.logOf(k, rolledOut, func() { f.write(fixed) })
	f.waitOn("v1", 2)
}

func TestAPausedParentGoesLast(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, "maxUnavailable: 1")
	k := f.start()
	for i := range 3 {
		f.Patch("Widget", widget(i), `metadata: {annotations: {kindred.yamtam.io/paused: "true"}}`)
	}
	f.logOf(k, halted, func() { f.setImage("broken") })
	for i := range 3 {
		f.Patch("Widget", widget(i), `metadata: {annotations: null}`)
	}
	f.expectServed(widget(0), "two")
	f.staysOn("broken", 1)
}

func TestAChangeStaysHeldWithoutTheInventory(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, "maxDeletions: 0", diskStep)
	k := f.start()
	f.logOf(k, held, func() { f.edit("'large'", "'lagre'") })
	k.Stop()
	f.In(f.stateNamespace).Delete("ConfigMap", state.InventoryName("fleet"))
	k.Start()
	k.WaitLog(held)
	k.Settle()
	harness.Must(t, count(f.Names("ConfigMap", "part=disk"), 1))
}

func TestAChangeThatDropsThePaceReachesAllParents(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, "maxUnavailable: 1")
	var gate sync.RWMutex
	k := f.launch(harness.Operator{Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, state.RolloutName("fleet")) {
				gate.RLock()
				defer gate.RUnlock()
			}
			server.ServeHTTP(w, r)
		})
	}})
	f.waitReady()
	// The new revision enqueues the parents while they still follow the old one.
	func() {
		gate.Lock()
		defer gate.Unlock()
		f.logOf(k, "msg=watching", func() { f.edit(rolloutLine, "  rollout:", "image: v1", "image: v2") })
		f.staysOn("v2", 0)
	}()
	f.waitOn("v2", 2)
}
