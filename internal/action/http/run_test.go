package http_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	nethttp "net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/http"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// fixture is one http step, a local service, and an action.Pass that makes calls at once.
type fixture struct {
	action.Pass
	t         *testing.T
	rule      *rule.Rule
	now       time.Time
	url, step string
	kind      action.Type
	warnings  []string

	state        json.RawMessage
	needsCleanup bool
	finalizer    bool
	wakeAt       time.Time
	periods      []time.Duration

	mu sync.Mutex
	// statuses are the service's next answers. After them it answers 200.
	statuses []int
	requests []string
	keys     []string
}

func newFixture(t *testing.T, step string) *fixture {
	t.Helper()
	f := &fixture{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url, f.step = server.URL, step
	f.restart()
	return f
}

// restart loads the rule anew, so that only the state is left.
func (f *fixture) restart() {
	f.t.Helper()
	f.kind = http.Type()
	text := fmt.Sprintf(`{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: case}, spec: {watch: {apiVersion: cases.test/v1, kind: Thing},
  endpoints: {api: {url: %q}}, steps: [{id: call, http: {endpoint: api, %s}}]}}`, f.url, f.step)
	set, err := rule.Load([]source.File{{Name: "rule.yaml", Data: []byte(text)}}, rule.Options{Actions: action.Registry{f.kind}.Syntax()})
	if err != nil {
		f.t.Fatal(err)
	}
	f.rule = set.Rules[0]
}

func (f *fixture) ServeHTTP(w nethttp.ResponseWriter, r *nethttp.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
	f.keys = append(f.keys, r.Header.Get("Idempotency-Key"))
	w.Header().Set("Location", "/elsewhere")
	w.Header().Set("Retry-After", "7")
	if len(f.statuses) > 0 {
		w.WriteHeader(f.statuses[0])
		f.statuses = f.statuses[1:]
	}
	_, _ = io.WriteString(w, `{"id": 42}`)
}

func (f *fixture) State() (json.RawMessage, error) { return f.state, nil }

func (f *fixture) SaveState(state json.RawMessage, needsCleanup bool) {
	f.state, f.needsCleanup = state, needsCleanup
}

func (f *fixture) AddFinalizer(context.Context) error {
	f.finalizer = true
	return nil
}

func (f *fixture) Call(ctx context.Context, call action.Call) (action.Reply, error) {
	f.periods = append(f.periods, call.Period)
	value, err := call.Do(ctx)
	if err != nil {
		return action.Reply{}, err
	}
	return action.Reply{Value: value}, call.Check(value)
}

func (*fixture) HasSibling(string, func(json.RawMessage) []string) bool { return false }

func (f *fixture) WakeAt(at time.Time) { f.wakeAt = at }

func (f *fixture) Warn(reason, _ string) { f.warnings = append(f.warnings, reason) }

func (f *fixture) RecordError(err error) { f.t.Errorf("unexpected error: %v", err) }

func (f *fixture) answer(statuses ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.statuses = statuses
}

// run runs the step with self.v set to v.
func (f *fixture) run(v string) (action.Result, error) {
	step := f.rule.Steps[0]
	vars := expr.Bindings{rule.VarSelf: expr.Data(map[string]any{"v": v}, rule.VarSelf)}
	return step.Action.(action.Action).Run(f.t.Context(), &action.Run{Pass: f, Rule: f.rule, Step: step, Vars: vars, Now: f.now})
}

// sync runs the step, which must succeed and send exactly these requests.
func (f *fixture) sync(v string, want ...string) action.Result {
	f.t.Helper()
	result, err := f.run(v)
	if err != nil {
		f.t.Fatal(err)
	}
	f.wantRequests(want...)
	return result
}

// fail runs the step against a service that answers with that status.
func (f *fixture) fail(v string, status int, want string) *action.Failure {
	f.t.Helper()
	f.answer(status)
	_, err := f.run(v)
	failure, ok := errors.AsType[*action.Failure](err)
	if !ok {
		f.t.Fatalf("after %d got %v, want a failure", status, err)
	}
	f.wantRequests(want)
	return failure
}

// cleanUp cleans up with a rule that has neither the step nor the endpoint any more.
func (f *fixture) cleanUp(want ...string) {
	f.t.Helper()
	if err := f.kind.Cleanup(f.t.Context(), &action.Run{Pass: f, Rule: &rule.Rule{}, Now: f.now}); err != nil || f.needsCleanup {
		f.t.Errorf("the cleanup returned %v, and left %s", err, f.state)
	}
	f.wantRequests(want...)
}

func (f *fixture) wantRequests(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.requests, want) {
		f.t.Errorf("sent %q, want %q", f.requests, want)
	}
	f.requests = nil
}

const (
	fixedUndo  = `method: PUT, path: "/things/${self.v}", undo: {method: DELETE, path: "/things/${self.v}"}`
	resultUndo = `method: POST, path: /things, result: "${response.body}", undo: {method: DELETE, path: "/things/${result.id}"}`
)

func TestARequestIsSentOnceForEachRendering(t *testing.T) {
	f := newFixture(t, `path: /things, body: {name: "${self.v}"}, result: "${response.body.id}"`)
	f.sync("a", `POST /things {"name":"a"}`)
	if value, _ := expr.JSON(f.sync("a").Value); value != int64(42) {
		t.Errorf("the stored result is %v", value)
	}
	f.sync("b", `POST /things {"name":"b"}`)
	if f.keys[0] == f.keys[1] || f.finalizer || f.needsCleanup {
		t.Errorf("got the keys %q, finalizer %t and the state %s", f.keys, f.finalizer, f.state)
	}
}

