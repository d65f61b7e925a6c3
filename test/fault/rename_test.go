package fault_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// An unanswered request is sent again before its undo, which must not overwrite what has replaced it.
func TestARenamedStepsUnansweredRequestDoesNotLandLast(t *testing.T) {
	t.Parallel()
	renameAfter(t, http.StatusBadGateway, `[PUT "old" PUT "new"]`)
}

// The new step does not wait for a refused request, which the service may accept by now.
func TestARenamedStepsRefusedRequestDoesNotLandLast(t *testing.T) {
	t.Parallel()
	renameAfter(t, http.StatusUnauthorized, `[PUT "new"]`)
}

// renameAfter renames a step whose request has failed with that status, and checks what the service accepts afterwards.
func renameAfter(t *testing.T, status int, want string) {
	var mu sync.Mutex
	var heard []string
	down := true
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if down {
			w.WriteHeader(status)
			return
		}
		heard = append(heard, r.Method+" "+string(body))
	}))
	defer server.Close()

	e := suite.Env(t)
	e.Apply(resource("a", "old"))
	k := e.Start(harness.Operator{Text: routeRuleFor(server.URL) + `
		  steps:
		    - id: before
		      http: {endpoint: gateway, method: PUT, path: /a, body: "${self.spec.foo}", undo: {method: DELETE, path: /a}}
		  conditions: [{type: Ready}]
	`})
	k.WaitLog(http.StatusText(status))
	k.Stop()
	k.SetRules(strings.Replace(harness.ReadFile(t, k.RulesFile), "before", "after", 1))
	e.Apply(resource("a", "new"))
	mu.Lock()
	down = false
	mu.Unlock()
	k.Start()
	e.Wait("CRDResource", "a", harness.Condition("Ready", "True"))
	k.Quiet()
	mu.Lock()
	defer mu.Unlock()
	if got := fmt.Sprint(heard); got != want {
		t.Errorf("the service heard %s, want %s", got, want)
	}
}
