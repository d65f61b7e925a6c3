package http_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	nethttp "net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/http"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

const (
	password    = "hunter2-hunter2"
	fixedSecret = "secret: {name: login, namespace: team}, "
	clientAuth  = "auth: {" + fixedSecret + `oauth2: {tokenURL: "URL/token", clientID: me, clientSecret: "${secret.password}", scopes: [read, write]}}`
	echoedStep  = `method: PUT, path: "/things/${self.v}", result: "${response}", undo: {method: DELETE, path: "/things/${self.v}"}`
)

// authFixture is a fixture with a Secret, and a service that echoes what it is sent.
type authFixture struct {
	*fixture
	server *httptest.Server
	// secret is nil while there is none.
	secret map[string]string
	// header begins the rule, and base is the context of its calls.
	header string
	base   context.Context

	lock sync.Mutex
	// seen holds "METHOD PATH CREDENTIALS" for each request but those for a token, whose forms are in asked.
	seen, asked []string
	onToken     nethttp.HandlerFunc
	status      func(*nethttp.Request) int
}

func newAuthFixture(t *testing.T) *authFixture {
	t.Helper()
	f := &authFixture{fixture: &fixture{t: t, kind: http.Type()}, base: t.Context(), header: "kind: Rule, metadata: {name: case}, spec: {"}
	f.server = httptest.NewServer(f)
	t.Cleanup(f.server.Close)
	f.secret = map[string]string{"password": password, "line": password + "\n", "url": f.server.URL + "/hook-9f8e7d6c"}
	return f
}

func (f *authFixture) ServeHTTP(w nethttp.ResponseWriter, r *nethttp.Request) {
	f.lock.Lock()
	isToken, onToken := r.URL.Path == "/token", f.onToken
	credentials := r.Header.Get("Authorization") + r.Header.Get("X-Pass")
	if isToken {
		body, _ := io.ReadAll(r.Body)
		f.asked = append(f.asked, string(body))
	} else {
		f.seen = append(f.seen, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+credentials))
	}
	count, status := len(f.asked), f.status
	f.lock.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case isToken && onToken != nil:
		onToken(w, r)
	case isToken:
		fmt.Fprintf(w, `{"access_token": "issued-%d", "expires_in": 3600}`, count)
	default:
		w.Header().Set("X-Echo", credentials)
		if status != nil {
			w.WriteHeader(status(r))
		}
		user, plain, _ := r.BasicAuth()
		_ = json.NewEncoder(w).Encode(map[string]any{"said": []string{"you sent " + credentials, user, plain}, credentials: true})
	}
}

// load loads a rule. URL stands for the service's address.
func (f *authFixture) load(endpoint, step string) {
	f.t.Helper()
	if !strings.HasPrefix(endpoint, "url:") {
		endpoint = "url: URL, " + endpoint
	}
	text := fmt.Sprintf(`{apiVersion: kindred.yamtam.io/v1, %s watch: {apiVersion: cases.test/v1, kind: Thing}, params: {token: %s, key: password},
  endpoints: {api: {%s}}, steps: [{id: call, http: {endpoint: api, %s}}]}}`, f.header, password, endpoint, step)
	text = strings.NewReplacer("tokenURL", "tokenURL", "URL", f.server.URL).Replace(text)
	set, err := rule.Load([]source.File{{Name: "rule.yaml", Data: []byte(text)}}, rule.Options{Actions: action.Registry{f.kind}.Syntax()})
	if err != nil {
		f.t.Fatal(err)
	}
	f.rule = set.Rules[0]
}

func (f *authFixture) context() context.Context {
	return action.WithSecrets(f.base, func(_ context.Context, key object.Key) (object.Object, error) {
		if f.secret == nil || key != (object.Key{Namespace: "team", Name: "login"}) {
			return nil, nil
		}
		secret := object.Object{}
		for name, value := range f.secret {
			secret.Set(base64.StdEncoding.EncodeToString([]byte(value)), "data", name)
		}
		return secret, nil
	})
}

func (f *authFixture) newRun(r *rule.Rule) *action.Run {
	return &action.Run{Pass: f.fixture, Rule: r, Parent: &action.Parent{ID: object.ID{Key: object.Key{Namespace: "team", Name: "a"}}}}
}

func (f *authFixture) send(v string) error {
	r := f.newRun(f.rule)
	vars := f.rule.ParamVars()
	vars[rule.VarSelf] = expr.Data(map[string]any{"v": v, "login": "login"}, rule.VarSelf)
	r.Step, r.Vars = f.rule.Steps[0], vars
	_, err := r.Step.Action.(action.Action).Run(f.context(), r)
	return err
}

