package cases

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/test/harness"
)

// serve starts a service, and a rule that knows it as api.
func serve(t *testing.T, settings, spec string) (*fixture, *service) {
	t.Helper()
	c := prepare(t)
	s := c.newService()
	return c.run(s.endpoint(settings) + spec), s
}

// send is a step with no undo.
const send = `steps: [{id: send, http: {endpoint: api, method: PUT, path: "/${self.spec.to}"}}]`

func TestARequestIsSentOnlyWhenItsRenderingChanges(t *testing.T) {
	c, s := serve(t, "", `
		steps:
		  - id: route
		    http: {endpoint: api, method: PUT, path: /route, body: {port: "${self.spec.port}"}, result: {id: "${response.body.id}"}}
		status: {route: "${route}"}`)
	c.put("a", "{port: 1}", ready(), held(false), has("status: {route: {id: id1}}"))
	c.put("a", "{port: 1, other: 1}", ready())
	c.k.QuietAfterRestart()
	c.put("a", "{port: 2}", ready(), has("status: {route: {id: id2}}"))
	c.put("a", "{port: 1}", ready())
	sends := s.expect("PUT /route", "PUT /route", "PUT /route")
	if first := sends[0]; len(s.received()) != 3 || first.key() == sends[2].key() || first.body != `{"port":1}` || first.header.Get("Content-Type") != "application/json" {
		t.Errorf("the service got %+v", s.received())
	}

	state := c.In(c.k.StateNamespace)
	record, _ := base64.StdEncoding.DecodeString(state.List("Secret", "")[0].Text("data", "record"))
	if !strings.Contains(string(record), "id3") || strings.Contains(string(record), "not-to-be-kept") || len(c.Names("Secret", "")) > 0 {
		t.Errorf("the record is %s", record)
	}
	c.Delete("Thing", "a")
	state.WaitNames("Secret", "")
}

func TestRetriesShareOneKeyAndFailTheStepOnlyAfterRetries(t *testing.T) {
	c, s := serve(t, "", "retries: 1000\n"+send)
	for i, answer := range []http.HandlerFunc{
		code(http.StatusRequestTimeout), code(http.StatusTooManyRequests), code(http.StatusBadGateway),
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		s.on(fmt.Sprint("PUT /", i), answer)
		c.put("a", fmt.Sprintf("{to: %d}", i), waiting(fmt.Sprintf("PUT /%d to api: ", i)))
	}
	s.on("PUT /refused", code(http.StatusBadRequest))
	c.put("a", "{to: refused}", failed("400"))

	s.on("PUT /down", code(http.StatusServiceUnavailable))
	parent := c.put("a", "{to: down}", waiting("503"))
	c.WaitEvent(parent, "Warning CallFailed", "503")
	c.rewrite(s.endpoint("") + "retries: 2\n" + send)
	c.Wait("Thing", "a", failed("503"))
	s.on("PUT /down", nil)
	c.Wait("Thing", "a", ready())
	s.expect("PUT /0", "PUT /1", "PUT /2", "PUT /3", "PUT /refused", "PUT /down")
}

