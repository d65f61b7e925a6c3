package ops

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

// renaming is a cluster in which a rule has run under its old name, and has stopped.
type renaming struct {
	*harness.Env
	far, state *harness.Env
	old, next  string
	// rule is the renamed rule. It has lost a step, the only kind of that step and a field of the status.
	rule     string
	children []object.Object

	mu       sync.Mutex
	requests []string
}

func newRenaming(t *testing.T) *renaming {
	r := &renaming{Env: suite.Env(t)}
	// Children in other namespaces are watched everywhere, so each test needs names of its own.
	r.far, r.old, r.next = r.NewNamespace(), "old-"+object.Digest(r.Namespace), "new-"+object.Digest(r.Namespace)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, request.Method)
	}))
	t.Cleanup(service.Close)
	steps := []string{
		configMap("plain", "${self.spec.text}"), routeStep,
		`{id: kept, keep: true, createOnly: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {text: "${randomString(8)}"}}}`,
		`{id: each, accumulate: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "each-${self.spec.text}"}}}`,
		`{id: far, anyNamespace: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: ` + r.far.Namespace + `}}}`,
	}
	r.rule = ruleOver("Widget", r.next, steps...) + gateway(service.URL) + "  conditions: [{type: Ready}]\n  formerly: [" + r.old + "]\n"
	steps = append(steps, `{id: dropped, apply: {apiVersion: v1, kind: Secret}}`)
	k := r.Start(harness.Operator{Text: ruleOver("Widget", r.old, steps...) + gateway(service.URL) + "  status: {text: '${outcome.ready ? self.spec.text : \"\"}'}\n"})
	r.state = r.In(k.StateNamespace)
	for _, text := range []string{"one", "two"} {
		widget(r.Env, "w", text)
		r.Wait("Widget", "w", harness.Has("status: {text: "+text+"}"))
	}
	k.Stop()
	r.children = append(r.List("ConfigMap", object.LabelRule), r.far.Get("ConfigMap", "far"))
	if len(r.children) != 5 {
		t.Fatalf("the old rule has made %d ConfigMaps", len(r.children))
	}
	return r
}

func (r *renaming) expectRequests(want ...string) {
	r.T.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.requests, want) {
		r.T.Errorf("the service got %q, want %q", r.requests, want)
	}
}

// isHandedOver says what the new rule has yet to do.
func (r *renaming) isHandedOver() error {
	parent := r.Get("Widget", "w")
	for _, o := range slices.Concat(r.List("ConfigMap", object.LabelRule), r.far.List("ConfigMap", object.LabelRule), []object.Object{parent}) {
		if strings.Contains(fmt.Sprint(o["metadata"]), r.old) {
			return fmt.Errorf("%s bears the old name: %v", o.ID(), o["metadata"])
		}
	}
	if r.Find("Secret", "w") != nil || parent.Get("status", "text") != nil {
		return fmt.Errorf("what the rule has dropped is still there; the status is %v", parent["status"])
	}
	return nil
}

// expectSameChildren checks the children, and then that deleting the parent cleans up after both names.
func (r *renaming) expectSameChildren() {
	r.T.Helper()
	for _, child := range r.children {
		now := r.In(child.Namespace()).Expect("ConfigMap", child.Name(), harness.Has(fmt.Sprintf(
			`metadata: {uid: %s, labels: {kindred.yamtam.io/rule: %s}}`, child.UID(), r.next)))
		for _, path := range [][]string{{"data"}, {"metadata", "annotations"}, {"metadata", "ownerReferences"}} {
			if !object.Equal(child.Get(path...), now.Get(path...)) {
				r.T.Errorf("%s has changed from %v to %v", child.ID(), child, now)
			}
		}
	}
	r.Expect("Widget", "w", harness.Has("metadata: {finalizers: [kindred.yamtam.io/"+r.next+"]}"))
	r.expectRequests("PUT")
	r.Delete("Widget", "w")
	r.WaitGone("Widget", "w")
	r.far.WaitGone("ConfigMap", "far")
	r.state.WaitNames("Secret", "")
	r.Expect("ConfigMap", "kept")
}

