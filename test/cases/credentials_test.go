package cases

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// signedTicket reads its credentials from a Secret.
const signedTicket = `
	steps:
	  - id: login
	    get: {apiVersion: v1, kind: Secret, name: login}
	  - id: token
	    value: ${login.data.token}
	  - id: ticket
	    http:
	      endpoint: api
	      path: /tickets
	      headers: {Authorization: "Bearer ${token}", X-Shop-Secret: "${token}"}
	      body: ${self.spec}
	      result: {id: "${response.body.id}"}
	      undo: {method: DELETE, path: "/tickets/${result.id}", headers: {Authorization: "Bearer ${token}"}}`

// setToken returns the token as a header has it.
func (c *fixture) setToken(token string) string {
	c.T.Helper()
	return "Bearer " + c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: "+token+"}}").Text("data", "token")
}

func TestARotatedTokenSendsNothingAndTheUndoUsesIt(t *testing.T) {
	c, s := serve(t, "", signedTicket+"\n\tstatus: {seen: 'Bearer ${token}'}")
	c.setToken("first-token")
	c.put("a", "{}", ready())
	second := c.setToken("second-token")
	c.Wait("Thing", "a", ready(), has("status: {seen: "+second+"}"))
	// No ordinary pass sees the third token.
	c.k.Stop()
	want := c.setToken("third-token")
	c.Delete("Thing", "a")
	c.k.Start()
	c.WaitGone("Thing", "a")
	if got := s.expect("POST /tickets", "DELETE /tickets/id1")[1].header.Get("Authorization"); got != want {
		t.Errorf("the undo was sent with %q, want %q", got, want)
	}
}

func TestTheUndoOfARenamedStepTakesARotatedTokenOnlyIfItMust(t *testing.T) {
	c, s := serve(t, "", signedTicket)
	first := c.setToken("first-token")
	c.put("a", "{}", ready())
	c.k.Stop()
	second := c.setToken("second-token")
	s.on("DELETE /tickets/id1", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != second {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	c.Delete("Thing", "a")
	tokensOf := func(line string) (tokens []string) {
		for _, got := range s.received() {
			if got.line == line {
				tokens = append(tokens, got.header.Get("Authorization"))
			}
		}
		return slices.Compact(tokens)
	}

	// With two accounts at the endpoint, nothing says which is meant.
	renamed := s.endpoint("") + strings.Replace(signedTicket, "id: ticket", "id: renamed", 1)
	c.k.SetRules(rule(renamed + `
	  - id: other
	    http: {endpoint: api, path: /other, headers: {Authorization: Bearer other}}`))
	c.k.Start()
	c.WaitEvent(c.Get("Thing", "a"), "401")
	s.await(3)
	if got := tokensOf("DELETE /tickets/id1"); !slices.Equal(got, []string{first}) {
		t.Errorf("with two accounts, the undo was sent with %q", got)
	}

	c.rewrite(renamed)
	c.WaitGone("Thing", "a")
	if got := tokensOf("DELETE /tickets/id1"); !slices.Equal(got, []string{first, second}) {
		t.Errorf("the undo was sent with %q", got)
	}
}

func TestARotatedPasswordInTheURLSendsNothing(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	endpoint := func(password string) string { return strings.Replace(s.endpoint(""), "//", "//user:"+password+"@", 1) }
	c.run(endpoint("first")+ticket).put("a", "{}", ready())
	c.rewrite(endpoint("second") + ticket)
	c.k.Quiet()
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	undo := http.Request{Header: s.expect("POST /tickets", "DELETE /tickets/id1")[1].header}
	if _, password, _ := undo.BasicAuth(); password != "second" {
		t.Errorf("the undo was sent with %q", password)
	}
}

func TestAStuckUndoHoldsUpNoOther(t *testing.T) {
	c, s := serve(t, "", route)
	s.on("DELETE /one", code(http.StatusForbidden))
	s.on("DELETE /two", code(http.StatusForbidden))
	c.put("a", "{name: one}", ready())
	for _, name := range []string{"two", "three"} {
		c.put("a", "{name: "+name+"}", harness.Condition("Ready", "False", "RemovalFailed", "403"))
	}
	c.Delete("Thing", "a")
	c.Eventually("the last undo", func() error {
		if !slices.ContainsFunc(s.received(), func(got call) bool { return got.line == "DELETE /three" }) {
			return fmt.Errorf("the service got %d calls", len(s.received()))
		}
		return nil
	})
	c.k.Settle()
	c.Expect("Thing", "a", held(true))
	if n := len(s.received()); n > 30 {
		t.Errorf("the stuck undos do not back off: there were %d calls", n)
	}
	s.on("DELETE /one", nil)
	s.on("DELETE /two", nil)
	c.WaitGone("Thing", "a")
}

func TestAConflictAfterACrashIsUndone(t *testing.T) {
	c, s := serve(t, "", route)
	s.on("PUT /one", hang)
	c.put("a", "{name: one}")
	s.await(1)
	c.k.Kill()
	s.on("PUT /one", code(http.StatusConflict))
	c.k.Start()
	c.Wait("Thing", "a", failed("409"))
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	s.expect("PUT /one", "DELETE /one")
}

func TestAReplayedErrorEndsWithANewKey(t *testing.T) {
	c, s := serve(t, "", `steps: [{id: send, http: {endpoint: api, method: PUT, path: /one, newKeyAfter: [500]}}]`)
	s.on("PUT /one", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == s.received()[0].key() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c.put("a", "{}", ready())
	s.expect("PUT /one", "PUT /one")
}

func TestAServicesReasonShowsUnlessItMayQuoteASecret(t *testing.T) {
	c, s := serve(t, "", signedTicket)
	s.on("POST /tickets", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, "no port for first-token or "+r.Header.Get("Authorization"))
	})
	c.setToken("first-token")
	c.put("a", "{}", failed("422", "no port for *** or Bearer ***"))
	c.rewrite(s.endpoint("") + strings.Replace(signedTicket, "body: ${self.spec}", "body: ${token + 'x'}", 1))
	c.Wait("Thing", "a", failed("422", "withheld"))
}
