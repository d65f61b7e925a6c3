package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/lifecycle"
	"yamtam.io/kindred/test/plane"
)

func TestParentStaysInItsNamespace(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	other := e.NewNamespace()
	secret := other.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {key: value}}`)
	// This rule's author trusts the parent with all that a step can be given. Kindred
	// covers both namespaces, so only the step's own guard is in the way.
	k := e.Start(harness.Operator{Flags: []string{"-n", other.Namespace}, Text: trialRule(`
		  steps:
		    - id: one
		      when: ${has(self.spec.get)}
		      get: {apiVersion: v1, kind: Secret, name: "${self.spec.get.name}", namespace: "${self.spec.get.namespace}"}
		    - id: many
		      when: ${has(self.spec.list)}
		      list: {apiVersion: v1, kind: Secret, namespace: "${self.spec.list.?namespace}"}
		    - id: made
		      when: ${has(self.spec.apply)}
		      adopt: true
		      kinds: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Namespace}]
		      apply: ${self.spec.apply}
		  status:
		    seen: ${size(one) + size(many)}
	`)})

	names := strings.NewReplacer("OWN", e.Namespace, "OTHER", other.Namespace)
	tests := []struct{ name, spec, says string }{
		{"get", `{get: {name: theirs, namespace: OTHER}}`, "cannot reach OTHER"},
		{"get-by-name", `{get: {name: ../../OTHER/secrets/theirs, namespace: OWN}}`, "is not a name"},
		{"get-by-path", `{get: {name: theirs, namespace: OWN/../OTHER}}`, "is not a namespace's name"},
		{"list", `{list: {namespace: OTHER}}`, "cannot reach OTHER"},
		{"list-empty", `{list: {namespace: ""}}`, "namespace is empty"},
		{"list-absent", `{list: {}}`, "namespace is empty"},
		{"apply", `{apply: {apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: OTHER}}}`, "cannot reach OTHER"},
		{"apply-by-name", `{apply: {apiVersion: v1, kind: Secret, metadata: {name: ../../OTHER/secrets/theirs}}}`, "is not a name"},
		{"cluster-scoped", `{apply: {apiVersion: v1, kind: Namespace, metadata: {name: OTHER}}}`, "cluster-scoped"},
		{"unlisted-kind", `{apply: {apiVersion: v1, kind: ServiceAccount}}`, "kinds"},
	}
	for _, test := range tests {
		applyTrial(e, test.name, names.Replace(test.spec))
	}
	for _, test := range tests {
		trial := e.Wait("Trial", test.name, harness.NotReady(names.Replace(test.says)))
		if seen, _ := trial.Int("status", "seen"); seen > 0 {
			t.Errorf("%s has seen a Secret", test.name)
		}
	}
	other.Expect("Secret", "theirs", harness.Unchanged(secret))
	requests := append(k.Requests().Writes(), k.Requests().Reads()...)
	if beyond := requests.Where(func(r plane.Request) bool { return strings.Contains(r.URI, other.Namespace) }); len(beyond) > 0 {
		t.Errorf("kindred sent:%s", beyond)
	}
}

func TestParentStaysWithinItsPartOfARequest(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	elsewhere := lifecycle.NewService(t)
	var got sync.Map // the requests, by the name of their parent
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got.Store(r.Header.Get("X-Parent"), r.Clone(t.Context()))
		if r.URL.Path == "/api/moved/info" {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(server.Close)
	e.Start(harness.Operator{Text: trialRule(`
		  endpoints:
		    api: {url: "` + server.URL + `/api"}
		  steps:
		    - id: call
		      http:
		        endpoint: api
		        path: ${self.spec.segment}/info
		        query: {q: "${self.spec.segment}"}
		        headers: {X-Parent: "${self.metadata.name}", X-Note: "${self.spec.?note}"}
	`)})

	host := strings.TrimPrefix(elsewhere.URL, "http://")
	escaped := []string{elsewhere.URL, "//" + host, "@" + host, "../admin", "a/b", `..\admin`, "%2e%2e", "a?admin=1", "a&admin=1", "a#b", "a b\r\nX-Admin: 1", "${params}"}
	refused := []struct{ name, spec, says string }{
		{"up", `{segment: ..}`, "another path"},
		{"here", `{segment: .}`, "another path"},
		{"empty", `{segment: ""}`, "another path"},
		{"header", `{segment: a, note: "a\r\nX-Admin: 1"}`, "line break"},
	}
	for i, segment := range escaped {
		applyTrial(e, fmt.Sprint("escaped-", i), fmt.Sprintf(`{segment: %q}`, segment))
	}
	for _, test := range refused {
		applyTrial(e, test.name, test.spec)
	}
	applyTrial(e, "moved", `{segment: moved}`)

	for i, segment := range escaped {
		e.Wait("Trial", fmt.Sprint("escaped-", i), harness.Ready())
		stored, _ := got.Load(fmt.Sprint("escaped-", i))
		r := stored.(*http.Request)
		inPlace := strings.Count(r.URL.EscapedPath(), "/") == 3 && r.URL.Path == "/api/"+segment+"/info"
		if query := r.URL.Query(); !inPlace || len(query) != 1 || query.Get("q") != segment || r.Header.Get("X-Admin") != "" {
			t.Errorf("%q made the request %s with the headers %v", segment, r.RequestURI, r.Header)
		}
	}
	for _, test := range refused {
		e.Wait("Trial", test.name, harness.NotReady(test.says))
		if _, sent := got.Load(test.name); sent {
			t.Errorf("a request was sent for %s", test.spec)
		}
	}
	e.Wait("Trial", "moved", harness.NotReady("redirects are not followed"))
	if calls := elsewhere.Accepted(); len(calls) > 0 {
		t.Errorf("another host got %q", calls)
	}
}

func TestParentsTextIsNeverCode(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.Start(harness.Operator{Flags: []string{"--allow-exec"}, Env: []string{"PRIVATE=value"}, Text: trialRule(`
		  steps:
		    - id: echoed
		      exec: {command: [cat], input: {text: "${self.spec.text}"}}
		    - id: environment
		      exec: {command: [sh, -c, 'echo "private: x$PRIVATE$KUBECONFIG"']}
		    - id: child
		      apply:
		        apiVersion: v1
		        kind: ConfigMap
		        data:
		          text: <${echoed[0].text}>
		          private: ${environment[0].private}
	`)})

	dir := t.TempDir()
	touch := "touch " + filepath.Join(dir, "ran")
	text := fmt.Sprintf("'; %[1]s; \"; %[1]s; $(%[1]s) `%[1]s` ${self.metadata.uid}\n---\nkind: Secret", touch)
	quoted, err := json.Marshal(text)
	harness.Must(t, err)
	applyTrial(e, "text", fmt.Sprintf(`{text: %s}`, quoted))
	child := e.Wait("ConfigMap", "text", harness.Has(`data: {private: x}`))
	if got := child.Text("data", "text"); got != "<"+text+">" {
		t.Errorf("the text came out as %q, want %q", got, "<"+text+">")
	}
	if made := entries(t, dir); len(made) > 0 {
		t.Errorf("a shell has made %q", made)
	}
}
