package objects

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/test/harness"
)

// cliRule returns a rule that gives each ConfigMap with a label a Secret, named after both and a parameter.
func cliRule(kind, name, suffix, more string) string {
	return fmt.Sprintf(`apiVersion: kindred.yamtam.io/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {cli: parent}}}
  params: {suffix: %[3]s}
  steps:
  - id: child
    apply:
      apiVersion: v1
      kind: Secret
      metadata: {name: "${self.metadata.name}-%[2]s-${params.suffix}"}
  %[4]s
`, kind, name, suffix, more)
}

// expectCommand checks an exit code, and that the output has some texts and lacks those that start with "!".
func expectCommand(t testing.TB, result harness.Result, code int, texts ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("want the exit code %d, got %s", code, result)
	}
	for _, text := range texts {
		text, isUnwanted := strings.CutPrefix(text, "!")
		if strings.Contains(result.Stdout+result.Stderr, text) == isUnwanted {
			t.Errorf("the output has %q: %t; %s", text, isUnwanted, result)
		}
	}
}

func TestCommandsTakeTheClustersRules(t *testing.T) {
	t.Parallel()
	// The commands see every rule object of the cluster.
	e := suite.Private(t, harness.Options{NoExamples: true, NoControllers: true})
	team := e.Namespace + "/own"
	expectCommand(t, e.Kindred("diff"), 2, "found no rule in the cluster", "give --rules")

	admin, err := e.Plane.NewUser(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	e.Apply(fmt.Sprintf(`
		{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: Role
		metadata: {name: team}
		rules:
		- {apiGroups: [""], resources: [configmaps, configmaps/finalizers, secrets, events], verbs: ["*"]}
		- {apiGroups: [kindred.yamtam.io], resources: [namespacedrules], verbs: ["*"]}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: RoleBinding
		metadata: {name: team}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}
		subjects: [{kind: User, name: %q}, {kind: ServiceAccount, name: own, namespace: %s}]
		---
		{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {cli: parent}}}`, admin.Name, e.Namespace))
	k := e.Start(harness.Operator{
		Text: cliRule("Rule", "file", "one", ""), AllNamespaces: true,
		Flags: []string{"--cluster-rules", "--max-deletions=0", "--set=file.suffix=set"},
	})
	for _, name := range []string{"rules", "namespacedrules"} {
		e.Wait("CustomResourceDefinition", name+".kindred.yamtam.io", harness.Condition("Established", "True"))
	}
	const account = "serviceAccountName: own"
	e.Apply(cliRule("Rule", "wide", "one", ""))
	e.Apply(cliRule("NamespacedRule", "own", "one", account))
	e.WaitNames("Secret", "", "a-file-set", "a-own-one", "a-wide-one")
	e.Wait("NamespacedRule", "own", harness.Has("status: {parents: {ready: 1}}"))

	stateFlag := "--state-namespace=" + k.StateNamespace
	asOperator := func(args ...string) harness.Result { return e.Kindred(append(args, stateFlag)...) }
	asTeam := func(args ...string) harness.Result {
		return e.Exec(harness.Command{Args: append(args, stateFlag), User: admin})
	}

	t.Log("All three kinds of rule are found, with their parameters.")
	expectCommand(t, asOperator("diff"), 0, "3 parents", "!warning")
	expectCommand(t, asOperator("tree", "cm/a"), 0, "(rule file)", "a-file-set", "(rule wide)", "(rule "+team+")", "!pending")
	watch := e.Launch(harness.Command{Args: []string{"watch", stateFlag}})
	for _, title := range []string{"file", "wide", team} {
		watch.WaitOutput("ADDED ConfigMap", "(rule "+title+")")
	}
	watch.Stop()
	expectCommand(t, asOperator("status"), 0, "rule file\n", "rule wide\n", "rule "+team+"\n  kind        NamespacedRule\n  ready       True", "!rule own.")
	expectCommand(t, e.Kindred("tree", "cm/a"), 0, "(rule wide)", "!(rule file)", "give the --state-namespace")

	t.Log("A NamespacedRule has no parent in another namespace.")
	elsewhere := e.File("b.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: default, labels: {cli: parent}}}")
	here := e.File("c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {cli: parent}}}")
	expectCommand(t, asOperator("diff", "-f", elsewhere, "-f", here), 1, "b-wide-one", "b-file-set", "c-own-one", "!b-own-one")

	t.Log("A namespace's admin gets their own rules.")
	expectCommand(t, asTeam("tree", "cm/a"), 0, "(rule "+team+")  ready", "Rules are left out", "!(rule wide)")
	expectCommand(t, asTeam("diff"), 0, "1 parent")
	expectCommand(t, asTeam("status"), 0, "rule "+team+"\n", "1 ready", "!rule wide")
	expectCommand(t, asTeam("diff", "-n", "default"), 2, "NamespacedRules of the namespace default are left out", "found no rule")

	t.Log("A change that is held is not what runs.")
	e.Apply(cliRule("NamespacedRule", "own", "two", account))
	e.Wait("NamespacedRule", "own", harness.Has("status: {rollout: {state: Held}}"))
	expectCommand(t, asOperator("diff"), 0, "rule "+team+" is shown as it runs")
	expectCommand(t, asTeam("diff"), 1, "a-own-two", "rule "+team+" is shown as its object is written")
	var report struct {
		Rules []struct {
			Name, Kind string
			Held       struct{ Removals map[string]int }
		}
	}
	result := asOperator("status", team, "-o", "json")
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Rules) != 1 ||
		report.Rules[0].Name != team || report.Rules[0].Kind != "NamespacedRule" || report.Rules[0].Held.Removals["Secret"] != 1 {
		t.Errorf("want the held removal of %s (error: %v): %s", team, err, result)
	}

	t.Log("Nor is an edit that does not load.")
	e.Apply(cliRule("NamespacedRule", "own", "one", account))
	e.Wait("NamespacedRule", "own", harness.Condition("Ready", "True"))
	e.Patch("NamespacedRule", "own", "spec: {stepz: []}")
	e.Wait("NamespacedRule", "own", harness.Condition("Ready", "False", "stepz"))
	expectCommand(t, asOperator("tree", "cm/a"), 0, "a-own-one", "rule "+team+" is shown as it runs")
	expectCommand(t, asTeam("tree", "cm/a"), 1, "rule "+team+" is left out", "stepz")
	expectCommand(t, asTeam("status", team), 0, "ready       False", "stepz")

	t.Log("Only a rule whose object is deleted can be released.")
	marked := "kindred.yamtam.io/rule=" + rule.StoredName(e.Namespace, "own")
	expectCommand(t, asOperator("release", team), 1, "NamespacedRule "+team+" still exists")
	e.WaitNames("Secret", marked, "a-own-one")
	e.Delete("NamespacedRule", "own")
	e.WaitGone("NamespacedRule", "own")
	k.Stop()
	expectCommand(t, asOperator("tree", "cm/a"), 0, "(rule wide)", "!a-own-one")
	expectCommand(t, asOperator("status"), 0, "rule "+team+"\n")
	expectCommand(t, asOperator("release", team), 0, "a-own-one: unmarked")
	e.WaitNames("Secret", marked)
	e.Get("Secret", "a-own-one")
	expectCommand(t, asOperator("status", team), 1, "has no rule "+team)

	t.Log("A deleted rule that waits for a kindred that has stopped goes when it is released.")
	e.Patch("Rule", "wide", "metadata: {finalizers: ["+ruleobject.Finalizer+"]}")
	e.Delete("Rule", "wide")
	expectCommand(t, asOperator("release", "wide"), 0, "Rule wide: finalizer removed")
	e.WaitGone("Rule", "wide")
}
