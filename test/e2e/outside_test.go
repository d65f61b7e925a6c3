package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// childPerName makes a ConfigMap for each name that the step `answer` gives, so
// an answer that was taken for an empty one would remove them.
const childPerName = `
	    - id: children
	      forEach: ${answer[0].?names}
	      apply:
	        apiVersion: v1
	        kind: ConfigMap
	        metadata: {name: "${self.metadata.name}-${item}"}
`

// failsAndRemovesNothing takes a Trial from a good answer to each bad one and back.
func failsAndRemovesNothing(e *harness.Env, says map[string]string) {
	e.T.Helper()
	unchanged := map[string]harness.Check{}
	for mode := range says {
		applyTrial(e, mode, `{mode: good}`)
	}
	for mode := range says {
		e.Wait("Trial", mode, harness.Ready())
		unchanged[mode] = harness.Unchanged(e.Get("ConfigMap", mode+"-a"))
		applyTrial(e, mode, `{mode: `+mode+`}`)
	}
	for mode, text := range says {
		trial := e.Wait("Trial", mode, harness.NotReady("answer", text), harness.Has(`status: {failed: true}`))
		e.WaitEvent(trial, "Warning", text)
		applyTrial(e, mode, `{mode: good}`)
	}
	for mode := range says {
		e.Wait("Trial", mode, harness.Ready())
		e.Expect("ConfigMap", mode+"-a", unchanged[mode])
	}
}

func TestBadResponseFailsItsStepAndRemovesNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch strings.TrimPrefix(r.URL.Path, "/") {
		case "good":
			fmt.Fprint(w, `{"names": ["a"]}`)
		case "endless":
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 64<<10))
			}
		case "silent":
			<-r.Context().Done()
		case "stalled":
			fmt.Fprint(w, `{"names": [`)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"names": []}`)
		case "malformed":
			fmt.Fprint(w, `{"names": [`)
		case "unexpected":
			fmt.Fprint(w, `{"error": "sorry"}`)
		case "page", "lenient":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<h1>Please sign in</h1>`)
		}
	}))
	t.Cleanup(server.Close)
	e.Start(harness.Operator{Text: trialRule(`
		  retries: 1
		  status: {failed: "${outcome.failed}"}
		  endpoints:
		    api: {url: "` + server.URL + `", timeout: 2s}
		  steps:
		    - id: answer
		      forEach: [1]
		      http:
		        endpoint: api
		        path: /${self.spec.mode}
		        result:
		          names: "${self.spec.mode == 'lenient' ? response.body.?names.orValue([]) : response.body.names}"` + childPerName)})

	failsAndRemovesNothing(e, map[string]string{
		"endless":    "limit of 8 MiB",
		"silent":     "timeout of 2s",
		"stalled":    "timeout of 2s",
		"cut":        "broke off",
		"malformed":  "malformed",
		"unexpected": "response.body.names",
		"page":       "text, not JSON",
		"lenient":    "text, not JSON",
		"blank":      "its body is empty",
	})
}

func TestBadPlugInOutputFailsItsStepAndRemovesNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	script := e.File("plug-in.sh", `
		case $(cat) in
		  *good*) echo 'names: [a]' ;;
		  *endless*) yes '# a long line of nothing but a comment' ;;
		  *slow*) echo 'names: []'; sleep 600 ;;
		  *malformed*) echo '{"names": [' ;;
		  *crashed*) echo 'names: []'; echo 'out of luck' >&2; exit 3 ;;
		esac
	`)
	e.Start(harness.Operator{Flags: []string{"--allow-exec"}, Text: trialRule(`
		  status: {failed: "${outcome.failed}"}
		  steps:
		    - id: answer
		      exec:
		        command: [sh, "` + script + `"]
		        input: ${self.spec.mode}
		        timeout: 2s` + childPerName)})

	failsAndRemovesNothing(e, map[string]string{
		"endless":   "limit of 8 MiB",
		"slow":      "timeout of 2s",
		"malformed": "malformed",
		"crashed":   "out of luck",
	})
}

func TestHungServiceHoldsUpOnlyItsCallers(t *testing.T) {
	t.Parallel()
	const stuck = 100
	e := suite.Env(t)
	var hanging atomic.Int64
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		defer hanging.Add(-1)
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	// With one worker and no timeout in sight, one call made on it would stop everything.
	e.Start(harness.Operator{Flags: []string{"--workers=1"}, Text: trialRule(`
		  endpoints:
		    api: {url: "` + server.URL + `", timeout: 1h}
		  steps:
		    - id: call
		      when: ${self.spec.calls}
		      http: {endpoint: api, path: "/${self.metadata.name}"}
	`)})
	allHang := func() error {
		if n := hanging.Load(); n != stuck {
			return fmt.Errorf("%d requests hang, want %d", n, stuck)
		}
		return nil
	}
	for i := range stuck {
		applyTrial(e, fmt.Sprint("stuck-", i), `{calls: true}`)
	}
	e.Eventually("every call to hang", allHang)

	applyTrial(e, "unrelated", `{calls: false}`)
	e.Wait("Trial", "unrelated", harness.Ready())
	harness.Must(t, allHang())

	close(release)
	for i := range stuck {
		e.Wait("Trial", fmt.Sprint("stuck-", i), harness.Ready())
	}
}
