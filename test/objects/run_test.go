package objects

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/manager"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// copier returns a Rule that gives each ConfigMap labelled with its name a Secret. more is one line of its spec.
func copier(name, value, more string) string {
	return fmt.Sprintf(`apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: %[1]s}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {for: %[1]s}}}
  steps:
  - id: copy
    apply: {apiVersion: v1, kind: Secret, metadata: {annotations: {value: %[2]q}}}
  %[3]s
`, name, value, more)
}

// running is a kindred that runs the rule objects of a control plane of its own.
type running struct {
	*harness.Env
	k *harness.Kindred
}

func (r running) parent(ruleName, name string) {
	r.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {for: %s}}}", name, ruleName))
}

// start applies a copier with one parent of the same name, and returns the child.
func (r running) start(name, more string) object.Object {
	r.T.Helper()
	r.parent(name, name)
	r.Apply(copier(name, "one", more))
	r.Wait("Rule", name, isRunning(), hasParents(1, 0, 0))
	return r.Expect("Secret", name, hasValue("one"))
}

func (r running) waitStatus(name, text string) {
	r.T.Helper()
	r.Eventually("kindred status to say "+text, func() error {
		if result := r.Kindred("status", name, "--state-namespace="+r.k.StateNamespace); !strings.Contains(result.Stdout, text) {
			return fmt.Errorf("it says %s", result)
		}
		return nil
	})
}

func isRunning() harness.Check { return harness.Condition("Ready", "True", "Running") }

func hasValue(value string) harness.Check {
	return harness.Has("metadata: {annotations: {value: " + value + "}}")
}

func hasParents(ready, waiting, failed int) harness.Check {
	return harness.Has(fmt.Sprintf("status: {parents: {ready: %d, waiting: %d, failed: %d}}", ready, waiting, failed))
}

// The cases follow one another, as every process sees all Rules and some cases restart it.
func TestRuleObjectsRun(t *testing.T) {
	t.Parallel()
	e := suite.Private(t, harness.Options{NoExamples: true, NoControllers: true})
	result := e.Exec(harness.Command{
		Binary: suite.Binary(t), Args: []string{"run", "--cluster-rules", "--health-probe-bind-address=0", "--metrics-bind-address=0"},
		User: e.User(`[{apiGroups: [kindred.yamtam.io], resources: ["*"], verbs: [list, watch]}]`),
	})
	if result.Code != 1 || !strings.Contains(result.Stderr, "needs the CRD rules.kindred.yamtam.io") || len(result.Requests.Forbidden()) > 0 {
		t.Errorf("without the CRDs or the right to install them: %s", result)
	}
	// The webhooks' address is taken, so that no rule that has any can be served.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = taken.Close() })
	k := e.Start(harness.Operator{
		Text: copier("filed", "one", ""), AllNamespaces: true, Probes: true, Metrics: true,
		Flags: []string{"--cluster-rules", "--keep-last-good", "--reload-delay=50ms", "--webhook-bind-address=" + taken.Addr().String()},
	})
	k.WaitReady()
	for _, c := range []struct {
		name string
		run  func(running)
	}{
		{"Status", showsItsStatus},
		{"BadRules", badRulesAffectNoOther},
		{"Clashes", clashesAreErrorsOfTheNewcomer},
		{"Namespaces", namespacesHaveLimits},
		{"Held", heldChangeNamesItsRevision},
		{"Halted", haltedRolloutNamesItsParent},
		{"Libraries", librariesReloadTheirUsers},
		{"Deletion", deletionWaitsForParents},
		{"DeletionDuringAChange", deletionWaitsForAnEarlierRevisionsParents},
		{"Schema", installsTheCRDOfItsSchema},
		{"Renaming", renamedRuleTakesOver},
		{"FromAFile", movingFromAFileRewritesNothing},
		{"LastGood", lastGoodOutlastsDeletionAndRestart},
		{"OnceAndStrict", onceAndStrict},
		{"Permissions", missingPermissionsAreNamed},
		{"EarlierRights", earlierRightsSufficeWithoutImports},
		{"RefusedWebhook", refusedWebhookHoldsUpNoOther},
		{"Conversions", newRuleTakesNoConversionsOver},
		{"FailingWatch", rulesGoOnWhileTheirWatchFails},
		{"Shards", shardsSumTheirCounts},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(running{e.For(t), k}) })
	}
}

