// Package upgrade has this build take over what each released format version
// stored. A version's folder in testdata holds a rule and all that it left in a cluster.
// It also runs this build beside the released binary.
package upgrade

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

var (
	suite   = harness.New(harness.Options{})
	capture = flag.String("capture", "", "first write stored.yaml in this folder of testdata, from this build")
)

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

// The server picks UIDs, so a fixture has this in place of the parent's.
const parentUID = "PARENT-UID"

// outside plays every endpoint, as an HTTP proxy: records hold URLs, which must not vary.
type outside struct {
	silent atomic.Bool
	mu     sync.Mutex
	heard  []string
}

func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.silent.Load() && r.Host == "silent.example" {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	o.heard = append(o.heard, fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Idempotency-Key")))
	_, _ = fmt.Fprint(w, `{"id":"7"}`)
}

func (o *outside) requests() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.heard))
}

// newCluster has no controllers, so that only kindred changes anything.
func newCluster(t *testing.T) *harness.Env {
	e := suite.Private(t, harness.Options{CRDs: []string{"testdata/crd.yaml"}, NoExamples: true, NoControllers: true})
	for _, name := range []string{"home", "elsewhere", "state"} {
		e.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
	}
	return e.In("home")
}

func start(e *harness.Env, folder string) (*harness.Kindred, *outside) {
	o := &outside{}
	o.silent.Store(true)
	return e.Start(operator(e, folder, o)), o
}

// operator runs the rule of a folder, with o in place of its endpoints.
func operator(e *harness.Env, folder string, o *outside) harness.Operator {
	server := httptest.NewServer(o)
	e.T.Cleanup(server.Close)
	return harness.Operator{
		Rules: []string{folder + "/rule.yaml"}, StateNamespace: "state", AllNamespaces: true, Probes: true,
		Env: []string{"HTTP_PROXY=" + server.URL, "http_proxy=" + server.URL, "NO_PROXY=", "no_proxy="},
	}
}

func TestTakesOverWhatEveryReleaseStored(t *testing.T) {
	if *capture != "" {
		t.Run("capture", func(t *testing.T) { captureInto(t, filepath.Join("testdata", *capture)) })
	}
	folders, _ := filepath.Glob("testdata/v*")
	if len(folders) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			e := newCluster(t)
			restore(e, filepath.Join(folder, "stored.yaml"))
			record := e.In("state").List("Secret", "")[0]
			k, outside := start(e, folder)
			k.WaitReady()
			k.WaitLog("POST /tickets")
			k.Settle()
			if requests := k.Requests(); len(requests.Writes().Except("events")) > 0 || len(outside.requests()) > 0 {
				t.Fatalf("taking over cost the calls %q and the writes:%s", outside.requests(), requests.Writes())
			}
			if events := e.Events(e.Get("Relic", "old")); slices.ContainsFunc(events, func(event string) bool { return strings.Contains(event, "Seen") }) {
				t.Errorf("an Event was recorded again: %q", events)
			}

			// The stored requests are all that says how to clean up.
			e.Delete("Relic", "old")
			e.WaitEvent(e.Get("Relic", "old"), "DeletionWaiting")
			outside.silent.Store(false)
			e.WaitGone("Relic", "old")
			e.In("elsewhere").WaitNames("ConfigMap", "")
			e.In("state").WaitNames("Secret", "")
			e.Expect("Secret", "old")
			want := []string{"DELETE http://gateway.example/routes/7", "DELETE http://silent.example/tickets/old/7", "POST http://silent.example/tickets"}
			got := outside.requests()
			if !slices.EqualFunc(got, want, strings.HasPrefix) {
				t.Fatalf("the services heard %q, want %q", got, want)
			}
			stored, _ := base64.StdEncoding.DecodeString(record.Text("data", "record"))
			if key := strings.Fields(got[2])[2]; !bytes.Contains(stored, []byte(key)) {
				t.Errorf("the unanswered request was sent again with a new key, %s", key)
			}
		})
	}
}

func captureInto(t *testing.T, folder string) {
	e := newCluster(t)
	parent := e.Apply("{apiVersion: upgrade.example.com/v1, kind: Relic, metadata: {name: old}, spec: {size: 3}}")
	k, _ := start(e, folder)
	e.Wait("Relic", "old", harness.Condition("Routed", "True"))
	k.Stop()
	var documents []string
	for _, namespace := range []string{"home", "elsewhere", "state"} {
		for _, kind := range []string{"Relic", "Deployment", "Secret", "ConfigMap"} {
			for _, o := range e.In(namespace).List(kind, "") {
				for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
					delete(o.Map("metadata"), key)
				}
				text, err := yaml.Marshal(o)
				if err != nil {
					t.Fatal(err)
				}
				documents = append(documents, strings.ReplaceAll(string(text), string(parent.UID()), parentUID))
			}
		}
	}
	if err := os.WriteFile(filepath.Join(folder, "stored.yaml"), []byte(strings.Join(documents, "---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
}

// restore stores the objects as they were, with their managed fields. The parent comes first.
func restore(e *harness.Env, path string) {
	text, err := os.ReadFile(path)
	harness.Must(e.T, err)
	uid := parentUID
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		o := e.Object(strings.ReplaceAll(document, parentUID, uid))
		client := e.In(o.Namespace()).Resource(plane.KindOf(o))
		stored, err := client.Create(e.T.Context(), &unstructured.Unstructured{Object: o}, metav1.CreateOptions{})
		harness.Must(e.T, err)
		if o.Text("kind") == "Relic" {
			uid, stored.Object["status"] = string(stored.GetUID()), o["status"]
			stored, err = client.UpdateStatus(e.T.Context(), stored, metav1.UpdateOptions{})
			harness.Must(e.T, err)
		}
		object.Object(stored.Object).Set(o.Get("metadata", "managedFields"), "metadata", "managedFields")
		_, err = client.Update(e.T.Context(), stored, metav1.UpdateOptions{})
		harness.Must(e.T, err)
	}
}
