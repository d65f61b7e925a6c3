package fault_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// An unanswered request is sent again before its undo, which must not overwrite what has replaced it.
func TestARenamedStepsUnansweredRequestDoesNotLandLast(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var heard []string
	down := true
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if down {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		heard = append(heard, r.Method+" "+string(body))
	}))
	defer server.Close()

	e := suite.Env(t)
	e.Apply(resource("a", "old"))
	k := e.Start(harness.Operator{Text: `
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: route}
		spec:
		  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
		  endpoints: {gateway: {url: "` + server.URL + `"}}
		  steps:
		    - id: before
		      http: {endpoint: gateway, method: PUT, path: /a, body: "${self.spec.foo}", undo: {method: DELETE, path: /a}}
		  conditions: [{type: Ready}]
	`})
	k.WaitLog("502")
	k.Stop()
	text, err := os.ReadFile(k.RulesFile)
	if err == nil {
		err = os.WriteFile(k.RulesFile, []byte(strings.Replace(string(text), "before", "after", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	e.Apply(resource("a", "new"))
	mu.Lock()
	down = false
	mu.Unlock()
	k.Start()
	e.Wait("CRDResource", "a", harness.Condition("Ready", "True"))
	k.Quiet()
	mu.Lock()
	defer mu.Unlock()
	if got, want := fmt.Sprint(heard), `[PUT "old" PUT "new"]`; got != want {
		t.Errorf("the service heard %s, want %s", got, want)
	}
}