func showsItsStatus(r running) {
	r.start("plain", "")
	revision := r.Get("Rule", "plain").Text("status", "revision")
	table := strings.Join(strings.Fields(r.Kubectl("get", "rules")), " ")
	if want := "NAME READY REASON REVISION PARENTS-READY WAITING FAILED ROLLOUT AGE plain True Running " + revision + " 1 0 0"; !strings.HasPrefix(table, want) {
		r.T.Errorf("kubectl get rules prints %q, want %q", table, want)
	}
	r.Eventually("kubectl explain", func() error {
		result := r.Exec(harness.Command{Binary: r.Plane.Binaries.Kubectl, Args: []string{"explain", "rule.spec.steps"}})
		if !strings.Contains(result.Stdout, "from top to bottom") || !strings.Contains(result.Stdout, "readyWhen") {
			return fmt.Errorf("it prints %s", result)
		}
		return nil
	})
	r.Patch("Rule", "plain", "spec: {suspend: true}")
	r.Wait("Rule", "plain", harness.NotReady("Suspended"))
	r.Patch("Rule", "plain", "spec: {suspend: null}")
	r.Wait("Rule", "plain", isRunning())
}

func badRulesAffectNoOther(r running) {
	var huge strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&huge, "- {id: s%d, value: '${self.metadata.name + }'}\n  ", i)
	}
	bad := map[string][]string{
		"huge":     {copier("huge", "one", huge.String()), "LoadFailed", "spec"},
		"typo":     {copier("typo", "one", "- {id: second, value: 1, whenn: false}"), "LoadFailed", "spec.steps[1]", "whenn"},
		"invalid":  {copier("invalid", "${self.metadata.namee}", ""), "Invalid", "spec.steps[0].apply.metadata.annotations.value", "namee"},
		"kindless": {strings.Replace(copier("kindless", "one", ""), "v1, kind: ConfigMap", "absent.test/v1, kind: Absent", 1), "KindNotServed"},
		"hooked":   {copier("hooked", "one", "admission: {checks: [{check: '${true}', message: never}]}"), "LoadFailed", "cannot serve webhooks"},
	}
	for _, c := range bad {
		r.Apply(c[0])
	}
	r.parent("costly", "costly")
	r.Apply(copier("costly", "one", "- {id: big, value: '${lists.range(2000000 + size(self.metadata.name))}'}"))
	r.start("bystander", "")
	r.Wait("Rule", "costly", harness.NotReady("Costly", "too costly for", "spec.steps[1].value", "cost limit"), hasParents(0, 0, 1))
	r.Delete("Rule", "costly")
	for name, c := range bad {
		o := r.Wait("Rule", name, harness.NotReady(c[1:]...))
		if message := o.Condition("Ready").Text("message"); len(message) > 2100 {
			r.T.Errorf("the message of %s has %d bytes", name, len(message))
		}
	}
	r.k.WaitProbe("/readyz", http.StatusOK, "rule typo does not load")
	r.k.WaitProbe("/readyz/rules", http.StatusServiceUnavailable, "rule kindless is held up")
	if metrics := r.k.Metrics(); !strings.Contains(metrics, `kindred_rule_object_loaded{rule="typo"} 0`) {
		r.T.Errorf("no metric tells of the rule that does not load:\n%s", metrics)
	}
	for name := range bad {
		r.Delete("Rule", name)
	}
	r.k.WaitProbe("/readyz/rules", http.StatusOK, "ok")
	r.Eventually("the deleted rules' series to go", func() error {
		if metrics := r.k.Metrics(); strings.Contains(metrics, `rule="typo"`) || strings.Contains(metrics, `rule="kindless"`) {
			return fmt.Errorf("the metrics are:\n%s", metrics)
		}
		return nil
	})
}

func clashesAreErrorsOfTheNewcomer(r running) {
	const finalizer = "finalizer: {name: objects.test/shared}"
	r.Apply(copier("younger", "one", finalizer))
	r.Wait("Rule", "younger", isRunning())
	r.Apply(copier("bystander", "two", finalizer))
	r.Wait("Rule", "bystander", harness.NotReady("LoadFailed", "keeps running, because", "younger puts the finalizer"))
	r.Expect("Rule", "younger", isRunning())
	r.Expect("Secret", "bystander", hasValue("one"))
	r.Delete("Rule", "younger")
	r.Wait("Secret", "bystander", hasValue("two"))
}

