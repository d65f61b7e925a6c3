package cases

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

// patchOrder sees what has been stored, and what is under way, when a ConfigMap is patched.
type patchOrder struct {
	t            *testing.T
	mu           sync.Mutex
	hasFinalizer bool
	// record is the last one that was stored, as text.
	record       string
	recordWrites int
	isBusy       map[string]bool
	// underWay counts the writes that have not been noted yet.
	underWay atomic.Int32
}

func (o *patchOrder) wrap(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			server.ServeHTTP(w, r)
			return
		}
		o.underWay.Add(1)
		defer o.underWay.Add(-1)
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		name := path.Base(r.URL.Path)
		isPatch := strings.Contains(r.URL.Path, "/configmaps/")
		if isPatch {
			o.startPatch(name)
		}
		// The response is held back until it has been noted. It is awaited even if kindred
		// is killed, since the server may store the write all the same.
		response := httptest.NewRecorder()
		server.ServeHTTP(response, r.WithContext(context.WithoutCancel(r.Context())))
		o.mu.Lock()
		defer o.mu.Unlock()
		var secret object.Object
		switch {
		case isPatch:
			o.isBusy[name] = false
		case response.Code >= http.StatusMultipleChoices:
		case strings.Contains(r.URL.Path, "/things/"):
			o.hasFinalizer = o.hasFinalizer || bytes.Contains(body, []byte(finalizer))
		case strings.Contains(r.URL.Path, "/secrets") && json.Unmarshal(body, &secret) == nil:
			record, _ := state.DecodeRecord(secret)
			text, _ := json.Marshal(record)
			o.record = string(text)
			o.recordWrites++
		}
		maps.Copy(w.Header(), response.Header())
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w)
	})
}

func (o *patchOrder) startPatch(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.hasFinalizer || !strings.Contains(o.record, "/"+name+`"`) {
		o.t.Errorf("%s was patched before the finalizer and the record were stored", name)
	}
	if o.isBusy[name] {
		o.t.Errorf("two patches of %s were under way together", name)
	}
	o.isBusy[name] = true
}

func TestALoopPatchesSideBySide(t *testing.T) {
	c := prepare(t)
	var names []string
	for i := range 24 {
		names = append(names, fmt.Sprint("n", 100+i))
		c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + names[i] + "}}")
	}
	seen := &overlap{underWay: map[string]int{}, most: map[string]int{}}
	order := &patchOrder{t: t, isBusy: map[string]bool{}}
	c.k = c.Start(harness.Operator{Proxy: func(server http.Handler) http.Handler { return order.wrap(seen.wrap(server)) }, Text: rule(`
		steps:
		  - id: all
		    forEach: ${self.spec.names}
		    patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}", labels: {marked: "yes"}}}`)})
	wantOverlap := func(what string) {
		t.Helper()
		seen.mu.Lock()
		defer seen.mu.Unlock()
		if most := seen.most["PATCH configmaps"]; most < 2 || most > 16 {
			t.Errorf("at most %d %s were under way together; want 2 to 16", most, what)
		}
		clear(seen.most)
	}

	// The last three items name one object.
	c.put("a", "{names: ["+strings.Join(names, ", ")+", n123, n123]}", ready())
	c.WaitNames("ConfigMap", "marked=yes", names...)
	wantOverlap("patches")
	c.k.WaitLog("msg=patched", "n123#3")
	var logged []string
	for _, match := range regexp.MustCompile(`msg=patched .*/(n\d+)"`).FindAllStringSubmatch(c.k.Logs(), -1) {
		logged = append(logged, match[1])
	}
	if !slices.Equal(slices.Compact(logged), names) {
		t.Errorf("the log has the patches of %s, want them in order", logged)
	}
	order.mu.Lock()
	if order.recordWrites > len(names)/2 {
		t.Errorf("the record was written %d times for %d objects", order.recordWrites, len(names))
	}
	order.mu.Unlock()

	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.WaitNames("ConfigMap", "marked=yes")
	wantOverlap("removals of patches")
}
