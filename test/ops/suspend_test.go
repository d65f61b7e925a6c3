package ops

import (
	"net/http"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// talkative is echo with a finalizer, a record and an Event.
func talkative() string {
	return strings.Replace(echo(), "  status:", `    - {id: told, event: {reason: Copied, message: "${self.spec.text}"}}
  finalizer: {steps: [{id: bye, event: {reason: Gone, message: bye}}]}
  status:`, 1)
}

func TestASuspendedRuleWritesNothingUntilItIsResumed(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const gauge = `kindred_rule_suspended{rule="echo"}`
	k := e.Start(harness.Operator{Text: talkative(), Flags: []string{quickReload}, Metrics: true, Probes: true})
	for _, name := range []string{"edited", "deleted", "damaged"} {
		widget(e, name, "one")
		waitEcho(e, name, "one")
	}
	k.Settle()
	k.SetRules(talkative() + "  suspend: true\n")
	k.WaitLog("the rule is suspended", "rule=echo")
	k.WaitSample(gauge, 1)
	k.Mark()

	widget(e, "edited", "two")
	widget(e, "new", "one")
	e.Delete("Widget", "deleted")
	e.Delete("ConfigMap", "damaged-copy")
	if code, body := k.Probe("/readyz"); code != http.StatusOK || !strings.Contains(body, "rule echo is suspended") {
		t.Errorf("/readyz answers %d: %s", code, body)
	}
	for _, command := range [][]string{{"diff"}, {"tree", "widget/edited"}} {
		result := e.Kindred(append(command, "--rules", k.RulesFile, "-n", e.Namespace, "--state-namespace", k.StateNamespace)...)
		if !strings.Contains(result.Stderr, "rule echo is suspended") || !strings.Contains(result.Stdout, "edited-copy") {
			t.Error(result)
		}
	}
	k.Settle()
	wroteNothing(t, k)

	k.SetRules(talkative() + "  suspend: false\n")
	k.WaitSample(gauge, 0)
	waitEcho(e, "edited", "two")
	waitEcho(e, "new", "one")
	e.WaitGone("Widget", "deleted")
	e.Wait("ConfigMap", "damaged-copy")
}

func TestRunSuspendWritesNotEvenAnInventory(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	widget(e, "w", "one")
	once := e.Start(harness.Operator{Text: talkative(), Flags: []string{"--suspend", "--once"}})
	if result := once.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	wroteNothing(t, once)

	k := e.Start(harness.Operator{Text: talkative(), Flags: []string{"--leader-elect", "--suspend"}, Metrics: true})
	k.WaitSample(`kindred_rule_ready{rule="echo"}`, 1)
	k.Settle()
	wroteNothing(t, k)
	k.Args = append(k.Args, "--suspend=false")
	k.Restart()
	waitEcho(e, "w", "one")

	if result := e.Kindred("manifests", "--rules", k.RulesFile, "--crd", e.Path("testdata/widget.yaml"), "--suspend"); !strings.Contains(result.Stdout, "- --suspend\n") {
		t.Error(result)
	}
}