func TestRetryAfterIsHonoured(t *testing.T) {
	c, s := serve(t, "", send)
	s.on("PUT /busy", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	c.put("a", "{to: busy}", waiting("429"))
	c.put("a", "{to: busy, nudge: 1}")
	if calls := s.await(2); calls[1].at.Sub(calls[0].at) < 2*time.Second {
		t.Errorf("the retry came after %s", calls[1].at.Sub(calls[0].at))
	}
}

func TestEverySendsAgainWithANewKey(t *testing.T) {
	c, s := serve(t, "", `steps: [{id: beat, http: {endpoint: api, path: /beat, every: 1s, undo: {method: DELETE, path: /beat}}}]`)
	c.put("a", "{}", ready())
	calls := s.await(3)
	for i, call := range calls[1:] {
		if call.line != "GET /beat" || call.key() == calls[i].key() || call.at.Sub(calls[i].at) < time.Second {
			t.Errorf("%s came %s after the one before", call.line, call.at.Sub(calls[i].at))
		}
	}
}

func TestRateIsSharedByAllParents(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	for i := range 9 {
		c.put(fmt.Sprint("p", i), fmt.Sprintf("{to: %d}", i))
	}
	began := time.Now()
	c.run(s.endpoint("rate: 4") + send)
	// A late first call cannot shorten this, as it could the time between two calls.
	if took := s.await(9)[8].at.Sub(began); took < 2*time.Second {
		t.Errorf("nine requests took %s", took)
	}
}

func TestTLSTrustsTheCAFileAndTheTokenFileMayRotate(t *testing.T) {
	c := prepare(t)
	s := c.unstartedService()
	s.TLS = &tls.Config{Certificates: []tls.Certificate{c.Plane.Certificate}}
	s.StartTLS()
	token := c.File("token", "first-token\n")
	c.run(s.endpoint("tokenFile: "+token)+send).put("a", "{to: one}", waiting("certificate"))
	c.rewrite(s.endpoint("tokenFile: "+token+", caFile: "+c.File("ca.pem", string(c.Plane.CA))) + send)
	c.Wait("Thing", "a", ready())
	harness.WriteFile(t, token, "second-token")
	c.put("a", "{to: two}", ready())
	sends := s.expect("PUT /one", "PUT /two")
	if a, b := sends[0].header.Get("Authorization"), sends[1].header.Get("Authorization"); a != "Bearer first-token" || b != "Bearer second-token" {
		t.Errorf("the tokens were %q and %q", a, b)
	}
}

func TestInsertedValuesStayInTheirPlace(t *testing.T) {
	c, s := serve(t, "", `
		steps:
		  - id: send
		    http:
		      endpoint: api
		      path: /things/${self.spec.?segment}/end
		      query: {q: "${self.spec.?query}"}
		      headers: {X-Note: "${self.spec.?header}"}`)
	c.put("a", `{segment: "a/../b?c#d%2F", query: "1&admin=true", header: "x, y"}`, ready())
	c.put("a", `{segment: ".."}`, failed("segment"))
	c.put("a", `{segment: "."}`, failed("segment"))
	c.put("a", `{segment: ""}`, failed("empty"))
	c.put("a", `{query: x}`, failed("send"))
	c.put("a", `{segment: a, header: "x\r\nX-Other: y"}`, failed("line break"))
	if got := s.expect("GET /things/a%2F..%2Fb%3Fc%23d%252F/end?q=1%26admin%3Dtrue")[0].header.Get("X-Note"); got != "x, y" {
		t.Errorf("the header is %q", got)
	}
}

func TestResponsesAreJudgedByAcceptAndRedirectsAreNotFollowed(t *testing.T) {
	c, s := serve(t, "", `
		steps:
		  - id: send
		    http:
		      endpoint: api
		      path: /${self.spec.to}
		      accept: [200, 409]
		      result: {status: "${response.status}", tag: "${response.headers.?ETag}"}
		status: {result: "${send}"}`)
	s.on("GET /conflict", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", "v7")
		w.WriteHeader(http.StatusConflict)
	})
	s.on("GET /created", code(http.StatusCreated))
	s.on("GET /moved", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/target", http.StatusFound) })
	s.on("GET /endless", func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	c.put("a", "{to: conflict}", ready(), has("status: {result: {status: 409, tag: v7}}"))
	c.put("a", "{to: created}", failed("201"))
	c.put("a", "{to: moved}", failed("302", "not followed"))
	c.put("a", "{to: endless}", failed("limit of 8 MiB"))
	s.expect("GET /conflict", "GET /created", "GET /moved", "GET /endless")
}

func TestAHangingServiceHoldsUpOnlyItsCallers(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	s.on("PUT /hang", hang)
	c.run(s.endpoint("timeout: 10m")+send, "--workers=1")
	c.put("a", "{to: hang}")
	c.put("b", "{to: hang}")
	s.await(2)
	c.put("c", "{to: quick}", ready())
	c.Wait("Thing", "a", waiting("PUT /hang"))
	c.rewrite(s.endpoint("timeout: 100ms") + "retries: 1\n" + send)
	c.Wait("Thing", "a", failed("timeout of 100ms"))
}