// undo cleans up with a rule that has only these params left.
func (f *authFixture) undo(params map[string]any) error {
	return f.kind.Cleanup(f.context(), f.newRun(&rule.Rule{Params: params, Namespace: f.rule.Namespace}))
}

// want checks that err is nil, what the service has had since the last check, and that the state holds no credential.
func (f *authFixture) want(err error, seen ...string) {
	f.t.Helper()
	f.lock.Lock()
	defer f.lock.Unlock()
	if err != nil || !slices.Equal(f.seen, seen) {
		f.t.Errorf("got %v and the requests %q, want %q", err, f.seen, seen)
	}
	f.seen = nil
}

func (f *authFixture) wantNoCredential(text string) {
	f.t.Helper()
	for _, value := range []string{password, "issued-", "hook-9f8e7d6c", basic("me"), basic("admin")} {
		if strings.Contains(text, value) {
			f.t.Errorf("%q is in %s", value, text)
		}
	}
}

// wantLack checks a failure for want of credentials.
func (f *authFixture) wantLack(err error, words string) {
	f.t.Helper()
	failure, ok := errors.AsType[*action.Failure](err)
	if !ok || failure.Reason != action.ReasonCredentials || !strings.Contains(err.Error(), words) {
		f.t.Fatalf("got %v, want a failure of the credentials with %q", err, words)
	}
	f.wantNoCredential(err.Error())
	if strings.Contains(string(f.state), "refused") {
		f.t.Errorf("it was taken for a refusal: %s", f.state)
	}
}

func basic(user string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func TestEachKindOfAuthIsSentAndNotStored(t *testing.T) {
	for name, c := range map[string]struct{ endpoint, prefix, want string }{
		"bearer":           {endpoint: "auth: {" + fixedSecret + `bearer: "${secret.line}"}`, want: " Bearer " + password},
		"a parent's":       {endpoint: `auth: {secret: {name: "${self.login}"}, bearer: "${secret[params.key]}"}`, want: " Bearer " + password},
		"a parameter":      {endpoint: `auth: {bearer: "${params.token}"}`, want: " Bearer " + password},
		"basic":            {endpoint: "auth: {" + fixedSecret + `basic: {username: admin, password: "${secret.password}"}}`, want: " Basic " + basic("admin")},
		"headers":          {endpoint: "auth: {" + fixedSecret + `headers: {X-Pass: "key=${secret.password}", X-Org: acme}}`, want: " key=" + password},
		"oauth2":           {endpoint: clientAuth, want: " Bearer issued-1"},
		"a url of its own": {endpoint: `url: "${secret.url}", auth: {` + fixedSecret + "}", prefix: "/hook-9f8e7d6c"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAuthFixture(t)
			f.load(c.endpoint, echoedStep)
			f.want(f.send("a"), "PUT "+c.prefix+"/things/a"+c.want)
			f.wantNoCredential(string(f.state))
			if record := (action.Record{Steps: []action.StepState{{Data: f.state}}}).Versioned(); record.Version != 3 {
				t.Errorf("the record has version %d, which an earlier release would misread", record.Version)
			}
			f.want(f.undo(f.rule.Params), "DELETE "+c.prefix+"/things/a"+c.want)
		})
	}
}

func TestChangedCredentialsSendNothing(t *testing.T) {
	f := newAuthFixture(t)
	const header = `headers: {Authorization: "Bearer old-token"}`
	const step = `method: PUT, path: /thing, body: "${self.v}", %s undo: {method: DELETE, path: /thing, %s}`
	auth := `url: URL, auth: {` + fixedSecret + `bearer: "${secret.password}"}`
	for _, next := range []string{"a", "b"} {
		f.state = nil
		f.load("", fmt.Sprintf(step, header+",", header))
		f.want(f.send("a"), "PUT /thing Bearer old-token")
		f.kind = http.Type()
		f.load(auth, fmt.Sprintf(step, "", ""))
		// A change of the request at the same time must not have the same undo sent.
		f.want(f.send(next), map[string][]string{"b": {"PUT /thing Bearer " + password}}[next]...)
		if strings.Contains(string(f.state), "old-token") {
			t.Errorf("the header is still stored: %s", f.state)
		}
	}
	f.load(clientAuth, fmt.Sprintf(step, "", ""))
	f.want(f.send("b"))

	f.state = nil
	f.load(`url: "${secret.url}", auth: {`+fixedSecret+"}", echoedStep)
	f.want(f.send("a"), "PUT /hook-9f8e7d6c/things/a")
	f.secret["url"] = f.server.URL + "/rotated"
	f.want(f.send("a"))
	f.want(f.undo(nil), "DELETE /rotated/things/a")
}

