package cases

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"yamtam.io/kindred/test/harness"
)

// labelling has each item put its name on a ConfigMap, or on a Thing if the target's name is one letter. The parent is a.
const labelling = `
	steps:
	  - id: all
	    forEach: ${self.spec.items}
	    kinds: [{apiVersion: v1, kind: ConfigMap}, {apiVersion: cases.test/v1, kind: Thing}]
	    patch:
	      apiVersion: "${item.to.size() == 1 ? 'cases.test/v1' : 'v1'}"
	      kind: "${item.to.size() == 1 ? 'Thing' : 'ConfigMap'}"
	      metadata: {name: "${item.to}", labels: {by: "${item.name}"}}`

func labelledBy(item string) harness.Check { return has("metadata: {labels: {by: " + item + "}}") }

func TestPatchesThatChangeTargetsEndAsTheyWouldInTurn(t *testing.T) {
	c := prepare(t)
	for i := range 4 {
		c.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: n%d}}", i))
	}
	slow := &overlap{underWay: map[string]int{}, most: map[string]int{}}
	order := &patchOrder{t: t, isBusy: map[string]bool{}}
	var parentWrites atomic.Int32
	c.k = c.Start(harness.Operator{Text: rule(labelling), Proxy: func(server http.Handler) http.Handler {
		server = order.wrap(slow.wrap(server))
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/things/a") {
				parentWrites.Add(1)
				// This is a slow server, whose response follows the count.
				time.Sleep(50 * time.Millisecond)
				slow.mu.Lock()
				if parentWrites.Add(-1) > 0 || slow.underWay["PATCH configmaps"] > 0 {
					t.Error("the parent was written while another item's write was under way")
				}
				slow.mu.Unlock()
			}
			server.ServeHTTP(w, r)
		})
	}})
	wantLabels := func(items ...string) {
		t.Helper()
		for i, item := range items {
			c.Wait("ConfigMap", fmt.Sprint("n", i), labelledBy(item))
		}
	}

	// The pause brings two writes to the parent into one pass: the first item's repair, and the second item's finalizer.
	c.put("a", "{items: [{name: r, to: a}, {name: s, to: b}]}", waiting("to exist"), labelledBy("r"), held(false))
	c.Patch("Thing", "a", `{"metadata": {"annotations": {"kindred.yamtam.io/paused": "true"}, "labels": {"by": null}}}`)
	c.put("b", "{items: []}", ready())
	c.Patch("Thing", "a", `{"metadata": {"annotations": {"kindred.yamtam.io/paused": null}}}`)
	c.Wait("Thing", "a", ready(), labelledBy("r"), held(true))

	c.put("a", "{items: [{name: p, to: n0}, {name: q, to: n1}, {name: r, to: a}, {name: s, to: n2}, {name: t, to: n3}]}", ready(), labelledBy("r"))
	wantLabels("p", "q", "s", "t")
	c.Wait("Thing", "b", labelledBy("null"))

	// Two pairs swap their objects, and one of those is the parent.
	c.put("a", "{items: [{name: p, to: n1}, {name: q, to: n0}, {name: r, to: n2}, {name: s, to: a}, {name: t, to: n3}]}", ready(), labelledBy("s"))
	wantLabels("q", "p", "r", "t")

	// Each item takes the object of a later one, or the one that an earlier item has just left.
	c.put("a", "{items: [{name: p, to: n3}, {name: q, to: n1}, {name: r, to: n0}, {name: s, to: n2}, {name: t, to: a}]}", ready(), labelledBy("t"))
	wantLabels("r", "q", "s", "p")

	// The second item cannot be rendered, so it ends while the first still reads the object whose field it holds.
	c.put("a", "{items: [{name: p, to: n1}, {name: q}]}")
	c.Wait("ConfigMap", "n1", labelledBy("p"))

	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.WaitNames("ConfigMap", "by")
}

func TestPatchesAreTakenBackAfterFailedRecordsAndAKill(t *testing.T) {
	c := prepare(t)
	var items []string
	for i := range 20 {
		c.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: n%d}}", i))
		items = append(items, fmt.Sprintf("{name: i%d, to: n%d}", i, i))
	}
	refusals := []int{http.StatusConflict, http.StatusInternalServerError, http.StatusConflict}
	var recordWrites, unanswered atomic.Int32
	var isKilled atomic.Bool
	order := &patchOrder{t: t, isBusy: map[string]bool{}}
	c.k = c.Start(harness.Operator{Text: rule(labelling), Proxy: func(server http.Handler) http.Handler {
		server = order.wrap(server)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/secrets") {
				if i := int(recordWrites.Add(1)) - 1; i < len(refusals) {
					w.WriteHeader(refusals[i])
					return
				}
			}
			if r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "/configmaps/") || isKilled.Load() {
				server.ServeHTTP(w, r)
				return
			}
			// The patch is stored, and kindred never hears of it.
			server.ServeHTTP(httptest.NewRecorder(), r)
			unanswered.Add(1)
			<-r.Context().Done()
		})
	}})
	c.put("a", "{items: ["+strings.Join(items, ", ")+"]}")
	c.Eventually("several patches to be under way", func() error {
		if n := unanswered.Load(); n < 3 {
			return fmt.Errorf("%d are", n)
		}
		return nil
	})
	c.k.Kill()
	isKilled.Store(true)
	c.Eventually("the killed process's writes to end", func() error {
		if n := order.underWay.Load(); n > 0 {
			return fmt.Errorf("%d are under way", n)
		}
		return nil
	})

	c.put("a", "{items: ["+items[0]+", "+items[19]+"]}")
	c.k.Start()
	c.Wait("Thing", "a", ready())
	c.WaitNames("ConfigMap", "by", "n0", "n19")
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.WaitNames("ConfigMap", "by")
}