func namespacesHaveLimits(r running) {
	// They do not load, which costs little and counts all the same.
	const text = "{apiVersion: kindred.yamtam.io/v1, kind: NamespacedRule, metadata: {name: r%02d}, spec: {}}"
	team, state := r.NewNamespace(), r.In(r.k.StateNamespace)
	state.Apply(fmt.Sprintf(text, 0))
	for i := range manager.MaxRulesPerNamespace + 1 {
		team.Apply(fmt.Sprintf(text, i))
	}
	last := fmt.Sprintf("r%02d", manager.MaxRulesPerNamespace)
	state.Wait("NamespacedRule", "r00", harness.NotReady("state namespace"))
	team.Wait("NamespacedRule", last, harness.NotReady("a namespace can have 20"))
	team.Delete("NamespacedRule", "r00")
	team.Wait("NamespacedRule", last, harness.NotReady("watch"))
	r.k.WaitProbe("/readyz", http.StatusOK, "ok")
	state.Delete("NamespacedRule", "r00")
	for _, name := range team.Names("NamespacedRule", "") {
		team.Delete("NamespacedRule", name)
	}
	team.WaitNames("NamespacedRule", "")
}

func heldChangeNamesItsRevision(r running) {
	r.start("guarded", "rollout: {maxDeletions: 0}")
	r.Patch("Rule", "guarded", "spec: {steps: [{id: nothing, value: 1}]}")
	held := r.Wait("Rule", "guarded", harness.NotReady("Held", "1 Secret"), harness.Has("status: {rollout: {state: Held}}"))
	revision := held.Text("status", "revision")
	r.Expect("Rule", "guarded", harness.NotReady("rollout.approve to "+revision))
	r.Expect("Secret", "guarded")
	r.Patch("Rule", "guarded", fmt.Sprintf("spec: {rollout: {approve: %q}}", revision))
	r.WaitGone("Secret", "guarded")
	r.Wait("Rule", "guarded", isRunning())
	r.Delete("Rule", "guarded")
}

func haltedRolloutNamesItsParent(r running) {
	r.start("paced", "rollout: {maxUnavailable: 1}")
	r.Apply(copier("paced", "${string(int(self.metadata.name))}", "rollout: {maxUnavailable: 1}"))
	r.Wait("Rule", "paced", harness.NotReady("Halted", r.Namespace+"/paced"), harness.Has("status: {rollout: {state: Halted}}"))
	r.Delete("Rule", "paced")
}

const finalStep = "finalizer: {steps: [{id: last, value: 1}]}"

func deletionWaitsForParents(r running) {
	r.start("final", finalStep)
	r.Delete("Rule", "final")
	r.Wait("Rule", "final", harness.NotReady("Deleting", r.Namespace+"/final"))
	r.Delete("ConfigMap", "final")
	r.WaitGone("ConfigMap", "final")
	r.WaitGone("Rule", "final")
}

func renamedRuleTakesOver(r running) {
	child := r.start("before", finalStep)
	r.Apply(strings.Replace(copier("before", "one", finalStep+"\n  formerly: [before]"), "name: before", "name: after", 1))
	r.Wait("Rule", "after", harness.NotReady("spec.formerly", "still loaded"))
	r.Delete("Rule", "before")
	r.WaitGone("Rule", "before")
	r.Wait("Rule", "after", isRunning(), harness.Has("metadata: {finalizers: ["+ruleobject.Finalizer+"]}"))
	r.Wait("Secret", "before", harness.Has(fmt.Sprintf("metadata: {uid: %s, labels: {%s: after}}", child.UID(), object.LabelRule)))
}

func movingFromAFileRewritesNothing(r running) {
	r.parent("filed", "filed")
	r.parent("offline", "offline")
	r.k.SetRules(copier("filed", "one", "") + "---\n" + copier("offline", "one", ""))
	live, offline := r.Wait("Secret", "filed"), r.Wait("Secret", "offline")
	r.Apply(copier("filed", "one", ""))
	r.Wait("Rule", "filed", harness.NotReady("also in kindred's files"))
	r.k.SetRules(copier("offline", "one", ""))
	r.Wait("Rule", "filed", isRunning(), hasParents(1, 0, 0))

	r.k.Stop()
	r.k.SetRules(copier("other", "one", ""))
	r.Apply(copier("offline", "one", ""))
	r.k.Start()
	r.Wait("Rule", "offline", isRunning(), hasParents(1, 0, 0))
	r.Expect("Secret", "filed", harness.Unchanged(live))
	r.Expect("Secret", "offline", harness.Unchanged(offline))
	if status := r.Kindred("status", "filed", "--state-namespace="+r.k.StateNamespace); status.Code != 0 || strings.Contains(status.Stdout, "unloaded") {
		r.T.Errorf("a rule that has moved counts as gone: %s", status)
	}

	r.k.Settle()
	r.k.Stop()
	r.k.Mark()
	r.k.Start()
	r.k.WaitReady()
	r.k.Settle()
	r.Consistently("no write at a restart", func() error {
		if writes := r.k.Requests().Writes(); len(writes) > 0 {
			return fmt.Errorf("kindred sent:\n%s", writes)
		}
		return nil
	})
}