func TestAuthTakesThePlaceOfAHeaderThatTheReleaseSent(t *testing.T) {
	f := newAuthFixture(t)
	f.load("", `method: PUT, path: /thing, headers: {Authorization: old}, undo: {method: DELETE, path: /thing, headers: {Authorization: old}}`)
	f.want(f.send("a"), "PUT /thing old")
	var st object.Object
	if err := json.Unmarshal(f.state, &st); err != nil {
		t.Fatal(err)
	}
	delete(st, "version")
	delete(st.Map("done"), "identity")
	f.state, _ = json.Marshal(st)
	f.kind = http.Type()
	f.load(clientAuth, `method: PUT, path: /thing, undo: {method: DELETE, path: /thing}`)
	f.want(f.send("a"))
	f.want(f.undo(nil), "DELETE /thing Bearer issued-1")
}

func TestAnUndoWaitsForCredentialsThatWereInTheRule(t *testing.T) {
	for auth, words := range map[string]string{
		`{bearer: "${params.token}"}`:                         "params.token is not set",
		"{bearer: " + password + "}":                          "put the endpoint back",
		"{basic: {username: " + password + `, password: ""}}`: "put the endpoint back",
	} {
		f := newAuthFixture(t)
		f.load("auth: "+auth, echoedStep)
		if err := f.send("a"); err != nil {
			t.Fatal(err)
		}
		f.wantNoCredential(string(f.state))
		f.wantLack(f.undo(nil), words)
		if err := f.kind.Cleanup(f.context(), f.newRun(f.rule)); err != nil || len(f.seen) != 2 || f.needsCleanup {
			t.Errorf("%s: with the endpoint back, got %v and the requests %q", auth, err, f.seen)
		}
	}
}

func TestATokenIsKeptUntilItExpiresOrIsRejected(t *testing.T) {
	f := newAuthFixture(t)
	f.load(clientAuth, `path: "/${self.v}"`)
	f.want(f.send("a"), "GET /a Bearer issued-1")
	f.want(f.send("b"), "GET /b Bearer issued-1")
	if want := "grant_type=client_credentials&scope=read+write"; f.asked[0] != want {
		t.Errorf("the token was asked for with %q, want %q", f.asked[0], want)
	}
	f.status = func(r *nethttp.Request) int {
		if r.URL.Path == "/never" || r.Header.Get("Authorization") == "Bearer issued-1" {
			return nethttp.StatusUnauthorized
		}
		return nethttp.StatusOK
	}
	f.want(f.send("c"), "GET /c Bearer issued-1", "GET /c Bearer issued-2")
	f.wantLack(f.send("never"), "wrong or have expired: the service answered 401")
	f.want(nil, "GET /never Bearer issued-2", "GET /never Bearer issued-3")

	f.secret["password"] = "another"
	f.want(f.send("d"), "GET /d Bearer issued-4")
	f.header += "serviceAccountName: other,"
	f.load(clientAuth, `path: "/${self.v}"`)
	f.onToken = func(w nethttp.ResponseWriter, _ *nethttp.Request) {
		fmt.Fprint(w, `{"access_token": "brief", "expires_in": 1}`)
	}
	f.want(f.send("e"), "GET /e Bearer brief")
	f.onToken = nil
	f.want(f.send("f"), "GET /f Bearer issued-6")
}

