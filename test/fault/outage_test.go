package fault_test

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

var (
	watches  = []fault.Verb{fault.Watch, fault.StreamingList}
	allReads = []fault.Verb{fault.Watch, fault.StreamingList, fault.List}
)

// waitHealth waits for the code of /readyz/rules, and for patterns of the values of the rule's two gauges.
func waitHealth(e *harness.Env, k *harness.Kindred, code int, ready, problems string) {
	e.T.Helper()
	e.Eventually("the rule's health", func() error {
		if got, body := k.Probe("/readyz/rules"); got != code {
			return fmt.Errorf("/readyz/rules answers %d, want %d: %s", got, code, body)
		}
		metrics := k.Metrics()
		for gauge, value := range map[string]string{"kindred_rule_ready": ready, "kindred_rule_problems": problems} {
			sample := regexp.MustCompile(`(?m)^` + gauge + `\{.*`).FindString(metrics)
			if !regexp.MustCompile(" " + value + "$").MatchString(sample) {
				return fmt.Errorf("%s is %q, want %s", gauge, sample, value)
			}
		}
		return nil
	})
}

func TestACacheThatCannotBeKeptCurrentSaysSo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault *fault.ReadFault
		env   []string
	}{
		"401 on watches":               {&fault.ReadFault{Verbs: watches, Code: http.StatusUnauthorized}, nil},
		"401 on watches, no streaming": {&fault.ReadFault{Verbs: watches, Code: http.StatusUnauthorized}, []string{noStreaming}},
		"429 on all":                   {&fault.ReadFault{Verbs: allReads, Code: http.StatusTooManyRequests, RetryAfter: 1}, nil},
		"429 on all, no streaming":     {&fault.ReadFault{Verbs: allReads, Code: http.StatusTooManyRequests, RetryAfter: 1}, []string{noStreaming}},
		"429 as an event":              {&fault.ReadFault{Verbs: allReads, Code: http.StatusTooManyRequests, AsEvent: true}, nil},
		"500 on all":                   {&fault.ReadFault{Verbs: allReads, Code: http.StatusInternalServerError}, nil},
		"500 on watches, no streaming": {&fault.ReadFault{Verbs: watches, Code: http.StatusInternalServerError}, []string{noStreaming}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			proxy := &fault.Proxy{}
			k := e.Start(harness.Operator{Rules: []string{"rules/crd-resource.yaml"}, Env: c.env, Proxy: proxy.Wrap, Probes: true, Metrics: true})
			e.Apply(resource("before", "a"))
			converged(e, "before", "a")
			child := e.Get("ConfigMap", "before")
			waitHealth(e, k, http.StatusOK, "1", "0")

			began := time.Now()
			proxy.Disturb(c.fault)
			proxy.Cut()
			waitHealth(e, k, http.StatusServiceUnavailable, "0", "[1-9]")
			k.WaitLog("level=WARN", "rule=crd-resource", "crdresources")
			if took := time.Since(began); took > 30*time.Second {
				t.Errorf("the outage was reported after %s", took)
			}
			e.Consistently("not ready", func() error {
				if code, _ := k.Probe("/readyz/rules"); code == http.StatusOK {
					return errors.New("/readyz/rules answers 200 during the outage")
				}
				return nil
			})

			e.Apply(resource("during", "b"))
			proxy.Heal()
			converged(e, "during", "b")
			waitHealth(e, k, http.StatusOK, "1", "0")
			e.Expect("ConfigMap", "before", harness.Unchanged(child))
		})
	}
}

// timedRule has a selector and a finalizer, so it sweeps for parents that left the selector.
const timedRule = `
	apiVersion: kindred.yamtam.io/v1
	kind: Rule
	metadata: {name: timed}
	spec:
	  watch: {apiVersion: crd.example.com/v1, kind: CRDResource, selector: "chosen=yes"}
	  steps:
	    - id: configMap
	      apply: {apiVersion: v1, kind: ConfigMap}
	  finalizer:
	    steps:
	      - id: farewell
	        event: {reason: Farewell, message: gone}
	  wakeAt: ${timestamp(self.spec.foo)}
	  status:
	    bar: "${now < timestamp(self.spec.foo) ? 'early' : 'late'}"
`

func timedParent(name string, due time.Time) string {
	return fmt.Sprintf(`{apiVersion: crd.example.com/v1, kind: CRDResource, metadata: {name: %s, labels: {chosen: "yes"}}, spec: {foo: %q}}`,
		name, due.UTC().Format(time.RFC3339Nano))
}