func TestARenamedRuleTakesOverEverything(t *testing.T) {
	t.Parallel()
	r := newRenaming(t)
	diff := r.Kindred("diff", "--rules", r.File("new.yaml", r.rule), "-n", r.Namespace, "--state-namespace", r.state.Namespace)
	if strings.Count(diff.Stdout, "kindred.yamtam.io/rule: "+r.next) != len(r.children) || strings.Contains(diff.Stdout, "PUT") || diff.Code != 1 {
		t.Error(diff)
	}
	var observed string
	for _, child := range r.children {
		encoded, err := object.Encode(map[string]any(child))
		harness.Must(t, err)
		observed += "---\n" + string(encoded) + "\n"
	}
	parent := r.File("w.yaml", r.Kubectl("get", "widget", "w", "-n", r.Namespace, "-o", "yaml"))
	render := r.Kindred("render", "--rules", r.File("new.yaml", r.rule), "-f", parent, "--observed", r.File("observed.yaml", observed))
	if render.Code != 0 || !strings.Contains(render.Stdout, "name: w-plain") {
		t.Error(render)
	}

	r.Patch("Widget", "w", `metadata: {annotations: {kindred.yamtam.io/paused: "true"}}`)
	k := r.Start(harness.Operator{Text: r.rule, StateNamespace: r.state.Namespace})
	k.WaitLog("took over a record")
	release := []string{"release", r.old, "--state-namespace", r.state.Namespace}
	if early := r.Kindred(release...); early.Code != 1 || !strings.Contains(early.Stderr, "has yet to take over") || len(early.Requests.Writes()) > 0 {
		t.Error(early)
	}
	r.Patch("Widget", "w", `metadata: {annotations: null}`)
	r.Eventually("the hand-over", r.isHandedOver)
	k.Settle()
	if logs := k.Logs(); strings.Count(logs, "the rule was formerly") != len(r.children)+1 || strings.Contains(logs, "repaired") || strings.Contains(logs, "level=ERROR") {
		t.Error(logs)
	}
	k.QuietAfterRestart()

	if late := r.Kindred(release...); late.Code != 0 || len(late.Requests.Writes()) != 1 {
		t.Error(late, late.Requests.Writes())
	}
	k.SetRules(strings.Replace(r.rule, "formerly:", "# formerly:", 1))
	k.Restart()
	k.WaitLog("watching")
	k.Settle()
	r.expectSameChildren()
	r.expectRequests("PUT", "DELETE")
}

func TestAHandOverSurvivesAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	r := newRenaming(t)
	var victim atomic.Pointer[harness.Kindred]
	killed := make(chan struct{}, 100)
	var starting sync.Mutex
	proxy := &fault.Proxy{}
	proxy.AfterWrite(func() {
		starting.Lock()
		defer starting.Unlock()
		if k := victim.Swap(nil); k != nil {
			k.Kill()
			killed <- struct{}{}
		}
	})
	starting.Lock()
	k := r.Start(harness.Operator{Text: r.rule, StateNamespace: r.state.Namespace, Proxy: proxy.Wrap})
	kills := 0
	for isOver := false; !isOver; kills++ {
		victim.Store(k)
		starting.Unlock()
		r.Eventually("the next write", func() error {
			if len(killed) == 0 {
				return fmt.Errorf("none came after %d", kills)
			}
			return nil
		})
		<-killed
		isOver = r.isHandedOver() == nil
		starting.Lock()
		k.Start()
	}
	starting.Unlock()
	if kills < len(r.children)+4 {
		t.Errorf("killed only %d times", kills)
	}
	r.expectSameChildren()
	r.expectRequests("PUT", "DELETE")
}

func TestFormerlySaysWhatHoldsItUp(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const grants = `[{apiGroups: [ops.example.com], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]},
		{apiGroups: [""], resources: [configmaps], verbs: [get, update], resourceNames: [kindred-rule-echo, %s]}]`
	user := e.User(fmt.Sprintf(grants, "none"))
	k := e.Start(harness.Operator{Text: echo() + "  formerly: [before]\n", User: user})
	k.WaitLog("held up", "kindred-rule-before", "kindred manifests")
	childless := e.File("childless.yaml", ruleOver("Widget", "echo", "{id: one, value: 1}")+"  formerly: [before]\n")
	manifests := e.Kindred("manifests", "--rules", childless, "--crd", e.Path("testdata/widget.yaml"))
	if !strings.Contains(manifests.Stdout, "kindred-rule-before") {
		t.Error(manifests)
	}
	e.In(k.StateNamespace).Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kindred-rule-before},
		data: {ledger: '{"version": 1, "parents": [{"apiVersion": "v1", "kind": "Pod"}]}'}}`)
	e.Grant(user, fmt.Sprintf(grants, "kindred-rule-before"))
	k.WaitLog("held up", "did not watch Widget")
	wroteNothing(t, k)
}