func TestWhatKeepsCredentialsAwayIsNamedAndHeals(t *testing.T) {
	answer := func(status int, body string) func(*authFixture) {
		return func(f *authFixture) {
			f.onToken = func(w nethttp.ResponseWriter, _ *nethttp.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, body)
			}
		}
	}
	for words, harm := range map[string]func(*authFixture){
		"the Secret team/login with the credentials does not exist":        func(f *authFixture) { f.secret = nil },
		"lacks a key that `oauth2.clientSecret` reads: secret.password is": func(f *authFixture) { f.secret = map[string]string{} },
		"the token endpoint answered 503":                                  answer(503, password),
		"400 Bad Request: invalid_client not ***, nor ***":                 answer(400, `{"error": "invalid_client", "error_description": "not `+password+", nor "+basic("me")+`"}`),
		"307 Temporary Redirect, and redirects are not followed":           answer(307, ""),
		"missing access_token":                                             answer(200, `{"token": "issued-0"}`),
		"no answer within the timeout of 500ms": func(f *authFixture) {
			f.onToken = func(_ nethttp.ResponseWriter, r *nethttp.Request) { <-r.Context().Done() }
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			f := newAuthFixture(t)
			// Only the request that must time out gets a limit that a busy machine could miss.
			hangs := strings.Contains(words, "timeout")
			if hangs {
				f.load("timeout: 500ms, "+clientAuth, echoedStep)
			} else {
				f.load(clientAuth, echoedStep)
			}
			secret := f.secret
			harm(f)
			f.wantLack(f.send("a"), words)
			f.want(nil)
			if hangs {
				f.load(clientAuth, echoedStep)
			}
			f.lock.Lock()
			f.secret, f.onToken = secret, nil
			token := fmt.Sprint("Bearer issued-", len(f.asked)+1)
			f.lock.Unlock()
			f.want(f.send("a"), "PUT /things/a "+token)
		})
	}
}

func TestATokenRequestObeysTheFenceAndTheAllowedHosts(t *testing.T) {
	f := newAuthFixture(t)
	f.load(clientAuth, echoedStep)
	checks := 0
	f.base = action.WithFence(t.Context(), func() error {
		checks++
		if checks > 1 {
			return errors.New("the Lease is lost")
		}
		return nil
	})
	f.wantLack(f.send("a"), "the Lease is lost")

	other := newAuthFixture(t)
	f.header = "kind: NamespacedRule, metadata: {name: case, namespace: team}, spec: {serviceAccountName: robot,"
	f.base = action.WithAllowedEndpoints(t.Context(), []string{f.server.Listener.Addr().String()})
	f.state, f.secret["url"] = nil, other.server.URL+"/token"
	f.load(strings.Replace(clientAuth, "URL/token", f.secret["url"], 1), echoedStep)
	f.wantLack(f.send("a"), "`oauth2.tokenURL`: not allowed")
	f.state = nil
	f.load(`url: "${secret.url}", auth: {`+fixedSecret+"}", echoedStep)
	f.wantLack(f.send("a"), "--allow-endpoint=***")
	if len(f.asked)+len(other.asked) > 0 {
		t.Errorf("tokens were asked for: %q and %q", f.asked, other.asked)
	}

	// A record that names another namespace's Secret, as one that was restored into the wrong place.
	f.state = nil
	f.load(clientAuth, echoedStep)
	f.want(f.send("a"), "PUT /things/a Bearer issued-1")
	f.state = json.RawMessage(strings.ReplaceAll(string(f.state), `"secretNamespace":"team"`, `"secretNamespace":"other"`))
	f.wantLack(f.undo(nil), "stays in its own namespace, team")
}

func TestTLSTakesItsCertificatesFromTheSecret(t *testing.T) {
	f := newAuthFixture(t)
	f.server = httptest.NewUnstartedServer(f)
	f.server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	f.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.server.StartTLS()
	t.Cleanup(f.server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(f.server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw}))
	f.load("auth: {"+fixedSecret+`tls: {ca: "${secret.ca}", cert: "${secret.?cert}", key: "${secret.?key}"}}`, echoedStep)
	f.secret = map[string]string{"ca": "none"}
	f.wantLack(f.send("a"), "`tls.ca` holds no PEM certificate")
	f.secret["ca"] = cert
	f.wantLack(f.send("a"), "did not take the client's certificate")
	f.secret["cert"] = cert
	f.wantLack(f.send("a"), "are not a PEM certificate and its key")
	f.secret["key"] = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	f.want(f.send("a"), "PUT /things/a")
	if strings.Contains(string(f.state), "BEGIN") {
		t.Errorf("the state holds a certificate: %s", f.state)
	}
	f.want(f.undo(nil), "DELETE /things/a")
}

func TestAShortPasswordDoesNotGarbleAnID(t *testing.T) {
	f := newAuthFixture(t)
	f.secret["password"] = "sent"
	f.load("auth: {"+fixedSecret+`basic: {username: admin, password: "${secret.password}"}}`, `result: "${response.body.said}"`)
	if err := f.send("a"); err != nil || !strings.Contains(string(f.state), `["you sent ***","admin","***"]`) {
		t.Errorf("got %v, and the state %s", err, f.state)
	}
}