func TestTheFinalizerSweepOutlastsAFailedList(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault *fault.ReadFault
		hits  int
	}{
		"410 on page 2": {&fault.ReadFault{Page: 2, Code: http.StatusGone}, 1},
		"page 2 is cut": {&fault.ReadFault{Page: 2}, 1},
		// client-go gives up after it has tried again ten times.
		"lasting 429": {&fault.ReadFault{Code: http.StatusTooManyRequests}, 11},
		"401":         {&fault.ReadFault{Code: http.StatusUnauthorized}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			proxy := &fault.Proxy{}
			proxy.ShrinkPages(1)
			k := e.Start(harness.Operator{Text: timedRule, Proxy: proxy.Wrap})
			for _, name := range []string{"first", "last"} {
				e.Apply(timedParent(name, time.Now()))
				e.Wait("CRDResource", name, harness.Has("status: {bar: late}"))
			}
			k.Stop()
			// With no child and no record to name it, only the sweep can find this parent.
			e.Delete("ConfigMap", "last")
			for _, record := range e.In(k.StateNamespace).Names("Secret", "") {
				e.In(k.StateNamespace).Delete("Secret", record)
			}
			if left := e.Patch("CRDResource", "last", "metadata: {labels: {chosen: null}}"); len(left.Strings("metadata", "finalizers")) == 0 {
				t.Fatal("the parent has no finalizer")
			}

			c.fault.Verbs = []fault.Verb{fault.List}
			c.fault.Resource = "crdresources"
			c.fault.Unselected = true
			proxy.Disturb(c.fault)
			k.Start()
			waitHits(e, c.fault, c.hits)
			proxy.Heal()
			e.Wait("CRDResource", "last", harness.Has("metadata: {finalizers: null}"))
		})
	}
}

// The sweep's list is held up meanwhile, so that the rule's own loop may not look at its caches before the error is over.
func TestABriefCacheErrorLosesNoPassAndNoTimer(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	proxy := &fault.Proxy{}
	held := make(chan struct{})
	releaseSweep := sync.OnceFunc(func() { close(held) })
	defer releaseSweep()
	k := e.Start(harness.Operator{Text: timedRule, Proxy: func(server http.Handler) http.Handler {
		return proxy.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) == "crdresources" && !r.URL.Query().Has("labelSelector") {
				<-held
			}
			server.ServeHTTP(w, r)
		}))
	}})
	e.Apply(timedParent("robbed", time.Now()))
	child := e.Wait("ConfigMap", "robbed")
	var due time.Time
	e.Eventually("a pass before the timer is due", func() error {
		due = time.Now().Add(3 * time.Second)
		e.Apply(timedParent("timed", due))
		k.Settle()
		return harness.Has("status: {bar: early}")(e.Get("CRDResource", "timed"))
	})

	f := proxy.Disturb(&fault.ReadFault{Verbs: allReads, Resource: "crdresources", Code: http.StatusForbidden})
	proxy.Cut()
	waitHits(e, f, 2)
	e.Delete("ConfigMap", "robbed")
	// The timer must fall due during the error.
	time.Sleep(max(time.Until(due), 0) + 500*time.Millisecond)
	k.Mark()
	proxy.Heal()
	e.Eventually("the watch to be back", func() error {
		if !slices.ContainsFunc(k.Requests().To("crdresources"), func(r plane.Request) bool { return r.Verb == "watch" && r.Code == http.StatusOK }) {
			return errors.New("it is not")
		}
		return nil
	})
	k.Settle()
	releaseSweep()

	e.Wait("CRDResource", "timed", harness.Has("status: {bar: late}"))
	e.Wait("ConfigMap", "robbed", harness.Replaces(child))
}

// client-go would resume such a watch for ever, and never list again.
func TestAWatchThatBringsOnlyErrorsLeavesNoCacheStale(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	proxy, _ := start(e, "rules/crd-resource.yaml")
	proxy.RefuseStreamingLists()
	f := proxy.Disturb(&fault.ReadFault{Verbs: watches, Resource: "crdresources", Code: http.StatusTooManyRequests, AsEvent: true})
	proxy.Cut()
	waitHits(e, f, 3)
	e.Apply(resource("a", "new"))
	converged(e, "a", "new")
}
