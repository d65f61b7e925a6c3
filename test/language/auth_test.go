package language

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/lifecycle"
	"yamtam.io/kindred/test/plane"
)

const (
	clientSecret = "client-secret-4711"
	staleToken   = "stale-token-4711"
	freshToken   = "fresh-token-4711"

	ticketStep = `steps: [{id: ticket, http: {endpoint: api, method: PUT, path: "/${self.metadata.name}", %s result: "${response}",
    undo: {method: DELETE, path: "/${self.metadata.name}", %[1]s}}}], status: {answer: "${ticket}"}`
	parentsBearer = `auth: {secret: {name: "${self.spec.login}"}, bearer: "${secret.token}"}`
)

// guarded is a kindred and a service that takes only good tokens, and echoes every one.
type guarded struct {
	*harness.Env
	k      *harness.Kindred
	issuer *lifecycle.Issuer
	url    string
	// shown holds the output of earlier processes and commands.
	shown []string

	mu       sync.Mutex
	accepted []string
}

func newGuarded(t *testing.T) *guarded {
	t.Helper()
	t.Parallel()
	g := &guarded{Env: suite.Env(t), issuer: lifecycle.NewIssuer(t, "kindred", clientSecret)}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	sent := r.Header.Get("Authorization")
	w.Header().Set("X-Echo", sent)
	if sent == "Bearer "+freshToken || g.issuer.Accepts(r) {
		g.accepted = append(g.accepted, r.Method+" "+r.URL.Path)
	} else {
		w.WriteHeader(http.StatusUnauthorized)
	}
	fmt.Fprintf(w, `{"echo": %q}`, sent)
}

func (g *guarded) waitAccepted(want ...string) {
	g.T.Helper()
	g.Eventually(fmt.Sprintf("the requests %q", want), func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !slices.Equal(g.accepted, want) {
			return fmt.Errorf("the service took %q", g.accepted)
		}
		return nil
	})
}

// rule returns a rule whose one step calls the service. With empty settings it has neither.
func (g *guarded) rule(settings, headers string) string {
	spec := "steps: [{id: nothing, value: 1}]"
	if settings != "" {
		spec = fmt.Sprintf("endpoints: {api: {url: %q, %s}},\n  ", g.url, settings) + fmt.Sprintf(ticketStep, headers)
	}
	return "{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: guarded}, spec: {watch: {apiVersion: cases.test/v1, kind: Thing},\n  " +
		"conditions: [{type: Ready}], " + spec + "}}\n"
}

func (g *guarded) oauth2() string {
	return fmt.Sprintf(`auth: {secret: {name: login, namespace: %s}, oauth2: {tokenURL: %q, clientID: kindred, clientSecret: "${secret.token}"}}`, g.Namespace, g.issuer.URL)
}

func (g *guarded) start(text string, flags ...string) {
	g.k = g.Start(harness.Operator{Text: text, Metrics: true, Flags: append(flags, "--log-level=debug")})
}

// restart stops kindred, and starts it with that rule once meanwhile has run.
func (g *guarded) restart(text string, meanwhile func()) {
	g.T.Helper()
	g.k.Stop()
	g.shown = append(g.shown, g.k.Logs())
	g.k.SetRules(text)
	meanwhile()
	g.k.Start()
}

func (g *guarded) login(key, value string) {
	g.T.Helper()
	g.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {%s: %s}}", key, base64.StdEncoding.EncodeToString([]byte(value))))
}

func (g *guarded) thing(name, login string) {
	g.T.Helper()
	g.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: %s}, spec: {login: %q}}", name, login))
}

// waitStuck waits for a parent's message, and searches for credentials while it shows.
func (g *guarded) waitStuck(name string, words ...string) {
	g.T.Helper()
	g.Wait("Thing", name, harness.Condition("Ready", "False", words...))
	g.expectNoCredential()
}

func (g *guarded) waitReady(name string) {
	g.T.Helper()
	g.Wait("Thing", name, harness.Condition("Ready", "True"))
}

func (g *guarded) records() (texts []string) {
	for _, secret := range g.In(g.k.StateNamespace).List("Secret", "kindred.yamtam.io/record-of") {
		text, _ := base64.StdEncoding.DecodeString(secret.Text("data", "record"))
		texts = append(texts, string(text))
	}
	return texts
}

