package fault_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// The retry of a refused request is slow, and another step takes over its resource meanwhile.
func TestARetryUnderWayDoesNotLandAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	var mu sync.Mutex
	var heard []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == `"old"` {
			if attempts.Add(1) == 1 {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			<-released
		}
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, r.Method+" "+string(body))
	}))
	defer server.Close()
	defer release()

	e := suite.Env(t)
	e.Apply(resource("a", "old"))
	k := e.Start(harness.Operator{Text: routeRuleFor(server.URL) + `
		  steps:
		    - id: before
		      when: ${self.spec.foo == 'old'}
		      http: {endpoint: gateway, method: PUT, path: /a, body: "${self.spec.foo}", undo: {method: DELETE, path: /a}}
		    - id: after
		      when: ${self.spec.foo == 'new'}
		      http: {endpoint: gateway, method: PUT, path: /a, body: "${self.spec.foo}", undo: {method: DELETE, path: /a}}
		  conditions: [{type: Ready}]
	`})
	e.Eventually("the second attempt", func() error {
		if attempts.Load() < 2 {
			return fmt.Errorf("there were %d attempts", attempts.Load())
		}
		return nil
	})
	e.Apply(resource("a", "new"))
	k.WaitLog("step=after")
	k.Settle()
	release()
	e.Wait("CRDResource", "a", harness.Condition("Ready", "True"))
	k.Quiet()
	mu.Lock()
	defer mu.Unlock()
	if got, want := fmt.Sprint(heard), `[PUT "old" PUT "new"]`; got != want {
		t.Errorf("the service heard %s, want %s", got, want)
	}
}

// As above, but the successor's step is still busy with an undo when its request comes up.
func TestASuccessorThatStartsLateStillWaitsForARetry(t *testing.T) {
	t.Parallel()
	var attempts, undos atomic.Int32
	retryEnded, undoEnded := make(chan struct{}), make(chan struct{})
	endRetry := sync.OnceFunc(func() { close(retryEnded) })
	endUndo := sync.OnceFunc(func() { close(undoEnded) })
	var mu sync.Mutex
	var heard []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodDelete:
			undos.Add(1)
			<-undoEnded
		case string(body) != `"old"`:
		case attempts.Add(1) == 1:
			w.WriteHeader(http.StatusUnauthorized)
			return
		default:
			<-retryEnded
		}
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/new" {
			heard = append(heard, r.Method+" "+string(body))
		}
	}))
	defer server.Close()
	defer endRetry()
	defer endUndo()

	e := suite.Env(t)
	e.Apply(resource("a", "first"))
	k := e.Start(harness.Operator{Text: routeRuleFor(server.URL) + `
		  steps:
		    - id: before
		      when: ${self.spec.foo == 'second'}
		      http: {endpoint: gateway, method: PUT, path: /new, body: "${'old'}", undo: {method: DELETE, path: /new}}
		    - id: after
		      http: {endpoint: gateway, method: PUT, path: "/${self.spec.foo}", body: "${self.spec.foo}", undo: {method: DELETE, path: "/${self.spec.foo}"}}
		  conditions: [{type: Ready}]
	`})
	e.Wait("CRDResource", "a", harness.Ready())
	e.Apply(resource("a", "second"))
	e.Eventually("the retry and the undo", func() error {
		if attempts.Load() < 2 || undos.Load() == 0 {
			return fmt.Errorf("there were %d attempts and %d undos", attempts.Load(), undos.Load())
		}
		return nil
	})
	e.Apply(resource("a", "new"))
	e.Wait("CRDResource", "a", harness.NotReady("after", "/new"))
	endUndo()
	k.WaitLog("step=after", "/new")
	k.Settle()
	endRetry()
	e.Wait("CRDResource", "a", harness.Ready())
	k.Quiet()
	mu.Lock()
	defer mu.Unlock()
	if got, want := fmt.Sprint(heard), `[PUT "old" PUT "new"]`; got != want {
		t.Errorf("the service heard %s, want %s", got, want)
	}
}
