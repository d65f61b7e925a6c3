package fault_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// A refusal says nothing of the attempt after it, which may still be under way when its step is skipped.
func TestARetryThatSucceedsAfterItsStepWasSkippedIsUndone(t *testing.T) {
	t.Parallel()
	var puts atomic.Int32
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	var isStored atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodDelete:
			isStored.Store(false)
		case puts.Add(1) == 1:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			isStored.Store(true)
			<-released
		}
	}))
	defer server.Close()
	defer release()

	e := suite.Env(t)
	e.Apply(resource("a", "public"))
	k := e.Start(harness.Operator{Text: routeRuleFor(server.URL) + `
		  steps:
		    - id: route
		      when: ${self.spec.foo == 'public'}
		      http: {endpoint: gateway, method: PUT, path: /a, undo: {method: DELETE, path: /a}}
		    - id: child
		      when: ${self.spec.foo == 'public'}
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
	`})
	waitStored := func(what string, want bool) {
		e.Eventually(what, func() error {
			if isStored.Load() != want {
				return fmt.Errorf("the service has had %d PUTs", puts.Load())
			}
			return nil
		})
	}
	waitStored("the second attempt", true)
	e.Wait("ConfigMap", "a")
	e.Apply(resource("a", "private"))
	// The pass that removes the child also cleans up after the request.
	e.WaitGone("ConfigMap", "a")
	k.Settle()
	release()
	waitStored("the undo", false)
}