func (g *guarded) expectNoCredential() {
	g.T.Helper()
	stored, err := json.Marshal([][]object.Object{g.List("Thing", ""), g.List("Event", ""), g.In(g.k.StateNamespace).List("ConfigMap", "")})
	if err != nil {
		g.T.Fatal(err)
	}
	for _, text := range slices.Concat(g.shown, g.records(), []string{string(stored), g.k.Logs(), g.k.Metrics()}) {
		for _, value := range append(g.issuer.Issued(), clientSecret, staleToken, freshToken) {
			if strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))) {
				g.T.Fatalf("%q is in:\n%s", value, text)
			}
		}
	}
}

func (g *guarded) waitParentless(count int) {
	g.T.Helper()
	want := fmt.Sprintf(`kindred_parentless_objects{rule="guarded",type="record"} %d`, count)
	g.Eventually(want, func() error {
		if !strings.Contains(g.k.Metrics(), want) || len(g.records()) != count {
			return fmt.Errorf("the records are %q", g.records())
		}
		return nil
	})
}

func TestAuthHealsAndIsNeverStoredOrShown(t *testing.T) {
	g := newGuarded(t)
	g.start(g.rule(g.oauth2(), ""))
	g.thing("a", "")
	g.waitStuck("a", "the Secret "+g.Namespace+"/login with the credentials does not exist")
	g.login("other", clientSecret)
	g.waitStuck("a", "secret.token is not set")
	g.login("token", clientSecret)
	g.waitReady("a")
	g.Expect("Thing", "a", harness.Has(`status: {answer: {body: {echo: "***"}}}`))

	g.issuer.Expire()
	g.thing("b", "")
	g.waitReady("b")
	if issued := g.issuer.Issued(); len(issued) != 2 {
		t.Errorf("%d tokens were issued, want one and one after it expired", len(issued))
	}
	for _, args := range [][]string{{"diff"}, {"tree", "thing/a"}} {
		result := g.Kindred(append(args, "--rules", g.k.RulesFile, "-n", g.Namespace, "--state-namespace", g.k.StateNamespace)...)
		if result.Code != 0 {
			t.Errorf("%s", result)
		}
		g.shown = append(g.shown, result.String())
	}

	g.issuer.Expire()
	g.issuer.SetDown(true)
	g.Delete("Thing", "a")
	g.waitStuck("a", "cannot get an OAuth2 token: the token endpoint answered 503")
	g.issuer.SetDown(false)
	g.WaitGone("Thing", "a")

	// The record alone says how to get a token once the endpoint has left the rule.
	g.restart(g.rule("", ""), g.issuer.Expire)
	g.waitAccepted("PUT /a", "PUT /b", "DELETE /a", "DELETE /b")
	g.expectNoCredential()
}

func TestAuthThatNeverWorkedLeavesNothingToUndo(t *testing.T) {
	g := newGuarded(t)
	text := g.rule(parentsBearer, "")
	g.start(text)
	g.login("token", staleToken)
	g.thing("expired", "login")
	g.waitStuck("expired", "the credentials are wrong or have expired", "401")
	g.Delete("Thing", "expired")
	g.WaitGone("Thing", "expired")

	// Only a stop between two attempts leaves the next process sure that nothing was sent. After a stop
	// during an attempt no later process is sure either, so each try needs a parent of its own.
	missing, tries := "", 0
	g.Eventually("a stop between two attempts", func() error {
		tries++
		missing = fmt.Sprint("missing-", tries)
		g.thing(missing, "nothing")
		g.waitStuck(missing, "does not exist")
		isQueued := false
		g.restart(text, func() {
			isQueued = slices.ContainsFunc(g.records(), func(record string) bool { return strings.Contains(record, `"queued":true`) })
			if isQueued {
				g.Delete("Thing", missing)
			}
		})
		if isQueued {
			return nil
		}
		return fmt.Errorf("the records are %q", g.records())
	})
	g.WaitGone("Thing", missing)

	other := g.NewNamespace()
	other.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: " + freshToken + "}}")
	g.thing("far", "../../"+other.Namespace+"/secrets/login")
	g.waitStuck("far", "is empty, or not a name")
	g.thing("far", "login")
	g.waitStuck("far", "wrong or have expired")
	g.login("token", freshToken)
	g.waitReady("far")
	g.waitAccepted("PUT /far")
	if reads := g.k.Requests().To("secrets").Where(func(r plane.Request) bool { return r.Namespace == other.Namespace }); len(reads) > 0 {
		t.Errorf("kindred reached into another namespace:%s", reads)
	}
}

