package ops

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

const routeStep = `{id: route, http: {endpoint: gateway, method: PUT, path: "/${self.metadata.name}", headers: {X-Token: hush}, undo: {method: DELETE, path: "/${self.metadata.name}"}}}`

func gateway(url string) string { return "  endpoints: {gateway: {url: '" + url + "'}}\n" }

func TestRelease(t *testing.T) {
	t.Parallel()
	e, routes := suite.Env(t), fault.NewRoutes(t, nil)
	rule := ruleOver("Widget", "retired", configMap("first", "one"), configMap("second", "one"), routeStep) + gateway(routes.URL) + "  status: {text: '${outcome.ready ? \"ready\" : \"\"}'}\n"
	k := e.Start(harness.Operator{Text: rule + "---\n" + ruleOver("Widget", "bystander", configMap("other", "one"))})
	state := e.In(k.StateNamespace)
	for _, name := range []string{"a", "b"} {
		widget(e, name, "")
		e.Wait("Widget", name, harness.Has(`status: {text: ready}`))
		e.Wait("ConfigMap", name+"-other")
	}
	k.Stop()
	e.Patch("Widget", "a", `metadata: {finalizers: [kindred.yamtam.io/retired, example.com/other]}`)
	e.Delete("Widget", "b")
	e.Patch("ConfigMap", "a-second", `metadata: {labels: {team: blue}}`)
	lookalike := e.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: lookalike}}`)
	for _, field := range []string{"labels", "annotations"} {
		lookalike.Set(e.Get("ConfigMap", "a-first").Get("metadata", field), "metadata", field)
	}
	untouched := []object.Object{e.ApplyObjects(lookalike), e.Get("ConfigMap", "a-other")}
	child := e.Get("ConfigMap", "a-first")

	if result := e.Kindred("release", "retired"); result.Code != 1 || !strings.Contains(result.Stderr, "--state-namespace "+state.Namespace) {
		t.Error(result)
	}
	args := []string{"release", "retired", "--state-namespace", state.Namespace}
	dry := e.Kindred(append(args, "--dry-run")...)
	if dry.Code != 0 || len(dry.Requests.Writes()) > 0 {
		t.Fatal(dry, dry.Requests)
	}

	// What may not be done is left for another run.
	weak := e.Exec(harness.Command{Args: args, User: e.User(`[{apiGroups: ["*"], resources: ["*"], verbs: [get, list, delete]}]`)})
	if weak.Code != 1 || !strings.Contains(weak.Stderr, "run the command again") || weak.Stdout != "" {
		t.Fatal(weak)
	}

	result := e.Kindred(args...)
	if result.Code != 0 || result.Stdout != strings.ReplaceAll(dry.Stdout, " (dry run)", "") || result.Stderr != dry.Stderr {
		t.Fatal(result, dry)
	}
	for text, want := range map[string]int{
		": unmarked\n": 4, ": finalizer removed\n": 2, ": record deleted\n": 2, ": ledger deleted\n": 1,
		"the undo of step route will never be sent": 2, "/b is being deleted": 1, "hush": 0,
	} {
		if got := strings.Count(result.Stdout+result.Stderr, text); got != want {
			t.Errorf("%q appears %d times, want %d: %s", text, got, want, result)
		}
	}
	e.Expect("Widget", "a", harness.Has(`metadata: {finalizers: [example.com/other]}`))
	e.WaitGone("Widget", "b")
	e.Expect("ConfigMap", "a-first", hasText("one"), harness.Has(fmt.Sprintf(
		`metadata: {uid: %s, labels: null, annotations: null, managedFields: null, ownerReferences: [{name: a}]}`, child.UID())))
	if second := e.Get("ConfigMap", "a-second"); strings.Contains(fmt.Sprint(second["metadata"]), "kindred/") || len(second.Map("metadata", "labels")) != 1 || len(second.Maps("metadata", "managedFields")) != 1 {
		t.Errorf("want just the other writer's label and entry: %v", second["metadata"])
	}
	for _, o := range untouched {
		e.Expect("ConfigMap", o.Name(), harness.Unchanged(o))
	}
	state.WaitNames("Secret", "")
	state.WaitNames("ConfigMap", "", "kindred-rule-bystander")
	if len(routes.Stored()) != 2 {
		t.Errorf("an undo was sent: %v", routes.Stored())
	}
	if again := e.Kindred(args...); again.Code != 1 || !strings.Contains(again.Stderr, "the rules there are bystander") {
		t.Error(again)
	}

	// A released child is free for another rule.
	e.Start(harness.Operator{Text: ruleOver("Widget", "heir", strings.Replace(configMap("first", "two"), "apply:", "adopt: true, apply:", 1))})
	e.Wait("ConfigMap", "a-first", hasText("two"), harness.Has(fmt.Sprintf(`metadata: {uid: %s}`, child.UID())))
}

func TestReleaseKeepsToItsNamespacesAndItsOwnFinalizers(t *testing.T) {
	t.Parallel()
	e, routes := suite.Env(t), fault.NewRoutes(t, nil)
	far := e.NewNamespace()
	rule := func(name string) string {
		return ruleOver("Widget", name, configMap(name, "one"), routeStep) + gateway(routes.URL) + "  finalizer: {name: example.com/shared}\n"
	}
	k := e.Start(harness.Operator{Text: rule("old"), Flags: []string{"-n", far.Namespace}})
	held := harness.Has(`metadata: {finalizers: [example.com/shared]}`)
	for _, place := range []*harness.Env{e, far} {
		widget(place, "a", "")
		place.Wait("ConfigMap", "a-old")
		place.Wait("Widget", "a", held)
	}
	k.Settle()
	k.SetRules(rule("renamed"))
	k.Restart()
	e.Wait("ConfigMap", "a-renamed")
	k.Stop()
	child := far.Get("ConfigMap", "a-old")

	result := e.Kindred("release", "old", "--state-namespace", k.StateNamespace, "-n", e.Namespace)
	if result.Code != 0 || strings.Contains(result.Stdout, far.Namespace) || strings.Count(result.Stdout, "record deleted") != 1 || !strings.Contains(result.Stderr, "rule renamed uses it too") {
		t.Fatal(result)
	}
	e.Expect("ConfigMap", "a-old", harness.Has(`metadata: {labels: null}`))
	e.Expect("Widget", "a", held)
	far.Expect("ConfigMap", "a-old", harness.Unchanged(child))
	e.In(k.StateNamespace).Expect("ConfigMap", "kindred-rule-old")
}

func TestReleaseLeavesAnotherInstallationAlone(t *testing.T) {
	t.Parallel()
	ours, theirs, routes := suite.Env(t), suite.Env(t), fault.NewRoutes(t, nil)
	rule := ruleOver("Widget", "twin", configMap("first", "one"), routeStep) + gateway(routes.URL)
	var states []string
	for _, e := range []*harness.Env{ours, theirs} {
		k := e.Start(harness.Operator{Text: rule})
		widget(e, "a", "")
		e.Wait("ConfigMap", "a-first")
		k.Settle()
		k.Stop()
		states = append(states, k.StateNamespace)
	}
	child, parent := theirs.Get("ConfigMap", "a-first"), theirs.Get("Widget", "a")
	// No record shows whose this parent is.
	widget(ours, "b", "")
	unknown := ours.Patch("Widget", "b", `metadata: {finalizers: [kindred.yamtam.io/twin]}`)

	args := []string{"release", "twin", "--state-namespace", states[0]}
	if result := ours.Kindred(args...); result.Code != 1 || !strings.Contains(result.Stderr, "/b stays as it is") {
		t.Fatal(result)
	}
	ours.Expect("ConfigMap", "a-first", harness.Has(`metadata: {labels: null}`))
	ours.Expect("Widget", "b", harness.Unchanged(unknown))
	if result := ours.Kindred(append(args, "-n", ours.Namespace, "-n", theirs.Namespace)...); result.Code != 0 {
		t.Fatal(result)
	}
	ours.Expect("Widget", "b", harness.Has(`metadata: {finalizers: null}`))
	theirs.Expect("ConfigMap", "a-first", harness.Unchanged(child))
	theirs.Expect("Widget", "a", harness.Unchanged(parent))
}
