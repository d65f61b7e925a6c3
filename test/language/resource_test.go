package language

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

const keepsBoard = `
        update: {method: PUT, path: "/boards/${result.id}"}
        check: {path: "/boards/${result.id}", every: 200ms, matches: "${response.body.title == self.spec.title}"}`

// boardRule returns a rule that makes a board for each Thing. more adds keys to its request.
func boardRule(url, more string) string {
	return `apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: board}
spec:
  watch: {apiVersion: cases.test/v1, kind: Thing}
  endpoints: {api: {url: "` + url + `"}}
  status: {id: "${board.id}"}
  conditions: [{type: Ready}]
  steps:
    - id: board
      http:
        endpoint: api
        path: /boards
        body: {title: "${self.spec.title}"}
        result: {id: "${response.body.id}"}
        undo: {method: DELETE, path: "/boards/${result.id}"}` + more + "\n"
}

// hasBoard checks that the service has only this board, and that the Thing is ready with it.
func hasBoard(e *harness.Env, boards *fault.Boards, id, title string) func() error {
	return func() error {
		if titles := boards.Titles(); !maps.Equal(titles, map[string]string{id: title}) {
			return fmt.Errorf("the boards are %v", titles)
		}
		thing := e.Get("Thing", "a")
		if err := harness.Has(fmt.Sprintf("status: {id: %q}", id))(thing); err != nil {
			return err
		}
		return harness.Condition("Ready", "True")(thing)
	}
}

// Every process is killed at its first write, to the cluster or the service, once that has had its effect and before it is answered.
func TestAResourceSurvivesAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	var kindred atomic.Pointer[harness.Kindred]
	var isUp atomic.Bool
	killed, started := make(chan struct{}, 1), make(chan struct{})
	kill := func() {
		<-started
		if isUp.CompareAndSwap(true, false) {
			kindred.Load().Kill()
			killed <- struct{}{}
		}
	}
	boards := &fault.Boards{BeforeAnswer: func(r *http.Request, isRepeat bool) {
		if r.Method != http.MethodGet && !isRepeat {
			kill()
		}
	}}
	proxy := &fault.Proxy{}
	proxy.AfterWrite(kill)
	e.Apply(`{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {title: first}}`)
	isUp.Store(true)
	kindred.Store(e.Start(harness.Operator{Text: boardRule(boards.Serve(t.Cleanup), keepsBoard), Proxy: proxy.Wrap}))
	close(started)
	defer isUp.Store(false)

	until := func(what string, leastKills int, check func() error) {
		t.Helper()
		kills := 0
		e.Eventually(what, func() error {
			select {
			case <-killed:
				kills++
				kindred.Load().Start()
				isUp.Store(true)
			default:
			}
			return check()
		})
		if kills < leastKills {
			t.Errorf("%s took %d kills, want at least %d", what, kills, leastKills)
		}
	}
	until("the board", 4, hasBoard(e, boards, "1", "first"))
	e.Patch("Thing", "a", `spec: {title: second}`)
	until("the update", 3, hasBoard(e, boards, "1", "second"))
	boards.Edit("1", "")
	until("another board", 3, hasBoard(e, boards, "2", "second"))
	boards.Edit("2", "theirs")
	until("the repair", 1, hasBoard(e, boards, "2", "second"))
	e.Delete("Thing", "a")
	until("the undo", 2, func() error {
		records := e.In(kindred.Load().StateNamespace).Names("Secret", state.LabelRecordOf)
		if titles := boards.Titles(); len(titles)+len(records) > 0 || e.Find("Thing", "a") != nil {
			return fmt.Errorf("the Thing, the boards %v or the records %q are left", titles, records)
		}
		return nil
	})
}

func TestAResourceOfTheReleaseIsKeptInPlace(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	boards := &fault.Boards{}
	url := boards.Serve(t.Cleanup)
	e.Apply(`{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {title: first}}`)
	released := e.Start(harness.Operator{Text: boardRule(url, ""), Binary: e.Released()})
	e.Eventually("the board", hasBoard(e, boards, "1", "first"))
	released.Stop()
	boards.TakeRequests()

	k := e.Start(harness.Operator{Text: boardRule(url, keepsBoard), StateNamespace: released.StateNamespace, Flags: []string{"--max-deletions=0"}})
	awaitChecks := func() {
		t.Helper()
		var requests []string
		e.Eventually("three checks", func() error {
			requests = append(requests, boards.TakeRequests()...)
			if len(requests) < 3 {
				return fmt.Errorf("the service got %q", requests)
			}
			return nil
		})
		if !slices.Equal(slices.Compact(requests), []string{"GET /boards/1"}) {
			t.Fatalf("the service got %q", requests)
		}
	}
	awaitChecks()
	k.Settle()
	k.Mark()
	awaitChecks()
	if writes := k.Requests().Writes(); len(writes) > 0 || strings.Contains(k.Logs(), "/boards") {
		t.Errorf("checks that pass have written:%s\nand logged:\n%s", writes, k.Logs())
	}

	// A preview shows the update, and never a check.
	preview := func(command, rules string) string {
		result := e.Kindred(command, "--rules", e.File(command+".yaml", rules), "-n", e.Namespace, "--state-namespace", k.StateNamespace)
		return result.Stdout + result.Stderr
	}
	changed := strings.ReplaceAll(boardRule(url, keepsBoard), `self.spec.title}`, `self.spec.title + '!'}`)
	if diff := preview("diff", changed); !strings.Contains(diff, "PUT /boards/1") || strings.Contains(diff, "GET") || strings.Contains(diff, "DELETE") {
		t.Errorf("diff says:\n%s", diff)
	}

	// A limit of no deletions holds up neither an update nor a remake.
	k.SetRules(changed)
	k.Restart()
	e.Eventually("the update", hasBoard(e, boards, "1", "first!"))
	k.WaitLog("sent", "PUT /boards/1", "the request has changed")
	boards.Edit("1", "theirs")
	e.Eventually("the repair", hasBoard(e, boards, "1", "first!"))
	k.WaitLog("sent", "PUT /boards/1", "does not match")

	boards.Answer(map[string]fault.Override{"GET": {Status: http.StatusForbidden}})
	e.Wait("Thing", "a", harness.Condition("Ready", "False", "GET /boards/1", "403"), harness.Has(`status: {id: "1"}`))
	boards.Answer(nil)
	boards.Edit("1", "")
	e.Eventually("another board", hasBoard(e, boards, "2", "first!"))
	k.WaitLog("sent", "POST /boards", "its check found that the resource has gone")

	boards.Answer(map[string]fault.Override{"GET": {Status: http.StatusNotFound}})
	e.Wait("Thing", "a", harness.Condition("Ready", "False", "`check` does not find the resource"))
}

func TestAResourceOutlastsAProxyThatFindsNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	boards := &fault.Boards{}
	e.Apply(`{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {title: first}}`)
	e.Start(harness.Operator{Text: boardRule(boards.Serve(t.Cleanup), keepsBoard)})
	e.Eventually("the board", hasBoard(e, boards, "1", "first"))
	boards.Answer(map[string]fault.Override{"GET": {Status: http.StatusNotFound}, "POST": {Status: http.StatusNotFound}})
	e.Wait("Thing", "a", harness.Condition("Ready", "False", "may exist after all"), harness.Has(`status: {id: "1"}`))
	boards.Answer(nil)
	e.Delete("Thing", "a")
	e.Eventually("the undo", func() error {
		if titles := boards.Titles(); len(titles) > 0 {
			return fmt.Errorf("the boards %v are left", titles)
		}
		return nil
	})
}