func TestAuthInPlaceOfAHeaderSendsNothing(t *testing.T) {
	g := newGuarded(t)
	g.k = g.Start(harness.Operator{Text: g.rule("rate: 100", "headers: {Authorization: Bearer "+freshToken+"},"), Binary: g.Released()})
	g.thing("a", "")
	g.waitReady("a")
	g.k.Stop()
	g.login("token", clientSecret)
	released := g.k
	g.k = g.Start(harness.Operator{Text: g.rule(g.oauth2(), ""), StateNamespace: released.StateNamespace})
	g.Eventually("the header to leave the record", func() error {
		if records := g.records(); len(records) != 1 || strings.Contains(records[0], `"Authorization"`) || !strings.HasPrefix(records[0], `{"version":3`) {
			return fmt.Errorf("the records are %q", records)
		}
		return nil
	})
	g.k.Stop()
	if issued := g.issuer.Issued(); len(issued) > 0 {
		t.Errorf("%d tokens were fetched, with nothing to send", len(issued))
	}

	g.Delete("Thing", "a")
	released.Start()
	released.WaitLog("written by a later release")
	released.Stop()
	g.k.Start()
	g.WaitGone("Thing", "a")
	g.waitAccepted("PUT /a", "DELETE /a")
}

func TestAuthThatGoesWithItsNamespaceLeavesTheUndoOwed(t *testing.T) {
	g := newGuarded(t)
	text := g.rule(parentsBearer, "")
	g.start(text)
	g.login("token", freshToken)
	g.thing("a", "login")
	g.waitReady("a")
	g.Delete("Secret", "login")
	g.Delete("Namespace", g.Namespace)
	g.Delete("Thing", "a")
	g.k.WaitLog("its undo stays owed in its record")
	g.WaitGone("Namespace", g.Namespace)
	g.waitParentless(1)

	g.restart(text, func() {})
	g.waitParentless(1)
	g.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + g.Namespace + "}}")
	g.login("token", freshToken)
	g.waitAccepted("PUT /a", "DELETE /a")
	g.waitParentless(0)
	g.expectNoCredential()
}

func TestAuthIsReadAsTheRulesAccount(t *testing.T) {
	g := newGuarded(t)
	grant := func(secret string) {
		g.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: robot}, rules: [
			{apiGroups: [cases.test], resources: [things, things/status], verbs: [get, list, watch, patch]},
			{apiGroups: [""], resources: [events], verbs: [create]},
			{apiGroups: [""], resources: [secrets], resourceNames: [` + secret + `], verbs: [get]}]}`)
	}
	grant("another")
	g.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robot},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: robot}, subjects: [{kind: ServiceAccount, name: robot, namespace: ` + g.Namespace + `}]}`)
	g.login("token", freshToken)
	namespaced := "kind: NamespacedRule, metadata: {name: guarded, namespace: " + g.Namespace + "}, spec: {serviceAccountName: robot, "
	text := strings.Replace(g.rule(parentsBearer, ""), "kind: Rule, metadata: {name: guarded}, spec: {", namespaced, 1)
	g.start(text, "--allow-endpoint="+strings.TrimPrefix(g.url, "http://"))
	g.thing("a", "login")
	g.waitStuck("a", "cannot read the Secret "+g.Namespace+"/login", "robot")
	grant("login")
	g.waitReady("a")
	g.Delete("Thing", "a")
	g.waitAccepted("PUT /a", "DELETE /a")
	g.expectNoCredential()
}

func TestAuthNeedsNoSecretInAPreview(t *testing.T) {
	g := newGuarded(t)
	rules := g.File("rules.yaml", strings.Replace(g.rule(`auth: {secret: {name: "${self.spec.login}"}, headers: {X-Key: `+freshToken+`}}`, ""), `result: "${response}",`, "", 1))
	parent := g.File("thing.yaml", "{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a, namespace: "+g.Namespace+"}, spec: {login: nothing}}")
	g.thing("a", "nothing")
	for _, args := range [][]string{{"render", "-f", parent}, {"diff", "-n", g.Namespace, "--state-namespace", g.Namespace}} {
		shown := g.Kindred(append(args, "--rules", rules)...).String()
		if !strings.Contains(shown, "PUT") || strings.Contains(shown, freshToken) || strings.Contains(shown, "does not exist") {
			t.Errorf("%s", shown)
		}
	}
	g.waitAccepted()
}