func lastGoodOutlastsDeletionAndRestart(r running) {
	child := r.start("kept", "")
	broken := copier("kept", "${1 +}", "")
	r.Apply(broken)
	r.Wait("Rule", "kept", harness.NotReady("LoadFailed", "keeps running, because", "spec.steps[0].apply"))
	r.waitStatus("kept", "spec.steps[0].apply")
	r.Delete("Rule", "kept")
	r.waitStatus("kept", "unloaded")

	// Files that do not load bring back their own stored rules, and no object's.
	r.k.Stop()
	r.Delete("Rule", "plain")
	good := harness.ReadFile(r.T, r.k.RulesFile)
	r.k.SetRules("{")
	r.Apply(broken)
	r.parent("kept", "kept-later")
	r.parent("plain", "plain-later")
	r.k.Start()
	r.Wait("Rule", "kept", harness.NotReady("LoadFailed", "keeps running, because"), hasParents(2, 0, 0))
	r.Expect("Secret", "kept-later", hasValue("one"))
	r.Expect("Secret", "kept", harness.Unchanged(child))
	r.waitStatus("plain", "unloaded")
	if r.Find("Secret", "plain-later") != nil {
		r.T.Error("a deleted Rule runs again")
	}
	r.k.SetRules(good)
}

func onceAndStrict(r running) {
	r.k.Stop()
	once := func(flags ...string) harness.Result {
		flags = append(flags, "--cluster-rules", "--once")
		return r.Start(harness.Operator{StateNamespace: r.k.StateNamespace, Flags: flags}).Wait()
	}
	r.Apply(copier("kept", "${self.metadata.namee}", ""))
	if result := once("--strict"); result.Code != 1 || !strings.Contains(result.Stderr, "rule kept does not load") {
		r.T.Errorf("with an error of validate: %s", result)
	}
	r.Expect("Rule", "kept", harness.NotReady("LoadFailed", "keeps running, because", "namee"), hasParents(2, 0, 0))
	r.Apply(copier("kept", "two", ""))
	if result := once("--strict"); result.Code != 0 {
		r.T.Errorf("with sound rules: %s", result)
	}
	r.Expect("Rule", "kept", isRunning())
	r.Expect("Secret", "kept", hasValue("two"))
}

func missingPermissionsAreNamed(r running) {
	user := r.User(`[{apiGroups: [kindred.yamtam.io], resources: ["*"], verbs: [list, watch, patch]},
		{apiGroups: [""], resources: [configmaps, configmaps/finalizers, secrets, events], verbs: ["*"]}]`)
	r.Start(harness.Operator{StateNamespace: r.k.StateNamespace, User: user, Webhook: true, Flags: []string{"--cluster-rules"}})
	r.Apply(copier("hooked", "one", "admission: {checks: [{check: '${true}', message: never}]}"))
	r.Apply(strings.Replace(copier("pods", "one", ""), "kind: ConfigMap", "kind: Pod", 1))
	r.Apply(strings.Replace(copier("teams", "one", "serviceAccountName: team"), "kind: Rule", "kind: NamespacedRule", 1))
	r.start("allowed", "")
	r.Wait("Rule", "hooked", harness.NotReady("Forbidden", "validatingwebhookconfigurations"))
	r.Wait("Rule", "pods", harness.NotReady("Forbidden", "cannot list pods"))
	r.Wait("NamespacedRule", "teams", harness.NotReady("Forbidden", "impersonate"))
	r.Delete("Rule", "hooked")
	r.Delete("Rule", "pods")
	r.Delete("NamespacedRule", "teams")
	if r.Find("NamespacedRule", "teams") != nil {
		r.T.Error("a NamespacedRule outlasts its deletion")
	}
}

func shardsSumTheirCounts(r running) {
	shard := func(name string) *harness.Kindred {
		return r.Start(harness.Operator{StateNamespace: r.k.StateNamespace, Probes: true, Flags: []string{"--cluster-rules", "--shard=" + name}})
	}
	const parents = 12
	for i := range parents {
		r.parent("shared", fmt.Sprint("shared-", i))
	}
	r.Apply(copier("shared", "one", ""))
	shard("0/2")
	r.Wait("Rule", "shared", harness.Condition("Ready", "Unknown", "waiting for shard 1/2"))
	standby := shard("0/2")
	shard("1/2")
	r.Wait("Rule", "shared", isRunning(), hasParents(parents, 0, 0))
	standby.WaitReady()
	if writes := standby.Requests().Writes().Where(func(q plane.Request) bool { return q.Resource == "rules" }); len(writes) > 0 {
		r.T.Errorf("a standby has written:\n%s", writes)
	}
}