func TestEveryRepeatsARequest(t *testing.T) {
	f := newFixture(t, `path: /ping, every: 1h`)
	f.sync("", "GET /ping")
	if f.wakeAt.Sub(f.now) != time.Hour {
		t.Errorf("the timer is set for %s", f.wakeAt)
	}
	f.now = f.wakeAt.Add(-time.Second)
	f.sync("")
	f.now = f.wakeAt
	f.sync("", "GET /ping")
	if !slices.Equal(f.periods, []time.Duration{0, time.Hour}) {
		t.Errorf("the calls have the periods %v", f.periods)
	}
}

func TestAFailedRequestIsClassifiedAndKeepsItsKey(t *testing.T) {
	for status, terminal := range map[int]bool{302: true, 400: true, 404: true, 408: false, 429: false, 500: false, 503: false} {
		f := newFixture(t, `path: /things`)
		if failure := f.fail("", status, "GET /things"); failure.Terminal != terminal || failure.After != 7*time.Second {
			t.Errorf("%d: got %+v", status, *failure)
		}
		f.sync("", "GET /things")
		if f.keys[0] == "" || f.keys[0] != f.keys[1] {
			t.Errorf("%d: the two attempts have the keys %q", status, f.keys)
		}
	}
}

func TestAcceptReplacesTheSuccessCodes(t *testing.T) {
	f := newFixture(t, `path: /things, accept: [409]`)
	_ = f.fail("", 200, "GET /things")
	f.answer(409)
	f.sync("", "GET /things")
}

func TestAnInsertedValueStaysInItsPlace(t *testing.T) {
	newFixture(t, `path: "/things/${self.v}", query: {q: "${self.v}"}`).sync("a/b?c&d e", "GET /things/a%2Fb%3Fc&d%20e?q=a%2Fb%3Fc%26d+e")
	for _, c := range []struct{ step, value, want string }{
		{`path: "/things/${self.v}"`, "", "another path"},
		{`path: "/things/${self.v}"`, "..", "another path"},
		{`headers: {X-Name: "${self.v}"}`, "a\r\nX-Other: b", "line break"},
		{`method: "${self.v}"`, "CONNECT", "the method is one of"},
	} {
		f := newFixture(t, c.step)
		if _, err := f.run(c.value); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %q: got %v", c.step, c.value, err)
		}
		f.wantRequests()
	}
}

func TestAChangedRequestUndoesTheOldOneAfterwards(t *testing.T) {
	f := newFixture(t, fixedUndo)
	f.sync("a", "PUT /things/a")
	if !f.finalizer || !f.needsCleanup {
		t.Errorf("nothing holds the parent for the undo in %s", f.state)
	}
	f.sync("b", "PUT /things/b", "DELETE /things/a")
	f.answer(404)
	f.cleanUp("DELETE /things/b")
}

func TestAnUpdateWithTheSameUndoIsNotUndone(t *testing.T) {
	f := newFixture(t, `method: PUT, path: /thing, body: "${self.v}", undo: {method: DELETE, path: /thing}`)
	f.sync("a", `PUT /thing "a"`)
	f.sync("b", `PUT /thing "b"`)
	f.cleanUp("DELETE /thing")
}

func TestAnUnansweredRequestIsResentToLearnItsUndo(t *testing.T) {
	f := newFixture(t, resultUndo)
	_ = f.fail("", 503, "POST /things")
	f.cleanUp("POST /things", "DELETE /things/42")
	if key := f.keys[0]; !slices.Equal(f.keys, []string{key, key, key + "-undo"}) {
		t.Errorf("got the keys %q", f.keys)
	}
}

func TestARefusedRequestIsNotUndone(t *testing.T) {
	f := newFixture(t, fixedUndo)
	_ = f.fail("a", 400, "PUT /things/a")
	f.answer(400)
	f.cleanUp("PUT /things/a")
}

// The keys are a stored format, and differ from the names of the Go fields.
func TestStoredStateIsRead(t *testing.T) {
	f := newFixture(t, fixedUndo)
	endpoint, _ := json.Marshal(f.rule.Endpoints["api"])
	f.state = fmt.Appendf(nil, `{
		"owed": [{"key": "k", "undo": {"endpoint": %[1]s, "method": "DELETE", "path": "/old"}}],
		"pending": {"digest": "d", "key": "l", "request": {"endpoint": %[1]s, "method": "POST", "path": "/things"},
			"recipe": {"result": "${response.body.id}", "undo": {"method": "DELETE", "path": "/${self.v}/${result}"}, "vars": {"self": {"v": "a"}}}}}`, endpoint)
	f.cleanUp("POST /things", "DELETE /old", "DELETE /a/42")
}

func TestDamagedStateSendsNothing(t *testing.T) {
	f := newFixture(t, fixedUndo)
	f.state = json.RawMessage(`{"done": 1}`)
	if _, err := f.run("a"); err == nil || string(f.state) != `{"done": 1}` {
		t.Errorf("got %v, and the state %s", err, f.state)
	}
	f.wantRequests()
}
