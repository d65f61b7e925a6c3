package ops

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/test/harness"
)

func fetch(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s answers %s (%v): %s", url, response.Status, err, body)
	}
	return string(body)
}

func TestReadinessNamesTheRuleThatIsHeldUp(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	elsewhere := strings.NewReplacer("Widget", "Latecomer", "widget", "latecomer", "ops.example", "late.example")
	k := e.Start(harness.Operator{Text: echo() + "---\n" + elsewhere.Replace(ruleOver("Widget", "late", configMap("late", ""))), Probes: true, Metrics: true})
	widget(e, "w", "one")
	waitEcho(e, "w", "one")
	k.WaitProbe("/readyz", http.StatusServiceUnavailable, "not ready\nrule late is held up: the cluster does not serve Latecomer")
	k.WaitProbe("/healthz", http.StatusOK, "ok")
	k.WaitSample(`kindred_rule_ready{rule="late"}`, 0)
	e.Apply(elsewhere.Replace(harness.ReadFile(t, "testdata/widget.yaml")))
	k.WaitReady()
	k.WaitSample(`kindred_rule_ready{rule="late"}`, 1)
}

func TestMissingCRDDoesNotTakeTheWebhookDown(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	// No other test has this kind, so the webhook refuses nothing of theirs.
	own := strings.NewReplacer("Widget", "Guarded", "widget", "guarded", "ops.example", "guarded.example")
	e.Apply(own.Replace(harness.ReadFile(t, "testdata/widget.yaml")))
	guard := own.Replace(ruleOver("Widget", "guard", configMap("copy", ""))) + "  admission: {checks: [{check: false, message: not today}]}\n"
	k := e.Start(harness.Operator{Text: guard + "---\n" + ruleOver("Absent", "late", configMap("late", "")), Probes: true, Webhook: true})
	k.WaitProbe("/readyz", http.StatusOK, "rule late is held up: the cluster does not serve Absent")
	k.WaitProbe("/readyz/rules", http.StatusServiceUnavailable, "rule late is held up")
	attempt := 0
	e.Eventually("the webhook's refusal", func() error {
		attempt++
		_, err := e.TryApply(e.Object(fmt.Sprintf(`{apiVersion: guarded.example.com/v1, kind: Guarded, metadata: {name: g%d}}`, attempt)))
		if err == nil || !strings.Contains(err.Error(), "not today") {
			return fmt.Errorf("the server answered %s", fmt.Sprint(err))
		}
		return nil
	})
}

func TestElectionNeedsItsGrantsAndNoMore(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	rbac := `{apiGroups: ["", ops.example.com], resources: ["*"], verbs: ["*"]}`
	user := e.User("[" + rbac + "]")
	k := e.Start(harness.Operator{Text: echo(), User: user, Flags: []string{"--leader-elect", "--leader-elect-resource-name=mine"}, Probes: true})
	k.WaitProbe("/readyz", http.StatusServiceUnavailable, "election: cannot list leases")
	for _, grant := range election.Grants("mine", 1) {
		rule, err := json.Marshal(map[string][]string{"apiGroups": {"coordination.k8s.io"}, "resources": {"leases"}, "verbs": grant.Verbs, "resourceNames": grant.Names})
		harness.Must(t, err)
		rbac += "," + string(rule)
	}
	e.Grant(user, "["+rbac+"]")
	k.WaitLog("msg=leading")
	k.WaitReady()
	k.Mark()
	k.Stop()
	k.WaitLog("handed over")
	if refused := k.Requests().Forbidden(); len(refused) > 0 {
		t.Errorf("refused:%s", refused)
	}
}

func TestOnceHandsTheLeaseOver(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	widget(e, "w", "one")
	k := e.Start(harness.Operator{Text: echo(), Flags: []string{"--leader-elect", "--once"}})
	if result := k.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	e.Expect("Widget", "w", harness.Has(`status: {text: one}`))
	e.In(k.StateNamespace).Expect("Lease", "kindred", harness.Has(`spec: {holderIdentity: ""}`))
}

func TestTakenAddressIsNamed(t *testing.T) {
	t.Parallel()
	e, address := suite.Env(t), "--metrics-bind-address"
	first := e.Start(harness.Operator{Text: echo(), Metrics: true})
	first.Metrics()
	result := e.Start(harness.Operator{Text: echo(), Flags: []string{address, first.MetricsAddress()}}).Wait()
	if result.Code != 1 || !strings.Contains(result.Stderr, "give "+address+" another address") {
		t.Error(result)
	}
}
